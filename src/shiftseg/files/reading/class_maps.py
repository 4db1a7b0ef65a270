"""Classes and zones on an image's grid, from an array, a raster file or polygons."""

import os
from dataclasses import dataclass
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.files.metadata.header import Header
from shiftseg.files.rasters.formats import explaining
from shiftseg.files.reading import xarrays
from shiftseg.files.reading.readers import labels_in, open_labels
from shiftseg.files.reading.source import Image, Source
from shiftseg.files.vectors import vector_masks
from shiftseg.image.axes import arranged
from shiftseg.lattice.windows import Shape, Window, shape_of
from shiftseg.regions.statistics import as_floats

# By default GDAL's warping may be off by an eighth of a pixel, and differently in each window.
_WARPING_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Overlay:
    """A number for each pixel, or NaN for none. It can be sent to another process."""

    names: Array | None
    """The text that each number from 0 stands for, or None if the numbers are the classes."""

    def read(self, window: Window) -> Array:
        """The numbers in a window over all the labels' axes, or an array that broadcasts to it."""
        raise NotImplementedError

    def shown(self, numbers: Array) -> Array:
        """Numbers as the column of a table."""
        if self.names is None:
            return numbers
        places = np.nan_to_num(numbers, nan=-1).astype(int)
        return np.asarray(np.append(self.names, np.array([None]))[places])


@dataclass(frozen=True)
class _InMemory(Overlay):
    values: Array

    def read(self, window: Window) -> Array:
        return as_floats(self.values[_last_axes(window, self.values.shape)])


@dataclass(frozen=True)
class OnSameGrid(Overlay):
    source: Source

    def read(self, window: Window) -> Array:
        image = self.source.read(_last_axes(window, self.source.header.shape))
        return as_floats(labels_in(image, declared_nodata=True))


@dataclass(frozen=True)
class _OnOtherGrid(Overlay):
    path: Path
    crs: Any
    transform: Any

    def read(self, window: Window) -> Array:
        rasterio, vrt = require("rasterio", "geo"), require("rasterio.vrt", "geo")
        windows, (rows, columns) = rasterio.windows, window[-2:]
        height, width = shape_of((rows, columns))
        transform = windows.transform(
            windows.Window(columns.start, rows.start, width, height), self.transform
        )
        grid = {"crs": self.crs, "transform": transform, "height": height, "width": width}
        with (
            explaining(self.path),
            rasterio.open(self.path) as file,
            vrt.WarpedVRT(
                file, **grid, dtype="float64", nodata=np.nan, tolerance=_WARPING_TOLERANCE
            ) as warped,
        ):
            return np.asarray(warped.read(1))


@dataclass(frozen=True)
class _Polygons(Overlay):
    burnt: Header
    numbers: Array
    """NaN, and then the number of each polygon's class."""

    def read(self, window: Window) -> Array:
        return np.asarray(self.numbers[self.burnt.decode(window[-2:])[0][..., 0]])


def files_of(given: Any) -> tuple[Path, ...]:
    """The files that an overlay would be read from."""
    if not isinstance(given, str | os.PathLike):
        source = given.source if isinstance(given, Image) else given
        return source.files if isinstance(source, Source) else ()
    is_vector = Path(given).suffix.lower() in vector_masks.SUFFIXES
    return vector_masks.files_of(Path(given)) if is_vector else open_labels(Path(given)).files


def open_overlay(given: Any, what: str, field: str | None, header: Header, axes: str) -> Overlay:
    """Lay `what`, "classes" or "zones", on an image. An array has the `axes` of its labels.

    `field` is the attribute of polygons that holds the class. Zones are numbered from 1 without it.
    """
    if isinstance(given, str | os.PathLike):
        path, given = Path(given), None
        if path.suffix.lower() in vector_masks.SUFFIXES:
            given = vector_masks.read_features(path, header, str(path))
        given = open_labels(path) if given is None else given
    if hasattr(given, "to_crs"):
        return _polygons(given, what, field, header)
    if field is not None:
        raise OptionError(f"class_field would be ignored, as the {what} are no polygons")
    given = xarrays.source_of(given, of_labels=True) or given
    if isinstance(given, Source):
        return _raster(given, what, header)
    values = np.asanyarray(given)
    if values.ndim == len(axes):
        values = arranged(values, axes)[..., 0]
    if not _ends_alike(values.shape, header.shape) or values.dtype.kind not in "buif":
        raise OptionError(
            f"{what} must be a file, a GeoDataFrame or numbers of the labels' shape, "
            f"not {values.dtype} of shape {np.shape(given)}"
        )
    return _InMemory(None, values)


def _ends_alike(shape: Shape, other: Shape) -> bool:
    """A plane serves for a whole stack, and the image may be one frame of a series."""
    return len(shape) >= 2 and all(map(eq, shape[::-1], other[::-1]))


def _last_axes(window: Window, shape: Shape) -> Window:
    window = window[-len(shape) :]
    if len(window) < len(shape) or any(s.stop > n for s, n in zip(window, shape, strict=True)):
        raise ImageError(f"classes or zones of the shape {shape} don't fit the image's planes")
    return window


def _raster(source: Source, what: str, header: Header) -> Overlay:
    own, place = source.header.georeference, header.georeference
    size = header.height, header.width
    source = source.settled()
    if source.header.bands > 1:
        raise ImageError(f"{source.path} has {source.header.bands} bands, and {what} have one")
    if _ends_alike(source.header.shape, header.shape) and (
        not (own and place) or own.matches(place, *size)
    ):
        return OnSameGrid(None, source)
    if not source.files:
        raise ImageError(f"the {what} are not on the image's grid: reproject them to match it")
    if not (own and own.map_crs and place and place.crs and place.transform):
        raise ImageError(
            f"the {what} in {source.path} are not on the image's grid of {header.shape}, "
            "and one of the two has no CRS and transform to align them by: resample them"
        )
    return _OnOtherGrid(None, source.path.absolute(), place.crs, place.transform)


def _polygons(frame: Any, what: str, field: str | None, header: Header) -> Overlay:
    fields = [name for name in frame.columns if name != frame.geometry.name]
    if field is None and what == "zones":
        names, numbers = None, np.arange(1, len(frame) + 1)
    elif field in fields or (field is None and len(fields) == 1):
        frame = frame[frame[field or fields[0]].notna()]
        values = frame[field or fields[0]]
        if values.dtype.kind in "biuf":
            names, numbers = None, values.to_numpy(float)
        else:
            names, numbers = np.unique(values.astype(str).to_numpy(object), return_inverse=True)
    else:
        raise OptionError(
            f"class_field must name the attribute that holds the {what}: the polygons have "
            + (", ".join(map(str, fields)) or "none")
        )
    burnt = vector_masks.burnt(frame.geometry, header, f"the layer of {what}")
    return _Polygons(names, burnt, np.append(np.nan, numbers))
