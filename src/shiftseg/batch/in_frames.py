"""The workspace of a series. One frame is in memory at a time, and the results wait on disk."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.staging import scratch_beside, staged
from shiftseg.batch.workspace import (
    Segmented,
    Segments,
    options_for_parts,
    smoothed_header,
    stack_sample,
)
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.label_values import labels_in
from shiftseg.files.reading.readers import open_over
from shiftseg.files.reading.source import Coverage, Source
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Grid, Window, corner_of
from shiftseg.measure.segment_tables import Rows, Wanted, measure_in_memory, position_of
from shiftseg.options import Settings
from shiftseg.pipeline.series import segment_series, smooth_series
from shiftseg.runtime import progress
from shiftseg.tiling.mosaic import read_window
from shiftseg.tiling.spill import Spill, Spilled


@contextmanager
def open_in_frames(job: Job, source: Source) -> Iterator["InFrames"]:
    """Yield the workspace, whose results can be read until the block ends."""
    with scratch_beside(job.outputs[job.main_kind]) as folder:
        yield InFrames(job, source, folder)


class InFrames:
    def __init__(self, job: Job, source: Source, folder: Path) -> None:
        header, self.tiles = source.header, 1
        self._series = len(header.series_shape)
        self._grid = Grid.regular(header.shape, (1,) * self._series + header.frame_shape)
        self._frames = [tile.core for tile in self._grid.tiles]
        self._staged = partial(staged, side=max(header.frame_shape), folder=folder)
        self.source = source = self._staged(source).settled()
        self._given, self._spill = options_for_parts(job, source), Spill(folder)
        parts = map(source.coverage, self._tracked("checking"))
        self.coverage = Coverage._make(map(sum, zip(*parts, strict=True)))
        source.check_coverage(self.coverage)

    def smooth(self) -> tuple[Header, Settings]:
        frames, settings = self._run(smooth_series)
        return smoothed_header(self.source, self._reader(frames)), settings

    def segment(self) -> Segmented:
        frames, settings = self._run(segment_series)
        return Segmented([self._segments(self._reader(frames))], settings)

    def load_segments(self, path: Path) -> Segments:
        stored = self._staged(open_over(path, self.source.header), name="labels")
        return self._segments(lambda window: labels_in(stored.read(window)))

    def _run(self, job: Callable[..., Any]) -> tuple[list[Spilled[Array]], Settings]:
        """Do `segment_series` or `smooth_series` along the last axis of the series."""
        header, results = self.source.header, []
        count, follows = header.series_shape[-1], "t" in header.axes
        for first in range(0, len(self._frames), count):
            settings, frames = job(partial(self._raster, first), count, self._given, follows)
            results += [self._spill.put(frame[(None,) * self._series]) for frame in frames]
        # Series that are unrelated to each other share no estimate.
        return results, settings if count == len(self._frames) else self._given

    def _raster(self, first: int, index: int) -> Raster:
        raster = self.source.read(self._frames[first + index]).raster
        while raster.series_axes:
            raster = raster.item(0)
        return raster

    def _reader(self, frames: Sequence[Spilled[Array]]) -> Callable[[Window], Array]:
        return partial(read_window, self._grid, lru_cache(1)(lambda at: frames[at].load()))

    def _segments(self, read: Callable[[Window], Array]) -> Segments:
        header = self.source.header
        highest = np.reshape([read(frame).max() for frame in self._frames], header.series_shape)
        number = (highest.max(axis=-1) if "t" in header.axes else highest).sum()
        measure, sample = partial(self._measure, read), partial(stack_sample, self.source, read)
        return Segments(int(number), (0, int(highest.max())), read, measure, sample)

    def _measure(
        self, read: Callable[[Window], Array], wanted: Wanted, kinds: Collection[str]
    ) -> Iterator[Rows]:
        letters = self.source.header.axes[: self._series]
        for frame in self._tracked("measuring"):
            at = position_of(letters, corner_of(frame)[: self._series])
            yield from measure_in_memory(read(frame), self.source.read(frame), wanted, kinds, at=at)

    def _tracked(self, what: str) -> Iterator[Window]:
        return progress.track(self._frames, len(self._frames), what)
