"""References that have left the grid, sorted by the pixel in which they now lie.

After a counting sort, the references in one row of a window are one contiguous run.
"""

from typing import Any

import numpy as np

from shiftseg.base import threads
from shiftseg.base.arrays import Array, Valid
from shiftseg.base.compile import bound, inline, kernel
from shiftseg.base.lanes import (
    WIDTH,
    lane_numbers,
    load,
    nearest,
    splat,
    splat_color,
    store_color,
    where,
)
from shiftseg.filters.layout import Layout
from shiftseg.filters.window import (
    CHANNELS,
    FAR,
    Geometry,
    Point,
    Scales,
    Sums,
    accumulate,
    no_sums,
)

# The planes of the sorted table. The column is apart from its fraction, which so stays exact.
COLUMN, FRACTION_X, FRACTION_Y, COLOR = range(4)


def sum_cells(cells: Any, index: int, point: Point, geometry: Geometry, scales: Scales) -> Sums:
    """Like `window.sum_window`, over sorted references."""
    starts, table = cells
    y, x, color = point
    plane, stride, rows, columns = geometry
    top = nearest(y) - rows
    cell = index + top * stride + nearest(x)
    own_column = splat(index % stride)
    row = splat(top) - y
    sums = no_sums()
    for _ in range(2 * rows + 1):
        at, end = np.int64(starts[cell - columns]), np.int64(starts[cell + columns + 1])
        while True:  # an empty run is cheaper to weigh than to foresee
            counted = where(lane_numbers() < splat(end - at), 0.0, FAR * FAR)
            dy = load(table, at + FRACTION_Y * plane) + row
            dx = load(table, at + COLUMN * plane) - own_column
            dx += load(table, at + FRACTION_X * plane) - x
            sums = accumulate(
                sums, dy, dx, counted, color, (table, at + COLOR * plane, plane), scales
            )
            at += WIDTH
            if at >= end:
                break
        row += 1.0
        cell += stride
    return sums


@inline
def _rounded(offset: float) -> Any:
    return np.floor(offset + np.float32(0.5))


@kernel
def _sort(
    shift: Array, present: Array, stride: int, cells: Array, starts: Array, order: Array
) -> None:
    """Order the points by cell, ties in raster order, and note where each cell starts."""
    last = np.uint32(len(cells) - 1)
    for at in range(len(cells)):
        moved = np.int32(_rounded(shift[0, at])) * stride + np.int32(_rounded(shift[1, at]))
        cells[at] = np.uint32(at + moved) if present[at] else last
        starts[at] = 0
    for at in range(len(cells)):
        starts[cells[at]] += present[at]
    count = 0
    for cell in range(len(starts)):
        count += starts[cell]
        starts[cell] = count
    for back in range(len(cells)):
        point = last - np.uint64(back)
        if present[point]:
            starts[cells[point]] -= 1
            order[starts[cells[point]]] = point


def _fill(
    table: Array, order: Array, colors: Array, shift: Array, stride: int, start: int, stop: int
) -> None:
    plane = table.shape[1]
    for place in range(np.uint64(start), np.uint64(stop)):
        at = order[place]
        y, x = shift[0, at], shift[1, at]
        table[FRACTION_Y, place], table[FRACTION_X, place] = y - _rounded(y), x - _rounded(x)
        table[COLUMN, place] = np.float32(at % np.uint32(stride)) + _rounded(x)
        color = splat_color(colors, at, plane, CHANNELS)
        store_color(table, COLOR * plane + np.int64(place), plane, color, 1)


class Cells:
    def __init__(self, layout: Layout, valid: Valid) -> None:
        self._layout, self._count = layout, int(np.count_nonzero(valid))
        self._present = np.zeros(layout.plane, np.bool_)
        layout.image(self._present)[0] = valid
        self._cells, self._starts, self._order = np.empty((3, layout.plane), np.uint32)
        self._table = np.zeros((COLOR + layout.channels, layout.plane), np.float32)

    def sort(self, colors: Array, shift: Array) -> tuple[Array, Array]:
        """The references for `sum_cells`: a snapshot of these flat colours and shifts."""
        plane, stride = self._layout.plane, self._layout.stride
        colors, shift = colors.reshape(-1, plane), shift.reshape(2, plane)
        _sort(shift, self._present, stride, self._cells, self._starts, self._order)
        arguments = self._table, self._order, colors, shift, stride
        fill = bound(_fill, CHANNELS=len(colors))
        threads.over_rows(fill, self._count, 5 * len(self._table), *arguments)
        return self._starts, self._table.ravel()
