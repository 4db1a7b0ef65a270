"""The one way in: from whatever image a user has to a `Raster`."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.image.alpha import alpha_counts, is_alpha, may_have_alpha
from shiftseg.image.axes import SERIES, arranged, axes_of, label_axes
from shiftseg.image.raster import Raster
from shiftseg.limits import check_bands, check_shape
from shiftseg.options import Settings, checked
from shiftseg.runtime.devices import CPU, Device, holding, is_on_gpu

_ABOUT_THE_ARRAY = ("mask", "channel_axis", "axes", "within")
_PER_PIXEL_OPTIONS = ("mask", "within", "markers")


class Implied(str):
    """A value that the image implies. Nobody asked for it, so a method may leave it unused."""


def _plain(given: Any, device: Device = CPU) -> Any:
    """An option's array on a device, with 0 wherever it is masked."""
    return device.take(given.filled(0) if hasattr(given, "filled") else given)


def kept_by(mask: Any, shape: tuple[int, ...]) -> Valid:
    """Where a user's mask keeps pixels: wherever it is not 0, NaN or itself masked."""
    kept: Valid = _kept(_plain(mask))
    if kept.shape != shape:
        raise OptionError(f"mask must be booleans of the image's shape {shape}, not {kept.shape}")
    return kept


def _kept(mask: Any) -> Any:
    if mask.dtype.kind not in "buif":
        raise OptionError(f"mask must be booleans of the image's shape, not {mask.dtype}")
    return mask if mask.dtype == bool else abs(mask.astype(np.float32)) > 0


def finite_pixels(pixels: Array) -> Valid | None:
    """Where all bands of (..., C) pixels are finite, or None if that is everywhere."""
    if pixels.dtype.kind != "f" or (finite := np.isfinite(pixels)).all():
        return None
    return np.asarray(finite.all(axis=-1))


def _is_pillow(image: Any) -> bool:
    """Whether it is a Pillow image. Asking does not import Pillow."""
    return isinstance(image, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def has_alpha(image: Any) -> bool:
    """Whether it is a Pillow image for which `as_shown` gives a last channel of alpha."""
    return _is_pillow(image) and image.mode[0] not in "IF" and image.has_transparency_data


def as_shown(image: Any) -> Any:
    """Turn a Pillow image into an array of grey or RGB, with any alpha. Leave other images."""
    if not _is_pillow(image):
        return image
    mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * has_alpha(image)
    as_stored = image.mode[0] in "IF" or image.mode == mode or (image.mode, mode) == ("1", "L")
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
    if hasattr(image, "_with_options"):  # what `read_image` returns
        image, options = image.pixels, image._with_options(options)
    given = checked(options)
    for name in _PER_PIXEL_OPTIONS:
        if isinstance(given.get(name), str | os.PathLike):
            raise OptionError(
                f"{name} is a file, and a plain array has no place on which to lay it: pass an "
                "array for it, or as the image what read_image returns"
            )
    if has_alpha(image):
        given.setdefault("alpha", True)
    if is_on_gpu(image) and given.get("filter") != "none":
        given.setdefault("device", Implied("cuda"))
    about = {name: given.pop(name) for name in _ABOUT_THE_ARRAY if name in given}
    axes = about.get("axes", "")
    # Microscopes and satellites record no opacity, but a clip or a pile of pictures may.
    may_be_pictures = "z" not in axes and axes.count("c") <= 1 and not given.get("partial")
    if "t" in axes or axes.count("c") > 1:
        given.setdefault("partial", True)
    raster = as_raster(image, **about, partial=given.get("partial", False))
    if "markers" in given:
        markers = _whole("markers", _plain(given["markers"]))
        given["markers"] = _like_labels("markers", markers, raster)
    flat = raster.without_single_slice()
    if flat is not raster:  # The options lose their z axis too.
        raster = flat
        if np.size(given.get("spacing", ())) == 3:
            given["spacing"] = given["spacing"][1:]
        if "markers" in given:
            given["markers"] = given["markers"][..., 0, :, :]
    if raster.bands == 4 and not may_be_pictures:
        given.setdefault("alpha", False)
    return (raster, given) if is_lazy(image) else with_alpha_settled(raster, given)


def with_alpha_settled(raster: Raster, given: Settings) -> tuple[Raster, Settings]:
    """Decide whether a whole image has alpha, split that off, and note it in the options."""
    if may_have_alpha(raster.bands, given):
        given = given | {"alpha": is_alpha(alpha_counts(raster.pixels[..., -1][raster.valid]))}
    return raster.split_alpha(given.get("alpha")), given


def as_raster(
    image: Any,
    mask: Any = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    within: Any = None,
    partial: bool = False,
) -> Raster:
    """Check an array, and find where it has data. Any alpha is still one of the bands."""
    lazy, device = is_lazy(image), holding(image)
    xp = require("dask.array", "dask") if lazy else device.xp
    try:
        array = (xp.asanyarray if lazy else xp.asarray)(as_shown(image))
    except ValueError as error:
        raise ImageError(f"the image is not a rectangular array: {error}") from None
    if np.isnan(array.shape).any():
        raise ImageError("the Dask array's shape is unknown: call its compute_chunk_sizes() first")
    if array.dtype.kind not in "buif":
        raise ImageError(f"an image holds real numbers, not {array.dtype}")
    axes = axes_of(array.shape, axes, channel_axis)
    band_shape = tuple(side for axis, side in zip(axes, array.shape, strict=True) if axis == "c")
    raster = Raster(arranged(array, axes), None, axes, band_shape=band_shape)  # type: ignore[arg-type]
    if lazy:
        check_bands(raster.bands)
    else:
        check_shape(raster.pixels.shape[len(raster.series_axes) :])

    def taken(given: Any) -> Any:
        return xp.ma.filled(xp.asanyarray(given), 0) if lazy else _plain(given, device)

    lacking = []  # Each marks values of `array` that are no data.
    if mask is not None:
        mask = _kept(taken(mask))
        if band_shape and mask.ndim == array.ndim:
            lacking.append(_for_each_band(~mask, array.shape))
            mask = None
        else:
            mask = _like_labels("mask", mask, raster)
    zones = None if within is None else _like_labels("within", taken(within), raster)
    if lazy:
        pixels = arranged(xp.ma.masked_where(lacking[0], array), axes) if lacking else raster.pixels
        return replace(raster, pixels=pixels, valid=mask, zones=zones)
    # Not `isinstance(image, np.ma.MaskedArray)`, which would import that module for every user.
    if hasattr(image, "filled") and np.ma.is_masked(image):
        lacking.append(image.mask)
    if array.dtype.kind == "f" and not (finite := xp.isfinite(array)).all():
        lacking.append(~finite)
    gaps = arranged(reduce(or_, lacking), axes) if lacking else None
    return _with_data(raster, device, mask, zones, gaps, partial)


def _with_data(
    raster: Raster, device: Device, mask: Any, zones: Any, gaps: Any, partial: bool
) -> Raster:
    """Set the raster's `valid`, `zones` and `gaps`. Each of the three arrays given may be None."""
    valid = device.xp.ones(raster.shape, np.bool_)
    if mask is not None:
        valid &= mask
    if zones is not None:
        zones = _whole("within", CPU.take(zones))
        valid &= device.take(zones != 0)
        if zones.min() < 0 or int(zones.max()) >= 1 << 31:  # Only which zones are equal matters.
            zones = np.unique(zones, return_inverse=True)[1].reshape(zones.shape) + 1
        zones = zones.astype(np.int32, order="C")
    if gaps is not None:
        valid &= ~(gaps.all(axis=-1) if partial else gaps.any(axis=-1))
        gaps = gaps if partial and (gaps.any(axis=-1) & valid).any() else None
    if gaps is not None and device is not CPU:
        raise OptionError("partial works on images in main memory: copy the image from the GPU")
    return replace(raster, valid=valid, zones=zones, gaps=gaps)


def _whole(name: str, values: Array) -> Array:
    """Check for whole numbers. NaN becomes 0, as rasterising and reprojecting leave it in gaps."""
    if values.dtype.kind != "f":
        return values
    values = np.where(np.isnan(values), 0, values)
    for wrong in values[(values != np.rint(values)) | np.isinf(values)][:1]:
        raise OptionError(f"{name} must be whole numbers, and holds {wrong}")
    return values


def _for_each_band(marks: Any, shape: tuple[int, ...]) -> Any:
    if any(own not in (1, side) for own, side in zip(marks.shape, shape, strict=True)):
        raise OptionError(f"a mask for each band must have the shape {shape}, not {marks.shape}")
    return np.broadcast_to(marks, shape)


def _like_labels(name: str, given: Any, raster: Raster) -> Any:
    """Check an option that has a value for each pixel, and arrange it like `raster.valid`.

    A mask or zones may lack the axes of a series, and then z too. They are repeated along those.
    """
    axes = label_axes(raster.axes)
    blank = np.broadcast_to(0, raster.shape)
    wanted = list(zip(axes, raster.labels_as_given(blank).shape, strict=True))
    for shared in (SERIES, SERIES + "z"):
        if name != "markers" and given.ndim < len(wanted):
            wanted = [(axis, side) for axis, side in wanted if axis not in shared]
    axes, sides = "".join(axis for axis, _ in wanted), tuple(side for _, side in wanted)
    if given.shape != sides or given.dtype.kind not in "buif":
        kind = "booleans" if name == "mask" else "whole numbers"
        raise OptionError(
            f"{name} must be {kind} of the image's shape {sides}, "
            f"not {given.dtype} of {given.shape}"
        )
    given = arranged(given, axes)[..., 0]
    return given if given.shape == raster.shape else np.broadcast_to(given, raster.shape)
