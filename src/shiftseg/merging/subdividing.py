"""The finer leaves that are needed when more segments are asked for than a tree has."""

import math

import numpy as np

from shiftseg.arrays import Floats, Labels, Planes
from shiftseg.grouping.adaptive import small_regions
from shiftseg.merging.engine import LIMIT, merge
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.mumford_shah import BandSums, mumford_shah
from shiftseg.merging.tree import Tree
from shiftseg.regions.painting import painted
from shiftseg.regions.pieces import pieces
from shiftseg.regions.union_find import as_lookup, joined

# It puts the costs of specks, for each pixel of their side, in the engine's range.
_SPECK_WEIGHT = 0.02


def subdivided(segments: Labels, planes: Planes, size: int) -> tuple[Labels, RegionGraph, Tree]:
    """Split segments into leaves of at least `size` pixels, and merge those back within each."""
    valid = segments != 0
    specks = small_regions(planes, valid, 0.0, size // 3)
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
    cost = mumford_shah(_SPECK_WEIGHT * side)

    def cost_of_packing(graph: RegionGraph, changed: Labels) -> Floats:
        # Small joins small first, so that few leaves end up much larger than they must.
        one, other = graph.regions[graph.pairs, 0].T / size
        costs = 0.5 * cost(graph, changed).clip(-4, 4) + 2 * np.log(np.minimum(one + other, 3))
        costs += 3 * (np.maximum(one, other) >= 1)
        return np.where(np.minimum(one, other) < 1, costs, np.inf).astype(np.float32)

    groups = joined(len(graph.regions), merge(graph, cost_of_packing, ceiling=LIMIT - 1)[0])
    graph = graph.contracted(groups)
    return painted(as_lookup(groups), leaves), graph, Tree.grow(graph, cost, size)
