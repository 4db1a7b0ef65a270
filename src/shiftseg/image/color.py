"""sRGB on the 0 to 255 scale, to and from CIE Luv and Lab (D65), in vectors or on a GPU."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Planes
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import bound
from shiftseg.runtime.devices import CPU, Device, first_thread, thread_count
from shiftseg.runtime.lanes import WIDTH, Color, Lanes, fma, load_some, power, store, where

_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
WHITE_X, _, WHITE_Z = _XYZ.sum(axis=1).tolist()  # so that greys have no chroma
WHITE_U = 4 * WHITE_X / (WHITE_X + 15 + 3 * WHITE_Z)
WHITE_V = 9 / (WHITE_X + 15 + 3 * WHITE_Z)
TO_X, TO_Y, TO_Z = map(tuple, _XYZ.tolist())
TO_RED, TO_GREEN, TO_BLUE = map(tuple, np.linalg.inv(_XYZ).tolist())
TINY = 1e-12  # keeps black's chromaticity from being 0 / 0

GAMUT_SIDES = {
    "rgb": (255.0, 255.0, 255.0),
    "luv": (100.0, 258.1, 241.5),
    "lab": (100.0, 184.4, 202.3),
}
"""The sides of the box around all sRGB colours."""

TO_RGB = False  # `bind` sets this for each kernel.


def linear(level: Lanes) -> Lanes:
    curve = power(fma(level, 1 / (255 * 1.055), 0.055 / 1.055), 2.4)
    return where(level > 0.04045 * 255, curve, level * (1 / (255 * 12.92)))


def encoded(light: Lanes) -> Lanes:
    curve = fma(power(light, 1 / 2.4), 255 * 1.055, -255 * 0.055)
    return where(light > 0.0031308, curve, light * (255 * 12.92))


def compress(ratio: Lanes) -> Lanes:
    return where(ratio > 216 / 24389, power(ratio, 1 / 3), fma(ratio, 841 / 108, 4 / 29))


def expand(root: Lanes) -> Lanes:
    return where(root > 6 / 29, root * root * root, (root - 4 / 29) * (108 / 841))


def dot(row: Any, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    return fma(a, row[0], fma(b, row[1], c * row[2]))


def from_rgb(red: Lanes, green: Lanes, blue: Lanes, luv: int) -> Color:
    r, g, b = linear(red), linear(green), linear(blue)
    x, y, z = dot(TO_X, r, g, b), dot(TO_Y, r, g, b), dot(TO_Z, r, g, b)
    root = compress(y)
    lightness = (root - 4 / 29) * 116.0
    if luv:
        spread = x + y * 15.0 + z * 3.0
        share = 1.0 / where(spread > TINY, spread, 1.0)
        u, v = x * 4.0 * share - WHITE_U, y * 9.0 * share - WHITE_V
        return lightness, lightness * 13.0 * u, lightness * 13.0 * v
    red_green = compress(x * (1 / WHITE_X)) - root
    yellow_blue = root - compress(z * (1 / WHITE_Z))
    return lightness, red_green * 500.0, yellow_blue * 200.0


def to_rgb(lightness: Lanes, second: Lanes, third: Lanes, luv: int) -> Color:
    root = fma(lightness, 1 / 116, 4 / 29)
    y = expand(root)
    if luv:
        share = where(lightness > TINY, (1 / 13) / lightness, 0.0)
        u, v = fma(second, share, WHITE_U), fma(third, share, WHITE_V)
        # Every real colour has v above 0.15; rounding near black may not.
        quarter = y * 0.25 / where(v > 0.01, v, 0.01)
        x, z = quarter * 9.0 * u, quarter * (12.0 - u * 3.0 - v * 20.0)
    else:
        x = expand(fma(second, 1 / 500, root)) * WHITE_X
        z = expand(fma(third, -1 / 200, root)) * WHITE_Z
    r, g, b = dot(TO_RED, x, y, z), dot(TO_GREEN, x, y, z), dot(TO_BLUE, x, y, z)
    return encoded(r), encoded(g), encoded(b)


def convert_pixels(source: Array, target: Array, luv: int, plane: int, at: int, count: int) -> None:
    """Convert one vector of at most `count` pixels, from index `at`. A plane has `plane` pixels."""
    a = load_some(source, at, count)
    b = load_some(source, at + plane, count)
    c = load_some(source, at + plane + plane, count)
    if TO_RGB:
        a, b, c = to_rgb(a, b, c, luv)
    else:
        a, b, c = from_rgb(a, b, c, luv)
    store(target, at, a, count)
    store(target, at + plane, b, count)
    store(target, at + plane + plane, c, count)


def _convert_rows(source: Planes, target: Planes, luv: int, top: int, bottom: int) -> None:
    _, height, width = source.shape
    for index in range(top * width, bottom * width, WIDTH):
        convert_pixels(source, target, luv, height * width, index, bottom * width - index)


def convert_threads(source: Array, target: Array, luv: int, plane: int) -> None:
    """The GPU's kernel, in which each thread converts one pixel at a time."""
    for index in range(first_thread(), plane, thread_count()):
        convert_pixels(source, target, luv, np.int64(plane), index, 1)  # type: ignore[arg-type]


def convert(
    planes: Planes, source: str, target: str, in_place: bool = False, device: Device = CPU
) -> Planes:
    """Convert contiguous (3, H, W) planes from `rgb` to `luv` or `lab`, or back.

    One plane is a grey picture: its level in `rgb`, its lightness in the others.
    """
    if source == target:
        return planes
    if len(planes) == 1:
        rest = planes if source == "rgb" else device.xp.zeros_like(planes)
        color = device.xp.concatenate([planes, rest, rest])
        return convert(color, source, target, True, device)[:1].copy()
    result: Planes = planes if in_place else device.xp.empty_like(planes)
    constants, luv = {"TO_RGB": target == "rgb"}, int("luv" in (source, target))
    _, height, width = planes.shape
    if device.launch:
        pixels, arrays = height * width, (planes.ravel(), result.ravel())
        device.launch(convert_threads, constants, pixels, *arrays, luv, pixels)
    else:
        rows = bound(_convert_rows, **constants)
        threads.over_rows(rows, height, 40 * width, planes, result, luv)
    return result
