"""Classes and zones on an image's grid, from a raster or from polygons."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.handed_in import HandedImage
from shiftseg.files.reading.overlays import laid_over
from shiftseg.files.reading.readers import open_labels, open_over
from shiftseg.files.reading.source import Image, Source
from shiftseg.files.vectors import vector_masks
from shiftseg.lattice.windows import Window
from shiftseg.regions.statistics import as_floats


@dataclass(frozen=True)
class ClassMap:
    """A class or zone for each pixel of an image. It can be sent to another process."""

    source: Source
    """It has the image's shape. If made from polygons, it holds their indices, from 1."""
    numbers: Array | None = None
    """The number of each polygon's class, after a NaN for the index 0. None for a raster."""
    names: Array | None = None
    """The class that each number from 0 stands for, or None if the numbers are the classes."""

    def read(self, window: Window) -> Array:
        """The number of each pixel's class, as floats with NaN where there is none."""
        values = self.source.read(window)._measurable()[..., 0]
        if self.numbers is not None:
            return np.asarray(self.numbers[values])
        numbers = as_floats(values)
        if self.names is not None:
            np.copyto(numbers, np.searchsorted(self.names[1:], values) + 1, where=abs(numbers) > 0)
        return numbers

    def shown(self, numbers: Array) -> Array:
        """The classes as the user has them: these numbers, or as text with None for NaN."""
        if self.names is None:
            return numbers
        places = np.nan_to_num(numbers, nan=-1).astype(int)
        return np.asarray(np.array([*map(str, self.names), None], object)[places])


def files_of(given: Any) -> tuple[Path, ...]:
    """The files that classes would be read from."""
    if not isinstance(given, str | os.PathLike):
        source = given.source if isinstance(given, Image) else given
        return source.files if isinstance(source, Source) else ()
    path = Path(given)
    is_vector = vector_masks.may_be_vectors(path)
    return vector_masks.files_of(path) if is_vector else open_labels(path).files


def as_classes(given: Any, what: str, image: HandedImage) -> Any:
    """Wrap classes that are in memory in a `Source`, so that `open_classes` takes them."""
    is_ready = isinstance(given, str | os.PathLike | Source | None) or hasattr(given, "to_crs")
    return given if is_ready else image.beside(given, what, partly=True)


def open_classes(
    given: Any, what: str, field: str | None, image: Header, *, every: bool = False
) -> ClassMap:
    """Lay a path, a GeoDataFrame or a `Source` on an image. Messages call it `what`.

    `field` is the attribute of polygons that holds the class. With `every`, each polygon marks at
    least one pixel, however small it is, and smaller ones lie on top.
    """
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if (given := vector_masks.read_features(path, image, str(path))) is None:
            given = open_over(path, image, f"the file of {what}", partly=True)
    if hasattr(given, "to_crs"):
        if not hasattr(given, "columns"):
            raise OptionError(f"{what} need an attribute: pass a GeoDataFrame, not a GeoSeries")
        polygons = vector_masks.all_visible(given) if every else given
        return _from_polygons(polygons, what, field, image)
    if field is not None:
        raise OptionError(f"class_field would be ignored, as the {what} are no polygons")
    source = given.settled()
    if source.header.bands > 1:
        raise ImageError(f"{source.path} has {source.header.bands} bands, and {what} have one")
    header = laid_over(source.header, image, f"the raster of {what}", partly=True)
    source = replace(source, header=header)
    # The column of zones holds the numbers themselves, so these cannot stand for others.
    return ClassMap(source, names=None if what == "zones" else _long_numbers(source))


def _are_long(values: Array) -> bool:
    """Whether these are integers of which a float would round some."""
    return values.dtype.kind in "iu" and bool(((values > 2**53) | (values < -(2**53))).any())


def _long_numbers(source: Source) -> Array | None:
    """0 and then a raster's other values in rising order, if they `_are_long`.

    That is judged from the first frame, since the classes are opened anew for each.
    """
    header = source.header
    if header.dtype.kind not in "iu" or header.dtype.itemsize < 8:
        return None

    def values_in(window: Window) -> Array:
        return np.asarray(np.ma.compressed(source.read(window)._measurable()))

    blocks, series = list(header.blocks()), len(header.series_shape)
    first = (block for block in blocks if not any(side.start for side in block[:series]))
    if not any(_are_long(values_in(block)) for block in first):
        return None
    found = np.unique(np.concatenate([np.unique(values_in(block)) for block in blocks]))
    return np.insert(found[found != 0], 0, 0)


def _from_polygons(polygons: Any, what: str, field: str | None, image: Header) -> ClassMap:
    fields = [name for name in polygons.columns if name != polygons.geometry.name]
    if not (field in fields or (field is None and len(fields) == 1)):
        raise OptionError(
            f"class_field must name the attribute that holds the {what}: the polygons have "
            + (", ".join(map(str, fields)) or "none")
        )
    polygons = polygons[polygons[field or fields[0]].notna()]
    values = polygons[field or fields[0]]
    if values.dtype.kind in "biuf" and not _are_long(values.to_numpy()):
        names, numbers = None, values.to_numpy(float)
    else:
        names, numbers = np.unique(values.astype(str).to_numpy(object), return_inverse=True)
    what = f"the layer of {what}"
    burnt = laid_over(vector_masks.burnt(polygons.geometry, image, what), image, what)
    return ClassMap(Source(Path(what), burnt), np.append(np.nan, numbers), names)
