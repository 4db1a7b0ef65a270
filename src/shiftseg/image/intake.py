"""From whatever array a user has to (H, W, C) pixels and the places where they hold data."""

import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, OptionError
from shiftseg.limits import check_size
from shiftseg.runtime.devices import CPU, Device, holding


def find_channel_axis(shape: tuple[int, ...], channel_axis: int | None = None) -> int | None:
    """The axis that holds the bands, or None for an (H, W) image. Refuses to guess."""
    if len(shape) not in (2, 3):
        advice = ": segment a volume or a stack one slice at a time" if len(shape) > 3 else ""
        raise ImageError(f"an image has the shape (H, W) or (H, W, bands), not {shape}{advice}")
    if 0 in shape:
        raise ImageError(f"the image is empty: its shape is {shape}")
    if len(shape) == 2:
        if channel_axis is not None:
            raise OptionError(f"channel_axis needs an array with three axes, not the shape {shape}")
        return None
    if channel_axis is not None:
        return channel_axis % 3
    if shape[2] <= 4 or (shape[2] <= 16 and shape[2] < min(shape[:2])):
        return 2
    raise ImageError(
        f"cannot tell which axis of the shape {shape} holds the bands: set channel_axis "
        "(0 for bands first, -1 for bands last). Segment a volume or a stack one slice at a time"
    )


def bands_last(array: Any, axis: int | None) -> Any:
    return array[..., None] if axis is None else np.moveaxis(array, axis, 2)


def check_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise ImageError(f"an image holds real numbers, not {dtype}")


def check_mask(mask: Any, shape: tuple[int, ...]) -> None:
    if mask.shape != shape or mask.dtype.kind not in "buif":
        raise OptionError(
            f"mask must be booleans of the image's shape {shape}, not {mask.dtype} of {mask.shape}"
        )


def kept_by(mask: Any, shape: tuple[int, ...], device: Device = CPU) -> Valid:
    """Where a user's mask keeps pixels: wherever it is not 0, NaN or itself masked."""
    mask = device.take(mask.filled(0) if hasattr(mask, "filled") else mask)
    check_mask(mask, shape)
    kept: Valid = mask if mask.dtype == bool else abs(mask.astype(np.float32)) > 0
    return kept


def finite_pixels(pixels: Array, device: Device = CPU) -> Valid | None:
    """Where all bands of (H, W, C) pixels are finite, or None if that is everywhere."""
    if pixels.dtype.kind != "f" or (finite := device.xp.isfinite(pixels)).all():
        return None
    whole: Valid = finite.all(axis=2)
    return whole


@dataclass(frozen=True)
class Raster:
    pixels: Array
    """(H, W, C), of any real dtype and layout. It may be the user's memory: never write to it."""
    valid: Valid
    channel_axis: int | None = 2
    """Where the user's array has its bands."""

    def without_alpha(self) -> "Raster":
        """Fully transparent pixels become no data."""
        opaque = self.pixels[..., -1] > 0
        return Raster(self.pixels[..., :-1], self.valid & opaque, self.channel_axis)

    def part(self, window: tuple[slice, slice]) -> "Raster":
        """Some rows and columns, with the contiguous mask that kernels need."""
        return Raster(self.pixels[window], np.ascontiguousarray(self.valid[window]))

    def on(self, device: Device) -> "Raster":
        return Raster(device.take(self.pixels), device.take(self.valid), self.channel_axis)

    def as_given(self, pixels: Array) -> Array:
        """An (H, W, C) array with its axes as the user had them."""
        if self.channel_axis is None:
            return pixels[..., 0]
        return np.moveaxis(pixels, 2, self.channel_axis)


def _is_pillow(image: Any) -> bool:
    """Asking does not import Pillow."""
    return isinstance(image, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def has_alpha(image: Any) -> bool:
    """Whether it is a Pillow image for which `as_shown` gives a last channel of alpha."""
    return _is_pillow(image) and image.mode[0] not in "IF" and image.has_transparency_data


def as_shown(image: Any) -> Any:
    """A Pillow image of any mode as an array of grey or RGB, and any alpha. Others as they are."""
    if not _is_pillow(image):
        return image
    mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * has_alpha(image)
    as_stored = image.mode[0] in "IF" or (image.mode, mode) in (("1", "L"), (mode, mode))
    return np.asarray(image if as_stored else image.convert(mode))


def take_in(image: Any, mask: Any = None, channel_axis: int | None = None) -> Raster:
    """Check an image and find its data, on the device that holds it. Alpha is still a band."""
    if isinstance(image, str | os.PathLike):
        raise ImageError(f"an image is an array, not a path: pass shiftseg.read_image('{image}')")
    device = holding(image)
    xp = device.xp
    try:
        array = xp.asarray(as_shown(image))
    except ValueError as error:
        raise ImageError(f"the image is not a rectangular array: {error}") from None
    check_dtype(array.dtype)
    axis = find_channel_axis(array.shape, channel_axis)
    pixels = bands_last(array, axis)
    check_size(*pixels.shape)

    valid = xp.ones(pixels.shape[:2], np.bool_)
    if mask is not None:
        valid &= kept_by(mask, valid.shape, device)
    # Not `isinstance(image, np.ma.MaskedArray)`, which would import that module for every user.
    if hasattr(image, "filled") and np.ma.is_masked(image):
        valid &= ~bands_last(image.mask, axis).any(axis=2)
    if (finite := finite_pixels(pixels, device)) is not None:
        valid &= finite
    return Raster(pixels, valid, axis)
