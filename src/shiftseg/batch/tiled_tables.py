"""Statistics, polygons and a preview's sample, of labels that are kept as tiles.

Each tile measures and outlines its own part of every segment, and spills those parts by *group*: a
range of labels. As labels are in raster order, a group holds the segments that start in a band of
rows. Each group is then put together by itself, so no more than a few are ever in memory.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.batch.runner import Runner
from shiftseg.batch.workspace import Measurements, Rows
from shiftseg.files.measuring import table_of
from shiftseg.files.source import Source
from shiftseg.lattice.windows import Grid, Window, corner_of
from shiftseg.pictures.segments import shown_pixels
from shiftseg.regions.rings import Rings, trace
from shiftseg.regions.statistics import RegionSums, measure
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import LabelledTile

_PIXELS_PER_GROUP = 1 << 21
_LABELS_PER_GROUP = 1 << 16
_PREVIEW_SIDE = 2048

_Part = Spilled[tuple[RegionSums, Rings | None]]
"""The sums and outlines of what one tile holds of one group's segments."""


class StoredTile(NamedTuple):
    """A tile of the labels that an earlier run wrote. It loads like a `LabelledTile`."""

    source: Source
    core: Window

    def load(self, part: Window = np.s_[:, :]) -> Labels:
        return self.source.decode(self.core)[0][part][..., 0].astype(np.int32)


AnyTile = LabelledTile | StoredTile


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
    runner: Runner, tiles: Sequence[AnyTile], counts: Array, multi: bool, kinds: Collection[str]
) -> Measurements:
    """Measure for these `kinds` of output, in one pass over the image.

    `counts` is from `counts_by_row`, and `multi` says whether a segment may be in several pieces.
    """
    grid, step = runner.grid, math.ceil(max(runner.grid.shape) / _PREVIEW_SIDE)

    def with_neighbours(place: int) -> tuple[Window, AnyTile, list[AnyTile | None]]:
        around = [grid.neighbour(place, axis, way) for axis in (0, 1) for way in (-1, 1)]
        neighbours = [None if other is None else tiles[other] for other in around]
        return grid.tiles[place].core, tiles[place], neighbours

    task = partial(_measure, runner.source, runner.spill, _group_starts(grid, counts), kinds, step)
    measured = runner.map(task, [*map(with_neighbours, range(len(tiles)))], "measuring")
    groups = defaultdict(list)
    for parts, _ in measured:
        for group, part in parts.items():
            groups[group].append(part)
    assemble = partial(_assemble, runner.source, multi)
    rows = runner.stream(assemble, [groups[group] for group in sorted(groups)], "writing tables")
    if "preview" not in kinds:
        return Measurements(rows, None)
    labels, pixels = zip(*(sample.load() for _, sample in measured), strict=True)
    return Measurements(rows, (_side_by_side(labels, grid), _side_by_side(pixels, grid), step))


def _group_starts(grid: Grid, counts: Array) -> Array:
    """The first label of each group but the first."""
    by_area = counts[:: max(1, _PIXELS_PER_GROUP // grid.shape[1])]
    by_count = np.arange(0, counts[-1], _LABELS_PER_GROUP)
    return np.asarray(np.union1d(by_area, by_count)[1:] + 1)


def _side_by_side(parts: Sequence[Array], grid: Grid) -> Array:
    across = grid.counts[1]
    return np.ma.vstack(
        [np.ma.hstack(parts[at : at + across]) for at in range(0, len(parts), across)]
    )


def _measure(
    source: Source,
    spill: Spill,
    starts: Array,
    kinds: Collection[str],
    step: int,
    item: tuple[Window, AnyTile, list[AnyTile | None]],
) -> tuple[dict[int, _Part], Spilled[tuple[Labels, Array]] | None]:
    """One tile's parts by group, and its labels and pixels at every `step`-th row and column."""
    core, own, neighbours = item
    image, labels, corner = source.read(core), own.load(), corner_of(core)
    sample = None
    if "preview" in kinds:
        picked = np.s_[-corner[0] % step :: step, -corner[1] % step :: step]
        colors = shown_pixels(image)[picked]
        sample = spill.put((labels[picked].copy(), colors.copy()))
    if "stats" not in kinds:
        return {}, sample

    framed = _framed(labels, neighbours)
    sums = measure(framed, image.measurable(), corner, framed=True)
    rings = trace(framed, corner, framed=True) if "polygons" in kinds else None
    groups, firsts = np.unique(np.searchsorted(starts, sums.label, "right"), return_index=True)
    stops = [*firsts[1:], len(sums.label)]
    spans = dict(zip(groups.tolist(), map(slice, firsts, stops), strict=True))
    if corner == (0, 0):  # An image without segments still needs one group, for the columns' names.
        spans.setdefault(0, slice(0, 0))
    parts = spill.put_all((sums.rows(span), rings and rings.rows(span)) for span in spans.values())
    return dict(zip(spans, parts, strict=True)), sample


def _framed(labels: Labels, neighbours: Sequence[AnyTile | None]) -> Labels:
    """A tile's labels, in a frame of the neighbours' labels that touch its sides."""
    framed = np.pad(labels, 1)
    sides = framed[:1, 1:-1], framed[-1:, 1:-1], framed[1:-1, :1], framed[1:-1, -1:]
    facing = np.s_[-1:, :], np.s_[:1, :], np.s_[:, -1:], np.s_[:, :1]
    for side, neighbour, line in zip(sides, neighbours, facing, strict=True):
        if neighbour:
            side[...] = neighbour.load(line)
    return framed


def _assemble(source: Source, multi: bool, parts: Sequence[_Part]) -> Rows:
    """Put one group's segments together from their parts."""
    sums, rings = zip(*(part.load() for part in parts), strict=True)
    table = table_of(RegionSums.joined(sums), source.band_names, source.header)
    if rings[0] is None:
        return table, None
    from shiftseg.files import vectors

    return table, vectors.encode(vectors.united(rings), source.header.georeference, multi=multi)
