"""One file's job, from the image on disk to its outputs on disk, in memory or in tiles.

A new kind of output is a row of `targets.KINDS` and a step of `_write_segments`.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.job import Job, Outcome
from shiftseg.batch.resuming import Outputs
from shiftseg.batch.workspace import InMemory, Rows, Segments, Workspace
from shiftseg.files import storing
from shiftseg.files.formats import module_for
from shiftseg.files.header import Header
from shiftseg.files.output import check_inputs_spared, together
from shiftseg.files.reading import READING_OPTIONS, open_image, split_reading
from shiftseg.files.source import Source
from shiftseg.files.tables import append_csv
from shiftseg.options import Settings
from shiftseg.pictures.segments import preview

# In a reduced preview, smaller segments get no outline: it would be all that showed of them.
_FEWEST_OUTLINED_PIXELS = 400


def open_source(job: Job) -> Source:
    """Read the image's header, and refuse whatever can be refused from that."""
    source = open_image(job.path, **split_reading(job.options)[0])
    check_inputs_spared(job.outputs.values(), source.files)
    if path := job.outputs.get("labels"):
        storing.check_fits(path, storing.labels_header(path, source.header))
    if path := job.outputs.get("polygons"):
        module_for(path).check_format(path, source.header.georeference)
    if (path := job.outputs.get("smoothed")) and source.header.alpha != "maybe":
        storing.check_fits(path, storing.image_header(source))
    return source


def run_job(job: Job, source: Source, tiled: bool = False, scheduler: str | None = None) -> Outcome:
    """Make the outputs that are due. `scheduler` is the address of a cluster for the tiles."""
    count = table = None
    with together(overwrite=job.overwrite) as drafts:
        outputs = Outputs(job, source, drafts)
        if not outputs.due and not job.returns_table:
            return Outcome(job)
        with _open_workspace(job, source, tiled, scheduler) as workspace:
            source, header = workspace.source, workspace.source.header
            if job.main_kind == "smoothed":
                _smooth(job, workspace, outputs)
            else:
                segments = _segment(job, workspace, outputs)
                count, table = (
                    segments.highest_label,
                    _write_segments(job, header, segments, outputs),
                )
    took_alpha = source.alpha_was_judged and header.alpha == "yes"
    return Outcome(
        job,
        count=count,
        table=table,
        settings=outputs.settings,
        written={kind: path for kind, path in outputs.due.items() if kind not in outputs.kept},
        main_was_made=job.main_kind in outputs.due,
        tiles=workspace.tiles,
        share_without_data=1 - workspace.coverage.with_data / (header.height * header.width),
        band_taken_for_alpha=header.count if took_alpha else None,
    )


def _open_workspace(
    job: Job, source: Source, tiled: bool, scheduler: str | None
) -> AbstractContextManager[Workspace]:
    if not tiled:
        return nullcontext(InMemory(job, source))
    from shiftseg.batch.in_tiles import open_in_tiles

    return open_in_tiles(job, source, scheduler)


def _smooth(job: Job, workspace: Workspace, outputs: Outputs) -> None:
    source, translucent = workspace.source, workspace.coverage.translucent
    storing.check_fits(outputs.due["smoothed"], storing.image_header(source), translucent)
    header, used = workspace.smooth()
    outputs.settings = _all_settings(job, source, used)
    with outputs.writing("smoothed") as (draft, record):
        storing.store(draft, header, record)


def _segment(job: Job, workspace: Workspace, outputs: Outputs) -> Segments:
    """Make and write the labels, or open those that an earlier run left."""
    path, source = job.outputs["labels"], workspace.source
    if "labels" not in outputs.due:
        return workspace.load_segments(path)
    segments, used = workspace.segment()
    outputs.settings = _all_settings(job, source, used)
    header = storing.labels_header(path, source.header, most=segments.highest_label)
    with outputs.writing("labels") as (draft, record):
        storing.store_labels(draft, header, segments.read, record)
    return segments


def _all_settings(job: Job, source: Source, used: Settings) -> Settings:
    """The settings that the method used, with those that read and tile the file in the same way."""
    settings = {name: value for name, value in used.items() if name not in READING_OPTIONS}
    if source.alpha_was_judged:
        settings["alpha"] = source.header.alpha == "yes"
    return settings | {k: v for k, v in job.options.items() if k not in job.method_options}


def _write_segments(
    job: Job, image: Header, segments: Segments, outputs: Outputs
) -> dict[str, Array] | None:
    """Write all that is made from the labels. Return the statistics if the job asks for that."""
    kinds = outputs.due.keys() - {"labels"}
    if job.returns_table or "polygons" in kinds:
        kinds.add("stats")
    if not kinds:
        return None
    rows, sample = segments.measure(kinds)
    if sample and "preview" in kinds:
        _write_preview(job, image, *sample, outputs)
    return _write_rows(job, image, rows, outputs)


def _write_preview(
    job: Job, image: Header, labels: Array, pixels: Array, step: int, outputs: Outputs
) -> None:
    value_range, fewest = outputs.settings.get("value_range"), _FEWEST_OUTLINED_PIXELS * (step > 1)
    picture = preview(
        labels, pixels, means=job.mean_colors, value_range=value_range, min_outlined=fewest
    )
    place = image.georeference and image.georeference.reduced(step)
    header = replace(Header.of(picture), georeference=place)
    storing.check_fits(outputs.due["preview"], header)
    with outputs.writing("preview") as (draft, record):
        storing.store(draft, header, record)


def _write_rows(
    job: Job, image: Header, rows: Iterable[Rows], outputs: Outputs
) -> dict[str, Array] | None:
    """Write the polygons and the statistics side by side, since `rows` can be read only once."""
    held = []
    with ExitStack() as files:
        if "stats" in outputs.due:
            stats_draft, _ = files.enter_context(outputs.writing("stats"))
        if "polygons" in outputs.due:
            draft, record = files.enter_context(outputs.writing("polygons"))
            writer = module_for(draft).polygon_writer(draft, image.georeference, record)
            write_features = files.enter_context(writer)
        for table, features in rows:
            if features:
                write_features(features, table)
            named = {"file": np.full(len(table["label"]), job.name, object), **table}
            if "stats" in outputs.due:
                append_csv(stats_draft, named)
            if job.returns_table:
                held.append(named)
    return {name: np.concatenate([t[name] for t in held]) for name in held[0]} if held else None
