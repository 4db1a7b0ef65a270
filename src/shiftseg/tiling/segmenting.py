"""Segmenting in tiles: each tile makes its pieces, and one step joins them across the seams."""

from typing import Any

import numpy as np

from shiftseg.image.intake import with_alpha_settled
from shiftseg.lattice.windows import Grid, Halo, Shape
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.one_image import grouped, planned
from shiftseg.plan import Plan
from shiftseg.tiling import grouping, merging, small_pieces, stitching
from shiftseg.tiling.passes import Engine, Patch, parts, unzipped
from shiftseg.tiling.sizes import choose_grid
from shiftseg.tiling.spill import Spill
from shiftseg.tiling.stitching import LabelledTile
from shiftseg.tiling.surveying import plan_tiles, sketch_tiles


def lay_out(given: Settings, shape: Shape, tiling: int | Grid | None) -> tuple[Grid, Halo]:
    """The tiles of an image whose bands come last, and their halo."""
    sketch = _sketch(given, shape[-1], shape[:-1])
    halo = _method(sketch).halo_for(sketch)
    return choose_grid(shape, halo, tiling), halo


def segment_tiles(engine: Engine, given: Settings) -> tuple[list[Any], Any]:
    """A `LabelledTile` for each tile of the grid, and the settings that were used."""
    if len(engine.grid.tiles) == 1:
        (result,) = engine.on_tiles(_segment_whole, Halo(), given, engine.spill, what="segmenting")
        tile, settings = parts(engine, result, 2)
        return [tile], settings
    sketch = _sketch(given, engine.bands, engine.grid.shape)
    plan = plan_tiles(engine, given, sketch.grouping)
    pieces, undecided = unzipped(engine, _method(sketch).segment_tiles(engine, given, sketch, plan))
    numbers = parts(
        engine, engine.call(small_pieces.join_across, engine.grid, undecided), len(pieces)
    )
    tiles = [engine.call(LabelledTile, *pair) for pair in zip(pieces, numbers, strict=True)]
    return tiles, engine.call(getattr, plan, "settings")


def _sketch(given: Settings, bands: int, space: Shape) -> Plan:
    return sketch_tiles(given, bands, given.get("grouping", DEFAULT_GROUPING), space)


def _method(sketch: Plan) -> Any:
    """The module that has this grouping's `halo_for` and `segment_tiles`."""
    return merging if sketch.grouping_row.builds_tree else grouping


def _segment_whole(patch: Patch, given: Settings, spill: Spill) -> tuple[LabelledTile, Settings]:
    raster, given = with_alpha_settled(patch.raster.as_arranged(), given)
    modes = planned(raster, given, given.get("grouping", DEFAULT_GROUPING))
    labels, settings = grouped(modes), modes.settings
    pieces, seams = stitching.cut_out(patch.tile, labels, also_open=np.empty(0, np.int32))
    grid = Grid.regular(labels.shape, labels.shape)
    (numbers,) = stitching.number(grid, [seams], groups=np.empty(0, np.intp))
    return LabelledTile(spill.put(pieces), numbers), settings
