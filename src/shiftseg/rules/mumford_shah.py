"""A cost that needs no fitting: misfit added, over boundary length removed.

Mumford and Shah's energy is the regions' misfit plus a weight times their boundaries' length. The
cost is the weight from which a merge would lower that energy. Each region has its own variance as
well as its mean, so a rough or bright band drowns no other. A boundary counts as shorter where it
runs along an edge of the image.
"""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes
from shiftseg.image.encoding import NATIVE_BANDWIDTH
from shiftseg.lattice.cracks import Cracks
from shiftseg.merging.graph import LENGTH, SIZE, Cost, RegionGraph, Totals
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.threads import over_rows

# After a region's size, each band has these columns.
_VALUE, _VALUE_SQUARED, _TINT, _TINT_SQUARED, _PER_BAND = range(5)
_WEIGHED_LENGTH = 1  # a boundary's second column: its length, less where it follows an edge
# Variances below these, summed over the bands in the planes' units, count as noise.
_BAND_NOISE, _TINT_NOISE = 360.0, 30.0
_SHORTEST = 0.4  # A crack counts for at least this, or all bright texture would be edges.
_LOG_ODDS_PER_LOG = 0.75
_FLAT = 1e-4  # This misfit for each pixel lets sizes and lengths order merges of equal colours.


@dataclass(frozen=True)
class BandSums:
    """The moments of each band and of its tint: its difference from the mean of the bands.

    Shading moves all bands alike, and would hide the smaller differences between materials.
    """

    planes: Planes

    def of_regions(self, labels: Labels, count: int) -> Totals:
        sums = np.zeros((count, 1 + _PER_BAND * len(self.planes)))
        _add_moments(self.planes.reshape(len(self.planes), -1), labels.ravel(), sums)
        return sums

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        sums = np.zeros((count, 2), np.float32)
        flat = self.planes.reshape(len(self.planes), -1)
        _add_lengths(flat, cracks.first, cracks.second, rows, sums)
        return sums


def mumford_shah(weight: float) -> Cost:
    """The cost for a graph of `BandSums`.

    `weight` is the misfit, for each channel and unit of length, at which a merge has level 0.5.
    """

    def cost(graph: RegionGraph, _changed: Indices) -> Floats:
        bands, costs = graph.regions.shape[1] // _PER_BAND, np.empty(len(graph.pairs), np.float32)
        noise = np.tile([_BAND_NOISE, _TINT_NOISE], bands) / bands
        arguments = graph.regions, graph.pairs, graph.boundaries, noise, weight * 2 * bands, costs
        over_rows(_price, len(costs), 600 + 200 * bands, *arguments)
        return costs

    return cost


@kernel
def _add_moments(planes: Floats, labels: Labels, sums: Totals) -> None:
    for pixel in range(len(labels)):
        region, mean = labels[pixel] - 1, 0.0
        if region < 0:
            continue
        for band in range(len(planes)):
            mean += planes[band, pixel]
        mean *= 1 / len(planes)
        sums[region, SIZE] += 1
        for band in range(len(planes)):
            value, at = np.float64(planes[band, pixel]), 1 + _PER_BAND * band
            sums[region, at + _VALUE] += value
            sums[region, at + _VALUE_SQUARED] += value * value
            sums[region, at + _TINT] += value - mean
            sums[region, at + _TINT_SQUARED] += (value - mean) ** 2


@kernel
def _add_lengths(
    planes: Floats, first: Indices, second: Indices, rows: Indices, sums: Floats
) -> None:
    for index in range(len(rows)):
        pixel, neighbour, squared_step = first[index], second[index], 0.0
        for band in range(len(planes)):
            squared_step += np.float64(planes[band, pixel] - planes[band, neighbour]) ** 2
        out = sums[rows[index]]
        out[LENGTH] += 1
        out[_WEIGHED_LENGTH] += max(1 / np.sqrt(1 + squared_step / NATIVE_BANDWIDTH**2), _SHORTEST)


@inline
def _misfit(regions: Totals, a: int, b: int, noise: Array) -> float:
    """The size of two regions' union, times the sum of its channels' log variances.

    Each band and each tint is a channel. If `a` is `b`, this is twice that region's misfit.
    """
    size = regions[a, SIZE] + regions[b, SIZE]
    share, product, logs = 1 / size, 1.0, 0.0
    for channel in range(len(noise)):
        column = 1 + 2 * channel
        mean = (regions[a, column] + regions[b, column]) * share
        square = (regions[a, column + 1] + regions[b, column + 1]) * share
        product *= max(square - mean * mean, 0.0) + noise[channel]
        if channel % 8 == 7:  # Logarithms are slow, and eight factors cannot overflow.
            product, logs = 1.0, logs + np.log(product)
    return float(size * (logs + np.log(product)))


@kernel
def _price(
    regions: Totals,
    pairs: Indices,
    boundaries: Floats,
    noise: Array,
    weight: float,
    costs: Floats,
    start: int,
    stop: int,
) -> None:
    for edge in range(start, stop):
        a, b = pairs[edge, 0], pairs[edge, 1]
        apart = _misfit(regions, a, a, noise) + _misfit(regions, b, b, noise)
        added = max(_misfit(regions, a, b, noise) - apart / 2, 0.0)
        added += _FLAT * min(regions[a, SIZE], regions[b, SIZE])
        removed = boundaries[edge, _WEIGHED_LENGTH] * weight
        costs[edge] = _LOG_ODDS_PER_LOG * np.log(added / removed)
