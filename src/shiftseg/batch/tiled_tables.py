"""Statistics and polygons of tiled labels, in batches and in order of label.

Each tile measures and outlines its own part of every segment, and shelves those by *batch*: a
range of labels. As labels are in raster order, a batch holds the segments that start in a band of
rows. Each batch is then put together by itself, so no more than a few are ever in memory.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.batch.runner import Runner
from shiftseg.files import vectors
from shiftseg.files.measuring import table_of
from shiftseg.files.source import Source
from shiftseg.lattice.windows import Grid, Tile, Window, corner_of
from shiftseg.regions.rings import Rings, trace
from shiftseg.regions.statistics import RegionSums, measure
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import LabelledTile

_PIXELS_PER_BATCH = 1 << 21
_LABELS_PER_BATCH = 1 << 16


@dataclass(frozen=True)
class TableRequest:
    table: bool
    polygons: bool
    multi: bool
    """Whether a segment may be several polygons."""
    preview_step: int | None


class Part(NamedTuple):
    sums: RegionSums
    rings: Rings | None


class StoredTile(NamedTuple):
    """Like a `LabelledTile`, from the file that an earlier run wrote."""

    source: Source
    core: Window

    def load(self, part: Window = np.s_[:, :]) -> Labels:
        return self.source.decode(self.core)[0][part][..., 0].astype(np.int32)


AnyTile = LabelledTile | StoredTile


class Measured(NamedTuple):
    parts: dict[int, Spilled[Part]]
    """By batch."""
    sample: Spilled[tuple[Labels, Array]] | None
    """For the preview, the labels and pixels on a coarse lattice."""


class TableRows(NamedTuple):
    table: dict[str, Array]
    shapes: Array | None
    """As `vectors.encode` gives them."""


def counts_by_row(runner: Runner, tiles: Sequence[AnyTile]) -> Array:
    """How many segments start before each row, and then how many there are."""
    across = runner.grid.counts[1]
    if isinstance(tiles[0], LabelledTile):
        numbers = [tile.numbers for tile in tiles[::across] if isinstance(tile, LabelledTile)]
        return np.concatenate([*(each.before for each in numbers), [numbers[0].segments]])
    highest = runner.map(_highest_by_row, tiles, "reading labels")
    rows = [np.max(highest[at : at + across], axis=0) for at in range(0, len(tiles), across)]
    return np.maximum.accumulate(np.concatenate([[0], *rows]))


def _highest_by_row(tile: AnyTile) -> Array:
    return np.asarray(tile.load().max(axis=1))


def measure_tiles(
    runner: Runner, tiles: Sequence[AnyTile], counts: Array, wanted: TableRequest
) -> list[Measured]:
    """`counts` is from `counts_by_row`."""
    grid = runner.grid
    job = partial(_measure, runner.source, runner.spill, _batch_starts(grid, counts), wanted)

    def beside(place: int, axis: int, step: int) -> AnyTile | None:
        other = grid.neighbour(place, axis, step)
        return None if other is None else tiles[other]

    items = [
        (tile, tiles[place], [beside(place, axis, step) for axis in (0, 1) for step in (-1, 1)])
        for place, tile in enumerate(grid.tiles)
    ]
    return runner.map(job, items, "measuring")


def batches(
    runner: Runner, measured: Sequence[Measured], wanted: TableRequest
) -> Iterator[TableRows]:
    """At least one batch, even of no segments."""
    parts = defaultdict(list)
    for tile in measured:
        for batch, part in tile.parts.items():
            parts[batch].append(part)
    job = partial(_assemble, runner.source, wanted.multi)
    return runner.stream(job, [parts[batch] for batch in sorted(parts)], "writing tables")


def _batch_starts(grid: Grid, counts: Array) -> Array:
    """The first label of each batch but the first."""
    by_area = counts[:: max(1, _PIXELS_PER_BATCH // grid.shape[1])]
    by_count = np.arange(0, counts[-1], _LABELS_PER_BATCH)
    return np.asarray(np.union1d(by_area, by_count)[1:] + 1)


def _measure(
    source: Source,
    spill: Spill,
    starts: Array,
    wanted: TableRequest,
    item: tuple[Tile, AnyTile, list[AnyTile | None]],
) -> Measured:
    tile, own, neighbours = item
    image, labels, corner = source.read(tile.core), own.load(), corner_of(tile.core)
    sample = None
    if step := wanted.preview_step:
        lattice = np.s_[-corner[0] % step :: step, -corner[1] % step :: step]
        sample = spill.put(
            (labels[lattice].copy(), np.atleast_3d(image.pixels)[lattice][..., :3].copy())
        )
    if not wanted.table:
        return Measured({}, sample)

    framed = _framed(labels, neighbours)
    sums = measure(framed, image.measurable(), corner, framed=True)
    rings = trace(framed, corner, framed=True) if wanted.polygons else None
    numbers, firsts = np.unique(np.searchsorted(starts, sums.label, "right"), return_index=True)
    spans = dict(
        zip(numbers.tolist(), map(slice, firsts, [*firsts[1:], len(sums.label)]), strict=True)
    )
    if corner == (0, 0):
        spans.setdefault(0, slice(0, 0))
    parts = spill.put_all(
        Part(sums.rows(span), rings and rings.rows(span)) for span in spans.values()
    )
    return Measured(dict(zip(spans, parts, strict=True)), sample)


def _framed(labels: Labels, neighbours: Sequence[AnyTile | None]) -> Labels:
    """A tile's labels amid those that touch its sides."""
    framed = np.pad(labels, 1)
    sides = framed[:1, 1:-1], framed[-1:, 1:-1], framed[1:-1, :1], framed[1:-1, -1:]
    facing = np.s_[-1:, :], np.s_[:1, :], np.s_[:, -1:], np.s_[:, :1]
    for side, neighbour, line in zip(sides, neighbours, facing, strict=True):
        if neighbour:
            side[...] = neighbour.load(line)
    return framed


def _assemble(source: Source, multi: bool, kept: Sequence[Spilled[Part]]) -> TableRows:
    parts = [each.load() for each in kept]
    sums = RegionSums.joined([part.sums for part in parts])
    table = table_of(sums, source.band_names, source.header)
    rings = [part.rings for part in parts if part.rings]
    if not rings:
        return TableRows(table, None)
    return TableRows(
        table, vectors.encode(vectors.united(rings), source.header.georeference, multi=multi)
    )
