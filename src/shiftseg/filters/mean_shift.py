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
    kernel = KERNELS[plan.kernel]
    steps = plan.max_iter if method.iterates else 1
    # Weighing each pair of pixels once saves time where a weight takes an exponential. It is right
    # only while the points are their own references. It rounds differently, so this choice must
    # not depend on anything that differs between tiles.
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
            reference_colors = colors if method.current_colors else image
            references = cells.sort(reference_colors, points.states, moving)
            moving = points.advance(step, references, colors, colors)
        else:
            moving = points.advance(step, colors, colors, spare)
            colors, spare = spare, colors
    return colors
