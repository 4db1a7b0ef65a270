"""The two ways in which the CPU walks the points of a band of rows. `bind` compiles them.

A volume's rows are counted through all its slices.

`arrays` holds the references, the colours to read and to write, and the shifts, all flat. `lists`
holds each row's columns of moving points, those of points that just stopped, and the two counts.
"""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid, aligned
from shiftseg.filters.sorted_references import sum_cells
from shiftseg.filters.window import (
    CHANNELS,
    MOVES_COLOR,
    MOVES_POSITION,
    NDIM,
    Geometry,
    Scales,
    Sums,
    Taps,
    bell,
    centre_of,
    mean_step,
    moved,
    no_sums,
    read_point,
    row_start,
    sum_window,
    sum_windows_on_grid,
    write_points,
)
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import (
    WIDTH,
    add_weighted,
    compare,
    first,
    load,
    load_color,
    load_some,
    load_totals,
    never_inline,
    splat,
    splat_color,
    store,
    store_color,
    total,
    zero_color,
)

SORTED = False  # `bind` sets this where the references are sorted by `cells.Cells`.
PAIRED = False  # It sets this where the points are their own references, in a plane, and stay put.


def _sum_pairs(
    references: Array, index: int, owed: Array, taps: Taps, geometry: Geometry, scales: Scales
) -> Sums:
    """`sum_windows_on_grid` from half as many weights, since two pixels weigh each other alike.

    `taps` holds only later pixels. Their shares wait in `owed`, whose planes are rings of rows.
    A ring has a spare row, into which the lanes past a row's end reach.
    """
    strides, table, _ = taps
    plane, ring, size = geometry[0], (geometry[3] + 2) * geometry[1], owed.shape[1]
    color, own = load_color(references, index, plane, CHANNELS), index % ring
    mass, deeper, down, across, change = no_sums()
    for tap in range(np.uint64(len(strides))):
        spatial, at = splat(table[tap, 3]), own + strides[tap]
        distance, difference = compare(spatial, color, references, index + strides[tap], plane)
        weight, at = bell(distance, scales), at - ring * (at >= ring)
        mass, change = mass + weight, add_weighted(change, weight, difference)
        their_mass = load(owed, at) + weight
        theirs = add_weighted(load_color(owed, at + size, size, CHANNELS), weight, difference)
        store_color(owed, at + size, size, theirs, WIDTH)
        store(owed, at, their_mass, WIDTH)
    mass += load(owed, own) + 1.0  # A pixel is its own reference too.
    change = add_weighted(change, splat(-1), load_color(owed, own + size, size, CHANNELS))
    store(owed, own, 0.0, WIDTH)
    store_color(owed, own + size, size, zero_color(CHANNELS), WIDTH)
    return mass, deeper, down, across, change


def step_on_grid(
    arrays: Any,
    is_moving: Array,
    owed: Array,
    taps: Taps,
    geometry: Geometry,
    scales: Scales,
    top: int,
    bottom: int,
) -> int:
    """Step the points that are on their pixels, one in each lane. Return how many still move."""
    references, source, target, shift = arrays
    plane, width = geometry[0], is_moving.shape[1]
    remaining = 0
    for row in range(max(0, top - PAIRED * geometry[3]), bottom):
        start = row_start(row, geometry)
        for column in range(0, width, WIDTH):
            index, count = start + column, width - column
            if PAIRED:
                sums = _sum_pairs(references, index, owed, taps, geometry, scales)
                if row < top:  # The rows above a band only leave their shares.
                    continue
            point = splat(0), splat(0), splat(0), load_color(source, index, plane, CHANNELS)
            active = load_some(is_moving, row * width + column, count)
            if first(total(active)):
                if not PAIRED:
                    sums = sum_windows_on_grid(references, index, point[3], taps, geometry, scales)
                mass, deeper, down, across, change = sums
                step, moves = mean_step((mass * active, deeper, down, across, change), scales)
                point = moved(point, step)
                store(is_moving, row * width + column, moves * active, count)
                remaining += int(first(total(moves * active)))
            write_points(target, shift, index, plane, point, WIDTH)
    return remaining


@kernel
def list_points(is_moving: Array, valid: Valid, lists: Any, top: int, bottom: int) -> None:
    """List, for each row, the columns of the points that are moving and of those that stopped."""
    moving, stopped, counts = lists
    for row in range(top, bottom):
        going = done = np.uint64(0)  # Unsigned indices spare Numba's test for negative ones.
        for column in range(valid.shape[1]):
            there, moves = np.uint64(valid[row, column]), np.uint64(is_moving[row, column] > 0)
            moving[row, going] = stopped[row, done] = column
            going, done = going + moves, done + there - moves
        counts[row, 0], counts[row, 1] = going, done


def batch_scratch(batch: int, ndim: int, channels: int) -> Any:
    """The arrays in which `step_listed` steps so many points at a time."""
    slots = -(-batch // WIDTH) * WIDTH
    # Each slot has lanes of sums for each axis, for the weight, and for each channel.
    sums = aligned(slots * (ndim + 1 + channels) * WIDTH)
    sums.fill(0)
    centres = np.empty((batch, 3), np.int64)
    lists = np.empty(batch, np.int32), np.empty(slots, np.float32), centres
    return *lists, sums, sums[(ndim + 1) * WIDTH :]


def _sum_batch(
    arrays: Any, scratch: Any, count: int, start: int, geometry: Geometry, scales: Scales
) -> None:
    """Sum the windows of the first `count` points in `columns`, each into its slot."""
    never_inline()
    references, source, _, shift = arrays
    columns, _, centres, lane_sums, color_sums = scratch
    plane, size = geometry[0], (NDIM + 1 + CHANNELS) * WIDTH
    for slot in range(count):  # In a loop of its own, rounding does not hold up the next window.
        point = read_point(source, shift, start + columns[slot], plane)
        centres[slot, 0], centres[slot, 1], centres[slot, 2] = centre_of(point)
    for slot in range(count):
        index = start + columns[slot]
        point = read_point(source, shift, index, plane)
        centre = centres[slot, 0], centres[slot, 1], centres[slot, 2]
        if SORTED:
            sums = sum_cells(references, index, point, centre, geometry, scales)
        else:
            sums = sum_window(references, index, point, centre, geometry, scales)
        store(lane_sums, slot * size + NDIM * WIDTH, sums[0], WIDTH)
        write_points(color_sums, lane_sums, slot * size, WIDTH, sums[1:], WIDTH)


def _move_batch(
    arrays: Any, scratch: Any, count: int, start: int, plane: int, scales: Scales
) -> None:
    """Move those points by their sums, and mark in `unsettled` the ones that go on."""
    _, source, target, shift = arrays
    columns, unsettled, _, lane_sums, color_sums = scratch
    size = (NDIM + 1 + CHANNELS) * WIDTH
    # Adding up lanes and dividing are slow, so they are done for a group of WIDTH points at once.
    # Each lane of the group's first slot then holds one point's sums, and next its step.
    for group in range(0, count, WIDTH):
        at = group * size
        for each in range(NDIM * (not MOVES_POSITION), NDIM + 1 + CHANNELS * MOVES_COLOR):
            place = at + each * WIDTH
            if count - group == 1:
                store(lane_sums, place, total(load(lane_sums, place)), WIDTH)
            else:
                store(lane_sums, place, load_totals(lane_sums, place, size), WIDTH)
        down, across, mass = load_color(lane_sums, at + (NDIM - 2) * WIDTH, WIDTH, 3)
        change = load_color(color_sums, at, WIDTH, CHANNELS)
        step, moves = mean_step((mass, load(lane_sums, at), down, across, change), scales)
        write_points(color_sums, lane_sums, at, WIDTH, step, WIDTH)
        store(unsettled, group, moves, WIDTH)
    for slot in range(count):
        index, lane = start + columns[slot], slot % WIDTH
        step = read_point(color_sums, lane_sums, (slot - lane) * size + lane, WIDTH)
        point = moved(read_point(source, shift, index, plane), step)
        write_points(target, shift, index, plane, point, 1)


def step_listed(
    arrays: Any,
    lists: Any,
    scratch: Any,
    steps: int,
    geometry: Geometry,
    scales: Scales,
    top: int,
    bottom: int,
) -> int:
    """Step each listed point up to `steps` times, wherever it is. Return how many still move."""
    _, source, target, _ = arrays
    moving, stopped, counts = lists
    columns, unsettled = scratch[0], scratch[1]
    plane = geometry[0]
    remaining = 0
    for row in range(top, bottom):
        start = row_start(row, geometry)
        if source.ctypes.data != target.ctypes.data:
            # Points that stopped in the last step have their final colour only in `source`.
            for slot in range(counts[row, 1]):
                index = start + stopped[row, slot]
                store_color(target, index, plane, splat_color(source, index, plane, CHANNELS), 1)
        going = done = 0
        # A batch takes all its steps while its windows are in the processor's cache.
        for begin in range(0, counts[row, 0], len(columns)):
            count = min(len(columns), counts[row, 0] - begin)
            for slot in range(count):
                columns[slot] = moving[row, begin + slot]
            for _ in range(steps):
                _sum_batch(arrays, scratch, count, start, geometry, scales)
                _move_batch(arrays, scratch, count, start, plane, scales)
                kept = 0
                for slot in range(count):
                    columns[kept] = stopped[row, done] = columns[slot]
                    goes_on = unsettled[slot] > 0
                    kept, done = kept + goes_on, done + 1 - goes_on
                if not (count := kept):
                    break
            for slot in range(count):
                moving[row, going + slot] = columns[slot]
            going += count
        counts[row, 0], counts[row, 1] = going, done
        remaining += going
    return remaining
