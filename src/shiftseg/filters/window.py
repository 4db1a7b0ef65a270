"""One mean shift step: weigh the references in a window, and move to their weighted mean.

Each pixel has a *point*, with a position and a colour, which moves. Its *references* are the pixels
or points that it is drawn to. `compiling.bind` turns these plain functions, the only copy of the
arithmetic, into a kernel for one filter and device, by setting the constants and lane primitives.

Distances are in colour units: a pixel counts hr / hs, and the bandwidth is hr. A point's
position is an offset from its own pixel, so float32 is as exact in a tile as in a huge image.
"""

from typing import Any, TypeAlias

import numpy as np

from shiftseg.arrays import Array
from shiftseg.runtime.lanes import (
    WIDTH,
    Color,
    Lanes,
    add_squares,
    add_weighted,
    compare,
    exp2,
    fma,
    lane_numbers,
    load,
    nearest,
    splat,
    splat_color,
    store,
    store_color,
    where,
    zero_color,
)

Point: TypeAlias = Any
"""A point's offset from its own pixel in rows and in columns, and its colour."""
Sums: TypeAlias = Any
"""The references' total weight, and their weighted offsets in rows, columns and colour."""
Offsets: TypeAlias = Any
"""From a point to a reference: rows, columns, and their squared length in colour units."""
Taps: TypeAlias = tuple[Array, Array]
"""For each reference in a window on the grid: how far on it lies in a plane, and its `Offsets`."""
Geometry: TypeAlias = tuple[int, int, int, int]
"""The distance between planes and between rows, and the window's radius in rows and columns."""
Scales: TypeAlias = Any
"""float32 ((hr / hs)², hr², halvings of weight per squared distance, (tol × hr)², log2 λ)."""

EPANECHNIKOV, GAUSSIAN, LIKELIHOOD = range(3)
COLUMN, FRACTION_X, FRACTION_Y, COLOR = range(4)
"""The planes of sorted references. A fraction is kept apart from its column, to stay exact."""

FAR = 1e18
"""The first channel of a pixel without data: too far from any colour to weigh anything."""
FAINTEST = 80.0
"""A weight under 2 ** -80 is 0, which keeps slow denormal numbers out of the sums."""

# `bind` sets these for each kernel.
CHANNELS = 3
KERNEL = GAUSSIAN
MOVES_POSITION = MOVES_COLOR = OFF_GRID = True


def weigh(distance: Lanes, spatial: Lanes, scales: Scales) -> Lanes:
    """The weight of references at a squared distance, of which `spatial` is one part."""
    if KERNEL == EPANECHNIKOV:
        return where(distance <= scales[1], 1.0, 0.0)
    falloff = splat(scales[2])
    if KERNEL == GAUSSIAN:
        return where(distance < FAINTEST / falloff, exp2(distance, 0.0 - falloff), 0.0)
    # Paper B's weight P g / (P g + λ (1 - P)) is computed as 1 / (1 + odds), lest it underflow.
    elsewhere = where(spatial < FAINTEST / falloff, 1.0 - exp2(spatial, 0.0 - falloff), 1.0)
    surprise = fma(distance, falloff, scales[4])
    surprise = where(
        surprise < FAINTEST, where(surprise > -FAINTEST, surprise, -FAINTEST), FAINTEST
    )
    odds = elsewhere * exp2(surprise, 1.0)
    return where(distance < FAR * FAR / 4, 1.0 / (1.0 + odds), 0.0)


def no_sums() -> Sums:
    return splat(0.0), splat(0.0), splat(0.0), zero_color(CHANNELS)


def offsets_of(dy: Lanes, dx: Lanes, counted: Lanes, scales: Scales) -> Offsets:
    """`counted` is 0, or FAR² in a lane that lies past the window and must weigh nothing."""
    return dy, dx, fma(dy * dy, scales[0], fma(dx * dx, scales[0], counted))


def accumulate(sums: Sums, offsets: Offsets, color: Color, place: Any, scales: Scales) -> Sums:
    """Add references at these offsets from a point of this colour.

    `place` says where their colours are: the array, an index in it, and the length of a plane.
    """
    mass, down, across, change = sums
    dy, dx, spatial = offsets
    distance, difference = compare(spatial, color, place[0], place[1], place[2])
    weight = weigh(distance, spatial, scales)
    if MOVES_POSITION:
        down, across = fma(weight, dy, down), fma(weight, dx, across)
    if MOVES_COLOR:
        change = add_weighted(change, weight, difference)
    return mass + weight, down, across, change


def sum_window(
    references: Array, index: int, point: Point, geometry: Geometry, scales: Scales
) -> Sums:
    """The sums of one point, which may have left its pixel, over references on the pixel grid.

    Lanes run along the window's rows, and the caller adds them up.
    """
    y, x, color = point
    plane, stride, rows, columns = geometry
    top, middle = nearest(y) - rows, nearest(x)
    sums = no_sums()
    left = middle - columns
    while left <= middle + columns:
        column = lane_numbers() + splat(left)
        counted = where(column <= splat(middle + columns), 0.0, FAR * FAR)
        dy, dx = splat(top) - y, column - x
        at = index + top * stride + left
        for _ in range(2 * rows + 1):
            offsets = offsets_of(dy, dx, counted, scales)
            sums = accumulate(sums, offsets, color, (references, at, plane), scales)
            dy += 1.0
            at += stride
        left += WIDTH
    return sums


def sum_cells(cells: Any, index: int, point: Point, geometry: Geometry, scales: Scales) -> Sums:
    """Like `sum_window`, over references that have left the grid, as `cells.Cells` sorts them."""
    starts, table = cells
    y, x, color = point
    plane, stride, rows, columns = geometry
    top = nearest(y) - rows
    own_column = splat(np.uint32(index) % np.uint32(stride))
    sums = no_sums()
    first = index + top * stride + nearest(x)
    while first < len(starts):  # This runs once for each layer of sorted references.
        cell, row = first, splat(top) - y
        for _ in range(2 * rows + 1):
            at = np.int64(starts[np.uint64(cell - columns)])
            end = np.int64(starts[np.uint64(cell + columns + 1)])
            while True:  # Weighing an empty run costs less than a test that would skip it.
                counted = where(lane_numbers() < splat(end - at), 0.0, FAR * FAR)
                dy = load(table, at + FRACTION_Y * plane) + row
                dx = load(table, at + COLUMN * plane) - own_column
                dx += load(table, at + FRACTION_X * plane) - x
                place = table, at + COLOR * plane, plane
                sums = accumulate(sums, offsets_of(dy, dx, counted, scales), color, place, scales)
                at += WIDTH
                if at >= end:
                    break
            row += 1.0
            cell += stride
        first += plane
    return sums


def sum_windows_on_grid(
    references: Array, index: int, color: Color, taps: Taps, plane: int, scales: Scales
) -> Sums:
    """The sums of neighbouring points that are on their own pixels. Each lane is one point."""
    strides, table = taps
    sums = no_sums()
    for tap in range(len(strides)):
        offsets = splat_color(table, 3 * tap, 1, 3)
        sums = accumulate(sums, offsets, color, (references, index + strides[tap], plane), scales)
    return sums


def move(point: Point, sums: Sums, scales: Scales) -> tuple[Point, Lanes]:
    """Return the point at its weighted mean, with 1 if it has yet to settle and 0 if it has."""
    y, x, color = point
    mass, down, across, change = sums
    share = where(mass > 0.0, 1.0 / mass, 0.0)
    down, across = down * share, across * share
    change = add_weighted(zero_color(CHANNELS), share, change)
    step = add_squares(fma(down, down, across * across) * scales[0], change)
    moved = y + down, x + across, add_weighted(color, splat(1.0), change)
    return moved, where(step < scales[3], 0.0, 1.0)


def read_point(colors: Array, shift: Array, index: int, plane: int) -> Point:
    y, x = splat(0.0), splat(0.0)
    if OFF_GRID:
        y, x = splat(shift[index]), splat(shift[index + plane])
    return y, x, splat_color(colors, index, plane, CHANNELS)


def write_points(
    colors: Array, shift: Array, index: int, plane: int, point: Point, count: int
) -> None:
    if MOVES_POSITION:
        store(shift, index, point[0], count)
        store(shift, index + plane, point[1], count)
    if MOVES_COLOR:
        store_color(colors, index, plane, point[2], count)
