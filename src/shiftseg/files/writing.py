"""Labels and images to files, with the georeferencing and calibration of their source."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, LimitError
from shiftseg.files import arrays
from shiftseg.files.header import RGB, Decoded, Header
from shiftseg.files.output import StrPath, check_outputs, check_suffix, replacing
from shiftseg.files.record import describe
from shiftseg.files.source import Image, Source, count_translucent, equal
from shiftseg.image.intake import as_shown, has_alpha
from shiftseg.lattice.windows import Window
from shiftseg.limits import MAX_PIXELS
from shiftseg.regions.statistics import bands_like, checked_labels

TIFF_SUFFIXES = (".tif", ".tiff")
LABEL_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".npy", ".zarr")
IMAGE_SUFFIXES = (*LABEL_SUFFIXES, ".jpg", ".jpeg", ".webp")

_MOST_PNG_LABELS = 2**16 - 1
_WINDOW = 1024


class _Picture(NamedTuple):
    """What a picture format holds."""

    dtypes: tuple[str, ...]
    alpha: bool
    longest_side: int

    def holds(self, header: Header, translucent: int) -> bool:
        return (
            header.dtype.name in self.dtypes
            and header.count - (header.alpha == "yes") in (1, 3)
            and (self.alpha or not translucent)
            and max(header.height, header.width) <= self.longest_side
            and header.height * header.width <= MAX_PIXELS  # they are encoded whole
        )


_JPEG = _Picture(("uint8",), False, 65_500)
_PICTURES = {
    ".png": _Picture(("uint8", "uint16"), True, 1_000_000),
    ".webp": _Picture(("uint8",), True, 16_383),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
}


def write_labels(
    path: StrPath,
    labels: ArrayLike,
    image: Image | ArrayLike | None = None,
    *,
    declare_nodata: bool = True,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write labels as a 32-bit TIFF, a 16-bit PNG, .npy or Zarr, by the name's suffix.

    A TIFF takes its georeferencing or pixel size from `image`. `settings` are recorded in the
    file. An existing file is replaced only with `overwrite`, and the image's own never.

    TIFF and Zarr declare that 0 is no data, so a GIS hides it and `evaluate` leaves it out. Where
    0 is a region, such as the background of a truth, pass `declare_nodata=False`.
    """
    labels = checked_labels(labels)
    source = image.source if isinstance(image, Image) else None
    check_outputs([path], inputs=source.files if source else (), overwrite=overwrite)
    if image is not None:
        bands_like(labels, image.samples if isinstance(image, Image) else image)
    header = source.header if source else _plain_header(labels[..., None])
    description = describe(settings and {"settings": settings})
    store_labels(path, labels, header, description, declare_nodata=declare_nodata)


def write_image(
    path: StrPath,
    pixels: ArrayLike,
    image: Image | ArrayLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write (H, W) or (H, W, C) pixels as TIFF, PNG, JPEG, WebP, .npy or Zarr, by the suffix.

    If they were made from `image.pixels`, pass `image`: the file then keeps its georeferencing,
    band names and alpha, and past 8 bits each band has nodata just where it had. `settings` and
    `overwrite` are as for `write_labels`.
    """
    samples = np.atleast_3d(as_shown(pixels))
    inputs = image.source.files if isinstance(image, Image) else ()
    check_outputs([path], inputs=inputs, overwrite=overwrite)
    description = describe(settings and {"settings": settings})
    if not isinstance(image, Image):
        alpha = has_alpha(pixels) or (has_alpha(image) and samples.shape[2] in (2, 4))
        store(path, samples, _plain_header(samples, alpha=alpha), description)
    elif samples.shape == np.atleast_3d(image.pixels).shape:
        store_image(path, samples, image, description)
    else:
        raise ImageError(
            f"pixels of shape {np.shape(pixels)} don't fit an image of shape {image.pixels.shape}"
        )


def labels_header(source: Header) -> Header:
    """How the labels of an image are stored."""
    return Header(
        height=source.height,
        width=source.width,
        count=1,
        dtype=np.dtype(np.int32),
        nodata=0,
        georeference=source.georeference,
        pixel_size=source.pixel_size,
    )


def picked_header(source: Source) -> Header:
    """How an image made from the picked bands of `source` is stored, its alpha after them."""
    header, picks = source.header, source.picks
    kept = picks + (header.count - 1,) * (header.alpha == "yes")
    names, scaling = header.band_names, header.band_scaling
    return replace(
        header,
        count=len(kept),
        dtype=np.dtype(np.uint8) if header.dtype == bool else header.dtype,
        band_names=tuple(names[band] for band in kept) if names else (),
        band_scaling=tuple(scaling[band] for band in kept) if scaling else (),
        color_bands=RGB if picks[:3] == header.color_bands else (),
        alpha="yes" if header.alpha == "yes" else "no",
        nodata=_common_nodata(source),
        band_nodata=(),
    )


def _common_nodata(source: Source) -> float | None:
    """A file holds one value for all bands: of several, that least likely to be data in another."""
    for by_band in source.nodata_values:
        values = [by_band[band] for band in source.picks if band in by_band]
        if held := [value for value in values if _can_hold(source.header.dtype, value)]:
            return max(held, key=lambda value: np.inf if np.isnan(value) else abs(value))
    return None


def as_samples(pixels: Array, image: Image | None) -> Array:
    """`pixels` as (H, W, C), with the alpha and nodata of the image that they were made from."""
    samples = np.atleast_3d(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
    if image is None:
        return samples
    if (nodata := picked_header(image.source).nodata) is not None:
        before = np.atleast_3d(image.pixels)
        was_nodata = before == nodata
        if declared := image.header.band_nodata:
            own = [declared[band] for band in image.source.picks]
            was_nodata = np.dstack([*map(equal, np.moveaxis(before, -1, 0), own)])
            if image.valid is not None:
                samples = samples.copy()
                samples[was_nodata & ~image.valid[..., None]] = nodata
        changed = (samples == nodata) != was_nodata
        if image.valid is not None:
            changed &= image.valid[..., None]
        # One band of a pixel with data may have none, and other programs mask each band apart.
        # In 8 bits, though, one band of a dark pixel can well be 0.
        made_up = changed & was_nodata
        if before.dtype != np.uint8 and made_up.any():
            samples = samples.copy()
            samples[made_up] = nodata
        # A mean may land on the nodata value. It steps back toward the value that it came from.
        if (lost := changed & ~made_up).any():
            samples, upward = samples.copy(), before[lost] > nodata
            upward |= (before[lost] == nodata) & (nodata <= 0)  # It was data in its own band.
            if samples.dtype.kind == "f":
                toward = np.where(upward, np.inf, -np.inf).astype(samples.dtype)
                samples[lost] = np.nextafter(samples[lost], toward)
            else:
                samples[lost] = np.where(upward, nodata + 1, nodata - 1)
    return samples if image.alpha is None else np.dstack([samples, image.alpha])


def store_labels(
    path: StrPath, labels: Array, source: Header, description: str, *, declare_nodata: bool = True
) -> None:
    """Write the labels of the image that `source` describes, replacing any file at `path`."""
    header = labels_header(source)
    if not declare_nodata:
        header = replace(header, nodata=None)
    if not np.can_cast(labels.dtype, header.dtype):
        header = replace(header, dtype=labels.dtype)
    header = fitted_to_labels(path, header, labels.min(), labels.max())
    store(path, labels.astype(header.dtype, copy=False)[..., None], header, description)


def fitted_to_labels(path: StrPath, header: Header, least: int, most: int) -> Header:
    """The header with the dtype that the format needs for labels from `least` to `most`."""
    if check_suffix(path, LABEL_SUFFIXES, "labels") != ".png":
        return header
    if most > _MOST_PNG_LABELS or least < 0:
        raise LimitError(
            f"a PNG holds labels from 0 to {_MOST_PNG_LABELS:,}, and these reach "
            f"{least if least < 0 else most:,}: name a .tif or .npy file in place of {path}"
        )
    return replace(header, dtype=np.dtype(np.uint16), nodata=None)


def store_image(path: StrPath, pixels: Array, image: Image, description: str) -> None:
    """Write what was made from `image.pixels`, replacing any file at `path`."""
    samples = as_samples(pixels, image)
    header = replace(picked_header(image.source), dtype=samples.dtype)
    store(path, samples, header, description, image.valid)


def store_picture(path: StrPath, picture: Array, source: Header, description: str) -> None:
    """Write an RGB picture that covers the same ground as `source`, replacing any file."""
    header = replace(_plain_header(picture), georeference=source.georeference)
    store(path, picture, header, description)


def check_fits(path: StrPath, header: Header, translucent: int = 0) -> str:
    """Return the suffix of `path`, or refuse a format that would lose part of the image.

    Alpha is a loss only once some pixels are known to be `translucent`.
    """
    suffix = check_suffix(path, IMAGE_SUFFIXES, "an image")
    if header.stores_mask and suffix == ".zarr":
        raise ImageError(f"{path} cannot hold the image's mask: name a .tif file")
    if header.dtype.itemsize > 8 and suffix != ".npy":
        raise ImageError(f"{path} cannot hold long doubles: name a .npy file")
    if suffix in _PICTURES and not _PICTURES[suffix].holds(header, translucent):
        bands = header.count - (header.alpha == "yes")
        png = ".png or " * _PICTURES[".png"].holds(header, translucent)
        raise ImageError(
            f"{path} cannot hold {header.width}×{header.height} pixels of {bands} "
            f"{header.dtype.name} band(s){' with transparency' * bool(translucent)}: "
            f"name a {png}.tif file"
        )
    return suffix


def store(
    path: StrPath, samples: Array, header: Header, description: str, valid: Valid | None = None
) -> None:
    """Write (H, W, C) samples that `header` describes, replacing any file at `path`."""

    def decode(window: Window) -> Decoded:
        return samples[window], None if valid is None else valid[window]

    store_windows(path, replace(header, decode=decode), description, in_memory=True)


def store_windows(
    path: StrPath, header: Header, description: str, *, in_memory: bool = False
) -> None:
    """Copy the image that `header` decodes, window by window where the format allows."""
    suffix = check_fits(path, header)
    side = max(header.height, header.width) if in_memory else _WINDOW
    is_scaled = any(scaling[:2] != (1, 0) for scaling in header.band_scaling)
    if suffix in TIFF_SUFFIXES and (header.georeference or header.stores_mask or is_scaled):
        from shiftseg.files.gdal import geotiff_writer

        with geotiff_writer(path, header, description) as writer:
            for window in header.windows(side, side):
                samples, valid = header.decode(window)
                writer.write(samples, window, valid)
        return
    with replacing(path) as scratch:
        if suffix == ".npy":
            arrays.write(scratch, header, side)
        elif suffix == ".zarr":
            from shiftseg.files import zarrs

            zarrs.write(scratch, header, description, _WINDOW)
        elif suffix in TIFF_SUFFIXES:
            from shiftseg.files import tiffs

            tiffs.write(scratch, header, description, None if in_memory else side)
        else:
            _write_picture(path, scratch, header, description)


def _write_picture(path: StrPath, scratch: Path, header: Header, description: str) -> None:
    from shiftseg.files import photos

    samples, valid = header.decode(header.whole)
    if header.stores_mask and header.alpha != "yes" and valid is not None and not valid.all():
        samples = np.dstack([samples, valid * samples.dtype.type(np.iinfo(samples.dtype).max)])
        header = replace(header, count=header.count + 1, alpha="yes")
    if header.alpha == "yes" and not _PICTURES[scratch.suffix].alpha:
        check_fits(path, header, count_translucent(samples[..., -1]))
        samples = samples[..., :-1]
    if header.georeference:
        from shiftseg.files.gdal import write_sidecar

        write_sidecar(scratch, header)
    photos.write(scratch, samples, description)


def _plain_header(samples: Array, *, alpha: bool = False) -> Header:
    height, width, count = samples.shape
    return Header(
        height=height,
        width=width,
        count=count,
        dtype=samples.dtype,
        color_bands=RGB if count - alpha == 3 else (),
        alpha="yes" if alpha else "no",
    )


def _can_hold(dtype: np.dtype[Any], value: float) -> bool:
    if dtype.kind not in "iu":
        return dtype.kind == "f"
    return float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
