"""The finer leaves that are needed when more segments are asked for than a tree has."""

import numpy as np

from shiftseg.arrays import Floats, Labels, Planes
from shiftseg.errors import LimitError
from shiftseg.grouping.adaptive import small_regions
from shiftseg.limits import MAX_SPECKS
from shiftseg.merging.engine import LIMIT, merge
from shiftseg.merging.graph import SIZE, RegionGraph
from shiftseg.merging.tree import Tree
from shiftseg.regions.painting import painted
from shiftseg.regions.pieces import pieces
from shiftseg.regions.union_find import as_lookup, joined
from shiftseg.rules.mumford_shah import BandSums, mumford_shah

# Multiplied by a leaf's side, this scales the costs of merging specks to the engine's range.
_SPECK_WEIGHT = 0.02


def subdivided(segments: Labels, planes: Planes, size: int) -> tuple[Labels, RegionGraph, Tree]:
    """Split segments into leaves of at least `size` pixels, and merge those back within each.

    The segments are first broken into tiny specks, which are then packed into leaves.
    """
    if segments.size > MAX_SPECKS * max(size // 3, 1):
        raise LimitError(
            f"so many segments in so large an image would not fit in memory (the limit is "
            f"{MAX_SPECKS:,} pieces): lower n_segments, or use the grouping superpixels"
        )
    valid = segments != 0
    specks = small_regions(planes, valid, 0.0, size // 3)
    # A flat area would stay one speck, so a grid cuts it too. Two neighbouring pixels get the same
    # key only if they share a segment, a speck and a cell of that grid.
    side = int(size ** (1 / valid.ndim) + 1e-9)
    keys = segments * np.int64(specks.max() + 1) + specks
    for line in np.indices(valid.shape, sparse=True):
        keys *= 2
        keys += line // side % 2
    keys *= valid
    leaves = pieces(keys)
    del keys, specks

    graph = RegionGraph.of(leaves, BandSums(planes))
    # Only the boundaries within a segment are kept, so that no merge joins two segments.
    owners = np.zeros(len(graph.regions) + 1, np.int32)
    owners[leaves] = segments
    sides = owners[graph.pairs + 1]
    inside = sides[:, 0] == sides[:, 1]
    graph = RegionGraph(graph.regions, graph.pairs[inside], graph.boundaries[inside])
    cost = mumford_shah(_SPECK_WEIGHT * side)

    def cost_of_packing(graph: RegionGraph, changed: Labels) -> Floats:
        # Small pieces join each other first, so that few leaves end up much larger than `size`.
        # Two pieces that are both large enough never join.
        one, other = graph.regions[graph.pairs, SIZE].T / size
        costs = 0.5 * cost(graph, changed).clip(-4, 4) + 2 * np.log(np.minimum(one + other, 3))
        costs += 3 * (np.maximum(one, other) >= 1)
        return np.where(np.minimum(one, other) < 1, costs, np.inf).astype(np.float32)

    groups = joined(len(graph.regions), merge(graph, cost_of_packing, ceiling=LIMIT - 1)[0])
    graph = graph.contracted(groups)
    return painted(as_lookup(groups), leaves), graph, Tree.grow(graph, cost, size)
