"""Where a job's pixels and labels come from: memory here, or else `in_tiles` or `in_frames`.

This is all that differs between the three. `one_file` writes the outputs from any of them.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch import nuclei
from shiftseg.batch.job import Job
from shiftseg.batch.trees import save_tree
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.reading.handed_in import paired
from shiftseg.files.reading.readers import labels_in
from shiftseg.files.reading.source import Coverage, Image, Source
from shiftseg.files.writing import storing
from shiftseg.lattice.windows import Window
from shiftseg.measure.frames import Rows
from shiftseg.measure.segment_tables import Wanted, measure_in_memory
from shiftseg.options import OF_THE_CUT, Settings, checked, detail
from shiftseg.pictures.segments import shown_pixels
from shiftseg.pictures.stacks import montage
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.segmenting import Segmentation, image_hierarchy, segment_image, smooth_image
from shiftseg.regions.statistics import Runs

Sample = tuple[Array, Array, int]
"""For the preview: a plane of labels and of pixels, at every n-th row and column, and that n."""


class Census(NamedTuple):
    number: int
    """How many segments there are. One that is followed through frames counts once."""
    span: tuple[int, int]
    """The lowest label and the highest."""

    @classmethod
    def of(cls, labels: Array) -> "Census":
        """Labels need not run from 1 to N: markers have their own, and a user may erase some."""
        found = distinct(labels)
        return cls(int(np.count_nonzero(found)), (int(found[0]), int(found[-1])))


class Segments(NamedTuple):
    census: Callable[[], Census]
    read: Callable[[Window], Array]
    """Gives the labels of a window."""
    measure: Callable[[Wanted, Collection[str]], Iterable[Rows]]
    """Gives the rows for some of the outputs "stats", "polygons" and "adjacency"."""
    sample: Callable[[], Sample]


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
        """How much of it has data."""

    def smooth(self) -> tuple[Header, Settings]:
        """Filter the image. Return a header that decodes the result, and the settings used."""

    def segment(self) -> Segmented:
        """Segment the image."""

    def segments_in(self, labels: Source) -> Segments:
        """Open labels that lie on the image, from an earlier run or from elsewhere."""


class InMemory:
    """The workspace of a plane or a volume that is held whole."""

    def __init__(self, job: Job, source: Source) -> None:
        self._job, self._image = job, (image := source.read())
        self.source, self.tiles = image.source, 1

    @property
    def coverage(self) -> Coverage:
        return self._image._coverage

    @cached_property
    def _nuclei(self) -> Segmentation | None:
        if (bands := self._job.options.get("nuclei")) is None:
            return None
        return nuclei.nuclei_in(self._image, bands, self._job.method_options)

    @cached_property
    def _options(self) -> Settings:
        given = self._job.method_options
        if self._nuclei:
            given = nuclei.growing_from(self._nuclei, given)
        return self._image._with_options(given)

    def smooth(self) -> tuple[Header, Settings]:
        pixels, settings = smooth_image(self._image.pixels, self._options)
        samples = storing.as_samples(pixels.reshape(self._image._picked.shape), self._image)
        return storing.image_header(self.source).holding(samples, self._image.valid), settings

    def segment(self) -> Segmented:
        if not self._job.needs_tree:
            labels, settings = segment_image(self._image.pixels, self._options)
            settings = nuclei.both_settings(settings, self._nuclei) if self._nuclei else settings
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
        census, shown = cache(partial(Census.of, labels)), labels
        measure = partial(_measure, labels, self._image)
        if self._job.grows_cells:
            in_nucleus = (self._options["markers"] != 0) & (labels != 0)
            measure = partial(nuclei.measure_cells, labels, in_nucleus, self._image)
            shown = 2 * labels.astype(np.int64) + in_nucleus
        return Segments(census, labels.__getitem__, measure, partial(self._sample, shown))

    def _sample(self, labels: Array) -> Sample:
        header, pixels = self.source.header, shown_pixels(self._image)
        if header.stack_axes:
            labels, pixels = montage(header, labels.__getitem__, pixels.__getitem__)
        return labels, pixels, 1


def _measure(labels: Array, image: Image, wanted: Wanted, kinds: Collection[str]) -> Iterator[Rows]:
    return measure_in_memory(paired(labels, image), wanted, kinds)


def distinct(labels: Array) -> Array:
    return np.unique(Runs.of(labels).labels)


def stored_labels(labels: Source, window: Window | None = None) -> Array:
    """A file's labels, with 0 where it declares that it has no data."""
    found = labels_in(labels.read(window), declared_nodata=True)
    return found.filled(0) if hasattr(found, "filled") else found


def summed(parts: Iterable[Coverage]) -> Coverage:
    return Coverage._make(map(sum, zip(*parts, strict=True)))


def options_for_parts(job: Job, source: Source) -> Settings:
    """The checked options for the rasters that `Image._raster` makes of an image's windows."""
    given = checked(source.with_options(job.method_options))
    return {name: value for name, value in given.items() if name not in ("axes", "channel_axis")}


def smoothed_header(source: Source, read: Callable[[Window], Array]) -> Header:
    """A header that decodes what `read` gives of a smoothed image, as it is to be stored."""
    header = source.header

    def decode(window: Window) -> Decoded:
        # The image is read again only if it has an alpha, a mask or nodata to pass on.
        is_masked = header.alpha == "yes" or header.stores_mask or source.nodata_values
        image = source.read(window) if is_masked else None
        return storing.as_samples(read(window), image), image.valid if image else None

    return replace(storing.image_header(source), decode=decode)


def stack_sample(source: Source, labels: Callable[[Window], Array]) -> Sample:
    """The preview's sample of a stack that is read by windows."""
    return *montage(source.header, labels, lambda window: shown_pixels(source.read(window))), 1
