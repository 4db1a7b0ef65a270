"""The workspace of an image that is too large to hold. Results wait on disk, a tile at a time."""

import os
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.staging import staged
from shiftseg.batch.tile_engine import Runner
from shiftseg.batch.tiled_tables import (
    AnyTile,
    StoredTile,
    highest_label,
    measure_in_tiles,
    preview_sample,
)
from shiftseg.batch.workspace import (
    Census,
    Segmented,
    Segments,
    options_for_parts,
    smoothed_header,
    stack_sample,
    summed,
)
from shiftseg.disk.scratch import scratch_folder
from shiftseg.errors import FileError, ImageError
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.source import Coverage, Source
from shiftseg.lattice.windows import Halo, Window
from shiftseg.limits import check_bands
from shiftseg.measure.frames import Position, Rows, over_frames
from shiftseg.measure.segment_tables import Wanted
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.plan import Plan
from shiftseg.runtime import threads
from shiftseg.tiling.mosaic import read_window
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.sizes import USUAL_SIDE, choose_grid, tiles_at_once
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.surveying import plan_tiles
from shiftseg.tiling.tiled_jobs import lay_out, segment_tiles, smooth_tile

_USUAL_BLOCK = 128


class InTiles:
    def __init__(self, job: Job, source: Source, folder: Path, client: Any) -> None:
        """`client` is that of a cluster, if the tiles are not for this machine's threads."""
        if client:
            _check_shared(client, [*source.files, folder])
        tile_size = job.options.get("tile_size")
        usual = _USUAL_BLOCK if "z" in source.header.stack_axes else USUAL_SIDE
        self._staged = partial(staged, side=max(tile_size or 0, usual), folder=folder)
        self.source = source = self._staged(source).settled()
        self._given = options_for_parts(job, source)
        shape = (*source.header.frame_shape, len(source.picks))
        check_bands(shape[-1])
        if job.main_kind in ("labels", "smoothed"):
            grouping = self._given.get("grouping", DEFAULT_GROUPING)
            grid, self._halo = lay_out(
                self._given, grouping if job.main_kind == "labels" else None, shape, tile_size
            )
        else:
            grid, self._halo = choose_grid(shape, Halo(), tile_size), Halo()
        at_once = min(threads.count(), tiles_at_once(grid, self._halo, source.header.count))
        self._runner, self._folder = Runner(source, grid, Spill(folder), client, at_once), folder
        self.tiles = len(grid.tiles)

    @cached_property
    def coverage(self) -> Coverage:
        cores = [tile.core for tile in self._runner.grid.tiles]
        return summed(self._runner.map(self.source.coverage, cores, "checking"))

    def smooth(self) -> tuple[Header, Settings]:
        runner = self._runner
        plan = plan_tiles(runner, self._given, None)
        tiles = runner.on_tiles(_smooth_tile, self._halo, plan, runner.spill, what="smoothing")
        return smoothed_header(self.source, self._reader(tiles)), plan.settings

    def segment(self) -> Segmented:
        tiles, settings = segment_tiles(self._runner, self._given)
        multi = settings.get("connectivity", 1) != 1
        return Segmented([self._segments(tiles, multi=multi)], settings)

    def segments_in(self, labels: Source) -> Segments:
        if labels.header.count > 1:  # What a colour stands for depends on those in other tiles.
            raise ImageError(f"{labels.path} has several bands, and labels in tiles have one")
        stored = self._staged(labels, name="labels")
        tiles = [StoredTile(stored, tile.core) for tile in self._runner.grid.tiles]
        segments = self._segments(tiles, multi=True)  # A segment may be in several pieces.
        if self.source.header.series_shape:
            return segments._replace(measure=partial(self._measure_frames, tiles))
        return segments

    def _measure_frames(
        self, tiles: Sequence[StoredTile], wanted: Wanted, kinds: Collection[str]
    ) -> Iterator[Rows]:
        """Measure a series of large frames. No other job works on a series in tiles."""
        runner = copy(self._runner)

        def of_frame(at: Position) -> Iterator[Rows]:
            with scratch_folder(self._folder) as folder:
                runner.spill, frame = Spill(folder), [tile._replace(at=at) for tile in tiles]
                yield from measure_in_tiles(runner, frame, wanted, kinds, at=at)

        return over_frames(of_frame, self.source.header)

    def _segments(self, tiles: Sequence[AnyTile], *, multi: bool) -> Segments:
        runner, reader = self._runner, cache(partial(self._reader, tiles))

        def read(window: Window) -> Array:
            return reader()(window)

        @cache
        def census() -> Census:
            highest = highest_label(runner, tiles)
            return Census(highest, (0, highest))

        measure = partial(measure_in_tiles, runner, tiles, multi=multi)
        sample = partial(preview_sample, runner, tiles)
        if self.source.header.stack_axes:
            sample = partial(stack_sample, self.source, read)
        return Segments(census, read, measure, sample)

    def _reader(self, tiles: Sequence[AnyTile | Spilled[Array]]) -> Callable[[Window], Array]:
        grid = self._runner.grid
        if not self.source.header.stack_axes:
            return partial(read_window, grid, lru_cache(4)(lambda place: tiles[place].load()))
        # Files are written slice by slice, and each slice would unpack a whole layer of blocks.
        files = self._runner.map(partial(_unpacked, self._folder), tiles, "unpacking")
        return partial(read_window, grid, lambda place: np.load(files[place], mmap_mode="r"))


def _smooth_tile(patch: Patch, plan: Plan, spill: Spill) -> Spilled[Array]:
    return spill.put(smooth_tile(patch, plan))


def _unpacked(folder: Path, tile: AnyTile | Spilled[Array]) -> Path:
    np.save(path := folder / f"{uuid.uuid4().hex}.npy", tile.load())
    return path


def _check_shared(client: Any, paths: list[Path]) -> None:
    places = [path.absolute() for path in paths if path.exists()]
    for worker, missing in client.run(_unreadable, places, on_error="ignore").items():
        if missing:
            raise FileError(
                f"the worker at {worker} cannot see {missing[0]}: keep the image and the output "
                "on a file system that all workers share, under the same path"
            )


def _unreadable(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not os.access(path, os.R_OK)]
