"""Merging across tiles, on their tables alone.

What happens to a region of a scene depends only on its surroundings. So a large scene is merged
in blocks of tiles, each amid the tiles around it, and no task holds the graph of the whole.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.errors import LimitError
from shiftseg.lattice.windows import Grid, Tile
from shiftseg.merging import building as merging
from shiftseg.merging.building import Thumbnail
from shiftseg.merging.seams import Seam, TileGraph, stitch
from shiftseg.merging.tree import as_lookup
from shiftseg.pipeline.merge_plan import MergePlan
from shiftseg.tiling.engine import Engine, parts
from shiftseg.tiling.spill import Kept

_BLOCK = 4096
_CONTEXT = 1024


class Verdict(NamedTuple):
    """The segments, as a block numbers them, of a tile's regions and of the pixels beyond it."""

    regions: Labels
    below: Labels
    beside: Labels


def blocks_of(grid: Grid) -> list[Tile]:
    """Groups of whole tiles. A thin last group goes with the one before it."""
    sides = []
    for cuts in (grid.row_cuts, grid.column_cuts):
        firsts = [next(group) for _, group in groupby(cuts, lambda cut: cut // _BLOCK)]
        sides.append((0, *(cut for cut in firsts[1:] if cut < cuts[-1] - _CONTEXT), cuts[-1]))
    return Grid(*sides).tiles


def merge_blocks(
    engine: Engine, blocks: list[Tile], graphs: list[Any], planned: Any, thumbnail: Any
) -> list[Any]:
    """Each tile's `Verdict`."""
    grid = engine.grid
    owned = [list(grid.meeting(block.core)) for block in blocks]
    calls = []
    for block, own in zip(blocks, owned, strict=True):
        near = list(grid.meeting(block.grown(_CONTEXT, _CONTEXT)))
        rows = [
            [graphs[at] for at in row] for _, row in groupby(near, lambda at: at // grid.across)
        ]
        calls.append((rows, np.searchsorted(near, own), planned, thumbnail))
    verdicts: dict[int, Any] = {}
    for own, result in zip(owned, engine.each(_merge_block, calls, what="merging"), strict=True):
        verdicts |= zip(own, parts(engine, result, len(own)), strict=True)
    return [verdicts[place] for place in range(len(graphs))]


def _merge_block(
    kept: Sequence[Sequence[Kept[TileGraph]]],
    own: Array,
    plan: MergePlan,
    thumbnail: Thumbnail | None,
) -> list[Verdict]:
    rows = [[each.load() for each in row] for row in kept]
    across, borders = len(rows[0]), [tile.borders for row in rows for tile in row]
    has_seams = [(len(tile.below.sums), len(tile.beside.sums)) for row in rows for tile in row]
    graph, lookups = stitch(_cut_off(rows))
    del rows
    tree = thumbnail.tree_of(graph) if thumbnail else merging.grow_tree(graph, plan)
    if "level" in plan.settings:
        merges = tree.merges_up_to(plan.settings["level"])
    elif 0 < tree.most_segments < plan.settings["n_segments"]:
        raise LimitError(
            f"in tiles this image has at most {tree.most_segments:,} segments: lower n_segments, "
            "or a min_size under 20, or set tile_size to the longer side to work on it whole"
        )
    else:
        merges = tree.merges_leaving(plan.settings["n_segments"])
    cut = as_lookup(tree.cut(merges))
    segments = [cut[lookup] for row in lookups for lookup in row]

    def facing(place: int, side: int, exists: int) -> Labels:
        return segments[place][borders[place][side]] if exists else cut[:0]

    return [
        Verdict(
            segments[at],
            facing(at + across, 0, has_seams[at][0]),
            facing(at + 1, 2, has_seams[at][1]),
        )
        for at in own
    ]


def _cut_off(rows: list[list[TileGraph]]) -> list[list[TileGraph]]:
    """The tiles without their seams to tiles that are not among them."""
    none = Seam(np.empty((0, 0), np.float32), np.empty(0, np.bool_))
    rows = [*rows[:-1], [replace(tile, below=none) for tile in rows[-1]]]
    return [[*row[:-1], replace(row[-1], beside=none)] for row in rows]
