"""Statistics and polygons of labels that are kept as tiles or blocks.

Each tile measures and outlines its own part of every segment, and spills those parts by *group*: a
range of labels with a bounded number of segments and pixels. Each group is then put together by
itself, so no more than a few are ever in memory. Labels may be any integers, in any order.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.staging import staged
from shiftseg.batch.tile_engine import Runner
from shiftseg.batch.workspace import stored_labels
from shiftseg.files.reading.source import Source
from shiftseg.lattice.windows import Tile, Window, corner_of, shape_of, within
from shiftseg.measure.frames import NO_SERIES, Position, Rows, in_series
from shiftseg.measure.segment_tables import Measurer
from shiftseg.regions.features import Parts, between, joined, joined_in_turn
from shiftseg.regions.rings import Rings, trace
from shiftseg.regions.statistics import RegionSums, Runs
from shiftseg.tiling.mosaic import pasted
from shiftseg.tiling.sizes import USUAL_SIDE
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import LabelledTile

_PIXELS_PER_GROUP = 1 << 21
_LABELS_PER_GROUP = 1 << 16
_SAMPLES_PER_TILE = 64
_MOST_BYTES_AT_ONCE = 1 << 25  # A group with more spilled bytes is joined a few parts at a time.


class StoredTile(NamedTuple):
    """A tile of a file of labels. It loads like a `LabelledTile`."""

    source: Source
    core: Window
    at: Position = NO_SERIES
    """The frame, if the file holds a series."""

    def load(self) -> Array:
        labels = stored_labels(self.source, in_series(self.core, self.at))
        return labels.reshape(shape_of(self.core))


AnyTile = LabelledTile | StoredTile | Spilled[Array]
_Placed = tuple[Window, AnyTile]


class _Framed(NamedTuple):
    """A part of the labels, which loads with one more pixel on each side: 0 outside the image."""

    tile: Tile
    holders: list[_Placed]
    """The tiles, or their rims, that have those pixels."""

    def load(self) -> Array:
        window = tuple(slice(side.start - 1, side.stop + 1) for side in self.tile.core)
        return pasted(window, ((place, holder.load()) for place, holder in self.holders))


def measure_in_tiles(
    runner: Runner, tiles: Sequence[AnyTile], measurer: Measurer, connected: bool, at: Position
) -> Iterator[Rows]:
    """Yield the rows that `Measurer.frame` would for the frame `at`, a group at a time.

    The runner's grid covers one frame. With `connected`, each segment is known to be in one piece.
    """
    grid, wanted = runner.grid, measurer.wanted
    overlays = dict(measurer.overlays)
    for name, overlay in overlays.items():
        source = staged(overlay.source, USUAL_SIDE, runner.folder, f"overlay-{name}")
        overlays[name] = replace(overlay, source=source)
    placed = [(tile.core, labels) for tile, labels in zip(grid.tiles, tiles, strict=True)]
    surveys = runner.each(partial(_survey, runner.spill), placed, "reading labels")
    rims, samples = zip(*surveys, strict=True)
    measurer = replace(measurer, overlays=overlays)
    tasks = _Tasks(runner.source, measurer, at, runner.spill, _group_starts(samples))

    def holder(index: int, window: Window) -> _Placed:
        """A tile or, if that has all of the tile's pixels in the window, one of its rims."""
        needed = within(placed[index][0], window)
        return next((rim for rim in rims[index] if within(rim[0], window) == needed), placed[index])

    def framed(tile: Tile) -> _Framed:
        window = tile.grown(1, 1)
        return _Framed(tile, [holder(index, window) for index in grid.meeting(window)])

    parts = _by_group(runner.map(tasks.measure, map(framed, grid.tiles), "measuring"))
    rings, means, multi = {}, {}, bool(at)
    if "polygons" in measurer.kinds:
        from shiftseg.files.vectors.simplifying import cells_of

        cells = cells_of(grid.shape) if wanted.simplify else grid
        rings = _by_group(runner.map(tasks.outline, map(framed, cells.tiles), "outlining"))
        if not (connected or multi):  # The layer's type is needed before its first feature.
            multi = any(runner.stream(_has_pieces, [*zip(rings.values())], "finding pieces"))
    if "neighbours" in wanted.features:
        found = runner.map(tasks.means, parts.values(), "finding neighbours")
        means = dict(zip(parts, found, strict=True))
    groups = [(parts[group], rings.get(group)) for group in parts]
    return runner.stream(partial(tasks.assemble, multi, means), groups, "writing tables")


def _survey(spill: Spill, core: Window, tile: AnyTile) -> tuple[list[_Placed], tuple[Array, float]]:
    """A tile's *rims*, which are its first and last line on each axis, and a sample of labels.

    The sample is for `_group_starts`. Its labels split the tile's work into equal shares, and it
    has the size of one share. Work is counted in groups.
    """
    labels = tile.load()
    places = [
        (*core[:axis], slice(line, line + 1), *core[axis + 1 :])
        for axis, side in enumerate(core)
        for line in (side.start, side.stop - 1)
    ]
    rims = spill.put_all(labels[within(place, core)] for place in places)
    runs = Runs.of(labels)
    names, rows = np.unique(runs.labels.astype(np.int64), return_inverse=True)
    pixels = np.bincount(rows, runs.lengths * (runs.labels != 0))
    work = np.cumsum(np.maximum(pixels / _PIXELS_PER_GROUP, 1 / _LABELS_PER_GROUP))
    share = work[-1] / _SAMPLES_PER_TILE
    sample = names[np.searchsorted(work, share * (np.arange(_SAMPLES_PER_TILE) + 0.5))]
    return [*zip(places, rims, strict=True)], (sample, share)


def _has_pieces(rings: Sequence[Spilled[Rings]]) -> bool:
    """Whether any segment of a group is in several pieces."""
    from shiftseg.files.vectors.outlines import shapely, united

    return bool((shapely.get_num_geometries(united([each.load() for each in rings])) > 1).any())


def _group_starts(samples: Sequence[tuple[Array, float]]) -> Array:
    """The first label of each group but the first."""
    labels = np.concatenate([labels for labels, _ in samples])
    order = np.argsort(labels)
    work = np.cumsum(np.repeat([share for _, share in samples], _SAMPLES_PER_TILE)[order])
    return np.unique(labels[order][np.searchsorted(work, np.arange(1, work[-1]))])


def _by_group(tiles: Iterable[dict[int, Spilled[Any]]]) -> dict[int, list[Spilled[Any]]]:
    """Collect the tiles' parts by group, in rising order.

    A tile without segments gives the group -1, which only serves to write an empty table.
    """
    groups = defaultdict(list)
    for parts in tiles:
        for group, part in parts.items():
            groups[group].append(part)
    return {group: groups[group] for group in sorted(groups) if group >= 0} or {-1: groups[-1][:1]}


@dataclass(frozen=True)
class _Tasks:
    """The steps that run side by side, with what they all need."""

    source: Source
    measurer: Measurer
    at: Position
    spill: Spill
    group_starts: Array

    def measure(self, labels: _Framed) -> dict[int, Spilled[Parts]]:
        """One tile's parts by group."""
        core = labels.tile.core
        window = labels.tile.span if "texture" in self.measurer.wanted.features else core
        image = self.source.read(in_series(window, self.at))
        pixels = image._measurable().reshape(*shape_of(window), -1)
        parts = self.measurer.parts(labels.load(), pixels, core, self.at)
        names = parts["sums"].label
        groups = {
            group: between(parts, names[span.start], names[span.stop - 1])
            for group, span in self._spans(names).items()
        } or {-1: parts}
        return dict(zip(groups, self.spill.put_all(groups.values()), strict=True))

    def outline(self, labels: _Framed) -> dict[int, Spilled[Rings]]:
        """One tile's or cell's outlines by group."""
        from shiftseg.files.vectors.simplifying import simplified

        frame, corner = labels.load(), corner_of(labels.tile.core)
        leeway = self.measurer.wanted.simplify
        rings = simplified(frame, corner, leeway) if leeway else trace(frame, corner)
        spans = self._spans(rings.labels) or {-1: slice(0, 0)}
        return dict(zip(spans, self.spill.put_all(map(rings.rows, spans.values())), strict=True))

    def means(self, parts: Sequence[Spilled[Parts]]) -> Spilled[tuple[Array, Array]]:
        """One group's labels and band means, which segments of other groups are compared with."""
        sums = RegionSums.joined([part.load()["sums"] for part in parts])
        return self.spill.put((sums.label, sums.mean))

    def assemble(
        self,
        multi: bool,
        means: dict[int, Spilled[tuple[Array, Array]]],
        parts: list[Spilled[Parts]],
        rings: list[Spilled[Rings]] | None,
    ) -> Rows:
        """Put one group's segments together from their parts."""

        def means_of(labels: Array) -> Array:
            found = np.empty((len(labels), len(self.measurer.names)))
            for other, span in self._spans(labels).items():
                names, values = means[other].load()
                found[span] = values[np.searchsorted(names, labels[span])]
            return found

        polygons = None
        if rings:
            from shiftseg.files.vectors import outlines

            shapes = outlines.united([each.load() for each in rings])
            polygons = outlines.encode(shapes, self.source.header.georeference, multi=multi)
        if sum(part.length for part in parts) > _MOST_BYTES_AT_ONCE:
            whole = joined_in_turn([part.load for part in parts])
        else:
            whole = joined([part.load() for part in parts])
        return self.measurer.rows(whole, polygons, self.at, means_of)

    def _spans(self, labels: Array) -> dict[int, slice]:
        """Split sorted labels by group. Return the slice of each group that has any."""
        groups = np.searchsorted(self.group_starts, labels, "right")
        present = np.unique(groups)
        ends = np.searchsorted(groups, present), np.searchsorted(groups, present, "right")
        return dict(zip(present.tolist(), map(slice, *ends), strict=True))
