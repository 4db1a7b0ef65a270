"""One large file's job: from windows of the image on disk to windows of its outputs."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch import tiled_tables as tables
from shiftseg.batch.one_file import Job, Outcome, with_file
from shiftseg.batch.resuming import Outputs
from shiftseg.batch.runner import Runner
from shiftseg.batch.staging import staged
from shiftseg.errors import FileError, ShiftsegError, require
from shiftseg.files import vectors, writing
from shiftseg.files.header import Decoded
from shiftseg.files.output import scratch_folder
from shiftseg.files.reading import open_labels
from shiftseg.files.source import Coverage, Source
from shiftseg.files.tables import csv_writer
from shiftseg.lattice.windows import Halo, Window
from shiftseg.limits import check_bands
from shiftseg.options import Settings, checked
from shiftseg.pictures.segments import preview
from shiftseg.plan import Plan
from shiftseg.runtime import threads
from shiftseg.runtime.workers import connect
from shiftseg.tiling import smoothing
from shiftseg.tiling.engine import Patch
from shiftseg.tiling.mosaic import read_window
from shiftseg.tiling.segmenting import lay_out, segment_tiles
from shiftseg.tiling.sizes import USUAL_SIDE, choose_grid, tiles_at_once
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.surveying import plan_tiles

_PREVIEW_SIDE = 2048
_OUTLINED_PIXELS = 400
"""In a reduced preview, smaller segments get no outline: it would be all that showed of them."""


def run_in_tiles(job: Job, source: Source, scheduler: str | None = None) -> Outcome:
    """Like `one_file.run_job`. `scheduler` is the address of a cluster."""
    outputs = Outputs(job, source)
    due = outputs.due
    if not due and not job.returns_table:
        return Outcome(job)
    require("dask", "dask")
    side = max(job.tile_size or 0, USUAL_SIDE)
    with connect(scheduler) if scheduler else nullcontext() as client, _scratch(job) as folder:
        if client:
            _check_shared(client, [*source.files, folder])
        settled = staged(source, side, folder).settled()
        judged = {"alpha": settled.header.alpha == "yes"} if source.header.alpha == "maybe" else {}
        given = checked(settled.with_options(job.method_options))
        shape = settled.header.height, settled.header.width, len(settled.picks)
        check_bands(shape[2])
        if "labels" in due:
            stored_as = writing.fitted_to_labels(
                due["labels"], writing.labels_header(source.header), 0, 0
            )
            writing.check_fits(due["labels"], stored_as)
        if "smoothed" in due:
            halo = smoothing.halo_for(given, shape[2])
            grid = choose_grid(shape, halo, job.tile_size)
        else:
            grid, halo = lay_out(given, shape, job.tile_size)
        at_once = min(threads.count(), tiles_at_once(grid, halo, settled.header.count))
        runner = Runner(settled, grid, Spill(folder), client, at_once)
        parts = runner.map(settled.coverage, [tile.core for tile in grid.tiles], "checking")
        coverage = Coverage._make(map(sum, zip(*parts, strict=True)))
        settled.check_coverage(coverage)
        if "smoothed" in due:
            stored_as = writing.picked_header(settled)
            writing.check_fits(due["smoothed"], stored_as, coverage.translucent)
            planned = plan_tiles(runner, given, None)
            settings = job.reported(planned.settings, judged)
            outcome = _smooth(job, outputs, runner, halo, planned, settings)
        elif outputs.earlier_settings is None:
            tiles, used = segment_tiles(runner, given)
            outcome = _write_segments(job, outputs, runner, tiles, job.reported(used, judged))
        else:
            stored = staged(open_labels(job.main_output), side, folder, "labels")
            tiles = [tables.StoredTile(stored, tile.core) for tile in grid.tiles]
            outcome = _write_segments(job, outputs, runner, tiles, outputs.earlier_settings)
        return outcome.with_findings(outputs, source, judged, coverage)


@contextmanager
def _scratch(job: Job) -> Iterator[Path]:
    """A folder beside the main output: where there is room for that, and where workers can look."""
    parent = job.main_output.absolute().parent
    try:
        with scratch_folder(parent) as folder:
            yield folder
    except ShiftsegError:
        raise
    except OSError as error:
        raise FileError(
            f"cannot keep scratch files in {parent} ({error.strerror or error}): "
            "write to a folder with more free space"
        ) from error


def _check_shared(client: Any, paths: list[Path]) -> None:
    places = [path.absolute() for path in paths if path.exists()]
    answers = client.run(_missing, places, on_error="ignore")
    for worker, missing in answers.items():
        if missing:
            raise FileError(
                f"the worker at {worker} cannot see {missing[0]}: keep the image and the output "
                "on a file system that all workers share, under the same path"
            )


def _missing(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not os.access(path, os.R_OK)]


def _smooth(
    job: Job, outputs: Outputs, runner: Runner, halo: Halo, planned: Plan, settings: Settings
) -> Outcome:
    source = runner.source
    kept = runner.on_tiles(_smooth_tile, halo, planned, runner.spill, what="smoothing")
    load = lru_cache(4)(lambda place: kept[place].load())

    def decode(window: Window) -> Decoded:
        pixels = read_window(runner.grid, load, window)
        if not (source.header.alpha == "yes" or source.header.stores_mask or source.nodata_values):
            return writing.as_samples(pixels, None), None
        image = source.read(window)
        return writing.as_samples(pixels, image), image.valid

    header = replace(writing.picked_header(source), decode=decode)
    outputs.write(settings, lambda path, text: writing.store_windows(path, header, text))
    return Outcome(job, settings=settings, tiles=len(kept))


def _smooth_tile(patch: Patch, planned: Plan, spill: Spill) -> Spilled[Array]:
    return spill.put(smoothing.smooth_tile(patch, planned))


def _write_segments(
    job: Job,
    outputs: Outputs,
    runner: Runner,
    tiles: list[tables.AnyTile],
    settings: Settings,
) -> Outcome:
    counts = tables.counts_by_row(runner, tiles)
    count = int(counts[-1])
    due = outputs.due
    header = writing.labels_header(runner.source.header)
    if "labels" in due:
        header = writing.fitted_to_labels(due["labels"], header, 0, count)
    wanted = tables.TableRequest(
        table=job.returns_table or "stats" in due or "polygons" in due,
        polygons="polygons" in due,
        multi=settings.get("connectivity", 1) != 1,
        preview_step=math.ceil(max(runner.grid.shape) / _PREVIEW_SIDE)
        if "preview" in due
        else None,
    )
    measured = (
        tables.measure_tiles(runner, tiles, counts, wanted)
        if wanted.table or wanted.preview_step
        else []
    )
    table = None
    load = lru_cache(4)(lambda place: tiles[place].load())

    def decode(window: Window) -> Decoded:
        labels = read_window(runner.grid, load, window)
        return labels.astype(header.dtype, copy=False)[..., None], None

    def store_labels(path: Path, description: str) -> None:
        writing.store_windows(path, replace(header, decode=decode), description)

    def store_others(description: str) -> None:
        nonlocal table
        if wanted.table:
            table = _write_tables(job, due, runner, measured, wanted, description)
        if wanted.preview_step:
            _write_preview(
                due["preview"], runner, measured, wanted.preview_step, settings, description
            )

    outputs.write(settings, store_labels, store_others)
    return Outcome(job, count, settings, table, tiles=len(tiles))


def _write_preview(
    path: Path,
    runner: Runner,
    measured: list[tables.Measured],
    step: int,
    settings: Settings,
    description: str,
) -> None:
    samples = [each.sample.load() for each in measured if each.sample]
    across = runner.grid.counts[1]
    labels, pixels = (
        np.concatenate(
            [np.concatenate(half[at : at + across], axis=1) for at in range(0, len(half), across)]
        )
        for half in zip(*samples, strict=True)
    )
    smallest = _OUTLINED_PIXELS if step > 1 else 0
    picture = preview(
        labels, pixels, value_range=settings.get("value_range"), min_outlined=smallest
    )
    header = runner.source.header
    place = header.georeference and header.georeference.reduced(step)
    writing.store_picture(path, picture, replace(header, georeference=place), description)


def _write_tables(
    job: Job,
    due: Mapping[str, Path],
    runner: Runner,
    measured: list[tables.Measured],
    wanted: tables.TableRequest,
    description: str,
) -> dict[str, Array] | None:
    """Write the statistics and polygons, and return the whole table if the job asks for that."""
    held, rows, features = [], None, None
    with ExitStack() as files:
        if wanted.polygons:
            place = runner.source.header.georeference
            writer = vectors.polygon_writer(due["polygons"], place, description, multi=wanted.multi)
            features = files.enter_context(writer)
        for table, shapes in tables.batches(runner, measured, wanted):
            if features and shapes is not None:
                features.write(shapes, table)
            if "stats" in due:
                named = with_file(job.name, table)
                rows = rows or files.enter_context(csv_writer(due["stats"], named))
                rows.write(named)
            if job.returns_table:
                held.append(table)
    return (
        {name: np.concatenate([each[name] for each in held]) for name in held[0]} if held else None
    )
