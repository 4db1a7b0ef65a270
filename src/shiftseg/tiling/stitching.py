"""From each tile's own pieces to the labels of the whole image.

A tile labels its span, which shares a face of pixels with each neighbour. A *piece* is a connected
part of a segment in one span. It is *open* if other tiles may add to it, and otherwise *closed*.
Only open pieces leave the tile: of the closed ones it is enough to know how many start in each row.
So the step that sees the whole image needs memory only for the seams, and not for every segment.
"""

import math
from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.errors import LimitError
from shiftseg.lattice.windows import Grid, Tile, within
from shiftseg.runtime.compiling import kernel
from shiftseg.tiling.spill import Spilled

_NOWHERE = np.iinfo(np.int64).max
_MOST_LABELS = np.iinfo(np.int32).max


class Pieces(NamedTuple):
    """What is stored for a tile until its final labels are known."""

    labels: Labels
    """The piece of each pixel of the core."""
    firsts: Array
    """For each label, its first pixel's flat index in the core, or _NOWHERE if it has none."""
    open: Array
    """The labels of the open pieces, in rising order."""


class Seams(NamedTuple):
    """What a tile sends to `number`. An open piece is named by its index in `Pieces.open`."""

    lines: tuple[Array, ...]
    """The open piece, or -1, at each pixel shared with the tile before and after on each axis."""
    firsts: Array
    """For each open piece, its first pixel's flat index in the image."""
    closed_before: Array
    """For each open piece, how many closed ones start to its left in the same row of the tile."""
    closed_starts: Array
    """For each row, how many closed pieces start in it."""
    seeds: tuple[Array, ...] = ()
    """For superpixels, the seed at each pixel of `lines`. A shared pixel then joins two pieces only
    if its seed is the same in both tiles, or is 0 in the earlier tile."""


class Numbering(NamedTuple):
    """What a tile gets back from `number`, and needs to give its pieces their final labels."""

    before: Array
    """For each row, how many segments start before the tile's part of it."""
    open_labels: Array
    """The final label of each open piece."""
    leads: Array
    """For each open piece, whether it holds its segment's first pixel."""
    segments: int
    """How many segments the whole image has."""


class LabelledTile(NamedTuple):
    pieces: Spilled[Pieces]
    numbers: Numbering
    changes: tuple[Array, Array] | None = None
    """If segments are dropped: all labels in rising order, and what each becomes."""

    def load(self) -> Labels:
        """The core's final labels."""
        labels, firsts, opened = self.pieces.load()
        starting = firsts != _NOWHERE
        starting[opened] = self.numbers.leads
        leaders = np.flatnonzero(starting)
        leaders = leaders[np.argsort(firsts[leaders])]
        rows = firsts[leaders] // labels.shape[-1]
        final = np.zeros(len(firsts), np.int32)
        final[leaders] = 1 + self.numbers.before[rows] + _ranks(rows)
        final[opened] = self.numbers.open_labels
        if self.changes:
            final = self.changes[1][np.searchsorted(self.changes[0], final)]
        return final.take(labels)


@kernel
def _find_firsts(labels: Labels, firsts: Array) -> None:
    for pixel in range(len(labels) - 1, -1, -1):
        firsts[labels[pixel]] = pixel
    firsts[0] = _NOWHERE  # The label 0 is no piece.


def shared_lines(tile: Tile, labels: Labels) -> tuple[Array, ...]:
    """A span's first and last face on each axis. A face is empty where no tile shares it."""
    return tuple(
        labels[*(slice(None),) * axis, face].ravel()
        for axis, side in enumerate(tile.core)
        for face in (slice(min(side.start, 1)), slice(side.stop - side.start, None))
    )


def cut_out(tile: Tile, labels: Labels, also_open: Array) -> tuple[Pieces, Seams]:
    """Describe a span's pieces. Those on its shared faces are open, and so are `also_open`."""
    core = np.ascontiguousarray(labels[within(tile.core, tile.span)])
    width = core.shape[-1]
    firsts = np.full(int(labels.max()) + 1, _NOWHERE)
    _find_firsts(core.ravel(), firsts)
    lines = shared_lines(tile, labels)
    opened = np.setdiff1d(np.concatenate([*lines, also_open]), [0]).astype(np.int32)
    places = np.full(len(firsts), -1, np.int32)
    places[opened] = np.arange(len(opened))
    closed = np.sort(firsts[(places < 0) & (firsts != _NOWHERE)])
    own = firsts[opened]
    inside = np.where(own == _NOWHERE, 0, own)
    seams = Seams(
        tuple(places[line] for line in lines),
        np.where(own == _NOWHERE, own, tile.in_image(inside, core.shape)),
        np.searchsorted(closed, own) - np.searchsorted(closed, inside // width * width),
        np.bincount(closed // width, minlength=core.size // width),
    )
    return Pieces(core, firsts, opened), seams


def offsets_of(seams: Sequence[Seams]) -> Array:
    """Where each tile's open pieces begin in the list of all tiles', and then its length."""
    return np.cumsum([0, *(len(each.firsts) for each in seams)])


def links(grid: Grid, seams: Sequence[Seams]) -> Array:
    """(N, 2): the pairs of open pieces that share a pixel, as indices in the list of all tiles'."""
    offsets = offsets_of(seams)
    found = [np.empty((0, 2), np.int64)]
    for one, own in enumerate(seams):
        for axis in range(len(grid.cuts)):
            if (other := grid.neighbour(one, axis)) is not None:
                pairs = np.column_stack([own.lines[2 * axis + 1], seams[other].lines[2 * axis]])
                if own.seeds:
                    seeds = own.seeds[2 * axis + 1]
                    pairs = pairs[(seeds == 0) | (seeds == seams[other].seeds[2 * axis])]
                fresh = np.diff(pairs, axis=0, prepend=-1).any(axis=1) & (pairs >= 0).all(axis=1)
                found.append(pairs[fresh] + offsets[[one, other]])
    return np.concatenate(found)


def number(grid: Grid, seams: Sequence[Seams], groups: Array) -> list[Numbering]:
    """Label the segments in raster order. Open pieces with equal `groups` are one segment."""
    *lines, width = grid.shape
    firsts = np.concatenate([each.firsts for each in seams])
    earliest = np.full(len(groups), _NOWHERE)
    np.minimum.at(earliest, groups, firsts)
    leads = (firsts == earliest[groups]) & (firsts != _NOWHERE)
    leaders = np.flatnonzero(leads)
    leaders = leaders[np.argsort(firsts[leaders])]

    # A cell is one tile's part of one row.
    rows, columns = np.divmod(firsts[leaders], width)
    across = grid.counts[-1]
    cells = rows * across + np.searchsorted(grid.cuts[-1], columns, side="right") - 1
    starts = np.bincount(cells, minlength=math.prod(lines) * across).reshape(*lines, across)
    cells_by_tile: list[Any] = [
        (*tile.core[:-1], at % across) for at, tile in enumerate(grid.tiles)
    ]
    for tile_cells, each in zip(cells_by_tile, seams, strict=True):
        starts[tile_cells] += each.closed_starts.reshape(starts[tile_cells].shape)
    if (count := starts.sum()) > _MOST_LABELS:
        raise LimitError(f"{count:,} segments do not fit 32-bit labels: raise min_size")
    before = starts.cumsum().reshape(starts.shape) - starts

    closed_before = np.concatenate([each.closed_before for each in seams])[leaders]
    labels = np.zeros(len(groups), np.int32)
    labels[groups[leaders]] = 1 + before.ravel()[cells] + closed_before + _ranks(cells)
    owned = starmap(slice, pairwise(offsets_of(seams)))
    return [
        Numbering(before[tile_cells].flatten(), labels[groups[own]], leads[own], int(count))
        for tile_cells, own in zip(cells_by_tile, owned, strict=True)
    ]


def _ranks(rising: Array) -> Array:
    """For each of some sorted values, how many equal ones come before it."""
    return np.arange(len(rising)) - np.searchsorted(rising, rising)
