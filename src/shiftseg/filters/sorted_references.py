"""References that have left the grid, sorted by cell: the pixel in which each now lies.

After a counting sort, the references in one row of a window are one contiguous run.
"""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.filters.flat_planes import Layout
from shiftseg.filters.window import (
    COLOR,
    FAR,
    MOVING,
    PIXEL,
    Centre,
    Geometry,
    Point,
    Scales,
    Sums,
    X,
    Y,
    accumulate,
    no_sums,
    offsets_of,
)
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.lanes import WIDTH, load, load_distances, splat

_ROW, _COLUMN, _COLOR = range(3)  # These are the planes of the sorted references.
_CELL = 2  # The points' `places` have the planes _ROW, _COLUMN and _CELL.
_UNIT = 2**22
"""Positions are 32-bit integers, in which one pixel is this long. They wrap around, but their
differences within a window do not, so those are as exact in a huge image as in a tile."""
_COUNTED = np.repeat(np.array([0, FAR * FAR], np.float32), WIDTH)
"""Loaded from index WIDTH - n, this is the `counted` of `offsets_of` for only n references."""
_FEW = 0.15
"""When a smaller share of points moves, reading two layers costs less than sorting all again."""


@inline
def _in_units(pixel: Any, offset: Any) -> Any:
    return np.uint32(pixel * _UNIT + np.int64(offset * np.float32(_UNIT)))


@inline
def _rounded(offset: Any) -> Any:
    return np.int32(np.floor(offset + np.float32(0.5)))


@kernel
def _locate(shift: Array, stride: int, places: Array, top: int, bottom: int) -> None:
    """Write the row, the column and the cell of every point in these rows of a flat plane."""
    for row in range(top, bottom):
        for column in range(stride):
            at = np.uint64(row * stride + column)
            y, x = shift[0, at], shift[1, at]
            places[_ROW, at], places[_COLUMN, at] = _in_units(row, y), _in_units(column, x)
            places[_CELL, at] = at + _rounded(y) * stride + _rounded(x)


@kernel
def _sort(cells: Array, members: Array, begin: int, starts: Array, order: Array) -> None:
    """Sort `members` stably by cell into `order`, from `begin` on. Note where each cell starts."""
    for cell in range(len(starts)):
        starts[cell] = 0
    for member in range(len(members)):
        starts[cells[members[member]]] += 1
    count = begin
    for cell in range(len(starts)):
        count += starts[cell]
        starts[cell] = count
    for back in range(len(members)):
        at = members[np.uint64(len(members) - 1 - back)]
        cell = cells[at]
        starts[cell] = place = starts[cell] - np.uint32(1)
        order[place] = at


@kernel
def _gather(planes: Array, order: Array, table: Array, start: int, stop: int) -> None:
    for plane in range(len(planes)):
        for place in range(np.uint64(start), np.uint64(stop)):
            table[plane, place] = planes[plane, order[place]]


def sum_cells(
    cells: Any, index: int, point: Point, centre: Centre, geometry: Geometry, scales: Scales
) -> Sums:
    """Like `window.sum_window`, over the references of a plane that `Cells.sort` gives."""
    starts, places, table = cells
    plane, stride, _, rows, columns, _, _, _ = geometry
    row, column = places[_ROW, index], places[_COLUMN, index]
    in_units = (scales[PIXEL] / np.float32(_UNIT**2),) + scales[1:]  # noqa: RUF005
    sums, unused = no_sums(), splat(0.0)
    top = index + (centre[Y] - rows) * stride + centre[X]
    while top < len(starts):  # This runs once for each layer of sorted references.
        cell = top
        for _ in range(2 * rows + 1):
            at: Any = np.int64(starts[np.uint64(cell - columns)])
            end = np.int64(starts[np.uint64(cell + columns + 1)])
            while at < end:
                dy = load_distances(table, at + _ROW * plane, row)
                dx = load_distances(table, at + _COLUMN * plane, column)
                counted = load(_COUNTED, WIDTH - min(end - at, WIDTH))
                offsets = offsets_of(unused, dy, dx, counted, in_units)
                place = table, at + _COLOR * plane, plane
                sums = accumulate(sums, offsets, unused, point[COLOR], place, scales)
                at += WIDTH
            cell += stride
        top += plane
    mass, deeper, down, across, change = sums
    return mass, deeper, down * (1 / _UNIT), across * (1 / _UNIT), change


class Cells:
    """Sorts the points by cell, before each step.

    Once few points move, the settled ones are sorted one last time, as a first layer. From then on
    only the others are sorted, as a second layer.
    """

    def __init__(self, layout: Layout, movers: Valid, shift: Array) -> None:
        self._layout, self._shift = layout, shift.reshape(2, -1)
        self._members, self._layers = np.flatnonzero(movers).astype(np.uint32), 1
        self._order = np.empty(len(self._members), np.uint32)
        self._starts = np.empty((2, layout.plane), np.uint32)
        self._places = np.empty((3, layout.plane), np.uint32)
        self._table = np.zeros((_COLOR + layout.channels, layout.plane), np.float32)

    def sort(self, colors: Array, states: Array, moving: int) -> tuple[Array, ...]:
        """The references for `sum_cells`: a snapshot of these colours and the points' places."""
        plane, stride = self._layout.plane, self._layout.stride
        threads.over_rows(_locate, plane // stride, 5 * stride, self._shift, stride, self._places)
        if self._layers == 1 and moving < _FEW * len(self._members):
            moves = states.take(self._members) == MOVING
            self._sort_layer(self._members[~moves], colors)
            self._members, self._layers = self._members[moves], 2
        self._sort_layer(self._members, colors)
        return self._starts[: self._layers].ravel(), self._places, self._table.ravel()

    def _sort_layer(self, members: Array, colors: Array) -> None:
        begin = len(self._order) - len(members) if self._layers == 2 else 0
        _sort(self._places[_CELL], members, begin, self._starts[self._layers - 1], self._order)
        table = self._table.view(np.uint32)
        channels = colors.view(np.uint32).reshape(-1, self._layout.plane)

        def fill(start: int, stop: int) -> None:
            _gather(self._places[:_CELL], self._order, table, begin + start, begin + stop)
            _gather(channels, self._order, table[_COLOR:], begin + start, begin + stop)

        threads.over_rows(fill, len(members), 10 * len(table))
