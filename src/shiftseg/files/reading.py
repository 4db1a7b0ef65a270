"""Opening and reading images and label images."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files import formats
from shiftseg.files.bands import Picks
from shiftseg.files.header import Header
from shiftseg.files.output import StrPath
from shiftseg.files.source import Image, Source
from shiftseg.options import Settings

READING_OPTIONS = ("bands", "nodata", "mask", "channel_axis", "alpha")
"""The keywords of `read_image`."""


def split_reading(options: Mapping[str, Any]) -> tuple[Settings, Settings]:
    """Return the options of `read_image`, and the others. Those that are None are left out."""
    others = {name: value for name, value in options.items() if value is not None}
    return {name: others.pop(name) for name in READING_OPTIONS if name in others}, others


def open_image(
    path: StrPath,
    *,
    bands: Picks | None = None,
    nodata: float | None = None,
    mask: StrPath | None = None,
    channel_axis: int | None = None,
    alpha: bool | None = None,
) -> Source:
    """Read a file's header and no pixel. The options are those of `read_image`."""
    path = Path(path)
    header = formats.read_header(path, channel_axis)
    if alpha and header.count == 1:
        raise OptionError(f"{path} has one band, which cannot be alpha: leave the option out")
    if alpha is not None:
        header = replace(header, alpha="yes" if alpha else "no")
    if masking := None if mask is None else open_labels(Path(mask)):
        sizes = [f"{each.width}×{each.height}" for each in (masking.header, header)]
        if sizes[0] != sizes[1]:
            raise ImageError(f"the mask {mask} is {sizes[0]} and the image {sizes[1]}: resample it")
        check_same_place(f"the mask {mask}", masking.header, header)
    source = Source(path, header, bands, nodata, masking)
    if bands is not None and header.alpha == "maybe" and header.count - 1 in source.picks:
        source = replace(source, header=replace(header, alpha="no"))
    return source


def read_image(
    path: StrPath,
    *,
    bands: Picks | None = None,
    nodata: float | None = None,
    mask: StrPath | None = None,
    channel_axis: int | None = None,
    alpha: bool | None = None,
) -> Image:
    """Read an image as a viewer shows it, at its full depth, with its mask and georeferencing.

    Args:
        path: A PNG, JPEG, WebP, AVIF, GIF, BMP, TIFF, .npy or Zarr file, or what else GDAL opens.
        bands: The bands to work on, by name or by number from 1. Statistics cover all bands.
        nodata: A value that means no data, besides what the file declares.
        mask: An image file of the same size that is 0 where there is no data.
        channel_axis: The axis of the bands, in a .npy, TIFF or Zarr file that doesn't say.
        alpha: Whether the last band is opacity, if the file leaves that in doubt.

    Returns:
        An `Image`, which every function takes in place of an array.

    Example:
        >>> read_image("coffee.png", bands="red,green").pixels.shape
        (400, 600, 2)
    """
    source = open_image(
        path, bands=bands, nodata=nodata, mask=mask, channel_axis=channel_axis, alpha=alpha
    )
    return source.read()


def open_labels(path: Path) -> Source:
    """Read the header of a file whose values count as they are stored, palette or not."""
    return Source(path, formats.read_header(path, indices=True))


def read_labels(path: StrPath, *, declared_nodata: bool = False) -> Array:
    """Return a file's (H, W) integer labels: a palette's indices, or a number for each colour.

    Transparency is a label of its own, as a painted background is, unless the file is on a map.

    Args:
        path: A file of any format that `read_image` takes.
        declared_nodata: Mask the result where the file says that it has no data.
    """
    image = open_labels(Path(path)).read()
    samples = image.samples
    valid = np.ones(samples.shape[:2], bool) if image.valid is None else image.valid
    if samples.dtype.kind == "f":
        valid = valid & np.isfinite(samples).all(axis=2)
        samples = np.where(valid[..., None], samples, 0)
        if (samples != np.rint(samples)).any():
            raise ImageError(f"{path} holds fractions, so it is no label image")
        samples = samples.astype(np.int64)
    if (samples == samples[..., :1]).all():
        labels = samples[..., 0].astype(np.uint8) if samples.dtype == bool else samples[..., 0]
    elif samples.shape[2] == 3 and samples.dtype in (np.uint8, np.uint16):
        labels = samples @ 256 ** (samples.itemsize * np.arange(2, -1, -1))
    else:
        raise ImageError(f"{path} has {samples.shape[2]} bands, and a label image has one")
    if image.alpha is not None and not image.georeference and (clear := image.alpha == 0).any():
        painted = labels[~clear]
        background = 0 if painted.all() else int(painted.max()) + 1
        labels, valid = np.where(clear, np.int64(background), labels), valid | clear
    return np.ma.masked_array(labels, ~valid) if declared_nodata and not valid.all() else labels


def check_same_place(what: str, header: Header, image: Header) -> None:
    """Refuse a file that is meant to overlay the image, if both are on a map and they differ."""
    place, wanted = header.georeference, image.georeference
    if place and wanted and not place.matches(wanted, image.height, image.width):
        raise ImageError(
            f"{what} lies elsewhere on the map, or in another CRS: warp it to the image's grid"
        )
