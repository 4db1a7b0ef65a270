"""Measuring a file of labels or polygons over an image file."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from shiftseg.batch.job import Job
from shiftseg.batch.opening import needs_tiles, open_workspace
from shiftseg.batch.output_files import drafted, write_rows
from shiftseg.batch.staging import scratch_beside
from shiftseg.disk.output import check_outputs, check_suffix
from shiftseg.disk.short_names import short_names
from shiftseg.errors import require
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.reading.band_files import common_name
from shiftseg.files.reading.class_maps import files_of
from shiftseg.files.reading.overlays import places_of
from shiftseg.files.reading.readers import open_image, open_over
from shiftseg.files.vectors import vector_masks
from shiftseg.files.vectors.drivers import check_format
from shiftseg.files.writing.record import describe
from shiftseg.measure.segment_tables import Wanted
from shiftseg.options import Settings
from shiftseg.tiling.sizes import USUAL_SIDE, check_tile_size


def measure_file(
    labels_path: Path,
    image_paths: Sequence[Path],
    outputs: Mapping[str, Path],
    wanted: Wanted,
    reading: Settings,
    tile_size: int | None,
    *,
    overwrite: bool,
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
            check_format(path, place)
        else:
            check_suffix(path, [".csv"], "a table")
    inputs = image.files + files_of(labels_path) + wanted.files
    check_outputs(list(outputs.values()), inputs=inputs, overwrite=overwrite)
    record = describe({"command": "measure", "given": reading | wanted.record})
    job = Job(first, name, dict(outputs), {} if tile_size is None else {"tile_size": tile_size})
    with drafted(outputs, record, overwrite) as writing, ExitStack() as stack:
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
