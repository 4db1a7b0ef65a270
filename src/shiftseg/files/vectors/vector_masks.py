"""A vector file as a mask, zones or classes: its shapes are burnt into each window that is read."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk import gdal_names
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.rasters.formats import explaining
from shiftseg.files.vectors.shapefiles import companions
from shiftseg.lattice.windows import Window, shape_of

SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".parquet")


def read_header(path: Path, image: Header, what: str) -> Header | None:
    """`burnt` for a file, or None if it is a GeoPackage of pixels."""
    if (features := read_features(path, image, what)) is None:
        return None
    return replace(burnt(features.geometry, image, what), files=files_of(path))


def files_of(path: Path) -> tuple[Path, ...]:
    """A vector file, and its other parts if it is a Shapefile."""
    with explaining(path):
        gdal_names.local_file(path).stat()
    return tuple(each.absolute() for each in (path, *filter(Path.exists, companions(path))))


def read_features(path: Path, image: Header, what: str) -> Any:
    """A GeoDataFrame of the file's one layer of shapes, or None if it has none."""
    geopandas, pyogrio = require("geopandas", "geo"), require("pyogrio", "geo")
    with explaining(path):
        gdal_names.local_file(path).stat()
        if path.suffix.lower() == ".parquet":
            return geopandas.read_parquet(path)
        try:
            layers = [name for name, kind in pyogrio.list_layers(path) if kind]
        except pyogrio.errors.DataSourceError:
            if path.suffix.lower() != ".gpkg":
                raise
            layers = []
        if not layers:
            return None
        if len(layers) > 1:
            names = ", ".join(layers)
            raise ImageError(f"{what} has several layers ({names}): export the one to use")
        features = geopandas.read_file(path, layer=layers[0])
    # GDAL gives GeoJSON a CRS even where it holds pixels, as QuPath's and our own do.
    in_pixels = "json" in path.suffix.lower() and not image.georeference
    return features.set_crs(None, allow_override=True) if in_pixels else features


def burnt(shapes: Any, image: Header, what: str) -> Header:
    """A GeoSeries as a plane on the image's grid.

    A pixel holds the number of the last shape over its centre. The first shape is 1.
    """
    shapes = _in_pixels(shapes, image, what)
    bounds = shapes.bounds.to_numpy()
    numbers = np.flatnonzero(_meeting(bounds, image.whole) & np.isfinite(bounds).all(axis=1))
    if not len(numbers):
        raise ImageError(
            f"{what} has no shape on the image: check its CRS, and that it is not empty"
        )
    return Header(
        decode=partial(_burn, shapes.to_numpy()[numbers], bounds[numbers], numbers + 1),
        height=image.height,
        width=image.width,
        count=1,
        dtype=np.dtype(np.int32),
        windowed=True,
    )


def _in_pixels(shapes: Any, image: Header, what: str) -> Any:
    """The shapes in columns and rows. On an image that is on no map, they are in those already."""
    if not (place := image.georeference):
        if shapes.crs and not shapes.crs.is_engineering:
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
