"""What is summed over a volume's regions and boundaries, and the cues that price a merge from that.

Cracks within a slice and cracks between slices are summed apart, since thick slices say much less
about the second kind.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Indices, Labels, logistic
from shiftseg.lattice.cracks import Cracks
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph
from shiftseg.networks.layers import aligned
from shiftseg.regions.sums import region_sums
from shiftseg.rules.arithmetic import chance, log, sum_rims
from shiftseg.runtime.compiling import kernel

# A region's columns, after SIZE and OBJECT_SIZE.
EDGINESS, BRIGHTNESS, SQUARES = range(2, 5)
# A boundary's columns: its area, and then these sums for each kind of crack.
_AREA, _DIPS, _CHANCES, _LIKELY, _PLAUSIBLE, _OBJECT_STEPS, _OBJECTS, _PER_KIND = range(8)
AREA, WITHIN, BETWEEN = 0, 1, 1 + _PER_KIND
WITHIN_CHANCES, BETWEEN_CHANCES = WITHIN + _CHANCES, BETWEEN + _CHANCES
_RIM_COLUMNS = np.array([AREA, BETWEEN + _AREA, WITHIN_CHANCES, BETWEEN_CHANCES])
_TRAITS, _DIFFERENCES = 8, 6
CUE_COUNT = 2 * _TRAITS + 2 * _PER_KIND + _DIFFERENCES
# Regions that are larger or more ragged than any seen in training look alike.
_LARGEST, _RAGGEDEST = np.float32(12), np.float32(5)
_DOUBT = 0.8  # This is taken off the log-odds of an object, or specks of noise would count.


@dataclass(frozen=True)
class VolumeSums:
    brightness: Floats
    boundary: Floats
    across: Floats
    objects: Floats
    """These three are the log-odds of `odds_in_depth`."""
    steps: tuple[float, ...]
    normal: int
    """The axis across the slices."""

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        chances = logistic(self.objects - _DOUBT), logistic(self.boundary)
        terms = *chances, self.brightness, self.brightness**2
        width = labels.shape[-1]
        return region_sums(labels.reshape(-1, width), count, np.reshape(terms, (4, -1, width)))

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        sums = np.zeros((count, BETWEEN + _PER_KIND), np.float32)
        areas = np.array([math.prod(self.steps) / step for step in self.steps], np.float32)
        odds = self.boundary.ravel(), self.across.ravel(), self.objects.ravel()
        where = cracks.first, cracks.second, cracks.axes, rows
        _add_cracks(self.brightness.ravel(), *odds, areas, self.normal, *where, sums)
        return sums


@kernel
def _add_cracks(
    brightness: Floats,
    boundary: Floats,
    across: Floats,
    objects: Floats,
    areas: Floats,
    normal: int,
    first: Indices,
    second: Indices,
    axes: Array,
    rows: Indices,
    sums: Floats,
) -> None:
    for index in range(len(rows)):
        one, other, axis, out = first[index], second[index], axes[index], sums[rows[index]]
        area, at = areas[axis], BETWEEN if axis == normal else WITHIN
        beside = np.float32(0.5) * (boundary[one] + boundary[other])
        odds = across[one] if axis == normal else beside
        here, there = chance(objects[one]), chance(objects[other])
        out[AREA] += area
        out[at + _AREA] += area
        out[at + _LIKELY] += area * (odds > 0)
        out[at + _PLAUSIBLE] += area * (odds > -2)
        out[at + _CHANCES] += area * chance(odds)
        out[at + _OBJECT_STEPS] += area * abs(here - there)
        out[at + _OBJECTS] += area * min(here, there)
        out[at + _DIPS] += area * np.float32(0.5) * (brightness[one] + brightness[other])


class VolumeCues:
    """The `Cues` of one graph."""

    def __init__(self, graph: RegionGraph, steps: tuple[float, ...]) -> None:
        self._rims = np.zeros((len(graph.regions), len(_RIM_COLUMNS)))
        self._voxel, self._thickness = math.prod(steps), max(steps)

    def update(self, graph: RegionGraph, changed: Indices) -> None:
        sum_rims(graph.pairs, graph.boundaries, _RIM_COLUMNS, changed, self._rims)

    def of(self, regions: Array, pairs: Indices, boundaries: Floats) -> Floats:
        out = np.zeros((CUE_COUNT, aligned(len(pairs))), np.float32)
        _compare(regions, pairs, boundaries, self._rims, self._voxel, self._thickness, out)
        return out


@kernel
def _compare(
    regions: Array,
    pairs: Indices,
    boundaries: Floats,
    rims: Array,
    voxel: float,
    thickness: float,
    out: Floats,
) -> None:
    for edge in range(len(pairs)):
        one, other = pairs[edge, 0], pairs[edge, 1]
        if regions[one, SIZE] > regions[other, SIZE]:
            one, other = other, one
        sums, cues, at = boundaries[edge], out[:, edge], 0
        means, spread = 0.0, 1e-3
        for region in (one, other):
            own, rim = regions[region], max(rims[region, 0], 1.0)
            size, mean = own[SIZE], own[BRIGHTNESS] / own[SIZE]
            variance = abs(own[SQUARES] / size - mean * mean)
            means, spread = means + mean / 2, spread + variance
            cues[at] = min(log(size * voxel), _LARGEST)
            cues[at + 1] = min(log(rim) - 2 / 3 * log(size * voxel), _RAGGEDEST)  # least in a ball
            cues[at + 2], cues[at + 3] = own[OBJECT_SIZE] / size, own[EDGINESS] / size
            cues[at + 4] = rims[region, 1] / rim  # how flat it lies
            cues[at + 5] = (rims[region, 2] + rims[region, 3]) / rim  # how clear its outline is
            cues[at + 6], cues[at + 7] = np.sqrt(sums[AREA] / rim), log(variance / spread + 0.01)
            at += _TRAITS
        small, large = regions[one], regions[other]
        brighter = small[BRIGHTNESS] / small[SIZE] - large[BRIGHTNESS] / large[SIZE]
        unit = np.sqrt(spread + brighter * brighter)
        for kind in (WITHIN, BETWEEN):
            area = sums[kind + _AREA] + 1e-3
            dip = (sums[kind + _DIPS] - means * sums[kind + _AREA]) / area
            cues[at + _AREA] = area / sums[AREA]
            cues[at + _DIPS] = dip / np.sqrt(unit * unit + dip * dip)
            for column in range(_CHANCES, _PER_KIND):
                cues[at + column] = sums[kind + column] / area
            at += _PER_KIND
        joint_rim = max(rims[one, 0] + rims[other, 0] - 2 * sums[AREA], 6.0)
        joint_side = log((small[SIZE] + large[SIZE]) * voxel) / 3
        cues[at], cues[at + 1] = brighter / unit, abs(brighter) / unit
        cues[at + 2] = abs(cues[2] - cues[_TRAITS + 2])
        cues[at + 3] = log(sums[AREA]) - 2 / 3 * log(small[SIZE] * voxel)  # how wide the neck is
        cues[at + 4] = min(log(joint_rim) - 2 * joint_side, _RAGGEDEST)
        cues[at + 5] = log(thickness)
