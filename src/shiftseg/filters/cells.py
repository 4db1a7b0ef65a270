"""References that have left the grid, sorted by cell: the pixel in which each now lies.

After a counting sort, the references in one row of a window are one contiguous run.
"""

from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.filters.points import Points
from shiftseg.filters.window import CHANNELS, COLOR, COLUMN, FRACTION_X, FRACTION_Y
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import bound, inline, kernel
from shiftseg.runtime.lanes import splat_color, store_color

_FEW = 0.05
"""When a smaller share of points moves, reading two layers costs less than sorting all again."""


@inline
def _rounded(offset: float) -> Any:
    return np.floor(offset + np.float32(0.5))


@kernel
def _sort(
    shift: Array, stride: int, members: Array, first: int, cells: Array, starts: Array, order: Array
) -> None:
    """Sort `members` stably by cell into `order`, from `first` on. Note where each cell starts."""
    for cell in range(len(starts)):
        starts[cell] = 0
    for member in range(len(members)):
        at = members[member]
        moved = np.int32(_rounded(shift[0, at])) * stride + np.int32(_rounded(shift[1, at]))
        cells[member] = at + moved
        starts[cells[member]] += 1
    count = first
    for cell in range(len(starts)):
        count += starts[cell]
        starts[cell] = count
    for back in range(len(members)):
        last = np.uint64(len(members) - 1 - back)
        starts[cells[last]] -= 1
        order[starts[cells[last]]] = members[last]


def _fill(arrays: Any, stride: int, first: int, start: int, stop: int) -> None:
    """Copy the positions and colours of points into the table, in their sorted order."""
    table, order, colors, shift = arrays
    plane = table.shape[1]
    for place in range(np.uint64(first + start), np.uint64(first + stop)):
        at = order[place]
        y, x = shift[0, at], shift[1, at]
        table[FRACTION_Y, place], table[FRACTION_X, place] = y - _rounded(y), x - _rounded(x)
        table[COLUMN, place] = np.float32(at % np.uint32(stride)) + _rounded(x)
        color = splat_color(colors, at, plane, CHANNELS)
        store_color(table, COLOR * plane + np.int64(place), plane, color, 1)


class Cells:
    """Sorts points by cell. Once few move, only those are sorted again, in a second layer."""

    def __init__(self, points: Points) -> None:
        self._points, layout = points, points.layout
        self._members, self._layers = layout.indices(points.valid), 1
        self._cells, self._order = np.empty((2, len(self._members)), np.uint32)
        self._starts = np.empty((2, layout.plane), np.uint32)
        self._table = np.zeros((COLOR + layout.channels, layout.plane), np.float32)

    def sort(self, colors: Array, moving: int) -> tuple[Array, Array]:
        """The references for `sum_cells`: a snapshot of these colours and the points' places."""
        points = self._points
        if self._layers == 1 and moving < _FEW * len(self._members):
            late = points.unsettled()
            self._sort_layer(points.layout.indices(points.valid & ~late), colors)
            self._members, self._layers = points.layout.indices(late), 2
        self._sort_layer(self._members, colors)
        return self._starts[: self._layers].ravel(), self._table.ravel()

    def _sort_layer(self, members: Array, colors: Array) -> None:
        plane, stride = self._points.layout.plane, self._points.layout.stride
        colors, shift = colors.reshape(-1, plane), self._points.shift.reshape(2, plane)
        first = len(self._order) - len(members) if self._layers == 2 else 0
        starts = self._starts[self._layers - 1]
        _sort(shift, stride, members, first, self._cells, starts, self._order)
        arguments = (self._table, self._order, colors, shift), stride, first
        fill = bound(_fill, CHANNELS=len(colors))
        threads.over_rows(fill, len(members), 5 * len(self._table), *arguments)
