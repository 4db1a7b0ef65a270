"""Statistics, polygons and a preview's sample, of labels that are kept as tiles or blocks.

Each tile measures and outlines its own part of every segment, and spills those parts by *group*: a
range of labels with a bounded number of segments and pixels. Each group is then put together by
itself, so no more than a few are ever in memory. Labels may be any integers, in any order.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.staging import staged
from shiftseg.batch.tile_engine import Runner
from shiftseg.files.reading.handed_in import checked_labels
from shiftseg.files.reading.readers import labels_in
from shiftseg.files.reading.source import Source
from shiftseg.lattice.windows import Grid, Tile, Window, corner_of, shape_of, within
from shiftseg.measure.frames import NO_SERIES, Position, Rows, in_series
from shiftseg.measure.segment_tables import Measurer, Wanted
from shiftseg.pictures.segments import shown_pixels
from shiftseg.regions.features import Parts, between, joined, joined_in_turn
from shiftseg.regions.rings import Rings, trace
from shiftseg.regions.statistics import RegionSums, Runs
from shiftseg.tiling.sizes import USUAL_SIDE
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import LabelledTile

_PIXELS_PER_GROUP = 1 << 21
_LABELS_PER_GROUP = 1 << 16
_SAMPLES_PER_TILE = 64
_MOST_BYTES_AT_ONCE = 1 << 25  # A group with more spilled bytes is joined a few parts at a time.
_PREVIEW_SIDE = 2048


class StoredTile(NamedTuple):
    """A tile of a file of labels. It loads like a `LabelledTile`."""

    source: Source
    core: Window
    at: Position = NO_SERIES
    """The frame, if the file holds a series."""

    def load(self, part: Any = ...) -> Array:
        image = self.source.read(in_series(self.core, self.at))
        labels = labels_in(image, declared_nodata=True).reshape(shape_of(self.core))
        return np.asarray(checked_labels(labels)[part])


AnyTile = LabelledTile | StoredTile


class _Piece(NamedTuple):
    """A tile whose outermost pixels can be loaded by themselves, as its neighbours need them."""

    core: Window
    tile: AnyTile
    rims: list[Spilled[Array]]
    """For each axis, its first and its last line."""

    def load(self, part: Window) -> Array:
        for axis, (side, length) in enumerate(zip(part, shape_of(self.core), strict=True)):
            if side.stop == 1 or side.start == length - 1:
                rim = self.rims[2 * axis + (side.start > 0)].load()
                return np.asarray(rim[(*part[:axis], slice(None), *part[axis + 1 :])])
        return self.tile.load(part)


class _Framed(NamedTuple):
    """A window of the labels, with the tiles that hold it and the pixels around it."""

    core: Window
    pieces: list[_Piece]

    def load(self) -> Array:
        window = tuple(slice(side.start - 1, side.stop + 1) for side in self.core)
        frame = None
        for piece in self.pieces:
            labels = piece.load(within(window, piece.core))
            frame = np.zeros(shape_of(window), labels.dtype) if frame is None else frame
            frame[within(piece.core, window)] = labels
        assert frame is not None
        return frame


def highest_label(runner: Runner, tiles: Sequence[AnyTile]) -> int:
    if isinstance(tiles[0], LabelledTile) and not tiles[0].changes:
        return tiles[0].numbers.segments
    return int(max(runner.map(_highest, tiles, "reading labels")))


def measure_in_tiles(
    runner: Runner,
    tiles: Sequence[AnyTile],
    wanted: Wanted,
    kinds: Collection[str] = ("stats",),
    *,
    multi: bool = True,
    at: Position = NO_SERIES,
) -> Iterator[Rows]:
    """Yield the rows that `measure_in_memory` would for one frame, a group at a time.

    The runner's grid covers the frame, and its source is that frame or the series. `at` says which
    frame it is, and `multi` whether a segment may be in several pieces.
    """
    grid, spill, source = runner.grid, runner.spill, runner.source
    measurer = _with_staged_overlays(Measurer.of(wanted, kinds, source.header), spill)
    rims, samples = zip(*runner.map(partial(_survey, spill), tiles, "reading labels"), strict=True)
    pieces = [*map(_Piece, (tile.core for tile in grid.tiles), tiles, rims)]
    starts = _group_starts(samples)

    def framed(cells: Grid) -> list[_Framed]:
        near = (grid.meeting(cell.grown(1, 1)) for cell in cells.tiles)
        held = ([pieces[index] for index in indices] for indices in near)
        return [*map(_Framed, (cell.core for cell in cells.tiles), held)]

    task = partial(_measure, source, measurer, grid, at, spill, starts)
    parts, rings = _by_group(runner.map(task, framed(grid), "measuring")), {}
    if "polygons" in kinds:
        from shiftseg.files.vectors.simplifying import cells_of

        cells = framed(cells_of(grid.shape) if wanted.simplify else grid)
        outline = partial(_outline, wanted.simplify, spill, starts)
        rings = _by_group(runner.map(outline, cells, "outlining"))
    means = {}
    if "neighbours" in wanted.features:
        found = runner.map(partial(_means, spill), list(parts.values()), "finding neighbours")
        means = dict(zip(parts, found, strict=True))
    assemble = partial(_assemble, measurer, at, multi, starts, means)
    return runner.stream(assemble, [(parts[n], rings.get(n)) for n in parts], "writing tables")


def preview_sample(runner: Runner, tiles: Sequence[AnyTile]) -> tuple[Array, Array, int]:
    """A plane's labels and pixels at every n-th row and column, and that n."""
    grid, step = runner.grid, math.ceil(max(runner.grid.shape) / _PREVIEW_SIDE)
    items = list(zip(grid.tiles, tiles, strict=True))
    samples = runner.map(partial(_sample, runner.source, step), items, "previewing")
    labels, pixels = (_side_by_side(parts, grid) for parts in zip(*samples, strict=True))
    return labels, pixels, step


def _highest(tile: AnyTile) -> int:
    return int(tile.load().max())


def _with_staged_overlays(measurer: Measurer, spill: Spill) -> Measurer:
    overlays = dict(measurer.overlays)
    for name, overlay in overlays.items():
        if spill.folder:
            source = staged(overlay.source, USUAL_SIDE, spill.folder, f"overlay-{name}")
            overlays[name] = replace(overlay, source=source)
    return replace(measurer, overlays=overlays)


def _survey(spill: Spill, tile: AnyTile) -> tuple[list[Spilled[Array]], tuple[Array, float]]:
    """A tile's outermost pixels, and a sample for `_group_starts`.

    The sample is labels that split the tile's work evenly, and how much of a group each stands for.
    """
    labels = tile.load()
    rims = (labels.take([end], axis) for axis in range(labels.ndim) for end in (0, -1))
    runs = Runs.of(labels)
    names, places = np.unique(runs.labels.astype(np.int64), return_inverse=True)
    pixels = np.bincount(places, runs.lengths * (runs.labels != 0))
    work = np.cumsum(np.maximum(pixels / _PIXELS_PER_GROUP, 1 / _LABELS_PER_GROUP))
    share = work[-1] / _SAMPLES_PER_TILE
    sample = names[np.searchsorted(work, share * (np.arange(_SAMPLES_PER_TILE) + 0.5))]
    return spill.put_all(rims), (sample, share)


def _group_starts(samples: Sequence[tuple[Array, float]]) -> Array:
    """The first label of each group but the first."""
    labels = np.concatenate([labels for labels, _ in samples])
    order = np.argsort(labels)
    work = np.cumsum(np.repeat([share for _, share in samples], _SAMPLES_PER_TILE)[order])
    return np.unique(labels[order][np.searchsorted(work, np.arange(1, work[-1]))])


def _spans(starts: Array, labels: Array) -> dict[int, slice]:
    """The rows of each group that has any of these rising labels."""
    groups = np.searchsorted(starts, labels, "right")
    present = np.unique(groups)
    ends = np.searchsorted(groups, present), np.searchsorted(groups, present, "right")
    return dict(zip(present.tolist(), map(slice, *ends), strict=True))


def _by_group(tiles: Iterable[dict[int, Spilled[Any]]]) -> dict[int, list[Spilled[Any]]]:
    """What the tiles hold of each group.

    A tile without segments gives the group -1, which only serves to write an empty table.
    """
    groups = defaultdict(list)
    for parts in tiles:
        for group, part in parts.items():
            groups[group].append(part)
    return {group: groups[group] for group in sorted(groups) if group >= 0} or {-1: groups[-1][:1]}


def _measure(
    source: Source,
    measurer: Measurer,
    grid: Grid,
    at: Position,
    spill: Spill,
    starts: Array,
    labels: _Framed,
) -> dict[int, Spilled[Parts]]:
    """One tile's parts by group."""
    has_pairs = "texture" in measurer.wanted.features
    window = Tile(labels.core, grid.shape).span if has_pairs else labels.core
    image = source.read(in_series(window, at) if source.header.series_shape else window)
    pixels = image._measurable().reshape(*shape_of(window), -1)
    parts = measurer.parts(labels.load(), pixels, labels.core, at)
    names = parts["sums"].label
    groups = {
        group: between(parts, names[span.start], names[span.stop - 1])
        for group, span in _spans(starts, names).items()
    } or {-1: parts}
    return dict(zip(groups, spill.put_all(groups.values()), strict=True))


def _outline(
    simplify: float, spill: Spill, starts: Array, labels: _Framed
) -> dict[int, Spilled[Rings]]:
    """One tile's or cell's outlines by group."""
    from shiftseg.files.vectors.simplifying import simplified

    frame, corner = labels.load(), corner_of(labels.core)
    rings = simplified(frame, corner, simplify) if simplify else trace(frame, corner, framed=True)
    spans = _spans(starts, rings.labels) or {-1: slice(0, 0)}
    return dict(zip(spans, spill.put_all(map(rings.rows, spans.values())), strict=True))


def _means(spill: Spill, parts: Sequence[Spilled[Parts]]) -> Spilled[tuple[Array, Array]]:
    sums = RegionSums.joined([part.load()["sums"] for part in parts])
    return spill.put((sums.label, sums.mean))


def _assemble(
    measurer: Measurer,
    at: Position,
    multi: bool,
    starts: Array,
    means: dict[int, Spilled[tuple[Array, Array]]],
    group: tuple[list[Spilled[Parts]], list[Spilled[Rings]] | None],
) -> Rows:
    """Put one group's segments together from their parts."""

    def means_of(labels: Array) -> Array:
        found = np.empty((len(labels), len(measurer.names)))
        for other, span in _spans(starts, labels).items():
            names, values = means[other].load()
            found[span] = values[np.searchsorted(names, labels[span])]
        return found

    parts, rings = group
    polygons = None
    if rings:
        from shiftseg.files.vectors import outlines

        shapes = outlines.united([each.load() for each in rings])
        polygons = outlines.encode(shapes, measurer.header.georeference, multi=multi)
    if sum(part.length for part in parts) > _MOST_BYTES_AT_ONCE:
        whole = joined_in_turn([part.load for part in parts])
    else:
        whole = joined([part.load() for part in parts])
    return measurer.rows(whole, polygons, at, means_of)


def _sample(source: Source, step: int, item: tuple[Tile, AnyTile]) -> tuple[Array, Array]:
    core, tile = item[0].core, item[1]
    picked = tuple(slice(-side.start % step, None, step) for side in core)
    return tile.load()[picked].copy(), shown_pixels(source.read(core))[picked].copy()


def _side_by_side(parts: Sequence[Array], grid: Grid) -> Array:
    across = grid.counts[1]
    return np.ma.vstack(
        [np.ma.hstack(parts[at : at + across]) for at in range(0, len(parts), across)]
    )
