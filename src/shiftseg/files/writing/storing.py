"""How labels and images are stored: their headers, and the formats that can hold them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from shiftseg.arrays import Array
from shiftseg.disk.output import StrPath, check_suffix
from shiftseg.disk.paths import suffix_of
from shiftseg.errors import ImageError, LimitError
from shiftseg.files.metadata.header import RGB, Decoded, Header
from shiftseg.files.rasters.formats import HOLDS, LABEL_SUFFIXES, TIFF_SUFFIXES, WRITTEN, Holds
from shiftseg.files.reading.sample_values import equal
from shiftseg.files.reading.source import Image, Source
from shiftseg.image.axes import label_axes
from shiftseg.lattice.windows import Window
from shiftseg.limits import MAX_PIXELS

_MOST_PNG_LABELS = 2**16 - 1
_WIDER: dict[type, type] = {np.bool_: np.uint8, np.float16: np.float32}
_WINDOW_SIDE = 1024  # Images are written in windows of this side.


def labels_header(
    path: StrPath, image: Header, least: int = 0, most: int = 0, dtype: DTypeLike = np.int32
) -> Header:
    """How an image's labels, which run from `least` to `most`, are stored at `path`."""
    suffix = check_suffix(path, LABEL_SUFFIXES, "labels")
    is_png = suffix == ".png"
    if is_png and (most > _MOST_PNG_LABELS or least < 0):
        raise LimitError(
            f"a PNG holds labels from 0 to {_MOST_PNG_LABELS:,}, and these reach "
            f"{least if least < 0 else most:,}: name a .tif or .npy file in place of {path}"
        )
    return Header(
        height=image.height,
        width=image.width,
        stack_axes=image.stack_axes,
        stack_shape=image.stack_shape,
        file_axes=label_axes(image.file_axes),
        count=1,
        holds_labels=True,
        microscopy=image.microscopy and suffix == ".zarr",
        dtype=np.dtype(np.uint16 if is_png else np.int32 if np.can_cast(dtype, "i4") else dtype),
        nodata=None if is_png else 0,
        georeference=image.georeference,
        spacing=image.spacing,
        calibration=image.calibration,
        orientation=image.orientation,
    )


def image_header(source: Source, dtype: DTypeLike | None = None) -> Header:
    """How an image made from the picked bands of `source` is stored, with any alpha after them.

    It declares a nodata value only if its `dtype`, by default the source's, can hold that.
    """
    header, picks = source.header, source.picks
    kept = (*picks, *range(header.bands, header.count))
    names, scaling = header.band_names, header.band_scaling
    return replace(
        header,
        count=len(kept),
        dtype=np.dtype(np.uint8) if header.dtype == bool else header.dtype,
        band_names=tuple(names[band] for band in kept) if names else (),
        band_scaling=tuple(scaling[band] for band in kept) if scaling else (),
        color_bands=RGB if picks[:3] == header.color_bands else (),
        alpha="yes" if header.alpha == "yes" else "no",
        nodata=_common_nodata(source, header.dtype if dtype is None else np.dtype(dtype)),
        band_nodata=(),
    )


def as_samples(pixels: Array, image: Image | None) -> Array:
    """(..., C) `pixels`, with the alpha and nodata of the image that they were made from."""
    samples = pixels * np.uint8(255) if pixels.dtype == bool else pixels
    if image is None:
        return samples
    if (nodata := _common_nodata(image.source, pixels.dtype)) is not None:
        samples = samples.copy()
        _restore_nodata(samples, image, nodata)
    return samples if image.alpha is None else np.concatenate([samples, image.alpha[..., None]], -1)


def check_fits(path: StrPath, header: Header, translucent: int = 0) -> None:
    """Refuse a format that would lose part of an image with so many `translucent` pixels."""
    if lost := _lost(check_suffix(path, HOLDS, "an image"), header, translucent):
        others = [suffix for suffix in HOLDS if not _lost(suffix, header, translucent)]
        pick = ", or pick one plane with --at" * bool(header.stack_axes)
        raise ImageError(f"{path} cannot hold {lost}: end its name with {', '.join(others)}{pick}")


def _lost(suffix: str, header: Header, translucent: int) -> str | None:
    """A phrase for what a file with this suffix would lose of the image, or None if nothing."""
    holds, stack = HOLDS[suffix], set(header.stack_axes)
    axes = holds.map_axes if header.georeference else holds.stack_axes
    if axes is None:
        return "a place on a map"
    if not stack <= set(axes):
        return f"this stack ({header.axes})"
    # A mask is written by the same means as a place, so it allows only a map's axes.
    if header.stores_mask and not (holds.mask and stack <= set(holds.map_axes or "")):
        return "the image's mask"
    dtype = _stored_dtype(header.dtype, holds)
    if dtype.itemsize > 8 and dtype.type not in holds.rare_dtypes:
        return "long doubles"
    if holds.dtypes and (
        dtype.name not in holds.dtypes
        or header.bands not in (1, 3)
        or (translucent and not holds.alpha)
        or max(header.height, header.width) > holds.longest_side
        or header.size > MAX_PIXELS
    ):
        return (
            f"{header.width}×{header.height} pixels of {header.bands} {header.dtype.name} "
            f"band(s){' with transparency' * bool(translucent)}"
        )
    return None


def _stored_dtype(dtype: np.dtype[Any], holds: Holds) -> np.dtype[Any]:
    """It has the machine's byte order, since some formats' writers just copy bytes."""
    kind = dtype.type
    return np.dtype(kind if kind in holds.rare_dtypes else _WIDER.get(kind, kind))


def store(draft: Path, header: Header, record: str) -> None:
    """Write the image that `header` decodes, in a format that `check_fits` has passed."""
    if (dtype := _stored_dtype(header.dtype, HOLDS[suffix_of(draft)])) != header.dtype:
        converted = header.converted(lambda part: as_samples(part, None).astype(dtype, copy=False))
        header = replace(converted, dtype=dtype)
    is_scaled = any(scaling[:2] != (1, 0) for scaling in header.band_scaling)
    needs_gdal = header.georeference or header.stores_mask or (is_scaled and not header.stack_axes)
    if draft.suffix in TIFF_SUFFIXES and needs_gdal:
        from shiftseg.files.rasters import gdal

        gdal.write(draft, header, record, _WINDOW_SIDE)
    else:
        WRITTEN[suffix_of(draft)].module.write(draft, header, record, _WINDOW_SIDE)


def with_labels(header: Header, read: Callable[[Window], Array]) -> Header:
    """A `labels_header` that decodes the labels which `read` gives for each window."""

    def decode(window: Window) -> Decoded:
        return read(window).astype(header.dtype, copy=False)[..., None], None

    return replace(header, decode=decode)


def _common_nodata(source: Source, dtype: np.dtype[Any]) -> float | None:
    """The one nodata value that a written file declares for all bands.

    If the bands' values differ, it is the one farthest from 0. That is the least likely to be
    data in another band.
    """
    for by_band in source.nodata_values:
        values = [by_band[band] for band in source.picks if band in by_band]
        if held := [value for value in values if _can_hold(dtype, value)]:
            return max(held, key=lambda value: np.inf if np.isnan(value) else abs(value))
    return None


def _can_hold(dtype: np.dtype[Any], value: float) -> bool:
    if dtype.kind not in "iu":
        with np.errstate(over="ignore"):
            return dtype.kind == "f" and bool(np.isinf(dtype.type(value)) == np.isinf(value))
    return float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _restore_nodata(samples: Array, image: Image, nodata: float) -> None:
    """Change `samples` so each band holds `nodata` exactly where it lacks data in `image`."""
    before = image._picked
    has_data = np.True_ if image.valid is None else image.valid[..., None]
    was_nodata = before == nodata
    if declared := image.header.band_nodata:
        own = [declared[band] for band in image.source.picks]
        was_nodata = np.stack([*map(equal, np.moveaxis(before, -1, 0), own)], -1)
    samples[was_nodata & ~has_data] = nodata
    changed = ((samples == nodata) != was_nodata) & has_data
    # A pixel with data may lack it in one band. That gap is restored, since other programs mask
    # each band by itself. In 8 bits it is no gap, as one band of a dark pixel can well be 0.
    if before.dtype != np.uint8 and (made_up := changed & was_nodata).any():
        samples[made_up] = nodata
    # A filtered value may land on the nodata value. It is moved a step toward its original.
    if (lost := changed & ~was_nodata).any():
        # If the original equals the common nodata but was data in its band, the step is toward 0.
        upward = (before[lost] > nodata) | ((before[lost] == nodata) & (nodata <= 0))
        if samples.dtype.kind == "f":
            toward = np.where(upward, np.inf, -np.inf).astype(samples.dtype)
            samples[lost] = np.nextafter(samples[lost], toward)
        else:
            samples[lost] = np.where(upward, nodata + 1, nodata - 1)
