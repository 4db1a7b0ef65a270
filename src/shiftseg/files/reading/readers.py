"""Opening and reading images and label images."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.output import StrPath
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.bands import Picks
from shiftseg.files.metadata.calibration import respaced
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters import any_format
from shiftseg.files.reading import stacking
from shiftseg.files.reading.overlays import (
    At,
    laid_over,
    on_grid,
    picked,
    places_of,
    repeats_in,
    shared_grid,
)
from shiftseg.files.reading.sample_values import whole_numbers
from shiftseg.files.reading.source import Image, Source
from shiftseg.files.vectors import vector_masks
from shiftseg.options import Settings, checked

ROLES = {"mask": "the mask", "within": "the zone file", "markers": "the marker file"}
"""What messages call the files that lie on an image."""
READING_OPTIONS = (
    *("bands", "nodata", "channel_axis", "alpha", "partial", "axes", "spacing", "at"),
    *ROLES,
)
"""The keywords of `open_image`."""


def split_reading(options: Mapping[str, Any]) -> tuple[Settings, Settings]:
    """Return the options of `read_image`, and the others. Those that are None are left out."""
    others = {name: value for name, value in options.items() if value is not None}
    return {name: others.pop(name) for name in READING_OPTIONS if name in others}, others


def open_image(
    path: StrPath | Sequence[StrPath],
    *,
    channel_axis: int | None = None,
    axes: str | None = None,
    at: At | None = None,
    mask: StrPath | None = None,
    within: StrPath | None = None,
    markers: StrPath | None = None,
    under: Path | None = None,
    picks: bool = True,
    **options: Any,
) -> Source:
    """Read a file's header and no pixel. The options are those of `read_image`, and `markers`.

    `under` is a raster of labels. The image is then cut down to the ground that they share.
    With `picks=False` all planes are kept, and `at` only chooses a scene if the scenes differ.
    """
    places, axes = places_of(at), checked({"axes": axes}).get("axes")
    is_spaced = options.get("spacing") is not None
    naming = Naming(axes, channel_axis, spaced=is_spaced, scene=places.get("i"))
    given = Path(path) if isinstance(path, str | os.PathLike) else [*map(Path, path)]
    whole = stacking.read_header(given, naming)
    first, places = given if isinstance(given, Path) else given[0], places if picks else {}
    if under:
        whole = on_grid(whole, shared_grid([whole, _header_like(under, whole)]), str(first))
    source = source_for(first, picked(whole, places, first), **options)
    files = {"mask": mask, "within": within, "markers": markers}
    overlays = {
        name: open_over(Path(file), whole, ROLES[name], places)
        for name, file in files.items()
        if file is not None
    }
    return replace(source, overlays=overlays)


def source_for(
    path: Path,
    header: Header,
    *,
    bands: Picks | None = None,
    nodata: float | None = None,
    alpha: bool | None = None,
    spacing: float | Sequence[float] | None = None,
    partial: bool | None = None,
) -> Source:
    """How an image with this header is read. The options are those of `read_image`."""
    header = with_spacing(header, spacing)
    if alpha and header.count == 1:
        raise OptionError(f"{path} has one band, which cannot be alpha: leave the option out")
    if alpha is not None:
        header = header.with_alpha(alpha)
    if partial is None and (header.band_dates or "t" in header.stack_axes):
        partial = True
    source = Source(path, header, bands, nodata, partial=partial)
    # A band that the user picks is data, even if it looks like alpha.
    if bands is not None and header.alpha == "maybe" and header.count - 1 in source.picks:
        source = replace(source, header=replace(header, alpha="no"))
    return source


def with_spacing(header: Header, spacing: float | Sequence[float] | None) -> Header:
    return header if spacing is None else respaced(header, checked({"spacing": spacing})["spacing"])


def open_over(
    path: Path,
    image: Header,
    role: str = "the label file",
    places: Mapping[str, int] | None = None,
    *,
    partly: bool = False,
) -> Source:
    """Open a mask, zones or labels, with the shape of an image's planes at `places`."""
    what, places = f"{role} {path}", places or {}
    header = vector_masks.read_header(path, image, what) or _header_like(path, image)
    if header.bands > 1 and role == ROLES["within"]:
        raise ImageError(f"{what} has {header.bands} bands: save the zones as numbers in one band")
    # Only a plain 8-bit picture has colours. In other files, three bands are masks of three dates.
    if header.count != 3 or header.dtype != np.uint8 or header.georeference:
        header = replace(header, color_bands=())
    # The file may match the whole stack, or only the planes that are picked from it.
    if repeats_in(header, image):
        return Source(path, picked(laid_over(header, image, what, partly=partly), places, path))
    return Source(path, laid_over(header, picked(image, places, path), what, partly=partly))


def _header_like(path: Path, image: Header) -> Header:
    """The header of a file of labels. If it does not name its axes, they are the image's."""
    like = replace(image, count=1).stored_as()
    return any_format.read_header(path, Naming(of_labels=True, like=like))


def read_image(
    path: StrPath | Sequence[StrPath],
    *,
    bands: Picks | None = None,
    nodata: float | None = None,
    mask: StrPath | None = None,
    channel_axis: int | None = None,
    alpha: bool | None = None,
    axes: str | None = None,
    spacing: float | Sequence[float] | None = None,
    at: At | None = None,
    partial: bool | None = None,
    within: StrPath | None = None,
) -> Image:
    """Read an image as a viewer shows it, at its full depth, with its mask and georeferencing.

    Args:
        path: A photo, a TIFF, an array, a microscope's or a scanner's file, a video, or what else
            GDAL opens. A list of files gives their bands as one image, on the finest grid among
            them. With `axes` such as "tyx" or "zyx", a list or a folder gives frames or slices.
        bands: The bands to work on, by name or by number from 1. Statistics cover all bands.
        nodata: A value that means no data, besides what the file declares.
        mask: An image file that is 0 where there is no data, or a vector file of the areas to keep.
        channel_axis: The axis of the bands, in a .npy, TIFF or Zarr file that doesn't say.
        alpha: Whether the last band is opacity, if the file leaves that in doubt.
        axes: A letter for each axis, as in "zyx" or "tcyx", in place of what the file says.
        spacing: A pixel's size along z, y and x, in place of what the file says.
        at: Read only the planes at these places, counted from 0: "z=12,t=0" or {"z": 12}.
        partial: Count a pixel if any of its bands has data. The default is to do so where there is
            a time axis. The mask may then have a band for each band or date.
        within: An image or vector file of zones, which no segment of this image will cross.

    Returns:
        An `Image`, which every function takes in place of an array. A stack's `pixels` have their
        axes in the order i, t, z, y, x, c.

    Example:
        >>> read_image("coffee.png", bands="red,green").pixels.shape
        (400, 600, 2)
    """
    of_bands: Settings = {"bands": bands, "channel_axis": channel_axis, "alpha": alpha}
    of_stacks: Settings = {"axes": axes, "spacing": spacing, "at": at}
    of_gaps: Settings = {"nodata": nodata, "mask": mask, "partial": partial, "within": within}
    return open_image(path, **of_bands, **of_stacks, **of_gaps).read()


def open_labels(path: Path, axes: str | None = None) -> Source:
    """Read the header of a file whose values count as they are stored, palette or not."""
    return Source(path, any_format.read_header(path, Naming(axes, of_labels=True)))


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
    header = picked(source.header, places_of(at), path)
    return labels_in(replace(source, header=header).read(), declared_nodata=declared_nodata)


def labels_in(image: Image, *, declared_nodata: bool = False) -> Array:
    """The labels that the image of a label file holds. The option is that of `read_labels`."""
    labels, valid = whole_numbers(image.source.path, image.samples, image.valid)
    if image.alpha is not None and not image.georeference and (clear := image.alpha == 0).any():
        painted = labels[~clear]
        background = 0 if painted.all() else int(painted.max()) + 1
        labels, valid = np.where(clear, np.int64(background), labels), valid | clear
    return np.ma.masked_array(labels, ~valid) if declared_nodata and not valid.all() else labels
