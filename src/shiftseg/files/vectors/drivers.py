"""The formats of vector files. Importing this loads no library."""

import importlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from shiftseg.arrays import Array
from shiftseg.disk.output import StrPath, check_suffix
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.georeference import Georeference

POLYGON_DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".parquet": "Parquet",
    ".shp": "ESRI Shapefile",
}
"""The name of GDAL's driver for each suffix."""
LAYER = "segments"
"""The name of the layer that is written."""
RESERVED_COLUMNS = ("fid", "geom")
"""All of GDAL's formats are first written as a GeoPackage, which needs these columns itself."""


class Features(NamedTuple):
    """The shapes of some segments, in map coordinates and in order of label."""

    wkb: Array
    kind: str
    """GDAL's name for the type of all shapes in the layer, such as "MultiPolygon"."""


def module_for(path: Path) -> Any:
    """The module with a file's `polygon_writer`, `read_record`, `read_layer` and `check_whole`."""
    name = "parquet" if path.suffix.lower() == ".parquet" else "gdal_layers"
    return importlib.import_module(f"shiftseg.files.vectors.{name}")


def check_format(path: StrPath, place: Georeference | None = None) -> None:
    """Refuse a path to which the polygons of an image at this place could not be written."""
    suffix = check_suffix(path, POLYGON_DRIVERS, "polygons")
    for library in ("pyogrio", "shapely", *["pyarrow"] * (suffix == ".parquet")):
        require(library, "geo")
    if POLYGON_DRIVERS[suffix] == "GeoJSON" and place:
        crs = place.map_crs
        if not crs:
            raise not_for_geojson("this image doesn't say what CRS it has")
        if not ((crs.is_geographic or crs.is_projected) and replace(place, crs=crs).is_on_earth):
            raise not_for_geojson("this image's CRS is a local grid or another planet's")


def not_for_geojson(cause: str) -> ImageError:
    return ImageError(
        f"GeoJSON is in longitude and latitude on Earth, and {cause}: name a .gpkg or .fgb file"
    )
