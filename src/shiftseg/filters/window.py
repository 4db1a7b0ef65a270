"""One mean shift step: weigh the references in a window, and move to their weighted mean.

Each pixel has a *point*, with a position and a colour, which moves. Its *references* are the pixels
or points that it is drawn to. These plain functions are the only copy of the arithmetic.
`compiling.bind` sets their constants and primitives, to make a kernel for one filter and device.

Distances are in colour units. With the range bandwidth hr and the spatial bandwidth hs, a pixel of
the finest axis is hr / hs long, and the joint bandwidth is hr. A point's position is an offset from
its own pixel, so float32 is as exact in a huge image as in a tile. Where NDIM is 2, every offset in
slices is a constant 0, which the compiler drops.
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
"""The pixels of a window, as three arrays: how far each is from the middle in a flat plane; the
`Offsets` of each, (taps, 4); and the first tap of each of the window's slices."""
Geometry: TypeAlias = tuple[int, int, int, int, int, int, int, int]
"""The distance between planes and between rows; the window's radius in slices, rows and columns;
and the image's depth, height and width. `flat_planes.Layout` says how they fit together."""
Scales: TypeAlias = Any
"""A float32 for each of the eight indices below."""

PIXEL = 0  # (hr / hs)²: the squared length of a pixel of the finest axis
BALL = 1  # hr²: the squared radius of Epanechnikov's kernel
FALLOFF = 2  # how often a Gaussian halves for each unit of squared distance
TOL = 3  # (tol × hr)²: a point stops after a step whose squared length is less
CLUTTER = 4  # log2 of paper B's λ: the density of unrelated colours, over the Gaussian's peak
# The squared distances between slices, rows and columns, in pixels of the finest axis.
DEEP, TALL, WIDE = range(5, 8)

Z, Y, X, COLOR = range(4)  # the members of a `Point`
SQUARED_LENGTH = 3  # the last member of `Offsets`

# A point's states. Steps may write to two arrays of colours in turn. A point that has JUST_STOPPED
# has its final colour in only one of them, and is SETTLED once that is copied to the other.
SETTLED, JUST_STOPPED, MOVING = range(3)
EPANECHNIKOV, GAUSSIAN, LIKELIHOOD = range(3)

FAR = 1e18
"""The first channel of a pixel without data: too far from any colour to weigh anything."""
FAINTEST = 80.0
"""A weight under 2 ** -80 is 0, which keeps slow denormal numbers out of the sums."""

# `bind` sets these for each kernel.
NDIM, CHANNELS = 2, 3
KERNEL = GAUSSIAN
MOVES_POSITION = MOVES_COLOR = True
OFF_GRID = True  # Points may have left their pixels, by this kind of step or by an earlier one.


def bell(distance: Lanes, scales: Scales) -> Lanes:
    """The Gaussian of a squared distance."""
    falloff = splat(scales[FALLOFF])
    return where(distance < FAINTEST / falloff, exp2(distance, 0.0 - falloff), 0.0)


def weigh(distance: Lanes, elsewhere: Lanes, scales: Scales) -> Lanes:
    """The weight of references at a squared distance.

    Only paper B's weight reads `elsewhere`. It is 1 - P, where P is the chance, judged by position
    alone, that the reference lies in the point's segment.
    """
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
    if MOVES_POSITION:
        down, across = fma(weight, dy, down), fma(weight, dx, across)
        if NDIM == 3:
            deeper = fma(weight, dz, deeper)
    if MOVES_COLOR:
        change = add_weighted(change, weight, difference)
    return mass + weight, deeper, down, across, change


def add_likely_rows(
    sums: Sums, top: Any, color: Color, place: Any, rows: int, stride: int, scales: Scales
) -> Sums:
    """Add rows of references by paper B's weight. `top` is `offsets_of`'s arguments for the first.

    P is a row's factor times a column's, which spares each reference one of its two exponentials.
    """
    dz, dy, dx, counted = top
    references, at, plane = place
    across = offsets_of(dz, splat(0.0), dx, counted, scales)[SQUARED_LENGTH]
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
    return nearest(point[Z]), nearest(point[Y]), nearest(point[X])


def sum_window(
    references: Array, index: int, point: Point, centre: Centre, geometry: Geometry, scales: Scales
) -> Sums:
    """The sums of one point, which may have left its pixel, over references on the pixel grid.

    Lanes run along the window's rows, and the caller adds them up.
    """
    z, y, x, color = point
    plane, stride, slices, rows, columns, depth, height, _ = geometry
    top, middle = centre[Y] - rows, centre[X]
    slab = (height + rows) * stride  # the distance between slices
    front, back = 0, 0
    if NDIM == 3:  # A volume has no margin of slices, so the window is cut to those that exist.
        front = max(centre[Z] - slices, -(index // slab))
        back = min(centre[Z] + slices, depth - 1 - index // slab)
    sums = no_sums()
    for ahead in range(front, back + 1):
        dz, left = splat(ahead) - z, middle - columns
        while left <= middle + columns:
            column = lane_numbers() + splat(left)
            counted = where(column <= splat(middle + columns), 0.0, FAR * FAR)
            at = index + ahead * slab + top * stride + left
            dy, dx = splat(top) - y, column - x
            if KERNEL == LIKELIHOOD:
                first, place = (dz, dy, dx, counted), (references, at, plane)
                sums = add_likely_rows(sums, first, color, place, 2 * rows + 1, stride, scales)
            else:
                for _row in range(2 * rows + 1):
                    offsets = offsets_of(dz, dy, dx, counted, scales)
                    place = references, at, plane
                    sums = accumulate(sums, offsets, splat(0.0), color, place, scales)
                    dy += 1.0
                    at += stride
            left += WIDTH
    return sums


def mean_step(sums: Sums, scales: Scales) -> tuple[Point, Lanes]:
    """The step from a point to its weighted mean, and a flag: 0 if it stops there, and else 1."""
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
    color = add_weighted(point[COLOR], splat(1.0), step[COLOR])
    return point[Z] + step[Z], point[Y] + step[Y], point[X] + step[X], color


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
        store(shift, index + (NDIM - 2) * plane, point[Y], count)
        store(shift, index + (NDIM - 1) * plane, point[X], count)
        if NDIM == 3:
            store(shift, index, point[Z], count)
    if MOVES_COLOR:
        store_color(colors, index, plane, point[COLOR], count)
