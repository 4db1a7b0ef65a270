"""Segments as polygons in files, through pyogrio and Shapely."""

import importlib
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.paths import companions
from shiftseg.disk.scratch import scratch_folder
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.files.metadata.georeference import Georeference, transformed
from shiftseg.files.vectors import shapefiles, simplifying
from shiftseg.files.vectors.drivers import LAYER, POLYGON_DRIVERS, not_for_geojson
from shiftseg.files.vectors.tables import Columns, append_csv
from shiftseg.lattice.windows import Tile, corner_of
from shiftseg.regions.rings import Rings, trace
from shiftseg.runtime.threads import run_all

pyogrio, shapely = require("pyogrio", "geo"), require("shapely", "geo")

# GDAL's formats are written through a GeoPackage, which has these.
RESERVED_COLUMNS = ("fid", "geom")
_MOST_COLUMNS = 2000 - len(RESERVED_COLUMNS)  # This limit is SQLite's.
# Past 2 GB GDAL would go on, and write a Shapefile that other programs cannot read.
_SHAPEFILE = {"ENCODING": "UTF-8", "2GB_LIMIT": "YES"}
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
    kind: str
    """GDAL's name for the type of all shapes in the layer, such as "MultiPolygon"."""


def with_columns(table: dict[str, Array], columns: Columns) -> dict[str, Array]:
    """`table` with a user's columns, which replace those of the very same name."""
    for name, values in columns.items():
        # GDAL takes names that differ only in case for the same.
        taken = {each.casefold(): each for each in (*RESERVED_COLUMNS, *table)}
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
    shapes, owners = shapely.get_parts(shapes, return_index=True)
    if multi and len(shapes):
        shapes = shapely.multipolygons(shapes, indices=owners)
    on_map = shapely.transform(shapes, place.to_map) if place else shapes
    return Features(shapely.to_wkb(on_map), "MultiPolygon" if multi else "Polygon")


def as_they_are(shapes: Any) -> Features:
    """The features of a GeoSeries, in its own CRS."""
    kinds = set(shapes.geom_type.dropna())
    kinds -= {kind.removeprefix("Multi") for kind in kinds if kind.startswith("Multi")}
    kind = kinds.pop() + " Z" * int(shapes.has_z.any()) if len(kinds) == 1 else "Unknown"
    return Features(shapes.to_wkb().to_numpy(), kind)


def features_of(
    labels: Array, place: Georeference | None, simplify: float = 0, *, multi: bool = False
) -> Features:
    """Outline every label but 0 of a whole image. `multi` asks for multipolygons in any case."""
    if simplify:
        frame = np.pad(labels, 1)

        def outline(cell: Tile) -> Rings:
            framed = frame[tuple(slice(side.start, side.stop + 2) for side in cell.core)]
            return simplifying.simplified(framed, corner_of(cell.core), simplify)

        shapes = united(run_all(outline, simplifying.cells_of(labels.shape).tiles))
    else:
        shapes = shapes_of(trace(labels))
    return encode(
        shapes, place, multi=multi or bool((shapely.get_num_geometries(shapes) > 1).any())
    )


@contextmanager
def polygon_writer(
    draft: Path, place: Georeference | None, record: str
) -> Iterator[Callable[[Features, Columns], None]]:
    """Yield a function that adds features with their attributes. Call it at least once."""
    crs = place and place.map_crs
    in_degrees = POLYGON_DRIVERS[draft.suffix] == "GeoJSON" and crs
    count, fields = 0, dict[str, str]()
    if draft.suffix == ".parquet":
        with _parquet().polygon_writer(draft, crs, record) as write_rows:
            yield write_rows
        return

    def write(features: Features, table: Columns) -> None:
        nonlocal count
        if len(table) > _MOST_COLUMNS:
            raise ImageError(
                f"polygons have at most {_MOST_COLUMNS} columns in this format, and there are "
                f"{len(table)}: name a .parquet file, or ask for fewer features"
            )
        if draft.suffix == ".shp":
            shapefiles.check_values(table)
            fields.update(shapefiles.short_names(table))
        if in_degrees:  # Off the globe, GDAL would fail or write features without geometry.
            points = shapely.get_coordinates(shapely.from_wkb(features.wkb))
            if not (abs(transformed(crs, "EPSG:4326", points)) <= _FARTHEST_DEGREES).all():
                raise not_for_geojson("this image's CRS gives none for some of its pixels")
        pyogrio.raw.write(
            gathered,
            features.wkb,
            [np.ascontiguousarray(values) for values in table.values()],
            [fields.get(name, name) for name in table],
            [each.mask if np.ma.is_masked(each) else None for each in table.values()],
            layer=LAYER,
            crs=crs.to_wkt() if crs else _NO_CRS,
            geometry_type=features.kind,
            promote_to_multi=features.kind.startswith("Multi"),
            append=gathered.exists(),
            layer_options={"DESCRIPTION": record, "SPATIAL_INDEX": gathered == path},
        )
        count += len(features.wkb)

    with _for_pyogrio(draft, writing=True) as path:
        # Not all formats take more features without being written anew, but a GeoPackage does.
        gathered = path.with_suffix(".gpkg")
        yield write
        if gathered != path:
            copy_layer(gathered, path, **(_STANDARD_GEOJSON if in_degrees else {}))
        check_whole(path, count)
    if fields:
        names = {"field": list(fields.values()), "column": list(fields)}
        append_csv(draft.with_suffix(shapefiles.NAMES_ENDING), names)


def copy_layer(source: Path, target: Path, **options: str) -> int:
    """Copy the segments to another file, and return their number. A GeoPackage keeps the rest."""
    with (
        _for_pyogrio(source) as readable,
        _for_pyogrio(target, writing=True) as writable,
        pyogrio.open_arrow(readable) as (about, features),
    ):
        options |= _SHAPEFILE if target.suffix == ".shp" else {"DESCRIPTION": read_record(readable)}
        pyogrio.write_arrow(
            features,
            writable,
            layer=LAYER,
            driver=POLYGON_DRIVERS[target.suffix],
            crs=about["crs"] or (_NO_CRS if target.suffix == ".gpkg" else None),
            geometry_type=about["geometry_type"],
            layer_options=options,
        )
        return int(pyogrio.read_info(readable)["features"])


def read_record(path: Path) -> str:
    """The record that `polygon_writer` stored. A Shapefile has no place for one."""
    if path.suffix.lower() == ".parquet":
        return str(_parquet().read_record(path))
    with _for_pyogrio(path) as readable:
        metadata = pyogrio.read_info(readable, _layer(path))["layer_metadata"]
    return str((metadata or {}).get("DESCRIPTION", ""))


def read_layer(path: Path) -> tuple[str | None, dict[str, Array]]:
    """The CRS and the attributes of the segments in a file."""
    if path.suffix.lower() == ".parquet":
        crs, table = _parquet().read_layer(path)
        return crs, table
    with _for_pyogrio(path) as readable:
        about, _, _, values = pyogrio.raw.read(readable, _layer(path), read_geometry=False)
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
    if path.suffix.lower() == ".parquet":
        read_record(path)
        return
    if POLYGON_DRIVERS[path.suffix.lower()] == "GeoJSON":
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 8))
            whole = file.read().replace(b"\r", b"").endswith(b"\n]\n}\n")
    else:
        with _for_pyogrio(path) as readable:
            about = pyogrio.read_info(readable, _layer(path))
            count = about["features"] if count is None else count
            last = pyogrio.raw.read(readable, _layer(path), skip_features=max(0, count - 1))[2]
        is_indexed = path.suffix.lower() == ".shp" or about["capabilities"]["fast_spatial_filter"]
        # A user's feature may have no shape, but in the other formats a cut looks the same.
        has_last = len(last) == 1 and (last[0] or path.suffix.lower() == ".gpkg")
        whole = count == 0 or bool(has_last and len(about["fields"]) and is_indexed)
    if not whole:
        raise OSError("the end of the file is missing")


def _parquet() -> Any:
    return importlib.import_module("shiftseg.files.vectors.parquet")


def _layer(path: Path) -> str | None:
    """A Shapefile's one layer is named after the file."""
    return None if path.suffix.lower() == ".shp" else LAYER


@contextmanager
def _for_pyogrio(path: Path, *, writing: bool = False) -> Iterator[Path]:
    """Yield the file, or a copy if pyogrio would misread its path. Its errors become OSError."""
    try:
        if not _MISREAD.search(str(path.absolute())):
            yield path.absolute()
            return
        with scratch_folder(Path(tempfile.gettempdir())) as folder:
            copy = folder / f"copy{path.suffix.lower()}"
            own, copies = ([each, *companions(each)] for each in (path, copy))
            _copy_existing(own, copies)
            yield copy
            if writing:
                _copy_existing(copies, own)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        # GDAL quotes the SQL that failed, and for a full disk names only a later symptom.
        full = writing and shutil.disk_usage(path.parent).free < _NEARLY_FULL
        cause = "No space left on device" if full else str(error).rpartition("failed: ")[2]
        raise OSError(cause) from error


def _copy_existing(sources: Sequence[Path], targets: Sequence[Path]) -> None:
    for source, target in zip(sources, targets, strict=True):
        if source.exists():
            shutil.copyfile(source, target)
