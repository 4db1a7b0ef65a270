"""What is asked for one image file, and what becomes of it."""

from dataclasses import dataclass, field
from pathlib import Path

from shiftseg.arrays import Array
from shiftseg.files.reading import READING_OPTIONS
from shiftseg.files.record import FILE_OPTIONS
from shiftseg.options import Settings


@dataclass(frozen=True)
class Job:
    """What to make of one image file. It can be sent to another process."""

    path: Path
    name: str
    """What the `file` column of a table calls the image."""
    outputs: dict[str, Path]
    """By kind: either "smoothed", or "labels" and any of "preview", "polygons" and "stats"."""
    options: Settings
    """As the user gave them: those of `read_image`, those of the method, and `tile_size`."""
    overwrite: bool = False
    resume: bool = False
    mean_colors: bool = False
    """Whether the preview shows the segments' mean colours in place of the image."""
    returns_table: bool = False
    """Whether the batch needs the statistics, for its one table of all images."""

    @property
    def main_kind(self) -> str:
        """The kind of output from which any others are made."""
        return "labels" if "labels" in self.outputs else "smoothed"

    @property
    def method_options(self) -> Settings:
        others = (*READING_OPTIONS, "tile_size")
        return {name: value for name, value in self.options.items() if name not in others}

    @property
    def option_files(self) -> dict[str, Path]:
        """The mask and the model, if they are given."""
        return {name: Path(self.options[name]) for name in FILE_OPTIONS if name in self.options}


@dataclass(frozen=True)
class Outcome:
    job: Job
    error: Exception | None = None
    count: int | None = None
    """The number of segments, or None if the image was not segmented."""
    table: dict[str, Array] | None = None
    settings: Settings = field(default_factory=dict)
    """Every parameter as it was used or estimated, fit to be passed back."""
    written: dict[str, Path] = field(default_factory=dict)
    """By kind. It is empty if the job failed, or if the files that it found were right."""
    main_was_made: bool = False
    """Whether the image was segmented or smoothed, if only to check the file that it had."""
    tiles: int = 1
    share_without_data: float = 0.0
    band_taken_for_alpha: int | None = None
    """Its number from 1, if only its values said that it is alpha."""
