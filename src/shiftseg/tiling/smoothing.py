"""Filtering a tile with enough halo that it matches the same part of the whole filtered image."""

from shiftseg.arrays import Array
from shiftseg.filters.modes import smoothed
from shiftseg.filters.run import reach
from shiftseg.lattice.windows import Halo, within
from shiftseg.options import Settings
from shiftseg.plan import Plan
from shiftseg.tiling.engine import Patch
from shiftseg.tiling.surveying import sketch_tiles


def halo_for(given: Settings, bands: int) -> Halo:
    """How many pixels around a tile the filter needs."""
    return Halo(reach(sketch_tiles(given, bands, None)))


def smooth_tile(patch: Patch, plan: Plan) -> Array:
    """The core as `smooth` gives it: (H, W, C), of the image's own dtype."""
    core, raster = within(patch.tile.core, patch.window), patch.opaque(plan)
    pixels = smoothed(raster, plan, core) if raster.valid[core].any() else patch.raster.pixels
    return pixels[core].copy()
