"""The exact Euclidean distance transform, by Felzenszwalb and Huttenlocher's lower envelopes."""

import math
from collections.abc import Sequence

import numpy as np

from shiftseg.arrays import Array, Floats, Labels
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.threads import over_rows


def nearest_marks(marks: Array, steps: Sequence[float] = ()) -> tuple[Floats, Labels]:
    """Each pixel's distance from the nearest pixel that is not 0, and the value found there.

    `steps` is the distance between neighbours along each axis.
    """
    values = marks.astype(np.int32, order="C")
    squares = np.where(values != 0, np.float32(0), np.float32(np.inf))
    for axis, step in enumerate(steps or (1,) * marks.ndim):
        shape = math.prod(marks.shape[:axis]), marks.shape[axis], -1
        _spread(squares.reshape(shape), values.reshape(shape), float(step) ** 2, 0, shape[0])
    return np.sqrt(squares, out=squares), values


def distance_map(marks: Array) -> Array:
    """Each pixel's float64 distance from a plane's nearest True. Faster than `nearest_marks`."""
    found = _squares_in_columns(np.ascontiguousarray(marks))
    over_rows(_spread, len(marks), 200 * marks.shape[1], found[..., None], None, 1.0)
    return found


@kernel
def _squares_in_columns(marks: Array) -> Array:
    """Each pixel's squared distance from the nearest True in its own column."""
    height, width = marks.shape
    squares, run = np.empty((height, width)), np.full(width, np.inf)
    for y in range(height):
        for x in range(width):
            squares[y, x] = run[x] = 0 if marks[y, x] else run[x] + 1
    for y in range(height - 1, -1, -1):
        for x in range(width):
            run[x] = min(squares[y, x], run[x] + 1)
            squares[y, x] = run[x] ** 2
    return squares


@kernel
def _spread(squares: Array, values: Labels | None, weight: float, top: int, bottom: int) -> None:
    """Extend squared distances along the middle axis, on which one step squared is `weight`.

    Each pixel's square is the vertex of a parabola. It is replaced by the lowest parabola's height
    there, and the pixel takes that parabola's value. Without `values`, the square roots are stored.
    """
    length = squares.shape[1]
    if values is None:
        weight = 1.0  # As a constant, it spares a division for each pixel.
    # For each parabola of the lower envelope: its height at its vertex, its height at 0 over
    # `weight`, where it starts to be the lowest, where its vertex is, and its value.
    heights, lifted, starts = np.empty(length), np.empty(length), np.empty(length)
    places, owners = np.empty(length), np.empty(length, np.int32)
    for outer in range(top, bottom):
        for inner in range(squares.shape[2]):
            last = -1  # the index of the envelope's last parabola
            for at in range(length):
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
                heights[last], lifted[last], starts[last], places[last] = height, lift, start, at
                if values is not None:
                    owners[last] = values[outer, at, inner]
            for at in range(length - 1 if last >= 0 else -1, -1, -1):
                while starts[last] > at:
                    last -= 1
                square = heights[last] + weight * (at - places[last]) ** 2
                if values is None:
                    squares[outer, at, inner] = math.sqrt(square)
                else:
                    squares[outer, at, inner], values[outer, at, inner] = square, owners[last]
