"""Paper A's eight filters: one step, repeated as a row of `methods.FILTERS` says."""

from shiftseg.arrays import Array
from shiftseg.filters.gpu_points import AnyPoints
from shiftseg.filters.points import Points
from shiftseg.filters.sorted_references import Cells
from shiftseg.filters.step import Step
from shiftseg.methods import MeanShift
from shiftseg.plan import Plan
from shiftseg.runtime import progress, threads


def mean_shift(
    method: MeanShift, plan: Plan, step: Step, points: AnyPoints, image: Array, colors: Array
) -> Array:
    """Move the points. Return whichever flat array, `image` or `colors`, has their colours."""
    steps = plan.max_iter if method.iterates else 1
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
    moving = points.start(step, image, colors, 1)
    cells, spare = None, image
    if method.current_positions:
        cells = Cells(points.layout, points.valid, points.shift)
    for _ in progress.track(range(steps - 1), steps - 1, "filtering"):
        if not moving:
            break
        if cells:
            assert isinstance(points, Points)  # `run.device_of` refuses a GPU.
            references = cells.sort(
                colors if method.current_colors else image, moving, points.unsettled
            )
            moving = points.advance(step, references, colors, colors)
        else:
            moving = points.advance(step, colors, colors, spare)
            colors, spare = spare, colors
    return colors
