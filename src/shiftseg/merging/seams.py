"""Region graphs of tiles, and the one graph that they make together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Floats, Labels
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.neighbours import face
from shiftseg.lattice.windows import Grid, Window
from shiftseg.merging.engine import merge
from shiftseg.merging.graph import RegionGraph, Rule, Sums
from shiftseg.regions.pieces import pieces
from shiftseg.regions.union_find import as_lookup, joined

_LEFT_FOR_LATER = 0.6  # log-odds below a cut's level at which a tile stops merging by itself


class Seam(NamedTuple):
    """The cracks between a tile and the next along one axis. The image's frame has none."""

    sums: Floats  # a boundary's row for each crack
    within_leaf: NDArray[np.bool_]  # whether the tile's border cuts through a leaf there


@dataclass(frozen=True)
class TileGraph:
    """All that merging needs to know of a tile."""

    graph: RegionGraph
    borders: dict[tuple[int, bool], Labels]  # the labels on each face, by axis and by "is last"
    seams: tuple[Seam, ...]  # one for each axis

    @classmethod
    def of(cls, leaves: Labels, sums: Sums, core: Window) -> tuple[Labels, "TileGraph"]:
        """Number the leaves within the `core` of a window, and measure them.

        The window must reach at least a pixel beyond the core, wherever the image does.
        """
        labels, axes = pieces(leaves[core]), range(leaves.ndim)
        placed = np.zeros_like(leaves)
        placed[core] = labels

        def seam(axis: int) -> Seam:
            cracks = Cracks.after(core, axis, leaves.shape)
            each = np.arange(len(cracks.first), dtype=np.int32)
            same = leaves.take(cracks.first) == leaves.take(cracks.second)
            return Seam(sums.of_boundaries(cracks, each, len(each)), same)

        borders = {side: face(labels, *side) for side in product(axes, (False, True))}
        return labels, cls(RegionGraph.of(placed, sums), borders, tuple(map(seam, axes)))

    def coarsened(self, rule: Rule, level: float) -> tuple[Labels, "TileGraph"]:
        """Make the merges inside a scene's tile that a cut at `level` is sure to make.

        Returns the new label of each old label, and the smaller graph.
        """
        count = len(self.graph.regions)
        frozen = np.zeros(count + 1, bool)
        frozen[np.concatenate(list(self.borders.values()))] = True
        odds = level / max(1 - level, 1e-9)
        ceiling = math.log(odds) - _LEFT_FOR_LATER if odds else -math.inf
        merges, _ = merge(
            self.graph, rule.cost(self.graph, None), frozen=frozen[1:], ceiling=ceiling
        )
        groups = joined(count, merges)
        lookup = as_lookup(groups)
        borders = {side: lookup[labels] for side, labels in self.borders.items()}
        return lookup, replace(self, graph=self.graph.contracted(groups), borders=borders)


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
                touching = facing.all(axis=1)
                facing += starts[[index, other]] - 1
                pairs.append(facing[touching])
                boundaries.append(seam.sums[touching])
                healed.append(facing[touching & seam.within_leaf])
    regions = np.concatenate([tile.graph.regions for tile in tiles])
    groups = joined(len(regions), np.concatenate(healed))
    graph = RegionGraph(regions, np.concatenate(pairs), np.concatenate(boundaries))
    return graph.contracted(groups), [as_lookup(part) for part in np.split(groups, starts[1:-1])]
