"""Paper A's eight filters: one step, repeated as a row of `methods.FILTERS` says."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.filters.cells import Cells
from shiftseg.filters.gpu_points import GpuPoints
from shiftseg.filters.points import Points
from shiftseg.filters.step import Step
from shiftseg.methods import MeanShift
from shiftseg.runtime import progress, threads


def mean_shift(
    method: MeanShift,
    step: Step,
    steps: int,
    points: Points | GpuPoints,
    image: Array,
    in_place: bool,
) -> Array:
    """Move the points, and return their colours. `image` is flat, and may be overwritten."""
    if in_place:
        points.wake_all()
        with threads.limit(1):
            while steps and points.advance(step, image, image, image):
                steps -= 1
        return image

    if method.independent:
        colors = np.empty_like(image)
        points.start(step, image, colors, steps)
        return colors

    colors = image.copy()
    moving = points.start(step, image, colors, 1)
    cells, spare = None, image
    if method.current_positions:
        assert isinstance(points, Points)  # `run.device_of` refuses a GPU
        cells = Cells(points)
    for _ in progress.track(range(steps - 1), steps - 1, "filtering"):
        if not moving:
            break
        if cells:
            references = cells.sort(colors if method.current_colors else image, moving)
            moving = points.advance(step, references, colors, colors)
        else:
            moving = points.advance(step, colors, colors, spare)
            colors, spare = spare, colors
    return colors
