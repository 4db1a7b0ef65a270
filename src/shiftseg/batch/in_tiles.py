"""The workspace of an image that is too large to hold. Results wait on disk, a tile at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.runner import Runner
from shiftseg.batch.staging import staged
from shiftseg.batch.tiled_tables import AnyTile, StoredTile, counts_by_row, measure_tiles
from shiftseg.batch.workspace import Segments
from shiftseg.errors import FileError, require
from shiftseg.files import storing
from shiftseg.files.header import Decoded, Header
from shiftseg.files.output import explaining_writes
from shiftseg.files.reading import open_labels
from shiftseg.files.scratch import scratch_folder
from shiftseg.files.source import Coverage, Source
from shiftseg.lattice.windows import Window
from shiftseg.limits import check_bands
from shiftseg.options import Settings, checked
from shiftseg.plan import Plan
from shiftseg.runtime import threads
from shiftseg.runtime.workers import connect
from shiftseg.tiling import smoothing
from shiftseg.tiling.engine import Patch
from shiftseg.tiling.mosaic import read_window
from shiftseg.tiling.segmenting import lay_out, segment_tiles
from shiftseg.tiling.sizes import USUAL_SIDE, choose_grid, tiles_at_once
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.surveying import plan_tiles


@contextmanager
def open_in_tiles(job: Job, source: Source, scheduler: str | None) -> Iterator["InTiles"]:
    """Yield the workspace, whose results can be read until the block ends."""
    require("dask", "dask")
    # Beside the main output there is room for the scratch files, and workers can reach them.
    parent = job.outputs[job.main_kind].absolute().parent
    with ExitStack() as stack:
        client = stack.enter_context(connect(scheduler)) if scheduler else None
        stack.enter_context(explaining_writes(parent))
        folder = stack.enter_context(scratch_folder(parent))
        if client:
            _check_shared(client, [*source.files, folder])
        yield InTiles(job, source, folder, client)


class InTiles:
    def __init__(self, job: Job, source: Source, folder: Path, client: Any) -> None:
        tile_size = job.options.get("tile_size")
        self._staged = partial(staged, side=max(tile_size or 0, USUAL_SIDE), folder=folder)
        self.source = source = self._staged(source).settled()
        self._given = checked(source.with_options(job.method_options))
        shape = source.header.height, source.header.width, len(source.picks)
        check_bands(shape[2])
        if job.main_kind == "smoothed":
            self._halo = smoothing.halo_for(self._given, shape[2])
            grid = choose_grid(shape, self._halo, tile_size)
        else:
            grid, self._halo = lay_out(self._given, shape, tile_size)
        at_once = min(threads.count(), tiles_at_once(grid, self._halo, source.header.count))
        self._runner = Runner(source, grid, Spill(folder), client, at_once)
        self.tiles = len(grid.tiles)
        parts = self._runner.map(source.coverage, [tile.core for tile in grid.tiles], "checking")
        self.coverage = Coverage._make(map(sum, zip(*parts, strict=True)))
        source.check_coverage(self.coverage)

    def smooth(self) -> tuple[Header, Settings]:
        runner, source, header = self._runner, self.source, self.source.header
        plan = plan_tiles(runner, self._given, None)
        tiles = runner.on_tiles(_smooth_tile, self._halo, plan, runner.spill, what="smoothing")
        read = self._reader(tiles)

        def decode(window: Window) -> Decoded:
            # The image is read again only if it has an alpha, a mask or nodata to pass on.
            is_masked = header.alpha == "yes" or header.stores_mask or source.nodata_values
            image = source.read(window) if is_masked else None
            return storing.as_samples(read(window), image), image.valid if image else None

        return replace(storing.image_header(source), decode=decode), plan.settings

    def segment(self) -> tuple[Segments, Settings]:
        tiles, settings = segment_tiles(self._runner, self._given)
        return self._segments(tiles, multi=settings.get("connectivity", 1) != 1), settings

    def load_segments(self, path: Path) -> Segments:
        stored = self._staged(open_labels(path), name="labels")
        tiles = [StoredTile(stored, tile.core) for tile in self._runner.grid.tiles]
        return self._segments(tiles, multi=True)  # A user's corrections may have split a segment.

    def _segments(self, tiles: Sequence[AnyTile], *, multi: bool) -> Segments:
        counts = counts_by_row(self._runner, tiles)
        measure = partial(measure_tiles, self._runner, tiles, counts, multi)
        return Segments(int(counts[-1]), self._reader(tiles), measure)

    def _reader(self, tiles: Sequence[AnyTile | Spilled[Array]]) -> Callable[[Window], Array]:
        load = lru_cache(4)(lambda place: tiles[place].load())
        return partial(read_window, self._runner.grid, load)


def _smooth_tile(patch: Patch, plan: Plan, spill: Spill) -> Spilled[Array]:
    return spill.put(smoothing.smooth_tile(patch, plan))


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
