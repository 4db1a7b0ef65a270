"""Opening and reading images and label images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files import formats
from shiftseg.files.bands import Picks
from shiftseg.files.calibration import respaced
from shiftseg.files.header import Header
from shiftseg.files.layout import Naming
from shiftseg.files.output import StrPath
from shiftseg.files.overlays import At, laid_over, picked, places_of, repeats_in
from shiftseg.files.overlays import check_same_place as check_same_place
from shiftseg.files.source import Image, Source
from shiftseg.options import Settings, checked

READING_OPTIONS = ("bands", "nodata", "mask", "channel_axis", "alpha", "axes", "spacing", "at")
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
    axes: str | None = None,
    spacing: float | Sequence[float] | None = None,
    at: At | None = None,
) -> Source:
    """Read a file's header and no pixel. The options are those of `read_image`."""
    path = Path(path)
    given = checked({"axes": axes, "spacing": spacing})
    whole = formats.read_header(path, Naming(given.get("axes"), channel_axis))
    places = {} if at is None else places_of(at)
    header = picked(whole, places, path)
    if spacing is not None:
        header = respaced(header, given["spacing"])
    if alpha and header.count == 1:
        raise OptionError(f"{path} has one band, which cannot be alpha: leave the option out")
    if alpha is not None:
        header = replace(header, alpha="yes" if alpha else "no")
    masking = None if mask is None else open_over(Path(mask), whole, "the mask", places)
    source = Source(path, header, bands, nodata, masking)
    if bands is not None and header.alpha == "maybe" and header.count - 1 in source.picks:
        source = replace(source, header=replace(header, alpha="no"))
    return source


def open_over(
    path: Path, image: Header, role: str = "the labels", places: Mapping[str, int] | None = None
) -> Source:
    """Open a mask or labels as if they had the shape of the planes at `places` in an image."""
    what, places = f"{role} {path}", places or {}
    like = replace(image, count=1).stored_as()
    header = formats.read_header(path, Naming(of_labels=True, like=like))
    if repeats_in(header, image):
        return Source(path, picked(laid_over(header, image, what), places, path))
    return Source(path, laid_over(header, picked(image, places, path), what))


def read_image(
    path: StrPath,
    *,
    bands: Picks | None = None,
    nodata: float | None = None,
    mask: StrPath | None = None,
    channel_axis: int | None = None,
    alpha: bool | None = None,
    axes: str | None = None,
    spacing: float | Sequence[float] | None = None,
    at: At | None = None,
) -> Image:
    """Read an image as a viewer shows it, at its full depth, with its mask and georeferencing.

    Args:
        path: A PNG, JPEG, WebP, AVIF, GIF, BMP, TIFF, .npy, Zarr or NIfTI file, or what else GDAL
            opens.
        bands: The bands to work on, by name or by number from 1. Statistics cover all bands.
        nodata: A value that means no data, besides what the file declares.
        mask: An image file of the same size that is 0 where there is no data.
        channel_axis: The axis of the bands, in a .npy, TIFF or Zarr file that doesn't say.
        alpha: Whether the last band is opacity, if the file leaves that in doubt.
        axes: A letter for each axis, as in "zyx" or "tcyx", in place of what the file says.
        spacing: A pixel's size along z, y and x, in place of what the file says.
        at: Read only the planes at these places, counted from 0: "z=12,t=0" or {"z": 12}.

    Returns:
        An `Image`, which every function takes in place of an array. A stack's `pixels` have their
        axes in the order i, t, z, y, x, c.

    Example:
        >>> read_image("coffee.png", bands="red,green").pixels.shape
        (400, 600, 2)
    """
    of_bands: Settings = {"bands": bands, "channel_axis": channel_axis, "alpha": alpha}
    of_stacks: Settings = {"axes": axes, "spacing": spacing, "at": at}
    return open_image(path, nodata=nodata, mask=mask, **of_bands, **of_stacks).read()


def open_labels(path: Path, axes: str | None = None) -> Source:
    """Read the header of a file whose values count as they are stored, palette or not."""
    return Source(path, formats.read_header(path, Naming(axes, of_labels=True)))


def read_labels(
    path: StrPath, *, declared_nodata: bool = False, axes: str | None = None, at: At | None = None
) -> Array:
    """Return a file's integer labels: a palette's indices, or a number for each colour.

    Transparency is a label of its own, as a painted background is, unless the file is on a map.

    Args:
        path: A file of any format that `read_image` takes.
        declared_nodata: Mask the result where the file says that it has no data.
        axes, at: As for `read_image`.

    Returns:
        (H, W), or a stack in the order i, t, z, y, x. Axes without names stay as they are stored.
    """
    source = open_labels(Path(path), checked({"axes": axes}).get("axes"))
    header = picked(source.header, {} if at is None else places_of(at), path)
    return labels_in(replace(source, header=header).read(), declared_nodata=declared_nodata)


def labels_in(image: Image, *, declared_nodata: bool = False) -> Array:
    """The labels that the image of a label file holds. The option is that of `read_labels`."""
    samples, path = image.samples, image.source.path
    valid = np.ones(samples.shape[:-1], bool) if image.valid is None else image.valid
    if samples.dtype.kind == "f":
        valid = valid & np.isfinite(samples).all(axis=-1)
        samples = np.where(valid[..., None], samples, 0)
        if (samples != np.rint(samples)).any():
            raise ImageError(f"{path} holds fractions, so it is no label image")
        samples = samples.astype(np.int64)
    if (samples == samples[..., :1]).all():
        labels = samples[..., 0].astype(np.uint8) if samples.dtype == bool else samples[..., 0]
    elif samples.shape[-1] == 3 and samples.dtype in (np.uint8, np.uint16):
        labels = samples @ 256 ** (samples.itemsize * np.arange(2, -1, -1))
    else:
        raise ImageError(f"{path} has {samples.shape[-1]} bands, and a label image has one")
    if image.alpha is not None and not image.georeference and (clear := image.alpha == 0).any():
        painted = labels[~clear]
        background = 0 if painted.all() else int(painted.max()) + 1
        labels, valid = np.where(clear, np.int64(background), labels), valid | clear
    return np.ma.masked_array(labels, ~valid) if declared_nodata and not valid.all() else labels
