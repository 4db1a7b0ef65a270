"""Hot and dead pixels, which would look like tiny objects of huge contrast."""

import numpy as np

from shiftseg.arrays import Floats, Planes
from shiftseg.runtime.compiling import inline, kernel

# A pixel is wild if it lies outside its neighbours' range by over `_LEEWAY` times that range, plus
# `_LEAST`. The planes' unit is the step at a clear edge.
_LEEWAY, _LEAST = np.float32(3), np.float32(1)


def tamed(planes: Planes) -> Planes:
    """Clip each pixel of a projection's planes that lies far outside its neighbours' range.

    That range leaves out the highest and the lowest of the eight neighbours. So two wild pixels
    side by side are both found, while a thin line, in which each pixel has two like it, stays.
    """
    out = np.empty_like(planes)
    flat = (-1, *planes.shape[-2:])
    _tame(planes.reshape(flat), np.empty((3, flat[2] + 2), np.float32), out.reshape(flat))
    return out


@inline
def _sorted(a: np.float32, b: np.float32) -> tuple[np.float32, np.float32]:
    return (a if a < b else b), (b if a < b else a)


@inline
def _in_order(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> tuple[np.float32, ...]:
    (a, b), (c, d) = _sorted(a, b), _sorted(c, d)
    (a, c), (b, d) = _sorted(a, c), _sorted(b, d)
    b, c = _sorted(b, c)
    return a, b, c, d


@kernel
def _tame(planes: Planes, lines: Floats, out: Planes) -> None:
    count, height, width = planes.shape
    above, own, below = lines[0], lines[1], lines[2]
    for plane in range(count):
        for y in range(height):
            for line in range(3):  # Mirrored at the frame, so that no pixel is its own neighbour.
                row = planes[plane, abs(height - 1 - abs(height - y - line)) % height]
                for x in range(width):
                    lines[line, x + 1] = row[x]
                lines[line, 0], lines[line, width + 1] = row[1 % width], row[max(width - 2, 0)]
            result = out[plane, y]
            for x in range(width):
                a = _in_order(above[x], above[x + 1], above[x + 2], own[x])
                b = _in_order(below[x], below[x + 1], below[x + 2], own[x + 2])
                # These are the second lowest and the second highest of the eight neighbours.
                low = _sorted(_sorted(a[0], b[0])[1], _sorted(a[1], b[1])[0])[0]
                high = _sorted(_sorted(a[3], b[3])[0], _sorted(a[2], b[2])[1])[1]
                value = own[x + 1]
                held = _sorted(_sorted(value, low)[1], high)[0]
                result[x] = held if abs(value - held) > _LEEWAY * (high - low) + _LEAST else value
