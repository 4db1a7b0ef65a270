"""The names of an array's axes, and the order in which every later step wants them."""

from typing import Any

import numpy as np

from shiftseg.errors import ImageError, OptionError

SERIES, SPACE = "it", "zyx"
"""Arrays are arranged in this order: unrelated planes, frames, space, and then the bands."""


def axes_of(shape: tuple[int, ...], axes: str | None, channel_axis: int | None = None) -> str:
    """A letter for each axis of an image, from either option. An ambiguous shape is refused."""
    if 0 in shape:
        raise ImageError(f"the image is empty: its shape is {shape}")
    if axes is None:
        return _axes_of_plane(shape, channel_axis)
    if len(axes) != len(shape):
        raise OptionError(f"axes {axes} names {len(axes)} axes, and the image's shape is {shape}")
    if channel_axis is not None and axes[channel_axis % len(axes)] != "c":
        raise OptionError(f"channel_axis {channel_axis} contradicts axes {axes}: leave it out")
    return axes


def _axes_of_plane(shape: tuple[int, ...], channel_axis: int | None) -> str:
    if len(shape) not in (2, 3):
        advice = ": for a volume or a series set axes, as in tzyx or zcyx" * (len(shape) > 3)
        raise ImageError(f"an image has the shape (H, W) or (H, W, bands), not {shape}{advice}")
    if len(shape) == 2:
        if channel_axis is not None:
            raise OptionError(f"channel_axis needs an array with three axes, not the shape {shape}")
        return "yx"
    if channel_axis is not None:
        return ("cyx", "ycx", "yxc")[channel_axis % 3]
    if shape[2] <= 4 or (shape[2] <= 16 and shape[2] < min(shape[:2])):
        return "yxc"
    raise ImageError(
        f"cannot tell which axis of the shape {shape} holds the bands: set channel_axis (0 for "
        "bands first, -1 for bands last), or set axes (zyx for a volume, tyx for frames)"
    )


def label_axes(axes: str) -> str:
    """The axes of an image's labels and mask: its own, in its order, without the bands."""
    return axes.replace("c", "")


def arranged_axes(axes: str) -> str:
    """The letters of the axes that come before the bands in an `arranged` array."""
    return "".join(sorted(label_axes(axes), key=(SERIES + SPACE).index))


def _order(axes: str) -> list[int]:
    return sorted(range(len(axes)), key=lambda axis: (SERIES + SPACE + "c").index(axes[axis]))


def arranged(array: Any, axes: str) -> Any:
    """Transpose a NumPy, Dask or CuPy array to (i..., t, z, y, x, bands), less any absent axes.

    The result always has one axis of bands. It is a view, unless several had to be joined.
    """
    moved = array.transpose(_order(axes))
    if axes.count("c") > 1:
        return moved.reshape(*moved.shape[: len(label_axes(axes))], -1)
    return moved if "c" in axes else moved[..., None]


def as_given(array: Any, axes: str, band_shape: tuple[int, ...] = ()) -> Any:
    """Undo `arranged`. Where `c` repeats, `band_shape` has the lengths of those axes."""
    if array.ndim == len(label_axes(axes)):  # A volume of one slice was worked on as a plane.
        array = array[..., None, :, :, :]
    if axes.count("c") > 1:
        array = array.reshape(*array.shape[:-1], *band_shape)
    return (array if "c" in axes else array[..., 0]).transpose(np.argsort(_order(axes)).tolist())
