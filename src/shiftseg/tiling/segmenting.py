"""Segmenting in tiles: each tile makes its pieces, and one step joins them across the seams."""

from typing import Any, NamedTuple

import numpy as np

from shiftseg.lattice.windows import Grid
from shiftseg.options import Settings
from shiftseg.pipeline.planning import DEFAULT_GROUPING
from shiftseg.pipeline.segmenting import segment_image
from shiftseg.tiling import grouping, merging, small_pieces, stitching
from shiftseg.tiling.engine import Engine, Halo, Patch, parts, unzipped
from shiftseg.tiling.sizes import choose_grid
from shiftseg.tiling.spill import Shelf
from shiftseg.tiling.stitching import LabelledTile
from shiftseg.tiling.surveying import survey_tiles


class TiledLabels(NamedTuple):
    tiles: list[Any]
    """A `LabelledTile` for each tile of the grid."""
    settings: Any


def lay_out(
    given: Settings, shape: tuple[int, int, int], tiling: int | Grid | None
) -> tuple[Grid, Halo]:
    """The tiles and their halo. It refuses the options that can be refused without the pixels."""
    halo = (merging if _merges(given) else grouping).halo_for(given, shape[2])
    grid = choose_grid(shape, halo, tiling)
    if _merges(given) and merging.is_merged_whole(given, shape):
        return Grid.regular(grid.shape, max(grid.shape)), halo
    return grid, halo


def segment_tiles(engine: Engine, given: Settings, halo: Halo) -> TiledLabels:
    if len(engine.grid.tiles) == 1:
        (result,) = engine.on_tiles(_segment_whole, halo, given, engine.shelf, what="segmenting")
        tile, settings = parts(engine, result, 2)
        return TiledLabels([tile], settings)
    method = merging.merge_tiles if _merges(given) else grouping.group_tiles
    joined, planned = method(engine, given, survey_tiles(engine, given), halo)
    pieces, doubts = unzipped(engine, joined)
    numbers = parts(engine, engine.call(small_pieces.join_across, engine.grid, doubts), len(pieces))
    tiles = [engine.call(LabelledTile, *pair) for pair in zip(pieces, numbers, strict=True)]
    return TiledLabels(tiles, engine.call(getattr, planned, "settings"))


def _merges(given: Settings) -> bool:
    return bool(given.get("grouping", DEFAULT_GROUPING) == "merge")


def _segment_whole(patch: Patch, given: Settings, shelf: Shelf) -> tuple[LabelledTile, Settings]:
    options = given | {"mask": patch.raster.valid, "channel_axis": 2}
    labels, _, settings = segment_image(patch.raster.pixels, options)
    pieces, seams = stitching.cut_out(patch.tile, labels, also_open=np.empty(0, np.int32))
    grid = Grid.regular(labels.shape, max(labels.shape))
    (numbers,) = stitching.number(grid, [seams], groups=np.empty(0, np.intp))
    return LabelledTile(shelf.put(pieces), numbers), settings
