"""The public functions that write labels, images and polygons."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.errors import ImageError
from shiftseg.files import storing
from shiftseg.files.header import Header
from shiftseg.files.measuring import region_statistics
from shiftseg.files.output import StrPath, check_outputs, replacing
from shiftseg.files.record import describe
from shiftseg.files.source import Image, count_translucent
from shiftseg.files.tables import Columns
from shiftseg.image.intake import as_shown, has_alpha
from shiftseg.regions.statistics import bands_like, checked_labels


def write_labels(
    path: StrPath,
    labels: ArrayLike,
    image: Image | ArrayLike | None = None,
    *,
    declare_nodata: bool = True,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write labels as a 32-bit TIFF, a 16-bit PNG, .npy or Zarr.

    Args:
        path: Its suffix picks the format.
        labels: (H, W) integers.
        image: What `read_image` returned. The labels get its georeferencing and pixel size.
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
    labels = checked_labels(labels)
    if image is not None:
        bands_like(labels, image.samples if isinstance(image, Image) else image)
    source = image.header if isinstance(image, Image) else Header.of(labels[..., None])
    header = storing.labels_header(path, source, labels.min(), labels.max(), labels.dtype)
    header = header if declare_nodata else replace(header, nodata=None)
    storing.check_fits(path, header)
    with _writing(path, image, settings, overwrite) as (draft, record):
        storing.store_labels(draft, header, labels.__getitem__, record)


def write_image(
    path: StrPath,
    pixels: ArrayLike,
    image: Image | ArrayLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write an image as TIFF, PNG, JPEG, WebP, .npy or Zarr.

    Args:
        path: Its suffix picks the format. One that would lose bands or depth is refused.
        pixels: (H, W) or (H, W, C).
        image: What `read_image` returned, if `pixels` were made from it. The file then keeps its
            georeferencing, band names and alpha, and past 8 bits each band's nodata pixels.
        settings, overwrite: As for `write_labels`.

    Example:
        >>> write_image("ramp.png", np.uint8([[0, 128, 255]]))
    """
    samples = np.atleast_3d(as_shown(pixels))
    if not isinstance(image, Image):
        alpha = has_alpha(pixels) or (has_alpha(image) and samples.shape[2] in (2, 4))
        header = Header.of(samples, alpha=alpha)
        translucent = count_translucent(samples[..., -1]) if alpha else 0
    elif samples.shape == image.picked.shape:
        samples, translucent = storing.as_samples(samples, image), image.coverage.translucent
        header = storing.image_header(image.source).holding(samples, image.valid)
    else:
        raise ImageError(
            f"pixels of shape {np.shape(pixels)} don't fit an image of shape {image.pixels.shape}"
        )
    storing.check_fits(path, header, translucent)
    with _writing(path, image, settings, overwrite) as (draft, record):
        storing.store(draft, header, record)


def write_polygons(
    path: StrPath,
    labels: ArrayLike,
    image: Image | ArrayLike,
    *,
    columns: Columns | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a feature for each segment, with its statistics. This needs the `geo` extra.

    Args:
        path: A .gpkg, .geojson or .fgb file.
        labels: (H, W) integers. The label 0 gets no feature.
        image: As for `region_statistics`. Coordinates are in its CRS (in GeoJSON, longitude and
            latitude), or in pixels if it has none.
        columns: More attributes by name, each with a value for each row of `region_statistics`.
        settings, overwrite: As for `write_labels`, but a GeoPackage keeps its other layers.

    Example:
        >>> write_polygons("a.gpkg", [[1, 2]], [[10, 90]], columns={"cover": ["water", "crop"]})
    """
    from shiftseg.files import vectors

    place = image.georeference if isinstance(image, Image) else None
    vectors.check_format(path, place)
    with (
        _writing(path, image, settings, overwrite) as (draft, record),
        vectors.polygon_writer(draft, place, record) as write,
    ):
        table = vectors.with_columns(region_statistics(labels, image), columns or {})
        write(vectors.features_of(checked_labels(labels), place), table)


@contextmanager
def _writing(
    path: StrPath, image: object, settings: Mapping[str, Any] | None, overwrite: bool
) -> Iterator[tuple[Path, str]]:
    """Check the path, and yield the place for its draft and the record to store in that."""
    inputs = image.source.files if isinstance(image, Image) else ()
    check_outputs([path], inputs=inputs, overwrite=overwrite)
    with replacing(path, overwrite=overwrite) as draft:
        yield draft, describe(settings and {"settings": settings})
