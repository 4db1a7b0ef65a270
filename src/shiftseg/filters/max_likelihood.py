"""Paper B's filter (Backhouse, Gu and Wang) finds a segment's centre, then its likeliest colour."""

import math

import numpy as np

from shiftseg.arrays import Array
from shiftseg.filters.points import Points
from shiftseg.filters.step import Step
from shiftseg.filters.window import GAUSSIAN, LIKELIHOOD, TOL
from shiftseg.plan import Plan
from shiftseg.runtime import progress


def _log_clutter(plan: Plan) -> float:
    """ln λ, where λ = (2π σc²)^(C/2) / V for a colour space that is a box of volume V."""
    width = math.sqrt(2 * math.pi) * plan.plane_bandwidth
    return sum(math.log(width / side) for side in plan.color_box if side > 0)


def extent(plan: Plan) -> float:
    """The distance in bandwidths beyond which even a perfect match of colour weighs under 0.01."""
    return math.sqrt(np.logaddexp(0, math.log(99) - _log_clutter(plan)))


def max_likelihood(plan: Plan, points: Points, image: Array, colors: Array) -> None:
    """Move the points, and leave their colours in `colors`. The flat `image` is overwritten."""
    # These steps are the paper's Eq. 3.2 and Eq. 2.2.
    find_centre = Step(plan, GAUSSIAN, moves_position=True, moves_color=False, decay=1)
    clutter = _log_clutter(plan)
    find_color = Step(plan, LIKELIHOOD, moves_position=False, decay=1, log_clutter=clutter)
    steps, rounds = plan.max_iter, plan.rounds
    colors[:] = image
    for _ in progress.track(range(rounds), rounds, "filtering"):
        points.start(find_centre, image, colors, steps)
        points.release_all()
        points.advance(find_color, image, colors, colors, steps)
        old, new = (each.reshape(points.layout.channels, -1) for each in (image, colors))
        # A sample of the pixels is nearly always enough to show that some colour still changes.
        if all(
            ((new[:, ::skip] - old[:, ::skip]) ** 2).sum(axis=0).max() < find_color.scales[TOL]
            for skip in (97, 1)
        ):
            break
        image[:] = colors
