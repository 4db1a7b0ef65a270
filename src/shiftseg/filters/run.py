"""Run any filter by name, on planes that are already in their working colour space."""

import math
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Planes, Valid, in_one_block
from shiftseg.errors import DeviceError
from shiftseg.filters import max_likelihood
from shiftseg.filters.gpu_points import GpuPoints
from shiftseg.filters.layout import Layout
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
    """How far away the pixels lie on which a filtered value depends."""
    row = plan.filter_row
    if row is None:
        return 0
    if not isinstance(row, MeanShift):
        return min(2 * plan.rounds, _FADING_STEPS) * _radius(plan)
    # A step ends at a mean of pixels in the window, so it moves the window by its radius at most.
    steps = plan.max_iter if row.iterates else 1
    return _radius(plan) * (steps if row.independent else min(steps, _FADING_STEPS))


def _radius(plan: Plan) -> int:
    """The window reaches this many pixels each way."""
    if isinstance(plan.filter_row, MeanShift):
        return math.ceil(plan.spatial_bandwidth)
    clutter = max_likelihood.log_clutter(plan.plane_bandwidth, plan.color_box)
    return max_likelihood.radius(plan.spatial_bandwidth, clutter)


def stages(plan: Plan) -> tuple[Step, ...]:
    """The kinds of step that a point takes."""
    scales = plan.spatial_bandwidth, plan.plane_bandwidth, plan.tol
    if isinstance(plan.filter_row, MeanShift):
        return (Step(KERNELS[plan.kernel], *scales, moves_position=plan.filter_row.moves),)
    return max_likelihood.stages(*scales, max_likelihood.log_clutter(scales[1], plan.color_box))


def run_filter(
    planes: Planes, valid: Valid, plan: Plan, wanted: Valid | None = None
) -> tuple[Planes, Planes]:
    """Each point's final colour, (C, H, W), and the rows and columns that it moved, (2, H, W).

    Both are 0 where there is no data. The shift may be read-only. Wherever the filter runs,
    the results are on the device that holds `planes`.

    Where references never change, `wanted` may pick the points to move. The others count as
    references only, and their results are 0.
    """
    home, device = devices.holding(planes), device_of(plan)
    xp, channels, valid = device.xp, len(planes), device.take(valid)
    layout = Layout(channels, valid.shape[0], valid.shape[1], _radius(plan))
    counts = channels, channels, 2, 0 if device.launch else 3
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
    zeros: Planes = xp.broadcast_to(xp.zeros(1, np.float32), (2, *shape))
    return zeros
