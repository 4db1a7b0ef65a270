"""Run any filter by name, on planes that are already in their working colour space."""

import math
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Planes, Valid, in_one_block
from shiftseg.errors import DeviceError, OptionError
from shiftseg.filters.flat_planes import Layout
from shiftseg.filters.gpu_points import GpuPoints
from shiftseg.filters.max_likelihood import extent, max_likelihood
from shiftseg.filters.mean_shift import mean_shift
from shiftseg.filters.points import Points
from shiftseg.filters.window import FAR
from shiftseg.lattice.windows import Shape, Window
from shiftseg.methods import MeanShift
from shiftseg.plan import Plan
from shiftseg.runtime import devices

# Where points see each other move, a pixel's influence spreads a window further with each step. It
# fades on the way, so a tile's halo allows for only this many steps.
_FADING_STEPS = 10


def device_of(plan: Plan) -> devices.Device:
    """Where the plan's filter runs."""
    if plan.device == "cpu":
        return devices.CPU
    if plan.update == "in_place":
        raise DeviceError("update in_place is serial, and runs only on device cpu")
    if isinstance(plan.filter_row, MeanShift) and plan.filter_row.current_positions:
        raise DeviceError(f"{plan.filter} sorts its references, and runs only on device cpu")
    return devices.cuda()


def reach(plan: Plan) -> int:
    """A filtered value depends on pixels at most this far away."""
    row = plan.filter_row
    if row is None:
        return 0
    if isinstance(row, MeanShift):
        # A step ends at a mean of pixels in the window, so it moves by the radius at most.
        steps = plan.max_iter if row.iterates else 1
        steps = steps if row.independent else min(steps, _FADING_STEPS)
    else:
        steps = min(2 * plan.rounds, _FADING_STEPS)
    return steps * max(_radii(plan))


def _radii(plan: Plan) -> Shape:
    """How many pixels the window reaches each way, along each axis."""
    row, radius = plan.filter_row, plan.spatial_bandwidth
    if not isinstance(row, MeanShift):
        radius *= extent(plan)
    elif row.current_positions and len(plan.steps) == 3:
        raise OptionError(
            f"filter {plan.filter} takes only planes, and this is a volume: use mode_finding or "
            "color_mean_shift, or name the slices' axis i to filter each by itself"
        )
    # A spacing such as 0.3 over 0.1 is rounded, and that must not widen the window.
    return tuple(max(1, math.ceil(round(radius / step, 5))) for step in plan.steps)


def run_filter(
    planes: Planes, valid: Valid, plan: Plan, window: Window | None = None
) -> tuple[Planes, Planes]:
    """Each point's final colour, (C, ...), and how many pixels it moved along each axis.

    All arrays are on the plan's device. Both results are 0 where there is no data, and the shift
    may be read-only. With a `window`, the results outside it may be 0 too.
    """
    row, device = plan.filter_row, device_of(plan)
    xp, layout = device.xp, Layout(len(planes), valid.shape, _radii(plan))
    sizes = (count * layout.plane for count in (len(planes), len(planes), valid.ndim, 1))
    image, colors, shift, states = in_one_block(xp, *sizes)
    # The margins and the pixels without data keep this colour, so they weigh nothing.
    image[: layout.plane], image[layout.plane :] = FAR, 0
    xp.copyto(layout.image(image), planes, where=True if xp is np and valid.all() else valid)
    del planes  # The result can take its place in memory.
    moves = not isinstance(row, MeanShift) or row.moves
    if moves:  # Otherwise the shift is never read.
        shift.fill(0)
    # Where references never change, the points around the window need not move.
    part = window if window and isinstance(row, MeanShift) and row.independent else ...
    movers = xp.zeros(layout.plane, np.bool_)
    layout.image(movers)[0][part] = valid[part]
    points = (GpuPoints if device.launch else Points)(layout, movers, shift, states)
    if isinstance(row, MeanShift):
        colors = mean_shift(row, plan, points, image, colors)
    else:
        max_likelihood(plan, points, image, colors)
    del image, states, points

    def copied_out(flat: Array) -> Planes:
        result = layout.image(flat).copy()
        if not layout.image(movers).all():
            xp.copyto(result, 0.0, where=~layout.image(movers))
        return result

    return copied_out(colors), copied_out(shift) if moves else no_shift(valid.shape, xp)


def no_shift(shape: Shape, xp: Any) -> Planes:
    """The shift of points that stay on their pixels. It is read-only, and takes no memory."""
    zeros: Planes = xp.broadcast_to(xp.zeros(1, np.float32), (len(shape), *shape))
    return zeros
