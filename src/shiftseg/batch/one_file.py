"""One file's job, from the image on disk to its outputs on disk, whole, in tiles or in frames.

A new kind of output is a row of `targets.KINDS` and a step of `_write_segments`.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from shiftseg.batch.job import Job, Outcome
from shiftseg.batch.opening import open_workspace
from shiftseg.batch.output_files import check_formats
from shiftseg.batch.resuming import ResumedOutputs
from shiftseg.batch.workspace import Segments, Workspace
from shiftseg.disk.output import check_inputs_spared, together
from shiftseg.errors import LimitError, OptionError
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.readers import READING_OPTIONS, open_over
from shiftseg.files.reading.source import Source
from shiftseg.files.writing import storing
from shiftseg.limits import is_too_large
from shiftseg.measure.columns import Table
from shiftseg.measure.frames import Rows
from shiftseg.measure.segment_tables import Measurer, Wanted, stacked
from shiftseg.options import Settings
from shiftseg.pictures.segments import preview
from shiftseg.pictures.stacks import draw_tracks

# In a reduced preview, smaller segments get no outline: it would be all that showed of them.
_FEWEST_OUTLINED_PIXELS = 400
_TABLES = {"stats", "polygons", "adjacency"}


def open_source(job: Job) -> Source:
    """Read the image's header, and refuse whatever can be refused from that."""
    source = job.open_image()
    if "nuclei" in job.options:
        stain = replace(source, bands=job.options["nuclei"]).picks
        others = [band + 1 for band in source.picks if band not in stain]
        # Cells grow in the other bands, since the edge of the nucleus would stop them in the stain.
        if others and "bands" not in job.options:
            source = replace(source, bands=others)
    check_inputs_spared(job.outputs.values(), source.files)
    check_formats(job.outputs, source.header)
    if (path := job.outputs.get("smoothed")) and source.header.alpha != "maybe":
        storing.check_fits(path, storing.image_header(source))
    Measurer.of(job.wanted, job.outputs, source.header)  # It refuses what cannot be measured.
    if source.header.series_shape:
        _check_series(job, source)
    return source


def _check_series(job: Job, source: Source) -> None:
    for name in ("tile_size", "markers", "nuclei"):
        if name in job.options:
            raise OptionError(f"{name} is for one plane or volume: pick one frame with --at")
    if job.needs_tree:
        raise OptionError("a tree and its levels are of one plane or volume: pick one with --at")
    if is_too_large((*source.header.frame_shape, len(source.picks))):
        raise LimitError(
            f"{job.path} has frames of the shape {source.header.frame_shape}, past the limit in "
            "memory: pick one with --at, which is then worked on in tiles"
        )


def run_job(job: Job, source: Source, scheduler: str | None = None) -> Outcome:
    """Make the outputs that are due. `scheduler` is the address of a cluster for the tiles."""
    levels, table = list[Segments](), Table()
    with together(overwrite=job.overwrite) as drafts:
        outputs = ResumedOutputs(job, source, drafts)
        if not outputs.due and not job.returns_table:
            return Outcome(job)
        with open_workspace(job, source, scheduler) as workspace:
            source, header = workspace.source, workspace.source.header
            source.check_coverage(workspace.coverage)
            if job.main_kind == "smoothed":
                _smooth(job, workspace, outputs)
            else:
                levels = _segment(job, workspace, outputs)
                table = _write_segments(job, levels, outputs)
            counts = tuple(each.census.number for each in levels)
    took_alpha = source.alpha_was_judged and header.alpha == "yes"
    return Outcome(
        job,
        counts=counts,
        table=table,
        settings=outputs.settings,
        written={kind: path for kind, path in outputs.due.items() if kind not in outputs.kept},
        main_was_made=job.main_kind in outputs.due,
        tiles=workspace.tiles,
        frames=math.prod(header.series_shape),
        share_without_data=1 - workspace.coverage.with_data / header.size,
        band_taken_for_alpha=header.count if took_alpha else None,
    )


def _smooth(job: Job, workspace: Workspace, outputs: ResumedOutputs) -> None:
    source, translucent = workspace.source, workspace.coverage.translucent
    storing.check_fits(outputs.due["smoothed"], storing.image_header(source), translucent)
    header, used = workspace.smooth()
    outputs.settings = _all_settings(job, source, used)
    outputs.write_image("smoothed", header)


def _segment(job: Job, workspace: Workspace, outputs: ResumedOutputs) -> list[Segments]:
    """Make and write each level's labels, or open those that an earlier run left."""
    kinds, source, made = job.label_kinds, workspace.source, {}
    if outputs.due.keys() & {*kinds, "tree"}:
        levels, used, save_tree = workspace.segment()
        if "labels" in outputs.due:
            outputs.settings = _all_settings(job, source, used)
        made = {kind: each for kind, each in zip(kinds, levels, strict=True) if kind in outputs.due}
        for kind, segments in made.items():
            _, lowest, highest = segments.census
            header = storing.labels_header(job.outputs[kind], source.header, lowest, highest)
            header = storing.with_labels(header, segments.read)
            with outputs.writing(kind) as draft:
                storing.store(draft, header, outputs.record(kind))
        if save_tree and "tree" in outputs.due:
            with outputs.writing("tree") as draft:
                save_tree(draft)
    return [
        made.get(kind) or workspace.segments_in(open_over(job.outputs[kind], source.header))
        for kind in kinds
    ]


def _all_settings(job: Job, source: Source, used: Settings) -> Settings:
    """The settings that the method used, with those that read and tile the file in the same way."""
    settings = {name: value for name, value in used.items() if name not in READING_OPTIONS}
    if source.alpha_was_judged:
        settings["alpha"] = source.header.alpha == "yes"
    return settings | {k: v for k, v in job.options.items() if k not in job.method_options}


def _write_segments(job: Job, levels: Sequence[Segments], outputs: ResumedOutputs) -> Table:
    """Write all that is made from the labels. Return the statistics if the job asks for that."""
    source, kinds = levels[0].source, outputs.due.keys() & _TABLES
    if "preview" in outputs.due:
        outputs.write_image("preview", _preview(job, levels[0], outputs.settings))
    if not (kinds or job.returns_table):
        return {}
    wanted = replace(job.wanted, zones=source.overlays.get("within"))
    rows = (
        _nested_rows(job, levels, wanted, kinds) if job.levels else levels[0].measure(wanted, kinds)
    )
    tables = outputs.write_rows(rows, kinds, source.header.georeference)
    held = [table for table in tables if job.returns_table]  # This loop also does the writing.
    return stacked(held) if held else {}


def _nested_rows(
    job: Job, levels: Sequence[Segments], wanted: Wanted, kinds: Collection[str]
) -> Iterator[Rows]:
    """Every level's rows, finest first, each with its level and its parent at the next one."""
    whole = levels[0].source.header.whole
    for segments, coarser, detail in zip(levels, [*levels[1:], None], job.levels, strict=True):
        labels, firsts = np.unique(segments.read(whole), return_index=True)
        parents = coarser.read(whole).flat[firsts] if coarser else 0 * labels
        for measured, polygons, pairs in segments.measure(wanted, kinds):
            table = {"parent": parents[np.searchsorted(labels, measured["label"])]} | measured
            yield Rows(_at_level(detail, table), polygons, pairs and _at_level(detail, pairs))


def _at_level(detail: Settings, table: Table) -> Table:
    level = {name: np.full(len(table["label"]), value) for name, value in detail.items()}
    return {"label": table["label"]} | level | table


def _preview(job: Job, segments: Segments, settings: Settings) -> Header:
    image = segments.source.header
    labels, pixels, step = segments.sample()
    value_range, fewest = settings.get("value_range"), _FEWEST_OUTLINED_PIXELS * (step > 1)
    picture = preview(
        labels, pixels, means=job.mean_colors, value_range=value_range, min_outlined=fewest
    )
    draw_tracks(picture, image, segments.read)
    place = None if image.stack_axes else image.georeference
    return replace(Header.of(picture), georeference=place and place.reduced(step))
