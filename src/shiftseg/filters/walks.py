"""The two ways in which the CPU walks the points of a band of rows. `bind` compiles them.

A volume's rows are counted through all its slices.

`arrays` holds the references, the colours to read and to write, and the shifts, all flat. `lists`
holds each row's columns of moving points, those of points that just stopped, and the two counts.
"""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.filters.window import (
    CHANNELS,
    NDIM,
    Geometry,
    Scales,
    Taps,
    move,
    read_point,
    row_start,
    sum_cells,
    sum_window,
    sum_windows_on_grid,
    write_points,
)
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import (
    WIDTH,
    first,
    load,
    load_color,
    load_some,
    splat,
    splat_color,
    store,
    store_color,
    total,
    totals,
)

SORTED = False  # `bind` sets this where the references are sorted by `cells.Cells`.


def step_on_grid(
    arrays: Any,
    is_moving: Array,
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
    for row in range(top, bottom):
        start = row_start(row, geometry)
        for column in range(0, width, WIDTH):
            index, count = start + column, width - column
            point = splat(0), splat(0), splat(0), load_color(source, index, plane, CHANNELS)
            active = load_some(is_moving, row * width + column, count)
            if first(total(active)):
                mass, deeper, down, across, change = sum_windows_on_grid(
                    references, index, point[3], taps, geometry, scales
                )
                point, moves = move(point, (mass * active, deeper, down, across, change), scales)
                store(is_moving, row * width + column, moves * active, count)
                remaining += int(first(total(moves * active)))
            write_points(target, shift, index, plane, point, count)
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


def _step_batch(
    arrays: Any, scratch: Any, count: int, start: int, geometry: Geometry, scales: Scales
) -> None:
    """Step the first `count` points in `columns`, and mark in `unsettled` those that go on."""
    references, source, target, shift = arrays
    columns, unsettled, lane_sums = scratch
    plane, size = geometry[0], (1 + CHANNELS + NDIM) * WIDTH
    # Adding up the lanes and dividing are slow. In a loop of their own, with no window summed in
    # between, the processor overlaps them for successive points.
    for slot in range(count):
        index = start + columns[slot]
        point = read_point(source, shift, index, plane)
        if SORTED:
            sums = sum_cells(references, index, point, geometry, scales)
        else:
            sums = sum_window(references, index, point, geometry, scales)
        mass, deeper, down, across, change = sums
        store_color(lane_sums, slot * size, WIDTH, (mass, down, across), WIDTH)
        store_color(lane_sums, slot * size + 3 * WIDTH, WIDTH, change, WIDTH)
        if NDIM == 3:
            store(lane_sums, (slot + 1) * size - WIDTH, deeper, WIDTH)
    for slot in range(count):
        index = start + columns[slot]
        mass, down, across = totals(load_color(lane_sums, slot * size, WIDTH, 3))
        change = totals(load_color(lane_sums, slot * size + 3 * WIDTH, WIDTH, CHANNELS))
        deeper = total(load(lane_sums, (slot + 1) * size - WIDTH)) if NDIM == 3 else splat(0)
        point = read_point(source, shift, index, plane)
        point, moves = move(point, (mass, deeper, down, across, change), scales)
        write_points(target, shift, index, plane, point, 1)
        unsettled[slot] = first(moves) > 0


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
    columns, unsettled, _ = scratch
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
                _step_batch(arrays, scratch, count, start, geometry, scales)
                kept = 0
                for slot in range(count):
                    columns[kept] = stopped[row, done] = columns[slot]
                    kept, done = kept + unsettled[slot], done + 1 - unsettled[slot]
                if not (count := kept):
                    break
            for slot in range(count):
                moving[row, going + slot] = columns[slot]
            going += count
        counts[row, 0], counts[row, 1] = going, done
        remaining += going
    return remaining
