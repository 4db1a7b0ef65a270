"""Region graphs of tiles, and the one graph that they make together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Floats, Labels
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.neighbours import face
from shiftseg.lattice.windows import Grid, Window
from shiftseg.merging.engine import merge
from shiftseg.merging.graph import LENGTH, RegionGraph, Rule, Sums
from shiftseg.regions.overlaps import Overlaps
from shiftseg.regions.pieces import pieces
from shiftseg.regions.union_find import as_lookup, joined

_LEFT_FOR_LATER = 0.6  # A tile stops merging by itself so many log-odds below the cut's level.

Side = tuple[int, bool]
"""One face of a tile: its axis, and whether it is at the far end of that axis."""


@dataclass(frozen=True)
class TileGraph:
    """All that merging needs to know of a tile. A face on the image's border has no cracks."""

    graph: RegionGraph
    borders: dict[Side, Labels]  # the labels on each face
    within_leaf: dict[Side, NDArray[np.bool_]]  # whether each crack of a face cuts through a leaf
    seams: tuple[Floats, ...]  # for each axis, the boundary sums of each crack of the far face

    @classmethod
    def of(cls, leaves: Labels, sums: Sums, core: Window) -> tuple[Labels, "TileGraph"]:
        """Number the leaves within the `core` of a window, and measure them.

        The window must reach at least a pixel beyond the core, wherever the image does.
        """
        labels, axes = pieces(leaves[core]), range(leaves.ndim)
        placed = np.zeros_like(leaves)
        placed[core] = labels

        sides = list(product(axes, (False, True)))
        cracks = {side: Cracks.around(core, *side, leaves.shape) for side in sides}

        def seam(of: Cracks) -> Floats:
            return sums.of_boundaries(of, np.arange(len(of.first), dtype=np.int32), len(of.first))

        return labels, cls(
            RegionGraph.of(placed, sums),
            {side: face(labels, *side) for side in sides},
            {side: leaves.take(at.first) == leaves.take(at.second) for side, at in cracks.items()},
            tuple(seam(cracks[axis, True]) for axis in axes),
        )

    def coarsened(self, rule: Rule, level: float) -> tuple[Labels, "TileGraph"]:
        """Make the merges inside a scene's tile that a cut at `level` is sure to make.

        Returns the new label of each old label, and the smaller graph.
        """
        count = len(self.graph.regions)
        frozen = np.zeros(count + 1, bool)
        frozen[np.concatenate(list(self.borders.values()))] = True
        odds = level / max(1 - level, 1e-9)
        ceiling = math.log(odds) - _LEFT_FOR_LATER if odds else -math.inf
        cost = rule.cost(self.graph, None)
        merges, _ = merge(self.graph, cost, frozen=frozen[1:], ceiling=ceiling)
        groups = joined(count, merges)
        lookup = as_lookup(groups)
        borders = {side: lookup[labels] for side, labels in self.borders.items()}
        return lookup, replace(self, graph=self.graph.contracted(groups), borders=borders)


def _same_leaves(facing: Labels, agreed: NDArray[np.bool_]) -> Labels:
    """The pairs of labels across a seam that are two parts of one leaf.

    For each crack, `facing` has the two labels, and `agreed` says whether it lies within a leaf.
    Such cracks must make up most of the shorter of the two labels' parts of the seam. Where the
    tiles place a boundary a pixel apart, a single crack would otherwise join its two sides.
    """
    if not len(facing):
        return facing
    least = facing.min(axis=0)
    found = Overlaps.of(*(facing - least).T)
    smaller = np.minimum(found.sizes[found.pairs[:, 0]], found.other_sizes[found.pairs[:, 1]])
    return np.asarray(found.pairs[2 * np.bincount(found.rows, agreed) > smaller] + least)


def stitch(grid: Grid, tiles: Sequence[TileGraph]) -> tuple[RegionGraph, list[Labels]]:
    """Join a grid's tiles into one graph, in which leaves that tile borders cut are whole again.

    Also returns, for each tile, a table from its labels to those of the graph.
    """
    starts = np.cumsum([0, *(len(tile.graph.regions) for tile in tiles)], dtype=np.int32)
    pairs = [tile.graph.pairs + start for tile, start in zip(tiles, starts, strict=False)]
    boundaries = [tile.graph.boundaries for tile in tiles]
    healed = [np.empty((0, 2), np.int32)]
    for index, tile in enumerate(tiles):
        for axis, seam in enumerate(tile.seams):
            if (other := grid.neighbour(index, axis)) is not None:
                sides = tile.borders[axis, True], tiles[other].borders[axis, False]
                facing = np.column_stack(sides)
                touching = facing.all(axis=1) & (seam[:, LENGTH] > 0)
                facing += starts[[index, other]] - 1
                pairs.append(facing[touching])
                boundaries.append(seam[touching])
                # The two tiles saw different surroundings, so a leaf is whole only if both say so.
                agreed = tile.within_leaf[axis, True] & tiles[other].within_leaf[axis, False]
                healed.append(_same_leaves(facing[touching], agreed[touching]))
    regions = np.concatenate([tile.graph.regions for tile in tiles])
    groups = joined(len(regions), np.concatenate(healed))
    graph = RegionGraph(regions, np.concatenate(pairs), np.concatenate(boundaries))
    return graph.contracted(groups), [as_lookup(part) for part in np.split(groups, starts[1:-1])]
