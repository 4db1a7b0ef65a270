"""Filtering a tile with enough halo that it matches the same part of the whole filtered image."""

from shiftseg.arrays import Array
from shiftseg.filters.run import reach
from shiftseg.lattice.windows import Halo, within
from shiftseg.options import Settings
from shiftseg.pipeline.one_image import smoothed_but_gaps
from shiftseg.plan import Plan
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.surveying import sketch_tiles


def halo_for(given: Settings, bands: int, ndim: int = 2) -> Halo:
    """How many pixels around a tile the filter needs."""
    return Halo(reach(sketch_tiles(given, bands, None, (1,) * ndim)))


def smooth_tile(patch: Patch, plan: Plan) -> Array:
    """The core as `smooth` gives it: with its bands last, and of the image's own dtype."""
    core, raster = within(patch.tile.core, patch.window), patch.raster.split_alpha(plan.alpha)
    if not raster.valid[core].any():
        return patch.raster.pixels[core].copy()
    return smoothed_but_gaps(raster, plan, core)[core].copy()
