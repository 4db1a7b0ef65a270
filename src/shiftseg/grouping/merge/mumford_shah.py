"""The cost for images of any bands: squared error added, over boundary length removed.

It is the weight of boundary length at which a merge starts to lower Mumford and Shah's
piecewise constant energy (Koepfler, Lopez and Morel, 1994).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftseg.base.arrays import Labels, Planes, Valid
from shiftseg.base.compile import kernel
from shiftseg.base.threads import over_rows
from shiftseg.grouping.merge.graph import Cost, Floats, RegionGraph, Shape
from shiftseg.regions.adjacency import Indices
from shiftseg.regions.sums import region_sums

_PHOTO_WEIGHT = 0.1  # at level 0.5, in the photo's variance times its side
_LOG_ODDS_PER_LOG = 0.8
_FLAT = 1e-3  # lets sizes and lengths order the merges of equal colours


@dataclass(frozen=True)
class BandSums:
    """Each region's size and the sum of each band, and each boundary's length."""

    planes: Planes

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        return region_sums(labels, count, self.planes)

    def of_boundaries(self, cracks: NDArray[np.int64], rows: Indices, count: int) -> Floats:
        return np.bincount(rows, minlength=count).astype(np.float32)[:, None]


@dataclass(frozen=True)
class MumfordShah:
    """The rule for images that have no fitted model."""

    scene_weight: float = 60_000.0
    """The weight of length at level 0.5 in a scene, in the planes' units squared times pixels."""

    def sums(self, planes: Planes, valid: Valid, origin: Shape = (0, 0)) -> BandSums:
        return BandSums(planes)

    def cost(self, graph: RegionGraph, frame: Shape | None) -> Cost:
        weight = _photo_weight(graph.regions) if frame else self.scene_weight

        def price(graph: RegionGraph, _changed: Indices) -> Floats:
            costs = np.empty(len(graph.pairs), np.float32)
            arguments = graph.regions, graph.pairs, graph.boundaries, weight, costs
            over_rows(_price, len(costs), 200 + 20 * graph.regions.shape[1], *arguments)
            return costs

        return price


def _photo_weight(regions: NDArray[np.float64]) -> float:
    """A weight that follows the photo's contrast and size, so that neither changes its cuts."""
    sizes, sums = regions[:, :1], regions[:, 1:]
    pixels = max(sizes.sum(), 1.0)
    variance = (sizes * (sums / sizes - sums.sum(axis=0) / pixels) ** 2).sum() / pixels
    return float(_PHOTO_WEIGHT * (variance + 1) * math.sqrt(pixels))


@kernel
def _price(
    regions: NDArray[np.float64],
    pairs: Indices,
    boundaries: Floats,
    weight: float,
    costs: Floats,
    start: int,
    stop: int,
) -> None:
    for edge in range(start, stop):
        a, b = pairs[edge, 0], pairs[edge, 1]
        share_a, share_b, distance = 1 / regions[a, 0], 1 / regions[b, 0], _FLAT
        for band in range(1, regions.shape[1]):
            distance += (regions[a, band] * share_a - regions[b, band] * share_b) ** 2
        added_error = distance / (share_a + share_b)
        costs[edge] = _LOG_ODDS_PER_LOG * np.log(added_error / (boundaries[edge, 0] * weight))
