"""Learning from the samples on some image files, and classifying each, whole or in tiles.

The classifier works on *cells*: small regions of the image, each with its own features.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.classifying.class_files import ClassFiles
from shiftseg.batch.job import Job, Outcome
from shiftseg.batch.output_files import check_formats
from shiftseg.batch.staging import scratch_beside, staged
from shiftseg.batch.targets import Batch
from shiftseg.batch.workspace import summed
from shiftseg.classifying.classifier import Classifier, Examples, load_classifier
from shiftseg.classifying.described_cells import Cells, Recipe
from shiftseg.classifying.samples import Marks, keys_named_in
from shiftseg.disk.output import check_inputs_spared
from shiftseg.errors import ElsewhereError, ImageError, OptionError, ShiftsegError
from shiftseg.files.reading.class_maps import ClassMap, files_of, open_classes
from shiftseg.files.reading.source import Coverage, Source
from shiftseg.lattice.windows import Grid, Tile, Window, within
from shiftseg.measure.columns import Table
from shiftseg.runtime import progress
from shiftseg.runtime.caching import cached_property
from shiftseg.tiling.sizes import check_tile_size, working_bytes

_MEMORY_FOR_WHOLE = 2e9  # bytes for segmenting. Describing the cells takes as much again.
_SIDES = {2: 1536, 3: 144}  # The side of a tile, by the number of dimensions.
_HALOS = {2: 96, 3: 24}  # Each is a multiple of the coarsest grid on which cells are described.


class Teaching(NamedTuple):
    """The options that say what the classes are. Either `samples` or `classifier` is given."""

    samples: Path | None
    classifier: Path | None
    check: Path | None
    class_field: str | None


class Classifying:
    """Jobs of `classify`, with the classifier that has been learnt or loaded for all of them."""

    def __init__(self, batch: Batch, teaching: Teaching, others: Iterable[Path]) -> None:
        """`others` are further outputs, which the caller writes."""
        self._jobs, self._teaching, stored = batch.jobs, teaching, teaching.classifier
        read = [stored] if stored else [*files_of(teaching.samples)]
        read += files_of(teaching.check)
        overwrite = batch.jobs[0].overwrite
        self._written = batch.checked_outputs(overwrite=overwrite, inputs=read, others=others)
        self._last: tuple[Job, Window, Cells] | None = None
        self.classifier = load_classifier(stored) if stored else self._learn_from_samples()
        self.confusion = np.zeros((len(self.classifier._legend.names),) * 2, np.int64)
        """Counts the pixels of `check`. The row is the true class, and the column the found one."""

    def run(self, job: Job) -> Outcome:
        try:
            return Outcome(job, table=self._classify(job), written=job.outputs)
        except ShiftsegError as error:
            return Outcome(job, error)

    def _learn_from_samples(self) -> Classifier:
        examples, named, recipe = list[Examples](), set[object](), None
        for job in self._jobs:
            with ExitStack() as stack:
                try:
                    image = stack.enter_context(self._opened(job))
                except ShiftsegError:
                    if len(self._jobs) == 1:
                        raise
                    continue  # It fails again when its turn comes, and the others go on.
                if not (samples := self._samples_on(image, self._teaching.samples)):
                    continue
                named |= keys_named_in(samples)
                counts = [len(Marks.of(samples, tile.core).places) for tile in image.tiles]
                # The first tile settles the recipe for all cells, so it is that with most samples.
                for index in np.argsort(counts)[::-1][: np.count_nonzero(counts)]:
                    window = image.around(image.tiles[index])
                    if cells := self._cells(image, window, recipe):
                        examples.append(Examples.of(cells, Marks.of(samples, window)))
                        recipe = cells.recipe
        if not recipe:
            raise ImageError(f"no sample of {self._teaching.samples} lies on a pixel with data")
        return Classifier._learn(examples, named, recipe)

    def _classify(self, job: Job) -> Table:
        with self._opened(job) as image:
            files = ClassFiles(job, image.source.header, self.classifier._legend, image.folder)
            samples = self._samples_on(image, self._teaching.samples)
            check = self._samples_on(image, self._teaching.check)
            for tile in progress.track(image.tiles, len(image.tiles), "classifying"):
                window = image.around(tile)
                if not (cells := self._cells(image, window, self.classifier._recipe)):
                    continue
                marks = Marks.of(samples, window) if samples else None
                numbers, confidence = self.classifier._apply(cells, marks)
                core = within(tile.core, window)
                files.put(tile.core, numbers[core], confidence[core])
                if check:  # Only the core counts, and of that only pixels that were not samples.
                    unseen = np.zeros_like(numbers)
                    unseen[core] = numbers[core]
                    unseen.put(marks.places if marks else [], 0)
                    self._count(Marks.of(check, window), unseen)
            return files.write()

    def _count(self, truth: Marks, numbers: Array) -> None:
        rows, found = self.classifier._legend.indices(truth.keys), numbers.take(truth.places)
        np.add.at(self.confusion, (rows[found != 0], found[found != 0] - 1), 1)

    @contextmanager
    def _opened(self, job: Job) -> Iterator["_Image"]:
        source = job.open_image()
        check_inputs_spared(self._written, source.files)
        source.header.check_one(f"{job.path}: classify takes one plane or volume", "z")
        if "polygons" in job.outputs:
            source.header.check_one(f"{job.path}: polygons are of one plane")
        check_formats(job.outputs, source.header)
        with scratch_beside(job.outputs["classes"]) as folder:
            yield _Image(job, source, folder)

    def _samples_on(self, image: "_Image", path: Path | None) -> ClassMap | None:
        """Open samples on an image's grid. For an image of a batch that they miss, return None."""
        if not path:
            return None
        header, is_alone = image.source.header, len(self._jobs) == 1
        if not (is_alone or header.georeference):
            raise OptionError(
                f"{image.job.path} is on no map, so {path} cannot say which image it marks: "
                "run that one with --save-classifier, and the others with --classifier"
            )
        try:
            return open_classes(path, "samples", self._teaching.class_field, header, every=True)
        except ElsewhereError:
            if is_alone:
                raise
            return None

    def _cells(self, image: "_Image", window: Window, recipe: Recipe | None) -> Cells | None:
        """The cells of a window, or None if it has no data. The last window's are reused."""
        if self._last and self._last[0] is image.job and self._last[1] == window:
            return self._last[2]
        self._last = None  # This frees the last cells before new ones are made.
        pixels = image.source.read(window)
        if not pixels._raster.valid.any():  # A pixel in no zone of `within` has no data either.
            image.source.check_coverage(image.coverage)
            return None
        options = image.job.method_options
        if len(image.tiles) > 1 and "n_segments" in options | (recipe.settings if recipe else {}):
            raise OptionError("n_segments would count in each tile: give level in its place")
        self._last = image.job, window, Cells.of(pixels, options, image.source, recipe)
        return self._last[2]


class _Image:
    """A job's image with its tiles, of which a small image has one. `folder` is for scratch."""

    def __init__(self, job: Job, source: Source, folder: Path) -> None:
        shape, side = source.header.shape, job.options.get("tile_size")
        if side is not None:
            check_tile_size(side)
        elif working_bytes(*shape, source.header.count) > _MEMORY_FOR_WHOLE:
            side = _SIDES[len(shape)]
        self.job, self.folder, self.tiles = job, folder, Grid.regular(shape, side or shape).tiles
        self.source = (staged(source, max(side, 1024), folder) if side else source).settled()

    @cached_property
    def coverage(self) -> Coverage:
        return summed(self.source.coverage(tile.core) for tile in self.tiles)

    def around(self, tile: Tile) -> Window:
        halo = _HALOS[len(tile.core)]
        return tile.grown(halo, halo, halo)
