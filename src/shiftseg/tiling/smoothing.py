"""Filtering a tile, with the halo that makes it part of the filtered image."""

from dataclasses import replace
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.files.header import Window
from shiftseg.filters.modes import Modes, filter_raster, smooth_raster
from shiftseg.filters.run import Filter
from shiftseg.image.intake import Raster
from shiftseg.lattice.windows import within
from shiftseg.methods import MeanShift
from shiftseg.options import Settings
from shiftseg.pipeline.planning import Plan
from shiftseg.tiling.engine import Engine, Halo, Patch
from shiftseg.tiling.surveying import Planned, opaque, plan_from, sketch, survey_tiles

# Where points see each other move, an effect can be handed on without end, but fades on the way.
_FADING_STEPS = 10


def halo_for(given: Settings, bands: int) -> Halo:
    """It refuses the options that can be refused without the pixels."""
    return Halo(reach(plan_from(*sketch(given, bands), grouping=None).plan))


def plan_tiles(engine: Engine, given: Settings) -> Any:
    return engine.call(plan_from, given, survey_tiles(engine, given), None)


def reach(plan: Plan) -> int:
    """How far the pixels lie on which a filtered value depends."""
    chosen = plan.filter
    if chosen is None:
        return 0
    if not isinstance(chosen.method, MeanShift):
        return min(2 * chosen.rounds, _FADING_STEPS) * chosen.radius
    # A step ends at a mean of pixels in the window, so it moves the window by its radius at most.
    return chosen.radius * (chosen.steps if _alone(chosen) else min(chosen.steps, _FADING_STEPS))


def smooth_tile(patch: Patch, planned: Planned) -> Array:
    """The core as `smooth` gives it: (H, W, C), of the image's own dtype."""
    core = within(patch.tile.core, patch.window)
    raster = opaque(patch, planned.settings)
    if not raster.valid[core].any():
        return patch.raster.pixels[core].copy()
    wanted = _only(core, raster, planned.plan)
    return smooth_raster(patch.raster, raster, planned.plan, wanted=wanted)[core].copy()


def filter_window(patch: Patch, planned: Planned, window: Window) -> Modes:
    """Filter a part of a patch. `window` is its place in the image."""
    part = within(window, patch.window)
    raster = opaque(patch, planned.settings)
    return _crop(
        filter_raster(raster, planned.plan, wanted=_only(part, raster, planned.plan)), part
    )


def _crop(modes: Modes, part: Window) -> Modes:
    return replace(
        modes,
        planes=np.ascontiguousarray(modes.planes[:, *part]),
        shift_planes=modes.shift_planes[:, *part],
        raster=modes.raster.part(part),
    )


def _alone(chosen: Filter) -> bool:
    return isinstance(chosen.method, MeanShift) and chosen.method.independent


def _only(part: Window, raster: Raster, plan: Plan) -> Valid | None:
    """The points that have to move, if those of the halo need not."""
    if not (plan.filter and _alone(plan.filter)):
        return None
    wanted = np.zeros(raster.valid.shape, np.bool_)
    wanted[part] = True
    return wanted
