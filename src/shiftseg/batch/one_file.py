"""One file's job: from the image on disk to its outputs on disk."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.resuming import Outputs
from shiftseg.files import vectors, writing
from shiftseg.files.measuring import region_statistics
from shiftseg.files.output import check_inputs_spared
from shiftseg.files.reading import READING_OPTIONS, open_image, read_labels
from shiftseg.files.record import FILE_OPTIONS
from shiftseg.files.source import Coverage, Image, Source
from shiftseg.files.tables import Columns, write_csv
from shiftseg.options import Settings
from shiftseg.pictures.segments import preview
from shiftseg.pipeline.segmenting import segment_image, smooth_image


@dataclass(frozen=True)
class Job:
    """What to make of one image file. It can be sent to another process."""

    path: Path
    name: str
    """What tables call the image."""
    outputs: dict[str, Path]
    """Either "smoothed", or "labels" and any of "preview", "polygons" and "stats"."""
    options: Settings
    """As the user gave them: those of `read_image`, and those of `segment` or `smooth`."""
    overwrite: bool = False
    resume: bool = False
    returns_table: bool = False

    @property
    def main_kind(self) -> str:
        return "labels" if "labels" in self.outputs else "smoothed"

    @property
    def main_output(self) -> Path:
        return self.outputs[self.main_kind]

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
        return {name: Path(self.options[name]) for name in FILE_OPTIONS if name in self.options}

    def reported(self, settings: Settings, judged: Settings) -> Settings:
        """The settings that the method used, with the options that read the file as it was read."""
        used = {name: value for name, value in settings.items() if name not in READING_OPTIONS}
        tiling = {"tile_size": self.tile_size} if self.tile_size else {}
        return used | judged | self.reading_options | tiling


@dataclass(frozen=True)
class Outcome:
    """What became of a job."""

    job: Job
    count: int | None = None
    settings: Settings = field(default_factory=dict)
    """Every parameter as it was used or estimated, fit to be passed back."""
    table: dict[str, Array] | None = None
    error: Exception | None = None
    written: dict[str, Path] = field(default_factory=dict)
    """By kind. It is empty if the job failed, or if the files that it found were right."""
    main_was_made: bool = False
    """Whether the image was segmented or smoothed, if only to check the file that it had."""
    tiles: int = 0
    """How many tiles the image was worked on in, if any."""
    share_without_data: float = 0.0
    band_taken_for_alpha: int | None = None
    """Its number from 1, if only its values said that it is alpha."""

    def with_findings(
        self, outputs: Outputs, source: Source, judged: Settings, coverage: Coverage
    ) -> "Outcome":
        """This outcome, with what was written, and what the image held that may surprise."""
        header = source.header
        return replace(
            self,
            written={kind: path for kind, path in outputs.due.items() if kind in outputs.written},
            main_was_made=outputs.earlier_settings is None,
            share_without_data=1 - coverage.with_data / (header.height * header.width),
            band_taken_for_alpha=header.count if judged.get("alpha") else None,
        )


def open_source(job: Job) -> Source:
    """Read the image's header, and refuse whatever can be refused from that."""
    source = open_image(job.path, **job.reading_options)
    check_inputs_spared(job.outputs.values(), source.files)
    if "polygons" in job.outputs:
        vectors.check_format(job.outputs["polygons"], source.header.georeference)
    if "smoothed" in job.outputs and source.header.alpha != "maybe":
        writing.check_fits(job.outputs["smoothed"], writing.picked_header(source))
    return source


def run_job(job: Job, source: Source) -> Outcome:
    """Segment or smooth the image in memory, and write the outputs that are due."""
    outputs = Outputs(job, source)
    if not outputs.due and not job.returns_table:
        return Outcome(job)
    image = source.read()
    options = image.with_options(job.method_options)
    judged = {"alpha": image.alpha is not None} if source.header.alpha == "maybe" else {}
    if path := outputs.due.get("smoothed"):
        writing.check_fits(path, writing.picked_header(image.source), image.coverage.translucent)
        pixels, settings = smooth_image(image.pixels, options)
        settings = job.reported(settings, judged)
        outputs.write(settings, lambda path, text: writing.store_image(path, pixels, image, text))
        outcome = Outcome(job, settings=settings)
    else:
        if outputs.earlier_settings is None:
            labels, count, settings = segment_image(image.pixels, options)
            settings = job.reported(settings, judged)
        else:
            labels, settings = read_labels(job.outputs["labels"]), outputs.earlier_settings
            count = int(labels.max())
        table = _write_segments(job, outputs, image, labels, settings)
        outcome = Outcome(job, count, settings, table if job.returns_table else None)
    return outcome.with_findings(outputs, source, judged, image.coverage)


def _write_segments(
    job: Job, outputs: Outputs, image: Image, labels: Array, settings: Settings
) -> dict[str, Array]:
    due = outputs.due
    measured = job.returns_table or "stats" in due or "polygons" in due
    table = region_statistics(labels, image) if measured else {}

    def store_labels(path: Path, description: str) -> None:
        writing.store_labels(path, labels, image.header, description)

    def store_others(description: str) -> None:
        if path := due.get("polygons"):
            vectors.store_polygons(path, labels, table, image.georeference, description)
        if path := due.get("stats"):
            write_csv(path, with_file(job.name, table))
        if path := due.get("preview"):
            picture = preview(labels, image.pixels, value_range=settings.get("value_range"))
            writing.store_picture(path, picture, image.header, description)

    outputs.write(settings, store_labels, store_others)
    return table


def with_file(name: str, table: Columns) -> dict[str, Array]:
    """`table` after a column that names the image, so that tables can be stacked."""
    return {"file": np.full(len(table["label"]), name, object), **table}
