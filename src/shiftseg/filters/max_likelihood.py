"""Paper B's filter (Backhouse, Gu and Wang) finds a segment's centre, then its likeliest colour."""

import math
from collections.abc import Sequence

import numpy as np

from shiftseg.arrays import Array
from shiftseg.filters.gpu_points import AnyPoints
from shiftseg.filters.step import Step
from shiftseg.filters.window import GAUSSIAN, LIKELIHOOD
from shiftseg.plan import Plan
from shiftseg.runtime import progress


def log_clutter(range_bandwidth: float, sides: Sequence[float]) -> float:
    """ln λ, where λ = (2π σc²)^(C/2) / V for a colour space that is a box with these sides."""
    width = math.sqrt(2 * math.pi) * range_bandwidth
    return sum(math.log(width / side) for side in sides if side > 0)


def extent(log_clutter: float) -> float:
    """The distance in bandwidths beyond which even a perfect match of colour weighs under 0.01."""
    return math.sqrt(np.logaddexp(0, math.log(99) - log_clutter))


def stages(plan: Plan) -> tuple[Step, Step]:
    """Eq. 3.2, which moves the position, and Eq. 2.2, which moves the colour."""
    scales = plan.spatial_bandwidth, plan.plane_bandwidth, plan.tol, plan.steps
    clutter = log_clutter(plan.plane_bandwidth, plan.color_box)
    return (
        Step(GAUSSIAN, *scales, moves_position=True, moves_color=False, decay=1),
        Step(LIKELIHOOD, *scales, moves_position=False, decay=1, log_clutter=clutter),
    )


def max_likelihood(
    plan: Plan, stages: Sequence[Step], points: AnyPoints, image: Array, colors: Array
) -> None:
    """Move the points, and leave their colours in `colors`. The flat `image` is overwritten."""
    (find_centre, find_color), steps, rounds = stages, plan.max_iter, plan.rounds
    colors[:] = image
    for _ in progress.track(range(rounds), rounds, "filtering"):
        points.start(find_centre, image, colors, steps)
        points.release_all()
        points.advance(find_color, image, colors, colors, steps)
        old, new = (each.reshape(points.layout.channels, -1) for each in (image, colors))
        # A sample of the pixels is nearly always enough to show that some colour still changes.
        if all(
            ((new[:, ::skip] - old[:, ::skip]) ** 2).sum(axis=0).max() < find_color.scales[3]
            for skip in (97, 1)
        ):
            break
        image[:] = colors
