"""A Gaussian blur that reflects at the frame and ignores pixels without data."""

from collections.abc import Sequence

import numpy as np

from shiftseg.arrays import Array, Planes, Valid
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.lanes import WIDTH, fma, load, load_some, splat, store


def blur_radius(sigma: float) -> int:
    return int(4 * sigma + 0.5)


@inline
def _reflect(place: int, length: int) -> int:
    if 0 <= place < length:
        return place
    place %= 2 * length
    return min(place, 2 * length - 1 - place)


@kernel
def _blur_rows(
    planes: Planes, down: Array, across: Array, line: Array, out: Planes, top: int, bottom: int
) -> None:
    """Blur each row with the taps `down` into the scratch `line`, and that with those `across`."""
    channels, height, width = planes.shape
    above, radius = len(down) // 2, len(across) // 2
    for channel in range(channels):
        for row in range(top, bottom):
            for column in range(0, width, WIDTH):
                mean = splat(0)
                for tap in range(len(down)):
                    source = (channel * height + _reflect(row + tap - above, height)) * width
                    mean = fma(load_some(planes, source + column, width - column), down[tap], mean)
                store(line, radius + column, mean, WIDTH)
            for gap in range(radius):
                line[radius - 1 - gap] = line[radius + _reflect(-1 - gap, width)]
                line[radius + width + gap] = line[radius + _reflect(width + gap, width)]
            for column in range(0, width, WIDTH):
                mean = splat(0)
                for tap in range(len(across)):
                    mean = fma(load(line, column + tap), across[tap], mean)
                store(out, (channel * height + row) * width + column, mean, width - column)


def _blur_planes(planes: Planes, down: Array, across: Array) -> Planes:
    channels, height, width = planes.shape
    out = np.empty_like(planes)

    def run(top: int, bottom: int) -> None:
        line = np.zeros(width + len(across) + WIDTH, np.float32)
        _blur_rows(planes, down, across, line, out, top, bottom)

    threads.over_rows(run, height, (len(down) + len(across)) * channels * width)
    return out


def _blur_all(planes: Planes, taps: Sequence[Array]) -> Planes:
    shape = planes.shape
    if len(taps) == 3 and len(taps[0]) > 1:  # To blur along z, each slice is taken as one row.
        planes = _blur_planes(planes.reshape(*shape[:2], -1), taps[0], _taps(0))
    return _blur_planes(planes.reshape(-1, *shape[-2:]), *taps[-2:]).reshape(shape)


def _taps(sigma: float) -> Array:
    radius = blur_radius(sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return np.asarray(taps / taps.sum(), np.float32)


def blur(planes: Planes, valid: Valid, sigma: float, steps: Sequence[float] = ()) -> Planes:
    """`steps` is the distance between neighbours along each axis, in the unit of `sigma`."""
    taps = [_taps(sigma / step) for step in steps or (1,) * valid.ndim]
    if max(map(len, taps)) == 1:
        return planes
    if valid.all():
        return _blur_all(planes, taps)
    blurred = _blur_all(planes * valid, taps)
    blurred /= np.where(valid, _blur_all(valid[None].astype(np.float32), taps), np.inf)
    return blurred
