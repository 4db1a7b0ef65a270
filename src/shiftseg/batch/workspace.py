"""A *workspace* smooths or segments one open image. This module has the one that works in memory.

`in_frames` and `in_tiles` have those for an image that is never held whole. `one_file` writes the
outputs in the same way from all three.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.staging import staged
from shiftseg.batch.trees import save_tree
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.reading.handed_in import checked_labels
from shiftseg.files.reading.readers import labels_in
from shiftseg.files.reading.source import Coverage, Image, Source
from shiftseg.files.writing import storing
from shiftseg.lattice.windows import Grid, Window
from shiftseg.measure.frames import Position, Rows, in_series, over_frames
from shiftseg.measure.segment_tables import Measurer, Wanted
from shiftseg.options import OF_THE_CUT, Settings, checked, detail
from shiftseg.pictures.segments import shown_pixels
from shiftseg.pictures.stacks import montage
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.segmenting import image_hierarchy, segment_image, smooth_image
from shiftseg.regions.statistics import Runs
from shiftseg.runtime.caching import cached_property

Sample = tuple[Array, Array, int]
"""For the preview: a plane of labels and of pixels, at every n-th row and column, and that n."""


class Census(NamedTuple):
    number: int
    """How many segments there are. One that is followed through frames counts once."""
    lowest: int
    highest: int
    """The range of the labels, which the format of their file must hold."""

    @classmethod
    def of(cls, images: Iterable[Iterable[Array]]) -> "Census":
        """Count unrelated images, each from the `distinct` labels of its parts.

        Labels need not run from 1 to N: markers have their own, and a user may erase some.
        """
        found = np.concatenate([np.unique(np.concatenate([*parts])) for parts in images])
        return cls(int(np.count_nonzero(found)), int(found.min()), int(found.max()))


class Segments:
    """Labels on an image in memory or on disk. `read` gives any window of them."""

    def __init__(self, image: Image | Source, read: Callable[[Window], Array]) -> None:
        self.source = image.source if isinstance(image, Image) else image
        self._image, self.read = image, read

    @cached_property
    def census(self) -> Census:
        header = self.source.header
        frames = [frame.core for frame in frames_of(header).tiles]
        # Frames in time share their labels, and any other plane has its own.
        length = header.series_shape[-1] if "t" in header.axes else 1
        related = (frames[first : first + length] for first in range(0, len(frames), length))
        return Census.of(map(distinct, map(self.read, each)) for each in related)

    def measure(self, wanted: Wanted, kinds: Collection[str]) -> Iterator[Rows]:
        """The rows for some of the outputs "stats", "polygons" and "adjacency"."""
        header = self.source.header
        return over_frames(partial(self._measure_frame, Measurer.of(wanted, kinds, header)), header)

    def _measure_frame(self, measurer: Measurer, at: Position) -> Iterator[Rows]:
        frame, first = in_series(measurer.header.whole[len(at) :], at), (0,) * len(at)
        pixels = self._pixels(Image._measurable)(frame)
        yield measurer.frame(self.read(frame)[first], pixels[first], at)

    def sample(self) -> Sample:
        header, pixels = self.source.header, self._pixels(shown_pixels)
        if header.stack_axes:
            return *montage(header, self.read, pixels), 1
        return self.read(header.whole), pixels(header.whole), 1

    def _pixels(self, form: Callable[[Image], Array]) -> Callable[[Window], Array]:
        """A function that reads any window of the image, in this form."""
        if isinstance(self._image, Image):
            return form(self._image).__getitem__
        return lambda window: form(self.source.read(window))


class Segmented(NamedTuple):
    levels: Sequence[Segments]
    """One for each of the job's `label_kinds`."""
    settings: Settings
    save_tree: Callable[[Path], None] | None = None


class Workspace(Protocol):
    """An image that is open for work."""

    source: Source
    """Any doubt whether its last band is alpha has been settled."""
    tiles: int

    @property
    def coverage(self) -> Coverage:
        """How much of the image has data."""

    def smooth(self) -> tuple[Header, Settings]:
        """Filter the image. Return a header that decodes the result, and the settings used."""

    def segment(self) -> Segmented:
        """Segment the image."""

    def segments_in(self, labels: Source) -> Segments:
        """Open labels that lie on the image, from an earlier run or from elsewhere."""


class InMemory:
    """The workspace of a plane or a volume that is held whole."""

    def __init__(self, job: Job, source: Source) -> None:
        self._job, self._image = job, source.read()
        self.source, self.tiles = self._image.source, 1

    @property
    def coverage(self) -> Coverage:
        return self._image._coverage

    @cached_property
    def _options(self) -> Settings:
        return self._image._with_options(self._job.method_options)

    def smooth(self) -> tuple[Header, Settings]:
        pixels, settings = smooth_image(self._image.pixels, self._options)
        samples = storing.as_samples(pixels.reshape(self._image._picked.shape), self._image)
        return storing.image_header(self.source).holding(samples, self._image.valid), settings

    def segment(self) -> Segmented:
        if not self._job.needs_tree:
            labels, settings = segment_image(self._image.pixels, self._options)
            return Segmented([self._segments(labels)], settings)
        dropping, options = Dropping.taken_from(self._options)
        chosen = {n: options.pop(n) for n in OF_THE_CUT if n in options}
        tree = image_hierarchy(self._image.pixels, options)
        cuts = [tree.cut(**chosen | each) for each in self._job.levels or [{}]]
        cuts = [dropping.applied(each, renumber="markers" not in chosen) for each in cuts]
        settings = tree.settings | (chosen or detail(tree._plan.settings)) | dropping.settings
        return Segmented(
            [*map(self._segments, cuts)], settings, partial(save_tree, tree, self._image)
        )

    def segments_in(self, labels: Source) -> Segments:
        return self._segments(stored_labels(labels))

    def _segments(self, labels: Array) -> Segments:
        return Segments(self._image, labels.__getitem__)


class InParts:
    """What `InFrames` and `InTiles` share. `side` is about that of the windows that they read."""

    def __init__(self, job: Job, source: Source, folder: Path, side: int) -> None:
        self._job, self._staged = job, partial(staged, side=side, folder=folder)
        self.source = self._staged(source).settled()

    @property
    def _options(self) -> Settings:
        """The checked options. They name no axes, since each window is read as a `Raster`."""
        given = checked(self.source.with_options(self._job.method_options))
        return {name: each for name, each in given.items() if name not in ("axes", "channel_axis")}

    def _smoothed_header(self, read: Callable[[Window], Array]) -> Header:
        """The header to store the smoothed image with. `read` gives any window of its pixels."""
        source, header = self.source, self.source.header

        def decode(window: Window) -> Decoded:
            # The image is read again only if it has an alpha, a mask or nodata to pass on.
            is_masked = header.alpha == "yes" or header.stores_mask or source.nodata_values
            image = source.read(window) if is_masked else None
            return storing.as_samples(read(window), image), image.valid if image else None

        return replace(storing.image_header(source), decode=decode)


def frames_of(header: Header) -> Grid:
    return Grid.regular(header.shape, (1,) * len(header.series_shape) + header.frame_shape)


def stored_labels(labels: Source, window: Window | None = None) -> Array:
    """A file's labels, with 0 where it declares that it has no data."""
    return checked_labels(labels_in(labels.read(window), declared_nodata=True))


def summed(parts: Iterable[Coverage]) -> Coverage:
    return Coverage._make(map(sum, zip(*parts, strict=True)))


def distinct(labels: Array) -> Array:
    return np.unique(Runs.of(labels).labels)
