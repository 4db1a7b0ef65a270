"""A vector file as a mask or as zones: its shapes are burnt into each window that is read."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, require
from shiftseg.files import gdal_names
from shiftseg.files.formats import explaining
from shiftseg.files.header import Decoded, Header
from shiftseg.lattice.windows import Window, shape_of

SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".parquet")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj")


def read_header(path: Path, image: Header, what: str) -> Header | None:
    """A plane on the image's grid, or None if the file is a GeoPackage of pixels.

    A pixel holds the number of the last feature over its centre. The file's first feature is 1.
    """
    with explaining(path):
        gdal_names.local_file(path).stat()
        if (shapes := _read_shapes(path, what)) is None:
            return None
    shapes = _in_pixels(shapes, path, image, what)
    bounds = shapes.bounds.to_numpy()
    numbers = np.flatnonzero(_meeting(bounds, image.whole) & np.isfinite(bounds).all(axis=1))
    if not len(numbers):
        raise ImageError(
            f"{what} has no shape on the image: check its CRS, and that it is not empty"
        )
    parts = map(path.with_suffix, _SHAPEFILE_PARTS * (path.suffix.lower() == ".shp"))
    return Header(
        decode=partial(_burn, shapes.to_numpy()[numbers], bounds[numbers], numbers + 1),
        height=image.height,
        width=image.width,
        count=1,
        dtype=np.dtype(np.int32),
        windowed=True,
        files=(path.absolute(), *(part.absolute() for part in parts if part.exists())),
    )


def _read_shapes(path: Path, what: str) -> Any:
    geopandas, pyogrio = require("geopandas", "geo"), require("pyogrio", "geo")
    if path.suffix.lower() == ".parquet":
        return geopandas.read_parquet(path).geometry
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind]
    except pyogrio.errors.DataSourceError:
        if path.suffix.lower() != ".gpkg":
            raise
        layers = []
    if len(layers) > 1:
        raise ImageError(f"{what} has several layers ({', '.join(layers)}): export the one to use")
    return geopandas.read_file(path, layer=layers[0], columns=[]).geometry if layers else None


def _in_pixels(shapes: Any, path: Path, image: Header, what: str) -> Any:
    """The shapes in columns and rows. On an image that is on no map, they are in those already."""
    if not (place := image.georeference):
        # GDAL gives GeoJSON a CRS even where it holds pixels, as QuPath's and our own do.
        if shapes.crs and not shapes.crs.is_engineering and "json" not in path.suffix.lower():
            raise ImageError(f"{what} lies on a map, and the image on none: georeference the image")
        return shapes
    if not place.transform:
        raise ImageError(f"{what} needs an image with a transform: warp the image to a map first")
    if place.crs and not shapes.crs:
        raise ImageError(
            f"{what} doesn't say what CRS it has: assign one, or restore its .prj file"
        )
    if place.crs:
        shapes = shapes.to_crs(place.crs.to_wkt())
    return shapes.affine_transform((~place.transform).to_shapely())


def _meeting(bounds: Array, window: Window) -> Array:
    left, top, right, bottom = bounds.T
    rows, columns = window[-2:]
    across = (left <= columns.stop) & (right >= columns.start)
    return np.asarray(across & (top <= rows.stop) & (bottom >= rows.start))


def _burn(shapes: Array, bounds: Array, numbers: Array, window: Window) -> Decoded:
    burnt, here = np.zeros(shape_of(window), np.int32), _meeting(bounds, window)
    if here.any():
        # A shift by whole pixels is exact, so windows agree on a centre that lies on an edge.
        shift = require("rasterio", "geo").Affine.translation(window[1].start, window[0].start)
        features = zip(shapes[here], numbers[here].tolist(), strict=True)
        require("rasterio.features", "geo").rasterize(features, out=burnt, transform=shift)
    return burnt[..., None], None
