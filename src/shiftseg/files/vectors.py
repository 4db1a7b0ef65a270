"""Segments as polygons in GeoPackage, GeoJSON and FlatGeobuf files, through pyogrio and Shapely."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.files.georeference import Georeference
from shiftseg.files.measuring import region_statistics
from shiftseg.files.output import StrPath, check_outputs, check_suffix, replacing, scratch_folder
from shiftseg.files.record import describe
from shiftseg.files.source import Image
from shiftseg.files.tables import Columns
from shiftseg.regions.statistics import checked_labels

if TYPE_CHECKING:
    from shiftseg.regions.rings import Rings

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".json": "GeoJSON", ".fgb": "FlatGeobuf"}

_LAYER = "segments"
_RESERVED_COLUMNS = ("fid", "geom")  # by a GeoPackage, through which every format is written
_NEARLY_FULL = 1 << 20
# pyogrio takes all before "!" for an archive, drops all after ";" in a name, and needs UTF-8.
_MISREAD = re.compile(r"[!\ud800-\udfff]|;[^/]*$")
# The default of 7 decimals, a centimetre, would fold the pixels of a drone survey.
_STANDARD_GEOJSON = {"RFC7946": "YES", "COORDINATE_PRECISION": "10"}
_FARTHEST_DEGREES = (540, 90)  # GDAL brings longitudes back by one turn
# GDAL stores this in a GeoPackage as no CRS at all. Given None, pyogrio would warn.
_NO_CRS = 'LOCAL_CS["Undefined SRS"]'


def write_polygons(
    path: StrPath,
    labels: ArrayLike,
    image: Image | ArrayLike,
    *,
    columns: Columns | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a feature for each segment, with its statistics, to a .gpkg, .geojson or .fgb file.

    Coordinates are in the image's CRS (in GeoJSON, longitude and latitude), or else in pixels.
    `columns` adds attributes, each with a value for each row of `region_statistics`. `settings`
    and `overwrite` are as for `write_labels`, but a GeoPackage keeps its other layers. Needs the
    `geo` extra.
    """
    source = image.source if isinstance(image, Image) else None
    place = source.header.georeference if source else None
    check_format(path, place)
    check_outputs([path], inputs=source.files if source else (), overwrite=overwrite)
    table = region_statistics(labels, image)
    for name, values in (columns or {}).items():
        _check_column_name(name, table)
        if np.shape(values) != table["label"].shape:
            raise ImageError(
                f"the column '{name}' needs {len(table['label'])} values, one a segment"
            )
        array = np.asarray(values)
        table[name] = array.astype(object) if array.dtype.kind == "U" else array
    description = describe(settings and {"settings": settings})
    store_polygons(path, checked_labels(labels), table, place, description)


def _check_column_name(name: str, table: Columns) -> None:
    """A column may replace one of the very same name. GDAL knows no difference of case."""
    taken = {each.casefold(): each for each in (*_RESERVED_COLUMNS, *table)}
    if name not in table and (other := taken.get(name.casefold())):
        raise OptionError(
            f"the column '{name}' clashes with '{other}', which is taken or reserved: rename it"
        )


def check_format(path: StrPath, place: Georeference | None = None) -> str:
    """Return GDAL's driver for `path`, or refuse polygons that could not be written there."""
    driver = DRIVERS[check_suffix(path, DRIVERS, "polygons")]
    require("pyogrio", "geo")
    require("shapely", "geo")
    if driver == "GeoJSON" and place:
        crs = place.map_crs
        if not crs:
            raise _not_for_geojson(path, "this image doesn't say what CRS it has")
        if not ((crs.is_geographic or crs.is_projected) and replace(place, crs=crs).is_on_earth):
            raise _not_for_geojson(path, "this image's CRS is a local grid or another planet's")
    return driver


def _check_degrees(path: StrPath, crs: Any, shapes: Array) -> None:
    """Refuse shapes off the globe, for which GDAL would fail or write features without geometry."""
    shapely = require("shapely", "geo")
    points = shapely.get_coordinates(shapely.from_wkb(shapes))
    with suppress(require("rasterio._err", "geo").CPLE_BaseError):
        degrees = require("rasterio.warp", "geo").transform(crs, "EPSG:4326", *points.T)
        if (np.abs(np.column_stack(degrees)) <= _FARTHEST_DEGREES).all():
            return
    raise _not_for_geojson(path, "this image's CRS gives none for some of its pixels")


def _not_for_geojson(path: StrPath, cause: str) -> ImageError:
    return ImageError(
        f"GeoJSON is in longitude and latitude on Earth, and {cause}: "
        f"name a .gpkg or .fgb file in place of {path}"
    )


def polygons_of(labels: Array) -> tuple[Array, Array]:
    """The labels but 0, rising, and a Shapely multipolygon for each, in columns and rows."""
    from shiftseg.regions.rings import trace

    rings = trace(labels)
    return rings.labels, _shapes(rings)


def united(parts: Sequence["Rings"]) -> Array:
    """A Shapely shape for each label, rising, from its parts in tiles that were traced framed."""
    shapely = require("shapely", "geo")
    labels = np.concatenate([part.labels for part in parts])
    shapes = np.concatenate([_shapes(part) for part in parts])[np.argsort(labels, kind="stable")]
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


def _shapes(rings: "Rings") -> Array:
    if not len(rings.labels):
        return np.empty(0, object)
    shapely = require("shapely", "geo")
    kind, points = shapely.GeometryType.MULTIPOLYGON, rings.points.astype(float)
    return np.asarray(shapely.from_ragged_array(kind, points, rings[2:]))


def encode(shapes: Array, place: Georeference | None, *, multi: bool) -> Array:
    """Shapes in columns and rows as WKB on the map. Without `multi`, each must be one piece."""
    shapely = require("shapely", "geo")
    if not multi:
        shapes = shapely.get_parts(shapes)
    return np.asarray(shapely.to_wkb(shapely.transform(shapes, place.to_map) if place else shapes))


def store_polygons(
    path: StrPath, labels: Array, table: Columns, place: Georeference | None, description: str
) -> None:
    """Write the segments with their rows of `table`. A GeoPackage keeps its other layers."""
    _, shapes = polygons_of(labels)
    multi = bool((require("shapely", "geo").get_num_geometries(shapes) > 1).any())
    with polygon_writer(path, place, description, multi=multi) as writer:
        writer.write(encode(shapes, place, multi=multi), table)


class PolygonWriter:
    """Adds batches of features to a GeoPackage, from one thread at a time."""

    def __init__(
        self, path: Path, layer: dict[str, Any], check: Callable[[Array], None] | None
    ) -> None:
        self.count = 0
        self._path = path
        self._layer = layer
        self._check = check

    def write(self, shapes: Array, table: Columns) -> None:
        """Add shapes from `encode`, with the same columns in each batch."""
        if self._check:
            self._check(shapes)
        require("pyogrio.raw", "geo").write(
            self._path,
            shapes,
            [np.ascontiguousarray(values) for values in table.values()],
            list(table),
            driver="GPKG",
            promote_to_multi=self._layer["geometry_type"] == "MultiPolygon",
            append=self._path.exists(),
            **self._layer,
        )
        self.count += len(shapes)


@contextmanager
def polygon_writer(
    path: StrPath, place: Georeference | None, description: str, *, multi: bool
) -> Iterator[PolygonWriter]:
    """Open a layer, which appears when the block ends. Write at least one batch, if an empty one.

    Without `multi`, every shape must be in one piece.
    """
    driver = check_format(path, place)
    crs = place and place.map_crs
    layer = {
        "layer": _LAYER,
        "crs": crs.to_wkt() if crs else None,
        "geometry_type": "MultiPolygon" if multi else "Polygon",
    }
    options = {"DESCRIPTION": description}
    in_degrees = driver == "GeoJSON" and crs
    update = _update_geopackage if driver == "GPKG" else None
    with replacing(path, update) as staged, _for_pyogrio(staged) as scratch:
        # Of the three formats only a GeoPackage takes more features without being written anew.
        gathered = scratch.with_suffix(".gpkg")
        index = {"SPATIAL_INDEX": "YES" if gathered == scratch else "NO"}
        own = {"crs": layer["crs"] or _NO_CRS, "layer_options": options | index}
        check = partial(_check_degrees, path, crs) if in_degrees else None
        writer = PolygonWriter(gathered, layer | own, check)
        with _as_os_error(scratch):
            yield writer
            if gathered != scratch:
                options |= _STANDARD_GEOJSON if in_degrees else {}
                _copy_features(gathered, scratch, layer | {"layer_options": options})
            _check_whole(scratch, writer.count)


def read_description(path: Path) -> str:
    """The text that `polygon_writer` stored."""
    with _for_pyogrio(path, writing=False) as readable:
        return str((_read_info(readable)["layer_metadata"] or {}).get("DESCRIPTION", ""))


def read_layer(path: Path) -> tuple[str | None, dict[str, Array]]:
    """The CRS and the attributes of the segments in a file."""
    with _for_pyogrio(path, writing=False) as readable:
        read = require("pyogrio.raw", "geo").read
        about, _, _, values = read(readable, layer=_LAYER, read_geometry=False)
    return about["crs"], dict(zip(about["fields"], values, strict=True))


def check_whole(path: Path) -> None:
    """Raise an error if the end of a file is missing."""
    with _for_pyogrio(path, writing=False) as readable:
        _check_whole(readable, _read_info(readable)["features"])


def _read_info(path: Path) -> dict[str, Any]:
    return dict(require("pyogrio", "geo").read_info(path, layer=_LAYER))


def _copy_features(source: Path, target: Path, layer: Mapping[str, Any]) -> None:
    pyogrio = require("pyogrio", "geo")
    with pyogrio.open_arrow(source) as (_, features):
        pyogrio.write_arrow(features, target, driver=DRIVERS[target.suffix], **layer)


def _update_geopackage(draft: Path, target: Path) -> bool:
    """Replace our layer, and keep the file's others."""
    from shiftseg.files import geopackage

    def copy_layer(source: Path, other: Path) -> None:
        with (
            _for_pyogrio(source, writing=False) as ours,
            _for_pyogrio(other) as merged,
            _as_os_error(merged),
        ):
            about = _read_info(ours)
            layer = {
                "layer": _LAYER,
                "crs": about["crs"] or _NO_CRS,
                "geometry_type": about["geometry_type"],
                "layer_options": {"DESCRIPTION": read_description(ours)},
            }
            _copy_features(ours, merged, layer)
            _check_whole(merged, about["features"])

    return geopackage.update(draft, target, copy_layer)


@contextmanager
def _as_os_error(path: Path) -> Iterator[None]:
    errors = require("pyogrio.errors", "geo")
    try:
        yield
    except (errors.DataSourceError, errors.DataLayerError) as error:
        # GDAL quotes the SQL that failed, and for a full disk names only a later symptom.
        full = shutil.disk_usage(path.parent).free < _NEARLY_FULL
        cause = "No space left on device" if full else str(error).rpartition("failed: ")[2]
        raise OSError(cause) from error


@contextmanager
def _for_pyogrio(path: Path, *, writing: bool = True) -> Iterator[Path]:
    """The file, or a copy of it if pyogrio would misread its path."""
    if not _MISREAD.search(str(path.absolute())):
        yield path.absolute()
        return
    with scratch_folder(tempfile.gettempdir()) as folder:
        copy = folder / f"copy{path.suffix.lower()}"
        if path.exists():
            shutil.copyfile(path, copy)
        yield copy
        if writing:
            shutil.copyfile(copy, path)


def _check_whole(path: Path, count: int) -> None:
    """GDAL doesn't report every write that fails while it closes a file."""
    if DRIVERS[path.suffix.lower()] == "GeoJSON":
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 8))
            whole = file.read().replace(b"\r", b"").endswith(b"\n]\n}\n")
    else:
        read_bounds = require("pyogrio", "geo").read_bounds
        last = read_bounds(path, layer=_LAYER, skip_features=max(0, count - 1))[0]
        indexed = _read_info(path)["capabilities"]["fast_spatial_filter"]
        whole = count == 0 or (len(last) == 1 and indexed)
    if not whole:
        raise OSError("the end of the file is missing")
