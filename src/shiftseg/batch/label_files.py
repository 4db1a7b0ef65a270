"""Measuring a file of labels or polygons over an image file."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from shiftseg.batch.job import Job
from shiftseg.batch.opening import open_workspace
from shiftseg.batch.output_files import Outputs
from shiftseg.batch.staging import scratch_beside
from shiftseg.disk.output import check_outputs, check_suffix, together
from shiftseg.disk.short_names import short_names
from shiftseg.errors import require
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.reading.band_files import common_name
from shiftseg.files.reading.class_maps import files_of
from shiftseg.files.reading.overlays import places_of
from shiftseg.files.reading.readers import open_over, split_reading
from shiftseg.files.vectors import vector_masks
from shiftseg.files.vectors.drivers import check_format
from shiftseg.measure.segment_tables import Wanted
from shiftseg.options import Settings
from shiftseg.tiling.sizes import USUAL_SIDE, check_tile_size


def measure_file(
    labels: Path,
    images: Sequence[Path],
    outputs: dict[str, Path],
    options: Settings,
    wanted: Wanted,
    overwrite: bool,
) -> int:
    """Write the outputs, and return the number of rows.

    `images` is one file, or a file for each band. The other arguments are as for `Job`.
    """
    first, *others = images
    name = common_name(images) if others else short_names({first: 1})[first]
    band_files = tuple(images) if others else ()
    job = Job(first, name, outputs, options, overwrite, wanted=wanted, band_files=band_files)
    under = None if vector_masks.may_be_vectors(labels) else labels
    image = job.open_image(under=under)
    # Labels may cover the planes that `at` leaves out. Opening a video again would be slow.
    whole = (job.open_image(under=under, picks=False) if options.get("at") else image).header
    parcels = vector_masks.read_features(labels, whole, str(labels))
    place = image.header.georeference if parcels is None else _place_of(parcels)
    for kind, path in outputs.items():
        if kind == "polygons":
            check_format(path, place)
        else:
            check_suffix(path, [".csv"], "a table")
    inputs = image.files + files_of(labels) + job.wanted.files
    check_outputs(outputs.values(), inputs=inputs, overwrite=job.overwrite)
    origin = {"command": "measure", "given": split_reading(options)[0] | job.wanted.record}
    with together(overwrite=job.overwrite) as drafts, ExitStack() as stack:
        if parcels is None:
            stored = open_over(labels, whole, places=places_of(options.get("at") or {}))
            workspace = stack.enter_context(open_workspace(job, image))
            rows = workspace.segments_in(stored).measure(job.wanted, outputs)
        else:
            from shiftseg.batch.parcels import measure_parcels

            folder = stack.enter_context(scratch_beside(outputs[job.main_kind]))
            side = check_tile_size(options.get("tile_size", USUAL_SIDE))
            rows = measure_parcels(parcels, image, job.wanted, outputs, side, folder)
        tables = Outputs(job, drafts, origin).write_rows(rows, outputs, place)
        return sum(len(table["label"]) for table in tables)


def _place_of(parcels: Any) -> Georeference | None:
    """A georeference that leaves the coordinates of a GeoDataFrame as they are, in its own CRS."""
    rasterio = require("rasterio", "geo")
    if not parcels.crs or parcels.crs.is_engineering:
        return None
    return Georeference(rasterio.CRS.from_user_input(parcels.crs), rasterio.Affine.identity())
