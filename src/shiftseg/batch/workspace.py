"""Where a job's pixels and labels come from: memory here, or tiles in `in_tiles`.

This is all that differs between the two. `one_file` writes the outputs from either.
"""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.files import storing
from shiftseg.files.header import Header
from shiftseg.files.measuring import region_statistics
from shiftseg.files.reading import read_labels
from shiftseg.files.source import Coverage, Source
from shiftseg.lattice.windows import Window
from shiftseg.options import Settings
from shiftseg.pictures.segments import shown_pixels
from shiftseg.pipeline.segmenting import segment_image, smooth_image

if TYPE_CHECKING:
    from shiftseg.files.vectors import Features

Rows = tuple[dict[str, Array], "Features | None"]
"""The statistics of some segments, and their polygons if those were asked for."""


class Measurements(NamedTuple):
    rows: Iterable[Rows]
    """In order of label, a few segments at a time. If they were asked for, there is a first."""
    sample: tuple[Array, Array, int] | None
    """For the preview: the labels and the pixels at every n-th row and column, and that n."""


class Segments(NamedTuple):
    highest_label: int
    read: Callable[[Window], Array]
    """Gives the labels of a window."""
    measure: Callable[[Collection[str]], Measurements]
    """Gives what some of the outputs "stats", "polygons" and "preview" are made from."""


class Workspace(Protocol):
    """An image that is open for work."""

    source: Source
    """It is known by now whether its last band is alpha."""
    coverage: Coverage
    tiles: int

    def smooth(self) -> tuple[Header, Settings]:
        """Filter the image. Return a header that decodes the result, and the settings used."""

    def segment(self) -> tuple[Segments, Settings]:
        """Segment the image. Return the result, and the settings used."""

    def load_segments(self, path: Path) -> Segments:
        """Open the labels that an earlier run made of the image."""


class InMemory:
    """The workspace of an image that is held whole."""

    def __init__(self, job: Job, source: Source) -> None:
        self._image = image = source.read()
        self._options = image.with_options(job.method_options)
        self.source, self.coverage, self.tiles = image.source, image.coverage, 1

    def smooth(self) -> tuple[Header, Settings]:
        pixels, settings = smooth_image(self._image.pixels, self._options)
        samples = storing.as_samples(pixels.reshape(self._image.picked.shape), self._image)
        return storing.image_header(self.source).holding(samples, self._image.valid), settings

    def segment(self) -> tuple[Segments, Settings]:
        labels, count, settings = segment_image(self._image.pixels, self._options)
        return Segments(count, labels.__getitem__, partial(self._measure, labels)), settings

    def load_segments(self, path: Path) -> Segments:
        labels = read_labels(path)
        return Segments(int(labels.max()), labels.__getitem__, partial(self._measure, labels))

    def _measure(self, labels: Array, kinds: Collection[str]) -> Measurements:
        image, features = self._image, None
        if "polygons" in kinds:
            from shiftseg.files.vectors import features_of

            features = features_of(labels, image.georeference)
        rows = [(region_statistics(labels, image), features)] if "stats" in kinds else []
        return Measurements(rows, (labels, shown_pixels(image), 1) if "preview" in kinds else None)
