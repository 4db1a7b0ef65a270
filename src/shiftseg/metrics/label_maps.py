"""Checks on label images, and their run-length form."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.runtime import threads
from shiftseg.runtime.devices import on_host

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Arguments = ParamSpec("Arguments")
Score = TypeVar("Score")


def open_to_ctrl_c(measure: Callable[Arguments, Score]) -> Callable[Arguments, Score]:
    """Let Ctrl-C end a measure of large arrays at once, even within a kernel or a sort."""

    @wraps(measure)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Score:
        given = (*arguments, *options.values())
        values = max((each.size for each in given if isinstance(each, np.ndarray)), default=0)
        return threads.interruptible(lambda: measure(*arguments, **options), values)

    return on_host(guarded)


@on_host
def as_label_map(
    labels: ArrayLike, what: str = "labels", ndim: int = 2
) -> tuple[Array, Mask | None]:
    """Return a contiguous array of `ndim` axes, and where it has data (None for everywhere).

    A masked array's masked pixels have no data, and nor has NaN.
    """
    values = np.asarray(np.ma.getdata(labels), order="C")
    if values.ndim != ndim or values.size == 0:
        wanted = "shape (rows, columns)" if ndim == 2 else f"{ndim} axes"
        raise ImageError(f"{what} must have {wanted}, one number a pixel, not {values.shape}")
    if values.dtype.kind not in "biuf":
        raise ImageError(f"{what} must hold whole numbers, not {values.dtype}")
    missing = np.asarray(np.ma.getmask(labels))
    if values.dtype.kind == "f":
        missing = missing | ~np.isfinite(values)
        values = np.where(missing, 0, values)
        if (values != np.floor(values)).any():
            raise ImageError(f"{what} must hold whole numbers, but some values are fractions")
    return values, (~missing if missing.any() else None)


def count_axes(labels: ArrayLike, axes: str | None = None) -> int:
    """How many axes the labels should have.

    Unless `axes` names it, a last axis of up to four may hold colours. The answer is then 2, so
    that such an array is refused.
    """
    if axes is None:
        shape = np.shape(labels)
        return len(shape) if len(shape) > 2 and shape[-1] > 4 else 2
    if set(axes) - set("tzyx"):
        raise OptionError(f"labels are scored over the axes t, z, y and x, not {axes}")
    return len(axes)


def both(first: Mask | None, second: Mask | None) -> Mask | None:
    """Intersect two masks, where None stands for everywhere."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


def check_same_shape(shape: tuple[int, ...], expected: tuple[int, ...], what: str) -> None:
    """Refuse arrays that cannot describe the same picture."""
    if shape != expected:
        raise ImageError(f"{what} differ in shape: {shape} against {expected}")


def mark_run_starts(values: Array, starts: Mask) -> None:
    """Set `starts` at each pixel whose value differs from the one before it in raster order."""
    flat = values.reshape(-1)
    starts[0] = True
    starts[1:] |= flat[1:] != flat[:-1]


def small_numbers(values: Array) -> Indices:
    """Rename labels, if need be, so that they can index a table about as long as `values`."""
    if values.dtype.kind in "biu" and values.min() >= 0 and values.max() <= 2 * values.size:
        return values.astype(np.intp)
    return np.unique(values, return_inverse=True)[1]
