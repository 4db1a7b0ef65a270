"""Region graphs of tiles, and the one graph that they make together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Labels
from shiftseg.merging.engine import merge
from shiftseg.merging.graph import Floats, RegionGraph, Rule, Sums
from shiftseg.merging.subdividing import pieces
from shiftseg.merging.tree import as_lookup, joined

_LEFT_FOR_LATER = 0.6  # log-odds below a cut's level at which a tile stops merging by itself


class Seam(NamedTuple):
    """The cracks along a tile's lower or right side. There are none at the image's frame."""

    sums: Floats  # a boundary's row for each crack
    within_leaf: NDArray[np.bool_]  # the tile's border cuts through a leaf here


@dataclass(frozen=True)
class TileGraph:
    """All that merging needs to know of a tile."""

    graph: RegionGraph
    borders: tuple[Labels, ...]  # the labels along the top, bottom, left and right
    below: Seam
    beside: Seam

    @classmethod
    def of(
        cls, leaves: Labels, sums: Sums, core: tuple[slice, slice]
    ) -> tuple[Labels, "TileGraph"]:
        """Number the leaves within the `core` of a window, and measure them.

        The window must reach at least a pixel beyond the core, wherever the image does.
        """
        height, width = leaves.shape
        rows, columns = np.arange(height)[core[0]], np.arange(width)[core[1]]
        labels = pieces(leaves[core])
        placed = np.zeros_like(leaves)
        placed[core] = labels
        flat = leaves.ravel()

        def seam(pixels: NDArray[np.int64], upright: int, exists: bool) -> Seam:
            pixels = pixels if exists else pixels[:0]
            each = np.arange(len(pixels), dtype=np.int32)
            same = flat[pixels] == flat[pixels + (1 if upright else width)]
            return Seam(sums.of_boundaries(2 * pixels + upright, each, len(each)), same)

        below = seam(rows[-1] * width + columns, 0, rows[-1] + 1 < height)
        beside = seam(rows * width + columns[-1], 1, columns[-1] + 1 < width)
        borders = tuple(
            line.copy() for line in (labels[0], labels[-1], labels[:, 0], labels[:, -1])
        )
        return labels, cls(RegionGraph.of(placed, sums), borders, below, beside)

    def coarsened(self, rule: Rule, level: float) -> tuple[Labels, "TileGraph"]:
        """Make the merges inside a scene's tile that a cut at `level` is sure to make.

        Returns the new label of each old label, and the smaller graph.
        """
        count = len(self.graph.regions)
        frozen = np.zeros(count + 1, bool)
        frozen[np.concatenate(self.borders)] = True
        odds = level / max(1 - level, 1e-9)
        ceiling = math.log(odds) - _LEFT_FOR_LATER if odds else -math.inf
        merges, _ = merge(
            self.graph, rule.cost(self.graph, None), frozen=frozen[1:], ceiling=ceiling
        )
        groups = joined(count, merges)
        lookup = as_lookup(groups)
        borders = tuple(lookup[line] for line in self.borders)
        return lookup, replace(self, graph=self.graph.contracted(groups), borders=borders)


def stitch(grid: Sequence[Sequence[TileGraph]]) -> tuple[RegionGraph, list[list[Labels]]]:
    """Join rows of tiles into one graph, in which leaves that tile borders cut are whole again.

    Also returns, for each tile, a table from its labels to those of the graph.
    """
    tiles = [tile for row in grid for tile in row]
    columns = len(grid[0])
    starts = np.cumsum([0, *(len(tile.graph.regions) for tile in tiles)], dtype=np.int32)
    pairs = [tile.graph.pairs + start for tile, start in zip(tiles, starts, strict=False)]
    boundaries = [tile.graph.boundaries for tile in tiles]
    healed = [np.empty((0, 2), np.int32)]
    for index, tile in enumerate(tiles):
        for seam, other, side in ((tile.below, index + columns, 1), (tile.beside, index + 1, 3)):
            if len(seam.sums):
                facing = np.column_stack([tile.borders[side], tiles[other].borders[side - 1]])
                touching = facing.all(axis=1)
                facing += starts[[index, other]] - 1
                pairs.append(facing[touching])
                boundaries.append(seam.sums[touching])
                healed.append(facing[touching & seam.within_leaf])
    regions = np.concatenate([tile.graph.regions for tile in tiles])
    groups = joined(len(regions), np.concatenate(healed))
    graph = RegionGraph(regions, np.concatenate(pairs), np.concatenate(boundaries)).contracted(
        groups
    )
    lookups = [as_lookup(part) for part in np.split(groups, starts[1:-1])]
    return graph, [lookups[first : first + columns] for first in range(0, len(tiles), columns)]
