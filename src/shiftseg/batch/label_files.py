"""Measuring a file of labels over an image file, and writing the rows that measuring yields."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.batch.job import Job
from shiftseg.batch.opening import needs_tiles, open_workspace
from shiftseg.batch.staging import scratch_beside
from shiftseg.disk.output import check_outputs, check_suffix, together
from shiftseg.disk.short_names import short_names
from shiftseg.errors import require
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.reading.band_files import common_name
from shiftseg.files.reading.class_maps import files_of
from shiftseg.files.reading.overlays import places_of
from shiftseg.files.reading.readers import open_image, open_over
from shiftseg.files.vectors import vector_masks
from shiftseg.files.vectors.geopackage import update_for
from shiftseg.files.vectors.tables import append_csv, chosen
from shiftseg.files.writing.record import describe
from shiftseg.measure.columns import Table
from shiftseg.measure.segment_tables import (
    Rows,
    Wanted,
)
from shiftseg.options import Settings
from shiftseg.tiling.sizes import USUAL_SIDE, check_tile_size

Writing = Callable[[str], AbstractContextManager[tuple[Path, str]]]
"""Gives, for a kind of output, the place for its draft and the record to store in that."""


def measure_file(
    labels_path: Path,
    image_paths: Sequence[Path],
    outputs: Mapping[str, Path],
    wanted: Wanted,
    reading: Settings,
    *,
    tile_size: int | None = None,
    overwrite: bool = False,
) -> int:
    """Write `outputs`, by kind, and return the number of rows.

    The image is one file, or a file for each band. `reading` has the options of `open_image`.
    """
    first, *others = image_paths
    under = None if vector_masks.may_be_vectors(labels_path) else labels_path
    opened = partial(open_image, image_paths if others else first, under=under, **reading)
    image, whole = opened(), opened(picks=False).header
    parcels = vector_masks.read_features(labels_path, whole, str(labels_path))
    name = common_name(image_paths) if others else short_names({first: 1})[first]
    place = image.header.georeference if parcels is None else _place_of(parcels)
    for kind, path in outputs.items():
        if kind == "polygons":
            from shiftseg.files.vectors.polygon_files import check_format

            check_format(path, place)
        else:
            check_suffix(path, [".csv"], "a table")
    inputs = image.files + files_of(labels_path) + wanted.files
    check_outputs(list(outputs.values()), inputs=inputs, overwrite=overwrite)
    record = describe({"command": "measure", "given": reading | wanted.record})
    job = Job(first, name, dict(outputs), {} if tile_size is None else {"tile_size": tile_size})
    with together(overwrite=overwrite) as drafts, ExitStack() as stack:

        @contextmanager
        def writing(kind: str) -> Iterator[tuple[Path, str]]:
            with drafts.writing(outputs[kind], update_for(outputs[kind])) as draft:
                yield draft, record

        if parcels is None:
            labels = open_over(labels_path, whole, places=places_of(reading.get("at") or {}))
            workspace = stack.enter_context(open_workspace(job, image, needs_tiles(job, image)))
            rows = workspace.segments_in(labels).measure(wanted, outputs)
        else:
            from shiftseg.batch.parcels import measure_parcels

            folder = stack.enter_context(scratch_beside(job.outputs[job.main_kind]))
            check_tile_size(side := USUAL_SIDE if tile_size is None else tile_size)
            rows = measure_parcels(parcels, image, wanted, outputs, side, folder)
        tables = write_rows(rows, outputs, writing, name, place, wanted.columns)
        return sum(len(table["label"]) for table in tables)


def _place_of(parcels: Any) -> Georeference | None:
    """A place whose coordinates are those of a GeoDataFrame."""
    rasterio = require("rasterio", "geo")
    if not parcels.crs or parcels.crs.is_engineering:
        return None
    return Georeference(rasterio.CRS.from_user_input(parcels.crs), rasterio.Affine.identity())


def write_rows(
    rows: Iterable[Rows],
    kinds: Collection[str],
    writing: Writing,
    name: str,
    place: Georeference | None,
    columns: Sequence[str],
) -> Iterator[Table]:
    """Write these kinds of output side by side, and yield the statistics as they are written.

    `name` is for the tables' column `file`. The files are whole only when the iterator has ended.
    """

    def named(table: Table) -> Table:
        return {"file": np.full(len(table["label"]), name, object), **table}

    with ExitStack() as files:
        tables = {
            kind: files.enter_context(writing(kind))[0]
            for kind in ("stats", "adjacency")
            if kind in kinds
        }
        if "polygons" in kinds:
            from shiftseg.files.vectors.polygon_files import polygon_writer

            draft, record = files.enter_context(writing("polygons"))
            write_polygons = files.enter_context(polygon_writer(draft, place, record))
        for whole, polygons, adjacency in rows:
            table = chosen(whole, columns)
            if polygons:
                write_polygons(polygons, table)
            if adjacency:
                append_csv(tables["adjacency"], named(adjacency))
            if "stats" in tables:
                append_csv(tables["stats"], named(table))
            yield named(table)
