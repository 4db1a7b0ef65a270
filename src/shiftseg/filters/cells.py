"""References that have left the grid, sorted by the pixel in which they now lie.

After a counting sort, the references in one row of a window are one contiguous run.
"""

from typing import Any

import numpy as np

from shiftseg.base import threads
from shiftseg.base.arrays import Array, Valid
from shiftseg.base.compile import kernel
from shiftseg.base.lanes import (
    WIDTH,
    lane_numbers,
    load,
    load_color,
    nearest,
    splat,
    subtract,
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
    gather,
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
        at, end = starts[cell - columns], starts[cell + columns + 1]
        while at < end:
            counted = where(lane_numbers() < splat(end - at), 0.0, FAR * FAR)
            dy = load(table, at + FRACTION_Y * plane) + row
            dx = load(table, at + COLUMN * plane) - own_column
            dx += load(table, at + FRACTION_X * plane) - x
            difference = subtract(load_color(table, at + COLOR * plane, plane, CHANNELS), color)
            sums = accumulate(sums, dy, dx, counted, difference, scales)
            at += WIDTH
        row += 1.0
        cell += stride
    return gather(sums)


@kernel
def _sort(
    shift: Array, valid: Valid, origin: int, stride: int, cells: Array, starts: Array, order: Array
) -> int:
    """Order the points by cell, ties in raster order, and return how many there are."""
    starts[:] = 0
    height, width = valid.shape
    for row in range(height):
        for column in range(width):
            if valid[row, column]:
                at = origin + row * stride + column
                cells[at] = (
                    at + nearest(splat(shift[0, at])) * stride + nearest(splat(shift[1, at]))
                )
                starts[cells[at]] += 1
    count = 0
    for cell in range(len(starts)):
        count += starts[cell]
        starts[cell] = count
    for row in range(height - 1, -1, -1):
        for column in range(width - 1, -1, -1):
            if valid[row, column]:
                at = origin + row * stride + column
                starts[cells[at]] -= 1
                order[starts[cells[at]]] = at
    return count


@kernel
def _fill(
    table: Array, order: Array, colors: Array, shift: Array, stride: int, start: int, stop: int
) -> None:
    for place in range(start, stop):
        at = order[place]
        y, x = shift[0, at], shift[1, at]
        across = nearest(splat(x))
        table[COLUMN, place] = at % np.uint32(stride) + across
        table[FRACTION_X, place] = x - across
        table[FRACTION_Y, place] = y - nearest(splat(y))
        for channel in range(len(colors)):
            table[COLOR + channel, place] = colors[channel, at]


class Cells:
    def __init__(self, layout: Layout, valid: Valid) -> None:
        self._layout, self._valid = layout, valid
        self._cells, self._starts, self._order = np.empty((3, layout.plane), np.uint32)
        self._table = np.zeros((COLOR + layout.channels, layout.plane), np.float32)

    def sort(self, colors: Array, shift: Array) -> tuple[Array, Array]:
        """The references for `sum_cells`: a snapshot of these flat colours and shifts."""
        layout = self._layout
        colors, shift = colors.reshape(-1, layout.plane), shift.reshape(2, layout.plane)
        count = _sort(
            shift, self._valid, layout.origin, layout.stride, self._cells, self._starts, self._order
        )
        arguments = self._table, self._order, colors, shift, layout.stride
        threads.over_rows(_fill, count, 20 * len(self._table), *arguments)
        return self._starts, self._table.ravel()
