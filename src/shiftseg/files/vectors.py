"""Segments as polygons in GeoPackage, GeoJSON and FlatGeobuf files, through pyogrio and Shapely."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.files.formats import POLYGON_DRIVERS
from shiftseg.files.georeference import Georeference, transformed
from shiftseg.files.output import StrPath, check_suffix
from shiftseg.files.scratch import scratch_folder
from shiftseg.files.tables import Columns
from shiftseg.regions.rings import Rings, trace

pyogrio, shapely = require("pyogrio", "geo"), require("shapely", "geo")

_LAYER = "segments"
_RESERVED_COLUMNS = (
    "fid",
    "geom",
)  # Every format is written through a GeoPackage, which has these.
_NEARLY_FULL = 1 << 20
# pyogrio takes all before "!" for an archive, drops all after ";" in a name, and needs UTF-8.
_MISREAD = re.compile(r"[!\ud800-\udfff]|;[^/]*$")
# The default of 7 decimals, a centimetre, would fold the pixels of a drone survey.
_STANDARD_GEOJSON = {"RFC7946": "YES", "COORDINATE_PRECISION": "10"}
_FARTHEST_DEGREES = (540, 90)  # GDAL brings longitudes back by at most one turn.
# GDAL stores this in a GeoPackage as no CRS at all. Given None, pyogrio would warn.
_NO_CRS = 'LOCAL_CS["Undefined SRS"]'


class Features(NamedTuple):
    """The shapes of some segments, in map coordinates and in order of label."""

    wkb: Array
    multi: bool
    """Whether the layer holds multipolygons. Otherwise each shape is in one piece."""


def check_format(path: StrPath, place: Georeference | None = None) -> None:
    """Refuse a path to which the polygons of an image at this place could not be written."""
    if POLYGON_DRIVERS[check_suffix(path, POLYGON_DRIVERS, "polygons")] == "GeoJSON" and place:
        crs = place.map_crs
        if not crs:
            raise _not_for_geojson("this image doesn't say what CRS it has")
        if not ((crs.is_geographic or crs.is_projected) and replace(place, crs=crs).is_on_earth):
            raise _not_for_geojson("this image's CRS is a local grid or another planet's")


def with_columns(table: dict[str, Array], columns: Columns) -> dict[str, Array]:
    """`table` with a user's columns, which replace those of the very same name."""
    for name, values in columns.items():
        # GDAL takes names that differ only in case for the same.
        taken = {each.casefold(): each for each in (*_RESERVED_COLUMNS, *table)}
        if name not in table and (other := taken.get(name.casefold())):
            raise OptionError(
                f"the column '{name}' clashes with '{other}', which is taken or reserved: rename it"
            )
        array, count = np.asarray(values), len(table["label"])
        if array.shape != (count,):
            raise ImageError(f"the column '{name}' needs {count} values, one a segment")
        table = table | {name: array.astype(object) if array.dtype.kind == "U" else array}
    return table


def shapes_of(rings: Rings) -> Array:
    """A Shapely multipolygon for each label of `rings`, in columns and rows."""
    if not len(rings.labels):
        return np.empty(0, object)
    kind, points = shapely.GeometryType.MULTIPOLYGON, rings.points.astype(float)
    return np.asarray(shapely.from_ragged_array(kind, points, rings[2:]))


def united(parts: Sequence[Rings]) -> Array:
    """A Shapely shape for each label, rising, from its parts in tiles that were traced framed."""
    labels = np.concatenate([part.labels for part in parts])
    shapes = np.concatenate([*map(shapes_of, parts)])[np.argsort(labels, kind="stable")]
    _, firsts, counts = np.unique(np.sort(labels), return_index=True, return_counts=True)
    whole = shapes[firsts]
    for count in np.unique(counts[counts > 1]):
        cut = np.flatnonzero(counts == count)
        pieces = shapes[firsts[cut, None] + np.arange(count)]
        joined = shapely.coverage_union_all(pieces, axis=1)
        # Before GEOS 3.14 this quick union may leave a ring that touches itself at a corner.
        for row in np.flatnonzero(~shapely.is_valid(joined)):
            joined[row] = shapely.union_all(pieces[row])
        whole[cut] = shapely.orient_polygons(joined)
    return whole


def encode(shapes: Array, place: Georeference | None, *, multi: bool) -> Features:
    """Put shapes in columns and rows on the map. Without `multi`, each must be in one piece."""
    shapes = shapes if multi else shapely.get_parts(shapes)
    on_map = shapely.transform(shapes, place.to_map) if place else shapes
    return Features(shapely.to_wkb(on_map), multi)


def features_of(labels: Array, place: Georeference | None) -> Features:
    """Outline every label but 0 of a whole image."""
    shapes = shapes_of(trace(labels))
    return encode(shapes, place, multi=bool((shapely.get_num_geometries(shapes) > 1).any()))


@contextmanager
def polygon_writer(
    draft: Path, place: Georeference | None, record: str
) -> Iterator[Callable[[Features, Columns], None]]:
    """Yield a function that adds features with their attributes. Call it at least once."""
    crs = place and place.map_crs
    in_degrees = POLYGON_DRIVERS[draft.suffix] == "GeoJSON" and crs
    count = 0

    def write(features: Features, table: Columns) -> None:
        nonlocal count
        if in_degrees:  # Off the globe, GDAL would fail or write features without geometry.
            points = shapely.get_coordinates(shapely.from_wkb(features.wkb))
            if not (abs(transformed(crs, "EPSG:4326", points)) <= _FARTHEST_DEGREES).all():
                raise _not_for_geojson("this image's CRS gives none for some of its pixels")
        pyogrio.raw.write(
            gathered,
            features.wkb,
            [np.ascontiguousarray(values) for values in table.values()],
            list(table),
            layer=_LAYER,
            crs=crs.to_wkt() if crs else _NO_CRS,
            geometry_type="MultiPolygon" if features.multi else "Polygon",
            promote_to_multi=features.multi,
            append=gathered.exists(),
            layer_options={"DESCRIPTION": record, "SPATIAL_INDEX": gathered == path},
        )
        count += len(features.wkb)

    with _for_pyogrio(draft, writing=True) as path:
        # Of the three formats only a GeoPackage takes more features without being written anew.
        gathered = path.with_suffix(".gpkg")
        yield write
        if gathered != path:
            copy_layer(gathered, path, **(_STANDARD_GEOJSON if in_degrees else {}))
        check_whole(path, count)


def copy_layer(source: Path, target: Path, **options: str) -> int:
    """Copy the segments to another file, and return their number. A GeoPackage keeps the rest."""
    with (
        _for_pyogrio(source) as readable,
        _for_pyogrio(target, writing=True) as writable,
        pyogrio.open_arrow(readable) as (about, features),
    ):
        pyogrio.write_arrow(
            features,
            writable,
            layer=_LAYER,
            driver=POLYGON_DRIVERS[target.suffix],
            crs=about["crs"] or (_NO_CRS if target.suffix == ".gpkg" else None),
            geometry_type=about["geometry_type"],
            layer_options={"DESCRIPTION": read_record(readable), **options},
        )
        return int(pyogrio.read_info(readable)["features"])


def read_record(path: Path) -> str:
    """The record that `polygon_writer` stored."""
    with _for_pyogrio(path) as readable:
        metadata = pyogrio.read_info(readable, layer=_LAYER)["layer_metadata"]
    return str((metadata or {}).get("DESCRIPTION", ""))


def read_layer(path: Path) -> tuple[str | None, dict[str, Array]]:
    """The CRS and the attributes of the segments in a file."""
    with _for_pyogrio(path) as readable:
        about, _, _, values = pyogrio.raw.read(readable, layer=_LAYER, read_geometry=False)
    return about["crs"], dict(zip(about["fields"], values, strict=True))


def read_tile_index(path: Path, layer: str | int, column: str | None) -> list[str]:
    """The names of the tiles in the vector file of a GTI mosaic."""
    with _for_pyogrio(path) as readable:
        metadata = pyogrio.read_info(readable, layer)["layer_metadata"] or {}
        columns = [column or metadata.get("LOCATION_FIELD", "location")]
        *_, (names,) = pyogrio.raw.read(readable, layer, columns=columns, read_geometry=False)
    return list(filter(None, names))


def check_whole(path: Path, count: int | None = None) -> None:
    """Raise an error unless the file holds `count` features, or as many as it declares.

    GDAL doesn't report every write that fails while it closes a file.
    """
    if POLYGON_DRIVERS[path.suffix.lower()] == "GeoJSON":
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 8))
            whole = file.read().replace(b"\r", b"").endswith(b"\n]\n}\n")
    else:
        with _for_pyogrio(path) as readable:
            about = pyogrio.read_info(readable, layer=_LAYER)
            count = about["features"] if count is None else count
            last = pyogrio.read_bounds(readable, layer=_LAYER, skip_features=max(0, count - 1))[0]
        whole = count == 0 or (len(last) == 1 and about["capabilities"]["fast_spatial_filter"])
    if not whole:
        raise OSError("the end of the file is missing")


def _not_for_geojson(cause: str) -> ImageError:
    return ImageError(
        f"GeoJSON is in longitude and latitude on Earth, and {cause}: name a .gpkg or .fgb file"
    )


@contextmanager
def _for_pyogrio(path: Path, *, writing: bool = False) -> Iterator[Path]:
    """Yield the file, or a copy if pyogrio would misread its path. Its errors become OSError."""
    try:
        if not _MISREAD.search(str(path.absolute())):
            yield path.absolute()
            return
        with scratch_folder(Path(tempfile.gettempdir())) as folder:
            copy = folder / f"copy{path.suffix.lower()}"
            with suppress(FileNotFoundError):
                shutil.copyfile(path, copy)
            yield copy
            if writing:
                shutil.copyfile(copy, path)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        # GDAL quotes the SQL that failed, and for a full disk names only a later symptom.
        full = writing and shutil.disk_usage(path.parent).free < _NEARLY_FULL
        cause = "No space left on device" if full else str(error).rpartition("failed: ")[2]
        raise OSError(cause) from error
