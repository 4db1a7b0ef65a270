"""The one way in: from whatever image a user has to a `Raster`."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.image.alpha import alpha_counts, is_alpha, may_have_alpha
from shiftseg.image.raster import Raster
from shiftseg.limits import check_bands, check_size
from shiftseg.options import Settings, checked
from shiftseg.runtime.devices import CPU, Device, holding, is_on_gpu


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


def is_lazy(image: Any) -> bool:
    """Whether it is a Dask array, or xarray's wrapper of one. Asking does not import Dask."""
    return hasattr(image, "__dask_graph__") and image.__dask_graph__() is not None


def take_in(image: Any, options: Mapping[str, object]) -> tuple[Raster, Settings]:
    """Any image as a `Raster`, and its checked options, with those that the image implies.

    The raster is on the device that holds the image. Its alpha is split off, and `alpha` among the
    options then says so. A Dask array stays lazy, so its alpha waits for the survey of its tiles.
    """
    if isinstance(image, str | os.PathLike):
        raise ImageError(f"an image is an array, not a path: pass shiftseg.read_image('{image}')")
    if hasattr(image, "with_options"):  # what `read_image` returns
        image, options = image.pixels, image.with_options(options)
    given = checked(options)
    if has_alpha(image):
        given.setdefault("alpha", True)
    if is_on_gpu(image) and given.get("filter") != "none":
        given.setdefault("device", "cuda")
    raster = as_raster(image, given.pop("mask", None), given.pop("channel_axis", None))
    if is_lazy(image):
        return raster, given
    if may_have_alpha(raster.bands, given):
        given["alpha"] = is_alpha(alpha_counts(raster.pixels[..., -1][raster.valid]))
    return raster.split_alpha(given.get("alpha")), given


def as_raster(image: Any, mask: Any = None, channel_axis: int | None = None) -> Raster:
    """Check an array, and find where it has data. Any alpha is still one of the bands."""
    lazy, device = is_lazy(image), holding(image)
    try:
        convert = require("dask.array", "dask").asanyarray if lazy else device.xp.asarray
        array = convert(as_shown(image))
    except ValueError as error:
        raise ImageError(f"the image is not a rectangular array: {error}") from None
    if np.isnan(array.shape).any():
        raise ImageError("the Dask array's shape is unknown: call its compute_chunk_sizes() first")
    if array.dtype.kind not in "buif":
        raise ImageError(f"an image holds real numbers, not {array.dtype}")
    axis = find_channel_axis(array.shape, channel_axis)
    pixels, axes = bands_last(array, axis), "yx" if axis is None else ("cyx", "ycx", "yxc")[axis]
    if lazy:
        check_bands(pixels.shape[-1])
        if mask is not None:
            check_mask(mask := convert(mask), pixels.shape[:-1])
        return Raster(pixels, mask, axes)
    check_size(*pixels.shape)
    valid = device.xp.ones(pixels.shape[:-1], np.bool_)
    if mask is not None:
        valid &= kept_by(mask, valid.shape, device)
    # Not `isinstance(image, np.ma.MaskedArray)`, which would import that module for every user.
    if hasattr(image, "filled") and np.ma.is_masked(image):
        valid &= ~bands_last(image.mask, axis).any(axis=-1)
    if (finite := finite_pixels(pixels, device)) is not None:
        valid &= finite
    return Raster(pixels, valid, axes)
