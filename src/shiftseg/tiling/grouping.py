"""The groupings that build no tree, in tiles. Each tile is grouped together with a halo."""

import inspect
from dataclasses import replace
from typing import Any

from shiftseg.filters.modes import filter_window
from shiftseg.filters.run import reach
from shiftseg.image.blur import blur_radius
from shiftseg.lattice.windows import Halo, within
from shiftseg.options import Settings
from shiftseg.plan import Plan
from shiftseg.regions.pieces import pieces
from shiftseg.regions.zones import split_by_zones, within_zones
from shiftseg.tiling.engine import Engine, Patch
from shiftseg.tiling.small_pieces import JoinedTile, join_in_tile
from shiftseg.tiling.spill import Spill


def halo_for(sketch: Plan) -> Halo:
    return Halo(max(reach(sketch) + _blur_reach(sketch), _context(sketch)))


def segment_tiles(engine: Engine, given: Settings, sketch: Plan, plan: Any) -> list[Any]:
    """Filter and group each tile, and return a `JoinedTile` for each."""
    return engine.on_tiles(_group, halo_for(sketch), plan, engine.spill, what="segmenting")


def _context(plan: Plan) -> int:
    """The grouping's own halo. Around a block, as wide a one would be most of the work."""
    if plan.grouping_row.seeded:
        return int(_module_of(plan).halo(plan))
    return plan.grouping_row.halo // (1 if len(plan.steps) == 2 else 4)


def _module_of(plan: Plan) -> Any:
    return inspect.getmodule(plan.grouping_row.load())


def _blur_reach(plan: Plan) -> int:
    return blur_radius(plan.sigma) if "sigma" in plan.reported else 0


def _group(patch: Patch, plan: Plan, spill: Spill) -> JoinedTile:
    row, tile = plan.grouping_row, patch.tile
    if row.seeded:  # No tile sees enough of a photo to reduce it.
        least = max(plan.min_size, _module_of(plan).fragment_size(plan))
        plan = replace(plan, working_pixels=None, min_size=least)
    seen = tile.around(max(_context(plan), _blur_reach(plan)))
    modes = filter_window(patch.opaque(plan), plan, within(seen, patch.window))
    labels, edges = row.load()(modes)
    labels = split_by_zones(labels, modes.raster.zones, plan.connectivity)
    edges = within_zones(edges, modes.raster.zones)
    if seen != tile.span:
        # Pieces that are connected only through the halo are left for the tiles there to join.
        span = within(tile.span, seen)
        labels, edges = pieces(labels[span], plan.connectivity), edges.inside(span)
    return join_in_tile(tile, labels, edges, plan.min_size, spill)
