"""The workspace of a series. One frame is in memory at a time, and the results wait on disk."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.staging import staged
from shiftseg.batch.workspace import (
    Census,
    Segmented,
    Segments,
    distinct,
    options_for_parts,
    smoothed_header,
    stack_sample,
    stored_labels,
    summed,
)
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.handed_in import paired
from shiftseg.files.reading.source import Coverage, Source
from shiftseg.lattice.windows import Grid, Window
from shiftseg.measure.frames import Position, Rows, in_series, over_frames
from shiftseg.measure.segment_tables import Wanted, measure_in_memory
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.series import run_series
from shiftseg.runtime import progress
from shiftseg.tiling.mosaic import read_window
from shiftseg.tiling.spill import Spill, Spilled


class InFrames:
    def __init__(self, job: Job, source: Source, folder: Path) -> None:
        header, self.tiles = source.header, 1
        self._series = len(header.series_shape)
        self._grid = Grid.regular(header.shape, (1,) * self._series + header.frame_shape)
        self._frames = [tile.core for tile in self._grid.tiles]
        self._staged = partial(staged, side=max(header.frame_shape), folder=folder)
        self.source = self._staged(source).settled()
        self._job, self._spill = job, Spill(folder)

    @cached_property
    def coverage(self) -> Coverage:
        frames = progress.track(self._frames, len(self._frames), "checking")
        return summed(map(self.source.coverage, frames))

    def smooth(self) -> tuple[Header, Settings]:
        read, settings = self._run(None)
        return smoothed_header(self.source, read), settings

    def segment(self) -> Segmented:
        read, settings = self._run(self._job.options.get("grouping", DEFAULT_GROUPING))
        return Segmented([self._segments(read)], settings)

    def segments_in(self, labels: Source) -> Segments:
        return self._segments(partial(stored_labels, self._staged(labels, name="labels").settled()))

    def _run(self, grouping: str | None) -> tuple[Callable[[Window], Array], Settings]:
        """Segment or smooth every frame. Return what reads the results, and the settings."""
        header, results = self.source.header, list[Spilled[Array]]()
        settings = run_series(
            lambda index: self.source.read(self._frames[index])._raster,
            lambda frame: results.append(self._spill.put(frame[(None,) * self._series])),
            header.series_shape,
            "t" in header.axes,
            options_for_parts(self._job, self.source),
            grouping,
        )
        load = lru_cache(1)(lambda index: results[index].load())
        return partial(read_window, self._grid, load), settings

    def _segments(self, read: Callable[[Window], Array]) -> Segments:
        measure, sample = partial(self._measure, read), partial(stack_sample, self.source, read)
        return Segments(cache(partial(self._census, read)), read, measure, sample)

    def _census(self, read: Callable[[Window], Array]) -> Census:
        header = self.source.header
        length, number, highest = header.series_shape[-1] if "t" in header.axes else 1, 0, 0
        for first in range(0, len(self._frames), length):
            seen = set[int]()
            for frame in self._frames[first : first + length]:
                seen.update(distinct(read(frame)).tolist())
            number, highest = number + len(seen - {0}), max(highest, *seen)
        return Census(number, (0, highest))

    def _measure(
        self, read: Callable[[Window], Array], wanted: Wanted, kinds: Collection[str]
    ) -> Iterator[Rows]:
        header = self.source.header

        def of_frame(at: Position) -> Iterator[Rows]:
            frame = in_series(header.whole[self._series :], at)
            pair = paired(read(frame), self.source.read(frame))
            return measure_in_memory(pair, wanted, kinds, at)

        return over_frames(of_frame, header)
