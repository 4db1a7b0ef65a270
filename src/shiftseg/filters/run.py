"""Run any filter by name, on planes that are already in their working colour space."""

import math
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Planes, Valid, in_one_block
from shiftseg.errors import DeviceError, OptionError
from shiftseg.filters import max_likelihood
from shiftseg.filters.flat_planes import Layout
from shiftseg.filters.gpu_points import GpuPoints
from shiftseg.filters.mean_shift import mean_shift
from shiftseg.filters.points import Points
from shiftseg.filters.step import Step
from shiftseg.filters.window import EPANECHNIKOV, GAUSSIAN
from shiftseg.lattice.windows import Shape
from shiftseg.methods import MeanShift
from shiftseg.plan import Plan
from shiftseg.runtime import devices

KERNELS = {"epanechnikov": EPANECHNIKOV, "gaussian": GAUSSIAN}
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


def points_are_independent(plan: Plan) -> bool:
    return isinstance(plan.filter_row, MeanShift) and plan.filter_row.independent


def reach(plan: Plan) -> int:
    """How many pixels away, at most, those lie on which a filtered value depends."""
    return max(reach_along(plan))


def reach_along(plan: Plan) -> Shape:
    """Like `reach`, for each axis."""
    row = plan.filter_row
    if row is None:
        return (0,) * len(plan.steps)
    if isinstance(row, MeanShift):
        # A step ends at a mean of pixels in the window, so it moves by the radius at most.
        steps = plan.max_iter if row.iterates else 1
        steps = steps if row.independent else min(steps, _FADING_STEPS)
    else:
        steps = min(2 * plan.rounds, _FADING_STEPS)
    return tuple(steps * radius for radius in _radii(plan))


def _radii(plan: Plan) -> Shape:
    """How many pixels the window reaches each way, along each axis."""
    row, extent = plan.filter_row, plan.spatial_bandwidth
    if not isinstance(row, MeanShift):
        clutter = max_likelihood.log_clutter(plan.plane_bandwidth, plan.color_box)
        extent *= max_likelihood.extent(clutter)
    elif row.current_positions and len(plan.steps) == 3:
        raise OptionError(
            f"filter {plan.filter} takes only planes, and this is a volume: use mode_finding or "
            "color_mean_shift, or name the slices' axis i to filter each by itself"
        )
    # A spacing such as 0.3 over 0.1 is rounded, and that must not widen the window.
    return tuple(max(1, math.ceil(round(extent / step, 5))) for step in plan.steps)


def stages(plan: Plan) -> tuple[Step, ...]:
    """The kinds of step that a point takes."""
    if not isinstance(plan.filter_row, MeanShift):
        return max_likelihood.stages(plan)
    scales = plan.spatial_bandwidth, plan.plane_bandwidth, plan.tol, plan.steps
    return (Step(KERNELS[plan.kernel], *scales, moves_position=plan.filter_row.moves),)


def run_filter(
    planes: Planes, valid: Valid, plan: Plan, wanted: Valid | None = None
) -> tuple[Planes, Planes]:
    """Each point's final colour, (C, ...), and how many pixels it moved along each axis.

    Both are 0 where there is no data. The shift may be read-only. Wherever the filter runs,
    the results are on the device that holds `planes`.

    Where references never change, `wanted` may pick the points to move. The others count as
    references only, and their results are 0.
    """
    home, device = devices.holding(planes), device_of(plan)
    xp, channels, valid = device.xp, len(planes), device.take(valid)
    layout = Layout(channels, valid.shape, _radii(plan))
    counts = channels, channels, valid.ndim, 0 if device.launch else 3
    image, colors, shift, scratch = in_one_block(xp, *(each * layout.plane for each in counts))
    layout.pad_into(image, device.take(planes), valid, xp)
    del planes  # The result can take its place in memory.
    if moves := stages(plan)[0].moves_position:  # Otherwise the shift is never read.
        shift.fill(0)
    movers = valid if wanted is None else valid & device.take(wanted)
    shared = layout, movers, shift
    points = GpuPoints(*shared, device) if device.launch else Points(*shared, scratch)
    if isinstance(row := plan.filter_row, MeanShift):
        colors = mean_shift(row, plan, stages(plan)[0], points, image, colors)
    else:
        max_likelihood.max_likelihood(plan, stages(plan), points, image, colors)
    del image, scratch, points

    def copied_out(flat: Array) -> Planes:
        result = layout.image(flat).copy()
        if not movers.all():
            xp.copyto(result, 0.0, where=~movers)
        return home.take(result)

    return copied_out(colors), copied_out(shift) if moves else no_shift(valid.shape, home.xp)


def no_shift(shape: Shape, xp: Any) -> Planes:
    """The shift of points that stay on their pixels. It is read-only, and takes no memory."""
    zeros: Planes = xp.broadcast_to(xp.zeros(1, np.float32), (len(shape), *shape))
    return zeros
