"""The one way in: from whatever image a user has to a `Raster`."""

import math
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.image.alpha import alpha_counts, is_alpha, may_have_alpha
from shiftseg.image.axes import SERIES, SPACE, arranged, arranged_axes, axes_of
from shiftseg.image.raster import Raster
from shiftseg.limits import check_bands, check_size
from shiftseg.options import Settings, checked
from shiftseg.runtime.devices import CPU, Device, holding, is_on_gpu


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
    """Where all bands of (..., C) pixels are finite, or None if that is everywhere."""
    if pixels.dtype.kind != "f" or (finite := device.xp.isfinite(pixels)).all():
        return None
    whole: Valid = finite.all(axis=-1)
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
    raster = as_raster(image, *(given.pop(name, None) for name in ("mask", "channel_axis", "axes")))
    if raster.bands == 4 and len(raster.axes) > 3:  # Microscopes record no opacity.
        given.setdefault("alpha", False)
    if is_lazy(image):
        return raster, given
    if may_have_alpha(raster.bands, given):
        given["alpha"] = is_alpha(alpha_counts(raster.pixels[..., -1][raster.valid]))
    return raster.split_alpha(given.get("alpha")), given


def as_raster(
    image: Any, mask: Any = None, channel_axis: int | None = None, axes: str | None = None
) -> Raster:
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
    axes = axes_of(array.shape, axes, channel_axis)
    pixels, lengths = arranged(array, axes), list(zip(axes, array.shape, strict=True))
    band_shape = tuple(length for axis, length in lengths if axis == "c")
    if lazy:
        check_bands(pixels.shape[-1])
    else:
        *_, width, bands = space = pixels.shape[-len(arranged_axes(axes).lstrip(SERIES)) - 1 :]
        check_size(math.prod(space[:-2]), width, bands)
    if mask is not None:
        mask = _arranged_mask(convert(mask) if lazy else mask, lengths, None if lazy else device)
    if lazy:
        return Raster(pixels, mask, axes, band_shape=band_shape)
    valid = device.xp.ones(pixels.shape[:-1], np.bool_)
    if mask is not None:
        valid &= mask
    # Not `isinstance(image, np.ma.MaskedArray)`, which would import that module for every user.
    if hasattr(image, "filled") and np.ma.is_masked(image):
        valid &= ~arranged(image.mask, axes).any(axis=-1)
    if (finite := finite_pixels(pixels, device)) is not None:
        valid &= finite
    return Raster(pixels, valid, axes, band_shape=band_shape)


def _arranged_mask(mask: Any, lengths: list[tuple[str, int]], device: Device | None) -> Any:
    """A mask for the arranged pixels. One of a frame, or of a plane, serves for all of them."""
    lengths = [(axis, length) for axis, length in lengths if axis != "c"]
    full = tuple(
        length for _, length in sorted(lengths, key=lambda e: (SERIES + SPACE).index(e[0]))
    )
    for shared in (SERIES, SERIES + "z"):
        if np.ndim(mask) < len(lengths):
            lengths = [(axis, length) for axis, length in lengths if axis not in shared]
    axes, shape = "".join(axis for axis, _ in lengths), tuple(length for _, length in lengths)
    if device:
        mask = kept_by(mask, shape, device)
    check_mask(mask, shape)
    mask = arranged(mask, axes)[..., 0]
    return mask if mask.shape == full else np.broadcast_to(mask, full)
