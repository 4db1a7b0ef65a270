"""The workspace of a series. One frame is in memory at a time, and the results wait on disk."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.workspace import InParts, Segmented, Segments, frames_of, stored_labels, summed
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.source import Coverage, Source
from shiftseg.lattice.windows import Window
from shiftseg.options import Settings
from shiftseg.pipeline.series import run_series
from shiftseg.runtime import progress
from shiftseg.runtime.caching import cached_property
from shiftseg.tiling.mosaic import read_window
from shiftseg.tiling.spill import Spill, Spilled


class InFrames(InParts):
    def __init__(self, job: Job, source: Source, folder: Path) -> None:
        super().__init__(job, source, folder, max(source.header.frame_shape))
        self._grid, self._spill = frames_of(source.header), Spill(folder)
        self.tiles = 1

    @cached_property
    def coverage(self) -> Coverage:
        frames = progress.track(self._grid.tiles, len(self._grid.tiles), "checking")
        return summed(self.source.coverage(frame.core) for frame in frames)

    def smooth(self) -> tuple[Header, Settings]:
        read, settings = self._run()
        return self._smoothed_header(read), settings

    def segment(self) -> Segmented:
        read, settings = self._run()
        return Segmented([Segments(self.source, read)], settings)

    def segments_in(self, labels: Source) -> Segments:
        stored = self._staged(labels, name="labels").settled()
        return Segments(self.source, partial(stored_labels, stored))

    def _run(self) -> tuple[Callable[[Window], Array], Settings]:
        """Segment or smooth every frame. Return a reader of the results, and the settings."""
        header, results = self.source.header, list[Spilled[Array]]()
        series_axes = (None,) * len(header.series_shape)
        settings = run_series(
            lambda index: self.source.read(self._grid.tiles[index].core)._raster,
            lambda frame: results.append(self._spill.put(frame[series_axes])),
            header.series_shape,
            "t" in header.axes,
            self._options,
            self._job.grouping,
        )
        load = lru_cache(1)(lambda index: results[index].load())
        return partial(read_window, self._grid, load), settings
