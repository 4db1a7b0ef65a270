"""Segments as GeoParquet. pyogrio's GDAL has no driver for it, and GeoPandas cannot add rows."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import OptionError, require
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.vectors.drivers import Features
from shiftseg.files.vectors.tables import Columns

arrow, parquet = require("pyarrow", "geo"), require("pyarrow.parquet", "geo")

GEOMETRY = "geometry"


@contextmanager
def polygon_writer(
    draft: Path, place: Georeference | None, record: str
) -> Iterator[Callable[[Features, Columns], None]]:
    """Like `gdal_layers.polygon_writer`. Each call adds a row group."""
    crs, writer = place and place.map_crs, None

    def write(features: Features, table: Columns) -> None:
        nonlocal writer
        if GEOMETRY in table:
            raise OptionError(f"the column '{GEOMETRY}' clashes with the shapes: rename it")
        columns = {name: _as_arrow(values) for name, values in table.items()}
        rows = arrow.table(columns | {GEOMETRY: arrow.array(features.wkb, arrow.binary())})
        if writer is None:
            # GDAL makes all shapes of a layer of one kind, and here they stay as they are.
            is_mixed = len({bytes(each[:5]) for each in features.wkb if each}) > 1
            kinds = [] if is_mixed or features.kind == "Unknown" else [features.kind]
            # Without the key `crs`, readers would take the coordinates for degrees.
            column = {
                "encoding": "WKB",
                "geometry_types": kinds,
                "crs": crs.to_dict(projjson=True) if crs else None,
            }
            geo = {"version": "1.1.0", "primary_column": GEOMETRY, "columns": {GEOMETRY: column}}
            schema = rows.schema.with_metadata({"geo": json.dumps(geo), "shiftseg": record})
            file = files.enter_context(draft.open("wb"))
            writer = files.enter_context(parquet.ParquetWriter(file, schema, compression="zstd"))
        writer.write_table(rows)

    with ExitStack() as files:
        yield write


def read_record(path: Path) -> str:
    """The record that `polygon_writer` stored."""
    with path.open("rb") as file:
        return str((parquet.read_schema(file).metadata or {}).get(b"shiftseg", b"").decode())


check_whole = read_record  # The record is at the end, so a cut file raises an error.


def read_layer(path: Path) -> tuple[str | None, Array, dict[str, Array]]:
    """Like `gdal_layers.read_layer`."""
    with path.open("rb") as file:
        rows = parquet.read_table(file)
    crs = json.loads(rows.schema.metadata[b"geo"])["columns"][GEOMETRY]["crs"]
    columns = {name: np.asarray(rows[name]) for name in rows.column_names}
    return json.dumps(crs), columns.pop(GEOMETRY), columns


def _as_arrow(values: Array) -> Any:
    """NaN and None become null. A column of None alone is text, as it is in other row groups."""
    gaps = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    try:
        column = arrow.array(np.ascontiguousarray(values), mask=gaps, from_pandas=True)
    except (arrow.ArrowInvalid, arrow.ArrowTypeError):  # These are text in other formats too.
        column = arrow.array([None if value is None else str(value) for value in values])
    return column.cast(arrow.string()) if column.type == arrow.null() else column
