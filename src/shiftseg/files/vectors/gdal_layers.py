"""Segments as a layer of polygons in any of GDAL's formats, through pyogrio."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.paths import companions
from shiftseg.disk.scratch import scratch_folder
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.georeference import Georeference, transformed
from shiftseg.files.vectors import shapefiles
from shiftseg.files.vectors.drivers import (
    LAYER,
    POLYGON_DRIVERS,
    RESERVED_COLUMNS,
    Features,
    not_for_geojson,
)
from shiftseg.files.vectors.tables import Columns, append_csv

pyogrio, shapely = require("pyogrio", "geo"), require("shapely", "geo")

_MOST_COLUMNS = 2000 - len(RESERVED_COLUMNS)  # This limit is SQLite's.
# Past 2 GB GDAL would go on, and write a Shapefile that other programs cannot read.
_SHAPEFILE = {"ENCODING": "UTF-8", "2GB_LIMIT": "YES"}
_NEARLY_FULL = 1 << 20  # With fewer free bytes, a failed write is blamed on the disk.
# pyogrio takes a path up to "!" for an archive, cuts a file's name at ";", and needs UTF-8.
_MISREAD = re.compile(r"[!\ud800-\udfff]|;[^/]*$")
# The default of 7 decimals, a centimetre, is too coarse for the pixels of a drone survey.
_STANDARD_GEOJSON = {"RFC7946": "YES", "COORDINATE_PRECISION": "10"}
_FARTHEST_DEGREES = (540, 90)  # GDAL brings longitudes back by at most one turn.
# GDAL stores this in a GeoPackage as no CRS at all. Given None, pyogrio would warn.
_NO_CRS = 'LOCAL_CS["Undefined SRS"]'


@contextmanager
def polygon_writer(
    draft: Path, place: Georeference | None, record: str
) -> Iterator[Callable[[Features, Columns], None]]:
    """Yield a function that adds features with their attributes. Call it at least once."""
    crs = place and place.map_crs
    in_degrees = POLYGON_DRIVERS[draft.suffix] == "GeoJSON" and crs
    count, fields = 0, dict[str, str]()

    def write(features: Features, table: Columns) -> None:
        nonlocal count
        if len(table) > _MOST_COLUMNS:
            raise ImageError(
                f"polygons have at most {_MOST_COLUMNS} columns in this format, and there are "
                f"{len(table)}: name a .parquet file, or ask for fewer features"
            )
        if draft.suffix == ".shp":
            if features.kind == "Unknown" and any(features.wkb):
                raise ImageError("a Shapefile holds shapes of one kind only: name a .gpkg file")
            shapefiles.check_values(table)
            fields.update(shapefiles.short_names(table))
        if draft.suffix == ".fgb" and not all(features.wkb):
            raise ImageError("FlatGeobuf holds no features without a shape: name a .gpkg file")
        if in_degrees:  # Off the globe, GDAL would fail or write features without geometry.
            points = shapely.get_coordinates(shapely.from_wkb(features.wkb))
            if not (abs(transformed(crs, "EPSG:4326", points)) <= _FARTHEST_DEGREES).all():
                raise not_for_geojson("this image's CRS gives none for some of its pixels")
        pyogrio.raw.write(
            gathered,
            features.wkb,
            [_as_field(values) for values in table.values()],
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
        # Not all formats can be appended to, so the features are gathered in a GeoPackage.
        gathered = path.with_suffix(".gpkg")
        yield write
        if gathered != path:
            copy_layer(gathered, path, **(_STANDARD_GEOJSON if in_degrees else {}))
        check_whole(path, count)
    if fields:
        names = {"field": list(fields.values()), "column": list(fields)}
        append_csv(draft.with_suffix(shapefiles.NAMES_ENDING), names)


def _as_field(values: Array) -> Array:
    """A column in a type that GDAL has. Objects are written as text."""
    is_too_large = values.dtype == np.uint64 and (values >= 1 << 63).any()
    if is_too_large or values.dtype.kind == "m":
        return np.asarray(values, object)
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float16 else None)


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
    with _for_pyogrio(path) as readable:
        metadata = pyogrio.read_info(readable, _layer(path))["layer_metadata"]
    return str((metadata or {}).get("DESCRIPTION", ""))


def read_layer(path: Path) -> tuple[str | None, Array, dict[str, Array]]:
    """The CRS, the shapes as WKB and the attributes of the segments in a file."""
    with _for_pyogrio(path) as readable:
        about, _, shapes, values = pyogrio.raw.read(readable, _layer(path))
    return about["crs"], shapes, dict(zip(about["fields"], values, strict=True))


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
    suffix = path.suffix.lower()
    if POLYGON_DRIVERS[suffix] == "GeoJSON":
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 8))
            whole = file.read().replace(b"\r", b"").endswith(b"\n]\n}\n")
    else:
        with _for_pyogrio(path) as readable:
            about = pyogrio.read_info(readable, _layer(path))
            count = about["features"] if count is None else count
            skipped = max(0, count - 1)
            _, _, last, _ = pyogrio.raw.read(readable, _layer(path), skip_features=skipped)
        is_indexed = suffix == ".shp" or about["capabilities"]["fast_spatial_filter"]
        # A user's feature may have no shape. Outside a GeoPackage, so has one that was cut off.
        has_last = len(last) == 1 and (last[0] or suffix == ".gpkg")
        whole = count == 0 or bool(has_last and len(about["fields"]) and is_indexed)
    if not whole:
        raise OSError("the end of the file is missing")


def _layer(path: Path) -> str | None:
    """A Shapefile's one layer is named after the file."""
    return None if path.suffix.lower() == ".shp" else LAYER


@contextmanager
def under_safe_name(path: Path, *, writing: bool = False) -> Iterator[Path]:
    """Yield the file, or a temporary copy of it if pyogrio would misread its path."""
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


@contextmanager
def _for_pyogrio(path: Path, *, writing: bool = False) -> Iterator[Path]:
    """Like `under_safe_name`, and turn pyogrio's errors into OSError."""
    try:
        with under_safe_name(path, writing=writing) as safe:
            yield safe
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        # GDAL quotes the SQL that failed, and for a full disk names only a later symptom.
        full = writing and shutil.disk_usage(path.parent).free < _NEARLY_FULL
        cause = "No space left on device" if full else str(error).rpartition("failed: ")[2]
        raise OSError(cause) from error


def _copy_existing(sources: Sequence[Path], targets: Sequence[Path]) -> None:
    for source, target in zip(sources, targets, strict=True):
        if source.exists():
            shutil.copyfile(source, target)
