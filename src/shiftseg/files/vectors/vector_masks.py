"""A vector file as a mask, zones or classes: its shapes are burnt into each window that is read."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk import gdal_names
from shiftseg.disk.paths import companions, explaining
from shiftseg.errors import ElsewhereError, ImageError, require
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.vectors.drivers import POLYGON_DRIVERS
from shiftseg.lattice.windows import Window, shape_of


def may_be_vectors(path: Path) -> bool:
    """Whether it names a vector file, or one layer of it, as in GPKG:farm.gpkg:fields."""
    return gdal_names.parse(path).file.suffix.lower() in POLYGON_DRIVERS


def read_header(path: Path, image: Header, what: str) -> Header | None:
    """A vector file as a plane on the image's grid (see `burnt`), or None for a raster file."""
    if (features := read_features(path, image, what)) is None:
        return None
    return replace(burnt(features.geometry, image, what), files=files_of(path))


def files_of(path: Path) -> tuple[Path, ...]:
    """A vector file, and its other parts if it is a Shapefile."""
    with explaining(path):
        (file := gdal_names.local_file(path)).stat()
    return file, *filter(Path.exists, companions(file))


def read_features(path: Path, image: Header, what: str) -> Any:
    """A GeoDataFrame of the layer that is named or is the only one, or None for a raster file."""
    if not may_be_vectors(path):
        return None
    from shiftseg.files.vectors.gdal_layers import under_safe_name

    geopandas, pyogrio = require("geopandas", "geo"), require("pyogrio", "geo")
    file, named = files_of(path)[0], gdal_names.parse(path).after.lstrip('":')
    if file.suffix.lower() == ".parquet":
        with explaining(path):
            return geopandas.read_parquet(file)
    with explaining(path), under_safe_name(file) as readable:
        try:
            layers = [name for name, kind in pyogrio.list_layers(readable) if kind]
        except pyogrio.errors.DataSourceError:
            if file.suffix.lower() != ".gpkg":  # A GeoPackage may hold only rasters.
                raise
            layers = []
        if not layers:
            return None
        if (named or len(layers) > 1) and named not in layers:
            raise ImageError(
                f"{what} has the layers {', '.join(layers)}: "
                f"name one, as in GPKG:{file.name}:{layers[0]}"
            )
        features = geopandas.read_file(readable, layer=named or layers[0])
        _restore_whole_numbers(features, readable, named or layers[0])
    # GDAL gives GeoJSON a CRS even where it holds pixels, as QuPath's and our own do.
    is_in_pixels = "json" in file.suffix.lower() and not image.georeference
    return features.set_crs(None, allow_override=True) if is_in_pixels else features


def _restore_whole_numbers(features: Any, file: Path, layer: str) -> None:
    """Integers and booleans with gaps are read as floats, which also rounds long identifiers."""
    pyogrio = require("pyogrio", "geo")
    about = pyogrio.read_info(file, layer=layer)
    stored = zip(about["fields"], map(np.dtype, about["dtypes"]), strict=True)
    if names := [name for name, kind in stored if kind.kind in "bi" and features[name].hasnans]:
        exact = pyogrio.read_arrow(file, layer=layer, columns=names, read_geometry=False)[1]
        for name in names:
            features[name] = require("pandas", "geo").array(exact[name].to_pylist())


def burnt(shapes: Any, image: Header, what: str) -> Header:
    """A GeoSeries as a plane on the image's grid.

    A pixel holds the number of the last shape over its centre. The first shape is 1.
    """
    shapes = in_pixels(shapes, image, what)
    bounds = shapes.bounds.to_numpy()
    numbers = numbers_on(bounds, image, what)
    return Header(
        decode=partial(_decode, shapes.to_numpy()[numbers], bounds[numbers], numbers + 1),
        height=image.height,
        width=image.width,
        count=1,
        dtype=np.dtype(np.int32),
        windowed=True,
    )


def all_visible(features: Any) -> Any:
    """Change a GeoDataFrame so that small shapes show when it is burnt.

    Each shape gets a point, which marks a pixel even if the shape covers no pixel's centre.
    Larger shapes come first, so that smaller ones are burnt over them.
    """
    shapely, shapes = require("shapely", "geo"), features.geometry.to_numpy()
    with_points = shapely.geometrycollections(np.c_[shapes, shapely.point_on_surface(shapes)])
    features = features.set_geometry(with_points, crs=features.crs)
    return features.iloc[np.argsort(-shapely.area(shapes), kind="stable")]


def numbers_on(bounds: Array, image: Header, what: str) -> Array:
    """The indices of the shapes whose bounds meet the image. It is an error if there are none."""
    numbers = np.flatnonzero(meeting(bounds, image.whole))
    if not len(numbers):
        raise ElsewhereError(
            f"{what} has no shape on the image: check its CRS, and that it is not empty"
        )
    return numbers


def in_pixels(shapes: Any, image: Header, what: str) -> Any:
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
    if shapes.crs and shapes.crs.is_geographic:
        corners = np.mgrid[:2, :2].reshape(2, -1).T * (image.width, image.height)
        turn = round(math.tau / shapes.crs.axis_info[0].unit_conversion_factor)
        shapes = _wrapped(shapes, place.to_map(corners)[:, 0], turn)
    return shapes.affine_transform((~place.transform).to_shapely())


def _wrapped(shapes: Any, longitudes: Array, turn: float) -> Any:
    """Move what lies beyond either end of a map by one turn, if that brings it onto the map."""
    west, east = longitudes.min(), longitudes.max()
    for shift, end in ((turn, west), (-turn, east)):
        bounds = shapes.bounds
        is_reached = (bounds.minx + shift < east) & (bounds.maxx + shift > west)
        is_reached &= bounds.minx < end if shift > 0 else bounds.maxx > end
        if is_reached.any():
            is_cut = (is_reached & (bounds.minx < end) & (bounds.maxx > end)).to_numpy()
            beyond = require("shapely", "geo").box(end - 2 * shift, -turn, end, turn)
            whole = shapes[is_cut].make_valid()
            moved = whole.intersection(beyond).translate(shift)
            shapes = shapes.mask(is_reached, shapes.translate(shift))
            shapes.iloc[is_cut] = whole.difference(beyond).union(moved, align=False).to_numpy()
    return shapes


def meeting(bounds: Array, window: Window) -> Array:
    """Which of these bounds, in columns and rows, meet a window."""
    left, top, right, bottom = bounds.T
    rows, columns = window[-2:]
    across = (left <= columns.stop) & (right >= columns.start)
    down = (top <= rows.stop) & (bottom >= rows.start)
    return np.asarray(across & down & np.isfinite(bounds).all(axis=1))


def _decode(shapes: Array, bounds: Array, numbers: Array, window: Window) -> Decoded:
    here = meeting(bounds, window)
    return burn(shapes[here], numbers[here], window)[..., None], None


def burn(shapes: Array, numbers: Array, window: Window, *, touched: bool = False) -> Array:
    """The number of the last shape over each pixel's centre or, if `touched`, over any of it."""
    plane, rasterio = np.zeros(shape_of(window), np.int32), require("rasterio", "geo")
    if len(shapes):
        # A shift by whole pixels is exact, so windows agree on a centre that lies on an edge.
        shift = rasterio.Affine.translation(window[1].start, window[0].start)
        require("rasterio.features", "geo").rasterize(
            zip(shapes, numbers.tolist(), strict=True),
            out=plane,
            transform=shift,
            all_touched=touched,
        )
    return plane
