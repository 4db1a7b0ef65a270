"""One mean shift step: weigh the references in a window, and move to their weighted mean.

Each pixel has a *point*, with a position and a colour, which moves. Its *references* are the pixels
or points that it is drawn to. `compiling.bind` turns these plain functions, the only copy of the
arithmetic, into a kernel for one filter and device, by setting the constants and lane primitives.

Distances are in colour units: a pixel of the finest axis counts hr / hs, and the bandwidth is hr. A
point's position is an offset from its own pixel, so float32 is as exact in a tile as in a huge
image. Where NDIM is 2, every offset in slices is a constant 0, which the compiler drops.
"""

from typing import Any, TypeAlias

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
    lane,
    lane_numbers,
    nearest,
    splat,
    splat_color,
    store,
    store_color,
    where,
    zero_color,
)

Point: TypeAlias = Any
"""A point's offset from its own pixel in slices, rows and columns, and its colour."""
Centre: TypeAlias = Any
"""Those three offsets, rounded: the middle of the point's window."""
Sums: TypeAlias = Any
"""The references' total weight, and their weighted offsets in slices, rows, columns and colour."""
Offsets: TypeAlias = Any
"""From a point to a reference: slices, rows, columns, and their squared length in colour units."""
Taps: TypeAlias = tuple[Array, Array, Array]
"""For each reference in a window on the grid, how far on it lies in a plane and its `Offsets`. Then
where each of the window's slices starts in those two lists."""
Geometry: TypeAlias = tuple[int, int, int, int, int, int, int, int]
"""The distance between planes and between rows; the window's radius in slices, rows and columns;
and the image's depth, height and width. `flat_planes.Layout` says how they fit together."""
Scales: TypeAlias = Any
"""A float32 for each of the eight indices below."""

# (hr / hs)², hr², halvings of weight for each unit of squared distance, (tol × hr)², and log2 λ.
PIXEL, BALL, FALLOFF, TOL, CLUTTER = range(5)
# The squared distances between slices, rows and columns, in pixels of the finest axis.
DEEP, TALL, WIDE = range(5, 8)

# A point's states. One that has just stopped has its last colour only where that step wrote it.
SETTLED, JUST_STOPPED, MOVING = range(3)
EPANECHNIKOV, GAUSSIAN, LIKELIHOOD = range(3)

FAR = 1e18
"""The first channel of a pixel without data: too far from any colour to weigh anything."""
FAINTEST = 80.0
"""A weight under 2 ** -80 is 0, which keeps slow denormal numbers out of the sums."""

# `bind` sets these for each kernel.
NDIM, CHANNELS = 2, 3
KERNEL = GAUSSIAN
MOVES_POSITION = MOVES_COLOR = OFF_GRID = True


def bell(distance: Lanes, scales: Scales) -> Lanes:
    """The Gaussian of a squared distance."""
    falloff = splat(scales[FALLOFF])
    return where(distance < FAINTEST / falloff, exp2(distance, 0.0 - falloff), 0.0)


def weigh(distance: Lanes, elsewhere: Lanes, scales: Scales) -> Lanes:
    """The weight of references at a squared distance. `elsewhere` is paper B's 1 - P."""
    if KERNEL == EPANECHNIKOV:
        return where(distance <= scales[BALL], 1.0, 0.0)
    if KERNEL == GAUSSIAN:
        return bell(distance, scales)
    # Paper B's weight P g / (P g + λ (1 - P)) is computed as 1 / (1 + odds), lest it underflow.
    surprise = fma(distance, scales[FALLOFF], scales[CLUTTER])
    surprise = where(surprise < FAINTEST, surprise, FAINTEST)
    surprise = where(surprise > -FAINTEST, surprise, -FAINTEST)
    return where(distance < FAR * FAR / 4, 1.0 / fma(elsewhere, exp2(surprise, 1.0), 1.0), 0.0)


def no_sums() -> Sums:
    return splat(0.0), splat(0.0), splat(0.0), splat(0.0), zero_color(CHANNELS)


def offsets_of(dz: Lanes, dy: Lanes, dx: Lanes, counted: Lanes, scales: Scales) -> Offsets:
    """`counted` is 0, or FAR² in a lane that lies past the window and must weigh nothing."""
    spatial = fma(dx * dx, scales[PIXEL] * scales[WIDE], counted)
    if NDIM == 3:
        spatial = fma(dz * dz, scales[PIXEL] * scales[DEEP], spatial)
    return dz, dy, dx, fma(dy * dy, scales[PIXEL] * scales[TALL], spatial)


def accumulate(
    sums: Sums, offsets: Offsets, elsewhere: Lanes, color: Color, place: Any, scales: Scales
) -> Sums:
    """Add references at these offsets from a point of this colour.

    `place` says where their colours are: the array, an index in it, and the length of a plane.
    """
    mass, deeper, down, across, change = sums
    dz, dy, dx, spatial = offsets
    distance, difference = compare(spatial, color, place[0], place[1], place[2])
    weight = weigh(distance, elsewhere, scales)
    mass += weight  # If this comes last, LLVM keeps the sum in memory on AVX2, which is slow.
    if MOVES_POSITION:
        down, across = fma(weight, dy, down), fma(weight, dx, across)
        if NDIM == 3:
            deeper = fma(weight, dz, deeper)
    if MOVES_COLOR:
        change = add_weighted(change, weight, difference)
    return mass, deeper, down, across, change


def add_likely_rows(
    sums: Sums, top: Any, color: Color, place: Any, rows: int, stride: int, scales: Scales
) -> Sums:
    """Add rows of references by paper B's weight. `top` is the first row's, for `offsets_of`.

    P is a row's factor times a column's, which spares each reference one of its two exponentials.
    """
    dz, dy, dx, counted = top
    references, at, plane = place
    across = offsets_of(dz, splat(0.0), dx, counted, scales)[3]
    of_columns = 0.0 - bell(across, scales)
    for done in range(0, rows, WIDTH):
        below = dy + splat(done) + lane_numbers()  # Here each lane is a row.
        down = below * below * (scales[PIXEL] * scales[TALL])
        of_rows = bell(down, scales)
        for row in range(min(WIDTH, rows - done)):
            offsets = dz, dy, dx, across + lane(down, row)
            elsewhere = fma(of_columns, lane(of_rows, row), 1.0)
            sums = accumulate(sums, offsets, elsewhere, color, (references, at, plane), scales)
            at += stride
    return sums


def centre_of(point: Point) -> Centre:
    return nearest(point[0]), nearest(point[1]), nearest(point[2])


def sum_window(
    references: Array, index: int, point: Point, centre: Centre, geometry: Geometry, scales: Scales
) -> Sums:
    """The sums of one point, which may have left its pixel, over references on the pixel grid.

    Lanes run along the window's rows, and the caller adds them up.
    """
    z, y, x, color = point
    plane, stride, slices, rows, columns, depth, height, _ = geometry
    top, middle = centre[1] - rows, centre[2]
    slab = (height + rows) * stride
    front, back = 0, 0
    if NDIM == 3:  # A volume has no margin of slices, so the window is cut to those that exist.
        front = max(centre[0] - slices, -(index // slab))
        back = min(centre[0] + slices, depth - 1 - index // slab)
    sums = no_sums()
    for ahead in range(front, back + 1):
        dz, left = splat(ahead) - z, middle - columns
        while left <= middle + columns:
            column = lane_numbers() + splat(left)
            counted = where(column <= splat(middle + columns), 0.0, FAR * FAR)
            at, dy, dx = index + ahead * slab + top * stride + left, splat(top) - y, column - x
            if KERNEL == LIKELIHOOD:
                first, place = (dz, dy, dx, counted), (references, at, plane)
                sums = add_likely_rows(sums, first, color, place, 2 * rows + 1, stride, scales)
            else:
                for _row in range(2 * rows + 1):
                    offsets = offsets_of(dz, dy, dx, counted, scales)
                    place = references, at, plane
                    sums = accumulate(sums, offsets, splat(0.0), color, place, scales)
                    dy, at = dy + 1.0, at + stride
            left += WIDTH
    return sums


def mean_step(sums: Sums, scales: Scales) -> tuple[Point, Lanes]:
    """The way from a point to its weighted mean, with 1 if it has yet to settle and 0 if it has."""
    mass, deeper, down, across, change = sums
    share = where(mass > 0.0, 1.0 / mass, 0.0)
    deeper, down, across = deeper * share, down * share, across * share
    change = add_weighted(zero_color(CHANNELS), share, change)
    spatial = fma(down * scales[TALL], down, across * scales[WIDE] * across)
    if NDIM == 3:
        spatial = fma(deeper * scales[DEEP], deeper, spatial)
    length = add_squares(spatial * scales[PIXEL], change)
    return (deeper, down, across, change), where(length < scales[TOL], 0.0, 1.0)


def moved(point: Point, step: Point) -> Point:
    color = add_weighted(point[3], splat(1.0), step[3])
    return point[0] + step[0], point[1] + step[1], point[2] + step[2], color


def read_point(colors: Array, shift: Array, index: int, plane: int) -> Point:
    z, y, x = splat(0.0), splat(0.0), splat(0.0)
    if OFF_GRID:
        y, x = splat(shift[index + (NDIM - 2) * plane]), splat(shift[index + (NDIM - 1) * plane])
        if NDIM == 3:
            z = splat(shift[index])
    return z, y, x, splat_color(colors, index, plane, CHANNELS)


def write_points(
    colors: Array, shift: Array, index: int, plane: int, point: Point, count: int
) -> None:
    if MOVES_POSITION:
        store(shift, index + (NDIM - 2) * plane, point[1], count)
        store(shift, index + (NDIM - 1) * plane, point[2], count)
        if NDIM == 3:
            store(shift, index, point[0], count)
    if MOVES_COLOR:
        store_color(colors, index, plane, point[3], count)
