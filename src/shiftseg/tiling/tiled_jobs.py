"""Segmenting and smoothing in tiles.

To segment, each tile makes its pieces, and one step joins them across the seams. To smooth, each is
filtered with enough halo that it matches the same part of the whole filtered image.
"""

from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.filters.run import reach
from shiftseg.lattice.windows import Grid, Halo, Shape, Tile, within
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.dropping import Dropping, Sizes
from shiftseg.pipeline.one_image import processed, smoothed_but_gaps
from shiftseg.pipeline.planning import sketch_plan
from shiftseg.plan import Plan
from shiftseg.tiling import small_pieces
from shiftseg.tiling.passes import Engine, Patch, parts, unzipped
from shiftseg.tiling.sizes import choose_grid
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import LabelledTile
from shiftseg.tiling.surveying import plan_tiles
from shiftseg.tiling.tiled_grouping import group_tile, grouping_halo
from shiftseg.tiling.tiled_merging import merge_tiles, merging_halo


def lay_out(
    given: Settings, grouping: str | None, shape: Shape, tile_size: int | None
) -> tuple[Grid, Halo]:
    """The tiles of an image whose bands come last, and their halo. Bad options are refused here."""
    if given.get("update") == "in_place":
        raise OptionError(
            "update in_place goes through the whole image in order, so it cannot work in tiles: "
            "leave it out"
        )
    sketch = sketch_plan(given, shape[-1], grouping, shape[:-1])
    if not grouping:
        halo = Halo(reach(sketch))
    elif sketch.grouping_row.builds_tree:
        halo = merging_halo(sketch)
    else:
        halo = grouping_halo(sketch)
    return choose_grid(shape, halo, tile_size), halo


def smooth_tile(patch: Patch, plan: Plan) -> Array:
    """The core as `smooth` gives it: with its bands last, and of the image's own dtype."""
    core, raster = within(patch.tile.core, patch.window), patch.raster
    if not raster.valid[core].any():
        return np.concatenate([a[core] for a in (raster.pixels, raster.alpha) if a is not None], -1)
    return smoothed_but_gaps(raster, plan, core)[core].copy()


def segment_tiles(engine: Engine, given: Settings) -> tuple[list[Any], Any]:
    """For each tile of the grid, a handle whose `load` gives its labels, and the settings used."""
    grid, grouping = engine.grid, given.get("grouping", DEFAULT_GROUPING)
    if len(grid.tiles) == 1:
        (result,) = engine.on_tiles(_segment_whole, Halo(), given, engine.spill, what="segmenting")
        tile, settings = parts(engine, result, 2)
        return [tile], settings
    dropping, given = Dropping.taken_from(given)
    sketch = sketch_plan(given, engine.bands, grouping, grid.shape)
    plan = plan_tiles(engine, given, grouping)
    if sketch.grouping_row.builds_tree:
        joined = merge_tiles(engine, given, sketch, plan)
    else:
        halo = grouping_halo(sketch)
        joined = engine.on_tiles(group_tile, halo, plan, engine.spill, what="segmenting")
    pieces, undecided = unzipped(engine, joined)
    numbers = parts(engine, engine.call(small_pieces.join_across, grid, undecided), len(pieces))
    numbered = list(zip(pieces, numbers, strict=True))
    tiles = [engine.call(LabelledTile, *pair) for pair in numbered]
    if dropping:
        calls = [(dropping, *pair) for pair in zip(tiles, grid.tiles, strict=True)]
        sizes = engine.each(_sizes, calls, "dropping")
        changes = engine.call(dropping.new_labels, sizes, True)  # The rest are renumbered.
        tiles = [engine.call(LabelledTile, *pair, changes) for pair in numbered]
    return tiles, engine.call(_settings, plan, dropping)


def _settings(plan: Plan, dropping: Dropping) -> Settings:
    return plan.settings | dropping.settings


def _sizes(dropping: Dropping, labels: LabelledTile, tile: Tile) -> Sizes:
    return dropping.sizes(labels.load(), tile)


def _segment_whole(patch: Patch, given: Settings, spill: Spill) -> tuple[Spilled[Array], Settings]:
    """An image of one tile is segmented just as in memory."""
    labels, settings = processed(patch.raster, given, given.get("grouping", DEFAULT_GROUPING))
    return spill.put(labels), settings
