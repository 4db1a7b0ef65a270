"""The public functions that write labels and images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.arrays import Array, Valid
from shiftseg.disk.output import StrPath, check_outputs, replacing
from shiftseg.errors import ImageError
from shiftseg.files.metadata.header import RGB, Header
from shiftseg.files.metadata.stored_axes import Layout
from shiftseg.files.reading import xarrays
from shiftseg.files.reading.handed_in import paired, samples_with_header
from shiftseg.files.reading.readers import with_spacing
from shiftseg.files.reading.sample_values import all_of, count_translucent
from shiftseg.files.reading.source import Image, Source
from shiftseg.files.writing import storing
from shiftseg.files.writing.record import describe
from shiftseg.image.intake import as_shown, has_alpha
from shiftseg.runtime.devices import on_host


@on_host
def write_labels(
    path: StrPath,
    labels: ArrayLike,
    image: Image | ArrayLike | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    declare_nodata: bool = True,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write labels as a 32-bit TIFF, a 16-bit PNG, .npy, Zarr or NIfTI.

    Args:
        path: Its suffix picks the format.
        labels: Integers, as `segment` returns them. A DataArray keeps its place and scale.
        image: What `read_image` returned, or a DataArray. The labels get its axes, its
            georeferencing and its pixel size.
        axes, spacing: As for `segment`, if the labels are those of an array that is no plane.
        declare_nodata: Whether TIFF and Zarr declare 0 as no data, which a GIS hides and `evaluate`
            leaves out. Pass False where 0 is a region, such as the background of a truth.
        settings: The parameters to record in the file.
        overwrite: Replace the file if it exists. The image's own files are never replaced.

    Example:
        >>> from shiftseg import read_labels
        >>> write_labels("labels.tif", [[1, 1, 2]])
        >>> read_labels("labels.tif").tolist()
        [[1, 1, 2]]
    """
    pair = paired(labels, image, axes=axes, spacing=spacing)
    like = _without_single_axes(pair.header)
    labels = pair.labels.reshape(like.shape)
    header = storing.labels_header(path, like, labels.min(), labels.max(), labels.dtype)
    header = header if declare_nodata else replace(header, nodata=None)
    header = storing.with_labels(header, labels.__getitem__)
    storing.check_fits(path, header)
    _write(path, header, pair.image.source, settings, overwrite)


@on_host
def write_image(
    path: StrPath,
    pixels: ArrayLike,
    image: Image | ArrayLike | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write an image as TIFF, PNG, JPEG, WebP, .npy, Zarr or NIfTI.

    Args:
        path: Its suffix picks the format. One that would lose bands or depth is refused.
        pixels: (H, W) or (H, W, C), a stack, or a DataArray. A pixel is masked in the file if any
            of its bands is masked or, where the `image` was read with `partial`, if all are.
            Booleans become 0 and 255 in formats that lack them.
        image: What `read_image` returned, or a DataArray, if `pixels` were made from it. The file
            then keeps its axes, georeferencing, band names and alpha, and past 8 bits each band's
            nodata pixels.
        axes, spacing, settings, overwrite: As for `write_labels`.

    Example:
        >>> write_image("ramp.png", np.uint8([[0, 128, 255]]))
    """
    if image is None and xarrays.is_xarray(pixels):
        image = pixels
    if source := xarrays.source_of(image, axes=axes):
        header, translucent = _made_from(pixels, image, source, axes)
    else:
        samples, header = samples_with_header(pixels, axes or _plane_axes(pixels))
        alpha = has_alpha(pixels) or (has_alpha(image) and header.count in (2, 4))
        colors = RGB if header.count - alpha == 3 else ()
        valid = _unmasked(samples)
        header = header.holding(np.asarray(samples), valid).with_alpha(alpha)
        header = replace(header, color_bands=colors, stores_mask=valid is not None)
        translucent = count_translucent(samples[..., -1]) if alpha else 0
        translucent += header.stores_mask
    header = with_spacing(header, spacing)
    storing.check_fits(path, header, translucent)
    _write(path, header, source, settings, overwrite)


def _without_single_axes(header: Header) -> Header:
    """The writers take no stack axis of length 1, so such axes are kept only in `file_axes`."""
    if 1 not in header.stack_shape:
        return header
    return replace(header, **Layout(header.axes, header.shape).fields)


def _plane_axes(pixels: ArrayLike) -> str:
    if (ndim := np.ndim(as_shown(pixels))) > 3:
        raise ImageError(f"pixels of {ndim} axes are no plane: set axes, as in tzyx or zcyx")
    return "yxc"[: max(2, ndim)]


def _unmasked(samples: Array, partial: bool = False) -> Valid | None:
    """As on reading, a pixel has data if no band is masked or, with `partial`, if not all are."""
    if not np.ma.is_masked(samples):
        return None
    return all_of(~(np.all if partial else np.any)(np.ma.getmaskarray(samples), axis=-1))


def _made_from(pixels: Any, given: Any, source: Source, axes: str | None) -> tuple[Header, int]:
    """A header for `pixels`, which were made from `given`, and how many are translucent."""
    image = given if isinstance(given, Image) else source.read()
    if xarrays.is_xarray(pixels) or xarrays.is_xarray(given):
        samples = xarrays.arranged_pixels(pixels, given, axes=axes)
        samples = samples if image.alpha is None else samples[..., : image.header.bands]
    else:
        samples = np.asanyarray(as_shown(pixels))
    if samples.shape not in (image.pixels.shape, image._picked.shape):
        raise ImageError(
            f"pixels of shape {np.shape(pixels)} don't fit an image of shape {image.pixels.shape}"
        )
    samples, valid = samples.reshape(image._picked.shape), image.valid
    header = storing.image_header(image.source, samples.dtype)
    translucent = image._coverage.translucent
    # A mask is stored for gaps that no nodata value will show.
    needs_mask = header.nodata is None and storing.image_header(image.source).nodata is not None
    if (kept := _unmasked(samples, bool(image.source.partial))) is not None:
        needs_mask |= valid is None or bool((valid & ~kept).any())
        valid = all_of(valid, kept)
    if needs_mask and valid is not None and not valid.all():
        header, translucent = replace(header, stores_mask=True), count_translucent(valid)
    return header.holding(storing.as_samples(np.asarray(samples), image), valid), translucent


def _write(
    path: StrPath,
    header: Header,
    source: Source | None,
    settings: Mapping[str, Any] | None,
    overwrite: bool,
) -> None:
    check_outputs([path], inputs=source.files if source else (), overwrite=overwrite)
    with replacing(path, overwrite=overwrite) as draft:
        storing.store(draft, header, describe(settings and {"settings": settings}))
