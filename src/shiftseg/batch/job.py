"""What is asked for one image file, and what becomes of it."""

from dataclasses import dataclass, field
from pathlib import Path

from shiftseg.files.reading.readers import READING_OPTIONS, open_image, split_reading
from shiftseg.files.reading.source import Source
from shiftseg.files.writing.record import FILE_OPTIONS
from shiftseg.measure.columns import Table
from shiftseg.measure.segment_tables import Wanted
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings, detail

NAME = "{name}"
"""In the path of an output or a mask, this stands for the name of each input."""


@dataclass(frozen=True)
class Job:
    """What to make of one image file. It can be sent to another process."""

    path: Path
    name: str
    """What the `file` column of a table calls the image."""
    outputs: dict[str, Path]
    """By kind, with the main one first. `targets.KINDS` and `label_kinds` list most kinds."""
    options: Settings
    """What the user gave: for `open_image`, for the method, and `tile_size`, `stack`, `nuclei`."""
    overwrite: bool = False
    resume: bool = False
    mean_colors: bool = False
    """Whether the preview shows the segments' mean colours in place of the image."""
    returns_table: bool = False
    """Whether the batch needs the statistics, for its one table of all images."""
    wanted: Wanted = field(default_factory=Wanted)
    band_files: tuple[Path, ...] = ()
    """With `stack`, the files of the image's bands, frames or slices. `path` is the first."""

    @property
    def levels(self) -> list[Settings]:
        """Each level of detail, finest first, if several are asked for."""
        for name, values in detail(self.options).items():
            if isinstance(values, tuple):
                return [{name: each} for each in sorted(values, reverse=name == "n_segments")]
        return []

    @property
    def label_kinds(self) -> list[str]:
        """The kinds of output that hold each level's labels."""
        coarser = (pair for each in self.levels[1:] for pair in each.items())
        return ["labels", *(f"{name.replace('_', '-')}-{value}" for name, value in coarser)]

    @property
    def grouping(self) -> str | None:
        """The grouping's name, or None if the job does not segment."""
        return self.options.get("grouping", DEFAULT_GROUPING) if "labels" in self.outputs else None

    @property
    def needs_tree(self) -> bool:
        return bool(self.levels) or "tree" in self.outputs

    @property
    def needs_whole(self) -> bool:
        """Whether the job must hold the whole image, and so cannot work in tiles."""
        return self.needs_tree or bool(self.options.keys() & {"markers", "nuclei"})

    @property
    def main_kind(self) -> str:
        """The kind of output from which any others are made."""
        return next(iter(self.outputs))

    @property
    def method_options(self) -> Settings:
        others = (*READING_OPTIONS, "tile_size", "stack", "nuclei")
        return {name: value for name, value in self.options.items() if name not in others}

    @property
    def option_files(self) -> dict[str, Path]:
        """The files that options name, such as the mask and the model."""
        return {name: Path(self.options[name]) for name in FILE_OPTIONS if name in self.options}

    @property
    def inputs(self) -> list[Path]:
        """What the user named to be read. Each may be one of GDAL's names for part of a file."""
        return [self.path, *self.band_files, *self.option_files.values()]

    def open_image(self, *, under: Path | None = None, picks: bool = True) -> Source:
        reading, _ = split_reading(self.options)
        return open_image(self.band_files or self.path, under=under, picks=picks, **reading)


@dataclass(frozen=True)
class Outcome:
    job: Job
    error: Exception | None = None
    counts: tuple[int, ...] = ()
    """The number of segments at each level, if the image was segmented."""
    table: Table = field(default_factory=dict)
    """The statistics, if the job `returns_table`, or the areas of the classes."""
    settings: Settings = field(default_factory=dict)
    """Every parameter as it was used or estimated, fit to be passed back."""
    written: dict[str, Path] = field(default_factory=dict)
    """The outputs by kind. It is empty if the job failed, or if all of them were up to date."""
    main_was_made: bool = False
    """Whether the image was segmented or smoothed, even if only to check an existing output."""
    tiles: int = 1
    frames: int = 1
    share_without_data: float = 0.0
    band_taken_for_alpha: int | None = None
    """The number, from 1, of a band that was judged to be alpha by its values alone."""

    @property
    def state(self) -> str:
        if self.error:
            return "failed"
        if self.written:
            return "done"
        return "checked and kept" if self.main_was_made else "done before"
