"""Merging regions across tiles, from the tiles' region graphs and without their pixels.

How a region of a scene is merged depends only on its surroundings. So a large scene is merged in
blocks of tiles, each together with the tiles around it, and no task holds the graph of the whole.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.errors import LimitError
from shiftseg.hierarchies import building
from shiftseg.hierarchies.building import Thumbnail
from shiftseg.hierarchies.hierarchy import cut_lookup
from shiftseg.lattice.windows import Grid, Tile
from shiftseg.merging.seams import TileGraph, stitch
from shiftseg.plan import Plan
from shiftseg.tiling.passes import Engine, parts
from shiftseg.tiling.spill import Spilled

# In pixels, by the number of dimensions: a block's side, and the margin that is merged with it.
_BLOCK = {2: 4096, 3: 768}
_CONTEXT = {2: 1024, 3: 192}


class TileSegments(NamedTuple):
    """What merging a block gives one of its tiles. Each block numbers its segments by itself."""

    regions: Labels
    """The segment of each of the tile's regions."""
    beyond: list[Labels]
    """For each axis, the segment of each pixel in the first line of the next tile."""


def blocks_of(grid: Grid) -> list[Tile]:
    """Group whole tiles into blocks. A thin last block joins the one before it."""
    block_cuts, side, context = [], _BLOCK[len(grid.cuts)], _CONTEXT[len(grid.cuts)]
    for cuts in grid.cuts:
        firsts = [next(group) for _, group in groupby(cuts, lambda cut: cut // side)]
        block_cuts.append((0, *(cut for cut in firsts[1:] if cut < cuts[-1] - context), cuts[-1]))
    return Grid(tuple(block_cuts)).tiles


def merge_blocks(
    engine: Engine, blocks: list[Tile], graphs: list[Any], plan: Any, thumbnail: Any
) -> list[Any]:
    """Each tile's `TileSegments`."""
    grid = engine.grid
    owned = [list(grid.meeting(block.core)) for block in blocks]
    calls = []
    for block, own in zip(blocks, owned, strict=True):
        context = block.grown(_CONTEXT[len(grid.cuts)], _CONTEXT[len(grid.cuts)])
        near = list(grid.meeting(context))
        held = [graphs[at] for at in near]
        calls.append((grid.subgrid(context), held, np.searchsorted(near, own), plan, thumbnail))
    merged_tiles: dict[int, Any] = {}
    for own, result in zip(owned, engine.each(_merge_block, calls, what="merging"), strict=True):
        merged_tiles |= zip(own, parts(engine, result, len(own)), strict=True)
    return [merged_tiles[place] for place in range(len(graphs))]


def _merge_block(
    grid: Grid,
    graphs: Sequence[Spilled[TileGraph]],
    own: Array,
    plan: Plan,
    thumbnail: Thumbnail | None,
) -> list[TileSegments]:
    """Merge the tiles of `grid`. `own` has the indices of the block's; the rest are its margin."""
    tiles = [each.load() for each in graphs]
    borders = [tile.borders for tile in tiles]
    graph, lookups = stitch(grid, tiles)
    del tiles
    tree = thumbnail.tree_of(graph) if thumbnail else building.grow_tree(graph, plan)
    if plan.n_segments and 0 < tree.most_segments < plan.n_segments:
        raise LimitError(
            f"in tiles this image has at most {tree.most_segments:,} segments: lower n_segments, "
            "or a min_size under 20, or set tile_size to the longer side to work on it whole"
        )
    cut = cut_lookup(tree, graph, plan.min_size, plan.settings)
    segments = [cut[lookup] for lookup in lookups]

    def beyond(index: int, axis: int) -> Labels:
        other = grid.neighbour(index, axis)
        return cut[:0] if other is None else segments[other][borders[other][axis, False]]

    axes = range(len(grid.cuts))
    return [TileSegments(segments[at], [beyond(at, axis) for axis in axes]) for at in own]
