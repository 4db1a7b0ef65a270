"""Paper A's eight filters: one step, repeated as a row of `methods.FILTERS` says."""

from shiftseg.arrays import Array
from shiftseg.filters.points import Points
from shiftseg.filters.sorted_references import Cells
from shiftseg.filters.step import Step
from shiftseg.filters.window import EPANECHNIKOV, GAUSSIAN
from shiftseg.methods import MeanShift
from shiftseg.plan import Plan
from shiftseg.runtime import progress, threads

KERNELS = {"epanechnikov": EPANECHNIKOV, "gaussian": GAUSSIAN}


def mean_shift(method: MeanShift, plan: Plan, points: Points, image: Array, colors: Array) -> Array:
    """Move the points. Return whichever flat array, `image` or `colors`, has their colours."""
    kernel, steps = KERNELS[plan.kernel], plan.max_iter if method.iterates else 1
    # Pairs pay where weights are dear, and hold while the points are their own references. They
    # round differently, so nothing that differs between tiles may have a say in this.
    suits_pairs = kernel == GAUSSIAN and not method.moves and len(plan.steps) == 2
    paired = suits_pairs and (method.current_colors or steps == 1)
    step = Step(plan, kernel, method.moves, paired=paired)
    if plan.update == "in_place":
        points.release_all()
        with threads.limit(1):
            while steps and points.advance(step, image, image, image):
                steps -= 1
        return image

    if method.independent:
        points.start(step, image, colors, steps)
        return colors

    colors[:] = image
    moving, spare = points.start(step, image, colors, 1), image
    cells = Cells(points.layout, points.movers, points.shift) if method.current_positions else None
    for _ in progress.track(range(steps - 1), steps - 1, "filtering"):
        if not moving:
            break
        if cells:
            shown = colors if method.current_colors else image
            moving = points.advance(step, cells.sort(shown, points.states, moving), colors, colors)
        else:
            moving = points.advance(step, colors, colors, spare)
            colors, spare = spare, colors
    return colors
