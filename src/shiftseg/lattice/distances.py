"""The exact Euclidean distance transform, by Felzenszwalb and Huttenlocher's lower envelopes."""

import math
from collections.abc import Sequence

import numpy as np

from shiftseg.arrays import Array, Floats, Labels
from shiftseg.runtime.compiling import kernel


def nearest_marks(marks: Array, steps: Sequence[float] = ()) -> tuple[Floats, Labels]:
    """Each pixel's distance from the nearest one that is not 0, and that one's value.

    `steps` is the distance between neighbours along each axis.
    """
    values = marks.astype(np.int32, order="C")
    squares = np.where(values != 0, np.float32(0), np.float32(np.inf))
    for axis, step in enumerate(steps or (1,) * marks.ndim):
        length = marks.shape[axis]
        shape = math.prod(marks.shape[:axis]), length, -1
        scratch = np.empty((3, length)), np.empty((2, length), np.int32)
        _spread(squares.reshape(shape), values.reshape(shape), float(step) ** 2, *scratch)
    return np.sqrt(squares, out=squares), values


@kernel
def _spread(squares: Floats, values: Labels, weight: float, reals: Array, wholes: Array) -> None:
    """Along the middle axis, each pixel is the vertex of a parabola. Each takes the lowest one."""
    heights, lifted, starts, places, owners = reals[0], reals[1], reals[2], wholes[0], wholes[1]
    for outer in range(squares.shape[0]):
        for inner in range(squares.shape[2]):
            last = -1  # the last of the parabolas that are the lowest somewhere
            for at in range(squares.shape[1]):
                height = np.float64(squares[outer, at, inner])
                if height == np.inf:
                    continue
                start, lift = -np.inf, height / weight + at * at
                while last >= 0:
                    start = (lift - lifted[last]) / (2 * (at - places[last]))
                    if start > starts[last]:
                        break
                    last -= 1
                last += 1
                heights[last], lifted[last], starts[last] = height, lift, start
                places[last], owners[last] = at, values[outer, at, inner]
            for at in range(squares.shape[1] - 1 if last >= 0 else -1, -1, -1):
                while starts[last] > at:
                    last -= 1
                squares[outer, at, inner] = heights[last] + weight * (at - places[last]) ** 2
                values[outer, at, inner] = owners[last]
