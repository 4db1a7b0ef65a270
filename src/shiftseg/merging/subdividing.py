"""Connected pieces of label images, and the finer leaves that a large count of segments needs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Labels, Planes
from shiftseg.grouping.adaptive import adaptive
from shiftseg.merging.engine import LIMIT, merge
from shiftseg.merging.graph import Floats, RegionGraph
from shiftseg.merging.mumford_shah import BandSums, MumfordShah
from shiftseg.merging.tree import Tree, as_lookup, joined
from shiftseg.regions.painting import painted
from shiftseg.regions.sums import region_sums
from shiftseg.regions.union_find import find, link, to_labels
from shiftseg.runtime.compiling import kernel

_SPECK_WEIGHT = (
    0.02  # puts the costs of specks, for each pixel of their side, in the engine's range
)


@dataclass(frozen=True)
class PieceSums:
    """Sizes and lengths, and for each region the sum of the `leaves` that it is a piece of."""

    leaves: Labels

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        return region_sums(labels, count, self.leaves[None])

    def of_boundaries(self, cracks: NDArray[np.int64], rows: Labels, count: int) -> Floats:
        return np.bincount(rows, minlength=count).astype(np.float32)[:, None]

    @staticmethod
    def leaves_in(graph: RegionGraph) -> Labels:
        """The leaf, from 0, of each region of a graph that these sums made."""
        return np.rint(graph.regions[:, 1] / graph.regions[:, 0]).astype(np.int32) - 1


def pieces(labels: Array) -> Labels:
    """Give each 4-connected piece of each label a label of its own. 0 stays 0."""
    labels = np.ascontiguousarray(labels)
    parents = np.empty(labels.size, np.uint32)
    _link_equal(labels, parents)
    return to_labels(parents, labels != 0)


def subdivided(segments: Labels, planes: Planes, size: int) -> tuple[Labels, Tree]:
    """Split segments into leaves of at least `size` pixels, and merge those back within each."""
    valid = segments != 0
    specks = adaptive(planes, valid, 0.0, size // 3, 1)
    # A flat area would stay one speck, so a grid cuts it too.
    side = math.isqrt(size)
    rows, columns = (np.arange(length) // side % 2 for length in valid.shape)
    keys = segments * np.int64(specks.max() + 1) + specks
    keys *= 4
    keys += 2 * rows[:, None]
    keys += columns
    keys *= valid
    leaves = pieces(keys)
    del keys, specks

    graph = RegionGraph.of(leaves, BandSums(planes))
    owners = np.zeros(len(graph.regions) + 1, np.int32)
    owners[leaves] = segments
    sides = owners[graph.pairs + 1]
    inside = sides[:, 0] == sides[:, 1]
    graph = RegionGraph(graph.regions, graph.pairs[inside], graph.boundaries[inside])
    cost = MumfordShah(_SPECK_WEIGHT * side).cost(graph, None)

    def cost_of_packing(graph: RegionGraph, changed: Labels) -> Floats:
        # Small joins small first, so that few leaves end up much larger than they must.
        one, other = graph.regions[graph.pairs, 0].T / size
        costs = 0.5 * cost(graph, changed).clip(-4, 4) + 2 * np.log(np.minimum(one + other, 3))
        costs += 3 * (np.maximum(one, other) >= 1)
        return np.where(np.minimum(one, other) < 1, costs, np.inf).astype(np.float32)

    groups = joined(len(graph.regions), merge(graph, cost_of_packing, ceiling=LIMIT - 1)[0])
    return painted(as_lookup(groups), leaves), Tree.grow(graph.contracted(groups), cost, size)


@kernel
def _link_equal(labels: Array, parents: Array) -> None:
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            pixel, label = y * width + x, labels[y, x]
            left = label != 0 and x > 0 and labels[y, x - 1] == label
            parents[pixel] = parents[pixel - 1] if left else pixel
            above = label != 0 and y > 0 and labels[y - 1, x] == label
            if above and not (left and labels[y - 1, x - 1] == label):
                link(parents, find(parents, pixel), find(parents, pixel - width))
