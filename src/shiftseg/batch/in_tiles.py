"""The workspace of an image that is too large to hold. Results wait on disk, a tile at a time."""

import math
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.tile_engine import Runner
from shiftseg.batch.tiled_tables import AnyTile, StoredTile, measure_in_tiles
from shiftseg.batch.workspace import Census, InParts, Sample, Segmented, Segments, distinct, summed
from shiftseg.disk.array_files import mapped
from shiftseg.disk.scratch import scratch_folder
from shiftseg.errors import FileError, ImageError
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.source import Coverage, Source
from shiftseg.lattice.windows import Halo, Tile, Window
from shiftseg.limits import check_bands
from shiftseg.measure.frames import Position, Rows
from shiftseg.measure.segment_tables import Measurer
from shiftseg.options import Settings
from shiftseg.pictures.segments import shown_pixels
from shiftseg.plan import Plan
from shiftseg.runtime import threads
from shiftseg.runtime.caching import cached_property
from shiftseg.tiling.mosaic import read_window
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.sizes import USUAL_SIDE, choose_grid, tiles_at_once
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import LabelledTile
from shiftseg.tiling.surveying import plan_tiles
from shiftseg.tiling.tiled_jobs import lay_out, segment_tiles, smooth_tile

_USUAL_BLOCK = 128  # like `USUAL_SIDE`, for a volume
_PREVIEW_SIDE = 2048


class InTiles(InParts):
    def __init__(self, job: Job, source: Source, folder: Path, client: Any) -> None:
        """`client` is a Dask cluster's client, or None to work on this machine's threads."""
        if client:
            _check_shared(client, [*source.files, folder])
        tile_size = job.options.get("tile_size")
        usual = _USUAL_BLOCK if "z" in source.header.stack_axes else USUAL_SIDE
        super().__init__(job, source, folder, max(tile_size or 0, usual))
        header, self._halo = self.source.header, Halo()
        shape = (*header.frame_shape, len(self.source.picks))
        check_bands(shape[-1])
        if job.main_kind in ("labels", "smoothed"):
            grid, self._halo = lay_out(self._options, job.grouping, shape, tile_size)
        else:
            grid = choose_grid(shape, self._halo, tile_size)
        at_once = min(threads.count(), tiles_at_once(grid, self._halo, header.count))
        self._runner = Runner(self.source, grid, folder, client, at_once)
        self.tiles = len(grid.tiles)

    @cached_property
    def coverage(self) -> Coverage:
        cores = [tile.core for tile in self._runner.grid.tiles]
        return summed(self._runner.map(self.source.coverage, cores, "checking"))

    def smooth(self) -> tuple[Header, Settings]:
        runner = self._runner
        plan = plan_tiles(runner, self._options, None)
        tiles = runner.on_tiles(_smooth_tile, self._halo, plan, runner.spill, what="smoothing")
        return self._smoothed_header(_reader(runner, tiles)), plan.settings

    def segment(self) -> Segmented:
        tiles, settings = segment_tiles(self._runner, self._options)
        connected = settings.get("connectivity", 1) == 1
        return Segmented([_TiledSegments(self._runner, tiles, connected)], settings)

    def segments_in(self, labels: Source) -> Segments:
        if labels.header.count > 1:  # What a colour stands for depends on those in other tiles.
            raise ImageError(f"{labels.path} has several bands, and labels in tiles have one")
        stored = self._staged(labels, name="labels")
        tiles = [StoredTile(stored, tile.core) for tile in self._runner.grid.tiles]
        return _TiledSegments(self._runner, tiles, connected=False)


class _TiledSegments(Segments):
    """Labels that are kept as tiles. With `connected`, each is known to be in one piece."""

    def __init__(self, runner: Runner, tiles: Sequence[AnyTile], connected: bool) -> None:
        # A volume's reader unpacks every tile, and measuring needs none, so it is made on demand.
        reader = cache(partial(_reader, runner, tiles))
        super().__init__(runner.source, lambda window: reader()(window))
        self._runner, self._tiles, self._connected = runner, tiles, connected

    @cached_property
    def census(self) -> Census:
        if isinstance(first := self._tiles[0], LabelledTile) and not first.changes:
            return Census(first.numbers.segments, 0, first.numbers.segments)
        return Census.of([self._runner.map(_distinct, self._tiles, "reading labels")])

    def _measure_frame(self, measurer: Measurer, at: Position) -> Iterator[Rows]:
        # A series is in tiles only when it is measured, so its labels are from a file.
        tiles = [cast(StoredTile, tile)._replace(at=at) if at else tile for tile in self._tiles]
        with scratch_folder(self._runner.folder) as folder:
            runner = replace(self._runner, folder=folder)
            yield from measure_in_tiles(runner, tiles, measurer, self._connected, at)

    def sample(self) -> Sample:
        if self.source.header.stack_axes:
            return super().sample()
        grid, across = self._runner.grid, self._runner.grid.counts[1]
        step = math.ceil(max(grid.shape) / _PREVIEW_SIDE)
        calls = list(zip(grid.tiles, self._tiles, strict=True))
        samples = self._runner.each(partial(_sample, self.source, step), calls, "previewing")

        def side_by_side(parts: Sequence[Array]) -> Array:
            rows = (parts[first : first + across] for first in range(0, len(parts), across))
            return np.ma.vstack([*map(np.ma.hstack, rows)])

        labels, pixels = map(side_by_side, zip(*samples, strict=True))
        return labels, pixels, step


def _reader(runner: Runner, tiles: Sequence[AnyTile]) -> Callable[[Window], Array]:
    """A function that reads any window of the tiles."""
    if not runner.source.header.stack_axes:
        return partial(read_window, runner.grid, lru_cache(4)(lambda place: tiles[place].load()))
    # A volume is written slice by slice, and each slice would decompress a whole layer of tiles.
    # So each tile is decompressed once, into a file.
    files = runner.map(partial(_unpacked, runner.folder), tiles, "unpacking")
    return partial(read_window, runner.grid, lambda place: mapped(files[place]))


def _distinct(tile: AnyTile) -> Array:
    return distinct(tile.load())


def _sample(source: Source, step: int, tile: Tile, labels: AnyTile) -> tuple[Array, Array]:
    picked = tuple(slice(-side.start % step, None, step) for side in tile.core)
    return labels.load()[picked].copy(), shown_pixels(source.read(tile.core))[picked].copy()


def _smooth_tile(patch: Patch, plan: Plan, spill: Spill) -> Spilled[Array]:
    return spill.put(smooth_tile(patch, plan))


def _unpacked(folder: Path, tile: AnyTile) -> Path:
    path = folder / f"{uuid.uuid4().hex}.npy"
    np.save(path, tile.load())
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
