"""One file's job: from the image on disk to its outputs on disk."""

import json
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.base.arrays import Array
from shiftseg.base.errors import FileError
from shiftseg.base.options import Settings
from shiftseg.files import vectors, writing
from shiftseg.files.measuring import region_statistics
from shiftseg.files.output import check_outputs, together
from shiftseg.files.reading import READING_OPTIONS, open_image, read_labels
from shiftseg.files.record import describe, read_record
from shiftseg.files.source import Coverage, Image, Source
from shiftseg.files.tables import write_csv
from shiftseg.pipeline.modes import smooth_image
from shiftseg.pipeline.pictures import preview
from shiftseg.pipeline.segmenting import segment_image

_FILE_OPTIONS = ("mask", "model")
_SAMPLED_BYTES = 1 << 20
_RECORDED_SUFFIXES = (*writing.TIFF_SUFFIXES, ".png", ".zarr")


@dataclass(frozen=True)
class Job:
    """What to make of one image file. It can be sent to another process."""

    path: Path
    outputs: dict[str, Path]
    """Either "smoothed", or "labels" and any of "preview", "polygons" and "stats"."""
    options: Settings
    """As the user gave them: those of `read_image`, and those of `segment` or `smooth`."""
    overwrite: bool = False
    resume: bool = False
    returns_table: bool = False

    @property
    def main_output(self) -> Path:
        return self.outputs.get("labels") or self.outputs["smoothed"]

    @property
    def reading_options(self) -> Settings:
        return {name: self.options[name] for name in READING_OPTIONS if name in self.options}

    @property
    def method_options(self) -> Settings:
        others = (*READING_OPTIONS, "tile_size")
        return {name: value for name, value in self.options.items() if name not in others}

    @property
    def tile_size(self) -> int | None:
        return self.options.get("tile_size")

    @property
    def option_files(self) -> dict[str, Path]:
        return {name: Path(self.options[name]) for name in _FILE_OPTIONS if name in self.options}

    def reported(self, settings: Settings, judged: Settings) -> Settings:
        """The settings that the method used, with the options that read the file as it was read."""
        used = {name: value for name, value in settings.items() if name not in READING_OPTIONS}
        tiling = {"tile_size": self.tile_size} if self.tile_size else {}
        return used | judged | self.reading_options | tiling

    def record(self, settings: Settings) -> dict[str, Any]:
        """What the outputs say of their making. Users' folders stay out of files that travel."""
        return {
            "source": _fingerprint(self.path),
            "given": _without_folders(self.options),
            "settings": _without_folders(settings),
        }


@dataclass(frozen=True)
class Outcome:
    """What became of a job."""

    job: Job
    written: dict[str, Path] = field(default_factory=dict)
    """By kind. It is empty if the job failed, or had been done before."""
    count: int | None = None
    settings: Settings = field(default_factory=dict)
    """Every parameter as it was used or estimated, fit to be passed back."""
    table: dict[str, Array] | None = None
    error: Exception | None = None
    tiles: int = 0
    """How many tiles the image was worked on in, if any."""
    share_without_data: float = 0.0
    band_taken_for_alpha: int | None = None
    """Its number from 1, if only its values said that it is alpha."""

    def with_findings(self, source: Source, judged: Settings, coverage: Coverage) -> "Outcome":
        """This outcome, and what reading the image showed that the user may not expect."""
        header = source.header
        return replace(
            self,
            share_without_data=1 - coverage.with_data / (header.height * header.width),
            band_taken_for_alpha=header.count if judged.get("alpha") else None,
        )


def open_source(job: Job) -> Source:
    """Read the image's header, and refuse whatever can be refused from that."""
    source = open_image(job.path, **job.reading_options)
    if len(set(source.files)) > 1:
        check_outputs(job.outputs.values(), inputs=source.files, overwrite=True)
    if "polygons" in job.outputs:
        vectors.check_format(job.outputs["polygons"], source.header.georeference)
    if "smoothed" in job.outputs and source.header.alpha != "maybe":
        writing.check_fits(job.outputs["smoothed"], writing.picked_header(source))
    return source


def run_job(job: Job, source: Source) -> Outcome:
    """Segment or smooth the image in memory, and write the outputs that are due."""
    earlier, due = outputs_due(job)
    if not due and not job.returns_table:
        return Outcome(job)
    image = source.read()
    options = image.with_options(job.method_options)
    judged = {"alpha": image.alpha is not None} if source.header.alpha == "maybe" else {}
    if "smoothed" in due:
        stored_as = writing.picked_header(image.source)
        writing.check_fits(due["smoothed"], stored_as, image.coverage.translucent)
        pixels, settings = smooth_image(image.pixels, options)
        settings = job.reported(settings, judged)
        writing.store_image(due["smoothed"], pixels, image, describe(job.record(settings)))
        return Outcome(job, due, settings=settings).with_findings(source, judged, image.coverage)
    if earlier is None:
        labels, count, settings = segment_image(image.pixels, options)
        settings = job.reported(settings, judged)
    else:
        labels, settings = read_labels(job.outputs["labels"]), earlier.get("settings", {})
        count = int(labels.max())
    table = _write_segments(job, due, image, labels, settings)
    outcome = Outcome(job, due, count, settings, table if job.returns_table else None)
    return outcome.with_findings(source, judged, image.coverage)


def outputs_due(job: Job) -> tuple[dict[str, Any] | None, dict[str, Path]]:
    """The record of a finished main output that is kept, if any, and the outputs still to make."""
    earlier = _earlier_record(job)
    due = {kind: path for kind, path in job.outputs.items() if earlier is None or not path.exists()}
    return earlier, due


def _earlier_record(job: Job) -> dict[str, Any] | None:
    """When resuming, the record of this same job's finished output. None if it is still to do."""
    if not job.resume:
        return None
    main = job.main_output
    if main.exists():
        if main.suffix.lower() not in _RECORDED_SUFFIXES:
            return {}
        found, wanted = read_record(main), json.loads(describe(job.record({})))
        if all(found.get(key) == wanted[key] for key in ("version", "source", "given")):
            return found
    if not job.overwrite and (there := [path for path in job.outputs.values() if path.exists()]):
        raise FileError(
            f"{there[0]} was made from another image, with other options or by another version: "
            "add --overwrite to make it anew"
        )
    return None


def _write_segments(
    job: Job, due: dict[str, Path], image: Image, labels: Array, settings: Settings
) -> dict[str, Array]:
    description = describe(job.record(settings))
    measured = job.returns_table or "stats" in due or "polygons" in due
    table = region_statistics(labels, image) if measured else {}
    with together():
        if path := due.get("preview"):
            picture = preview(labels, image.pixels, value_range=settings.get("value_range"))
            writing.store_picture(path, picture, image.header, description)
        if path := due.get("stats"):
            write_csv(path, with_file(job.path, table))
        if path := due.get("polygons"):
            vectors.store_polygons(path, labels, table, image.georeference, description)
        # Written last, so that they appear first: resuming makes the rest again from them.
        if path := due.get("labels"):
            writing.store_labels(path, labels, image.header, description)
    return table


def with_file(path: Path, table: dict[str, Array]) -> dict[str, Array]:
    """`table` after a column that names the image, so that tables can be stacked."""
    return {"file": np.full(len(table["label"]), str(path), object)} | table


def _fingerprint(path: Path) -> dict[str, Any]:
    """Enough to notice another image under the same name, without reading all of a huge one."""
    if path.is_dir():
        return {"name": path.name}
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - _SAMPLED_BYTES) // 2)
        return {"name": path.name, "bytes": size, "sample": zlib.crc32(file.read(_SAMPLED_BYTES))}


def _without_folders(options: Settings) -> Settings:
    paths = {name: options[name] for name in _FILE_OPTIONS if options.get(name)}
    return options | {name: Path(path).name for name, path in paths.items()}
