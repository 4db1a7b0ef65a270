"""Checks a user's markers, clicks and box, and puts their axes in the order of the leaves' axes.

`axes` has a letter for each of the user's axes of space, in the user's order.
"""

from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.errors import OptionError
from shiftseg.image.axes import arranged, arranged_axes
from shiftseg.lattice.windows import Window
from shiftseg.options import Settings, detail
from shiftseg.runtime.devices import CPU


class Marks(NamedTuple):
    """Marked pixels, all of which have data."""

    pixels: Array
    """Their flat indices, rising."""
    values: Array


def check_markers(given: Settings, has_markers: bool) -> None:
    """Refuse the options that markers would override, and the one that needs them."""
    for name in detail(given) if has_markers else ():
        raise OptionError(f"{name} would be ignored: the markers decide the segments")
    if "reach" in given and not has_markers:
        raise OptionError("reach would be ignored: it is how far markers grow, so give markers too")


def marks_of_markers(markers: Any, leaves: Labels, axes: str) -> Marks:
    """The marks in an integer image that has the user's `axes`, and 0 where it is unmarked."""
    markers = CPU.take(np.ma.filled(markers, 0) if np.ma.isMA(markers) else markers)
    shape = tuple(np.take(leaves.shape, _places(axes)).tolist())
    if markers.shape != shape:
        raise OptionError(
            f"markers must have the shape {shape}, the image's without its bands, "
            f"not {markers.shape}"
        )
    if markers.dtype.kind not in "biuf":
        raise OptionError(f"markers must be whole numbers, not {markers.dtype}")
    flat = arranged(markers, axes).reshape(-1)
    pixels = np.flatnonzero(flat != 0)
    pixels = pixels[leaves.take(pixels) != 0]
    with np.errstate(invalid="ignore"):
        values = flat[pixels].astype(np.int32)
    for wrong in flat[pixels[values != flat[pixels]][:1]]:
        raise OptionError(f"markers must be whole numbers that fit 32 bits, and holds {wrong}")
    return Marks(pixels, values)


def places_of_clicks(
    inside: Any, outside: Any, box: Window | None, leaves: Labels, axes: str
) -> tuple[Array, Array]:
    """The pixels of each of the two lists of points, in order, as (N, axes of space)."""
    ins, outs = _clicked(inside, "inside", leaves, axes), _clicked(outside, "outside", leaves, axes)
    if not (len(ins) or box):
        raise OptionError("select needs a click inside the object, or a box around it")
    for place in set(map(tuple, ins)) & set(map(tuple, outs)):
        shown = _shown(np.take(place, _places(axes)))
        raise OptionError(f"the pixel {shown} is both inside and outside: remove one click")
    if box:
        starts, stops = np.transpose([(side.start, side.stop) for side in box])
        for place in ins[((ins < starts) | (ins >= stops)).any(axis=1)]:
            shown = _shown(place[_places(axes)])
            raise OptionError(f"the inside click {shown} is not in the box: enlarge the box")
    return ins, outs


def window_of_box(box: Any, leaves: Labels, axes: str) -> Window:
    """The window of a box, which lists its starts and then its stops. It is cut to the image."""
    corners = _numbers(box)
    if corners is None or corners.shape != (2 * leaves.ndim,):
        form = "(top, left, bottom, right)" if leaves.ndim == 2 else "three starts and three stops"
        raise OptionError(f"box must be {form}, not {box!r}")
    corners = np.rint(corners).reshape(2, -1)[:, np.argsort(_places(axes))]
    if (corners[0] >= corners[1]).any():
        raise OptionError(f"the box {_shown(box)} is empty: each stop must come after its start")
    window = tuple(map(slice, *corners.clip(0, leaves.shape).astype(int).tolist()))
    if not leaves[window].any():
        raise OptionError(f"the box {_shown(box)} holds no pixel of the image that has data")
    return window


def _clicked(clicks: Any, name: str, leaves: Labels, axes: str) -> Array:
    """The coordinates of the pixels whose centres are nearest."""
    points = _numbers(() if clicks is None else clicks)
    if points is not None and not points.size:
        return np.empty((0, leaves.ndim), np.intp)
    if points is None or points.ndim > 2 or points.shape[-1:] != (leaves.ndim,):
        form = f"({', '.join(axes)})".replace("(y, x)", "(row, column)")
        raise OptionError(f"{name} must be a list of points, each {form}, not {clicks!r}")
    points, places = np.atleast_2d(points), _places(axes)
    nearest, shape = np.floor(points + 0.5), np.take(leaves.shape, places)
    for point in points[((nearest < 0) | (nearest >= shape)).any(axis=1)]:
        raise OptionError(
            f"the click {_shown(point)} is outside the image, whose shape is {_shown(shape)}"
        )
    pixels: Array = nearest.astype(np.intp)[:, np.argsort(places)]
    for point in points[leaves[tuple(pixels.T)] == 0]:
        raise OptionError(f"the click {_shown(point)} is on a pixel that has no data")
    return pixels


def _places(axes: str) -> list[int]:
    """For each of the user's axes of space, its place among those of the leaves."""
    return [arranged_axes(axes).index(letter) for letter in axes]


def _numbers(given: Any) -> Array | None:
    try:
        numbers = CPU.take(given).astype(np.float64)
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def _shown(numbers: Any) -> str:
    return f"({', '.join(f'{float(number):.10g}' for number in numbers)})"
