"""Measuring a file of labels over an image file, and writing the rows that measuring yields."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from shiftseg.batch.staging import staged
from shiftseg.disk.output import check_outputs, check_suffix, explaining_writes, together
from shiftseg.disk.scratch import scratch_folder
from shiftseg.disk.short_names import short_names
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.rasters import formats
from shiftseg.files.reading.band_files import common_name
from shiftseg.files.reading.overlays import places_of
from shiftseg.files.reading.readers import labels_in, open_image, open_over
from shiftseg.files.reading.source import Source
from shiftseg.files.vectors.tables import append_csv
from shiftseg.files.writing.record import describe
from shiftseg.lattice.windows import Halo, Tile
from shiftseg.measure.columns import Table
from shiftseg.measure.segment_tables import (
    Position,
    Rows,
    Wanted,
    in_series,
    measure_in_memory,
    position_of,
)
from shiftseg.options import Settings
from shiftseg.runtime import progress, threads
from shiftseg.tiling.sizes import USUAL_SIDE, choose_grid, tiles_at_once, working_bytes

Writing = Callable[[str], AbstractContextManager[tuple[Path, str]]]
"""Gives, for a kind of output, the place for its draft and the record to store in that."""

_MEMORY_FOR_WHOLE = 4e9


def measure_file(
    labels_path: Path,
    image_paths: Sequence[Path],
    outputs: Mapping[str, Path],
    wanted: Wanted,
    reading: Settings,
    *,
    tile_size: int | None = None,
    overwrite: bool = False,
) -> int:
    """Write `outputs`, by kind, and return the number of rows.

    The image is one file, or a file for each band. `reading` has the options of `open_image`.
    """
    first, *others = image_paths
    image = open_image(image_paths if others else first, **reading)
    whole = open_image(image_paths if others else first, **reading | {"at": None}).header
    labels = open_over(labels_path, whole, places=places_of(reading.get("at") or {}))
    name = common_name(image_paths) if others else short_names({first: 1})[first]
    place = image.header.georeference
    for kind, path in outputs.items():
        if kind == "polygons":
            check_suffix(path, formats.POLYGON_DRIVERS, "polygons")
            formats.module_for(path).check_format(path, place)
        else:
            check_suffix(path, [".csv"], "a table")
    inputs = image.files + labels.files + wanted.files
    check_outputs(list(outputs.values()), inputs=inputs, overwrite=overwrite)
    record = describe({"command": "measure", "given": reading | wanted.record})
    frame_bytes = working_bytes(*image.header.frame_shape, image.header.count)
    with together(overwrite=overwrite) as drafts, ExitStack() as stack:

        @contextmanager
        def writing(kind: str) -> Iterator[tuple[Path, str]]:
            with drafts.writing(outputs[kind]) as draft:
                yield draft, record

        if tile_size is not None or (frame_bytes > _MEMORY_FOR_WHOLE and find_spec("dask")):
            parent = next(iter(outputs.values())).absolute().parent
            stack.enter_context(explaining_writes(parent))
            folder = stack.enter_context(scratch_folder(parent))
            rows = _in_tiles(labels, image, wanted, outputs, tile_size, folder)
        else:
            rows = _in_memory(labels, image, wanted, outputs)
        return sum(len(table["label"]) for table in write_rows(rows, outputs, writing, name, place))


def write_rows(
    rows: Iterable[Rows],
    kinds: Collection[str],
    writing: Writing,
    name: str,
    place: Georeference | None,
) -> Iterator[Table]:
    """Write these kinds of output side by side, and yield the statistics as they are written.

    `name` is for the tables' column `file`. The files are whole only when the iterator has ended.
    """

    def named(table: Table) -> Table:
        return {"file": np.full(len(table["label"]), name, object), **table}

    with ExitStack() as files:
        tables = {
            kind: files.enter_context(writing(kind))[0]
            for kind in ("stats", "adjacency")
            if kind in kinds
        }
        if "polygons" in kinds:
            draft, record = files.enter_context(writing("polygons"))
            writer = formats.module_for(draft).polygon_writer(draft, place, record)
            write_polygons = files.enter_context(writer)
        for table, polygons, adjacency in rows:
            if polygons:
                write_polygons(polygons, table)
            if adjacency:
                append_csv(tables["adjacency"], named(adjacency))
            if "stats" in tables:
                append_csv(tables["stats"], named(table))
            yield named(table)


def _frames(image: Source) -> Iterable[Position]:
    series, shape = image.header.stack_axes.rstrip("z"), image.header.series_shape
    frames = [position_of(series, index) for index in np.ndindex(shape)]
    return progress.track(frames, len(frames), "frames") if series else frames


def _in_memory(
    labels: Source, image: Source, wanted: Wanted, kinds: Collection[str]
) -> Iterator[Rows]:
    """A frame at a time, unless a file can only be decoded whole."""
    if not (image.header.series_shape and image.header.windowed and labels.header.windowed):
        array = labels_in(labels.read(), declared_nodata=True)
        yield from measure_in_memory(array, image.read(), wanted, kinds)
        return
    labels, image = labels.settled(), image.settled()
    for at in _frames(image):
        window = in_series(Tile.whole(image.header.frame_shape).core, at)
        array = labels_in(labels.read(window), declared_nodata=True)
        yield from measure_in_memory(array, image.read(window), wanted, kinds, at=at)


def _in_tiles(
    labels: Source,
    image: Source,
    wanted: Wanted,
    kinds: Collection[str],
    tile_size: int | None,
    folder: Path,
) -> Iterator[Rows]:
    require("dask", "dask")
    from shiftseg.batch.tile_engine import Runner
    from shiftseg.batch.tiled_tables import StoredTile, measure_in_tiles
    from shiftseg.tiling.spill import Spill

    if labels.header.count > 1:  # What a colour stands for depends on the colours in other tiles.
        raise ImageError(f"{labels.path} has several bands, and labels in tiles have one")
    bands, halo = image.header.count, Halo()
    grid = choose_grid((*image.header.frame_shape, bands), halo, tile_size)
    side = max(tile_size or 0, USUAL_SIDE)
    labels, image = staged(labels, side, folder, "labels"), staged(image, side, folder).settled()
    at_once = min(threads.count(), tiles_at_once(grid, halo, bands))
    for at in _frames(image):
        with scratch_folder(folder) as frame_folder:
            runner = Runner(image, grid, Spill(frame_folder), None, at_once)
            tiles = [StoredTile(labels, tile.core, at) for tile in grid.tiles]
            yield from measure_in_tiles(runner, tiles, wanted, kinds, at=at)
