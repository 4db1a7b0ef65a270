"""A Gaussian blur that reflects at the frame and ignores pixels without data."""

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
    planes: Planes, taps: Array, line: Array, out: Planes, top: int, bottom: int
) -> None:
    channels, height, width = planes.shape
    radius = len(taps) // 2
    for channel in range(channels):
        for row in range(top, bottom):
            for column in range(0, width, WIDTH):
                mean = splat(0)
                for tap in range(len(taps)):
                    source = (channel * height + _reflect(row + tap - radius, height)) * width
                    mean = fma(load_some(planes, source + column, width - column), taps[tap], mean)
                store(line, radius + column, mean, WIDTH)
            for gap in range(radius):
                line[radius - 1 - gap] = line[radius + _reflect(-1 - gap, width)]
                line[radius + width + gap] = line[radius + _reflect(width + gap, width)]
            for column in range(0, width, WIDTH):
                mean = splat(0)
                for tap in range(len(taps)):
                    mean = fma(load(line, column + tap), taps[tap], mean)
                store(out, (channel * height + row) * width + column, mean, width - column)


def _blur_all(planes: Planes, taps: Array) -> Planes:
    channels, height, width = planes.shape
    out = np.empty_like(planes)

    def run(top: int, bottom: int) -> None:
        _blur_rows(planes, taps, np.zeros(width + len(taps) + WIDTH, np.float32), out, top, bottom)

    threads.over_rows(run, height, 2 * len(taps) * channels * width)
    return out


def blur(planes: Planes, valid: Valid, sigma: float) -> Planes:
    radius = blur_radius(sigma)
    if radius == 0:
        return planes
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    if valid.all():
        return _blur_all(planes, taps)
    blurred = _blur_all(planes * valid, taps)
    blurred /= np.where(valid, _blur_all(valid[None].astype(np.float32), taps), np.inf)
    return blurred
