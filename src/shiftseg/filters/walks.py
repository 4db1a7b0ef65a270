"""The two ways in which the CPU walks the points of a band of rows. `bind` compiles them.

`arrays` holds the references, the colours to read and to write, and the shifts, all flat.
"""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.filters.window import (
    CHANNELS,
    Geometry,
    Scales,
    Taps,
    move,
    read_point,
    sum_cells,
    sum_window,
    sum_windows_on_grid,
    write_points,
)
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import (
    WIDTH,
    first,
    load_color,
    load_some,
    splat,
    splat_color,
    store,
    store_color,
    total,
    totals,
)

SORTED = False  # set by `bind`: the references are `Cells`


def step_on_grid(
    arrays: Any,
    awake: Array,
    taps: Taps,
    origin: int,
    geometry: Geometry,
    scales: Scales,
    top: int,
    bottom: int,
) -> int:
    """One step for points that are on the grid, a lane each. Return how many are still awake."""
    references, source, target, shift = arrays
    plane, stride, _, _ = geometry
    width = awake.shape[1]
    left = 0
    for row in range(top, bottom):
        for column in range(0, width, WIDTH):
            index, count = origin + row * stride + column, width - column
            point = splat(0), splat(0), load_color(source, index, plane, CHANNELS)
            active = load_some(awake, row * width + column, count)
            if first(total(active)):
                mass, down, across, change = sum_windows_on_grid(
                    references, index, point[2], taps, plane, scales
                )
                point, moves = move(point, (mass * active, down, across, change), scales)
                store(awake, row * width + column, moves * active, count)
                left += int(first(total(moves * active)))
            write_points(target, shift, index, plane, point, count)
    return left


@kernel
def enlist(awake: Array, valid: Valid, queues: Any, top: int, bottom: int) -> None:
    """List, for each row, the columns of the points that are moving and of those that stopped."""
    moving, stopped, counts = queues
    for row in range(top, bottom):
        going = done = np.uint64(0)  # unsigned indices need no test for counting from the end
        for column in range(valid.shape[1]):
            there, moves = np.uint64(valid[row, column]), np.uint64(awake[row, column] > 0)
            moving[row, going] = stopped[row, done] = column
            going, done = going + moves, done + there - moves
        counts[row, 0], counts[row, 1] = going, done


def _step_batch(
    arrays: Any, scratch: Any, count: int, start: int, geometry: Geometry, scales: Scales
) -> None:
    """One step for the points in `columns`. `verdicts` then says which have yet to settle."""
    references, source, target, shift = arrays
    columns, verdicts, stash = scratch
    plane, size = geometry[0], (3 + CHANNELS) * WIDTH
    # Two loops, because the processor overlaps the slow last part of one point's work with that of
    # the next only when no window lies between them.
    for place in range(count):
        index = start + columns[place]
        point = read_point(source, shift, index, plane)
        if SORTED:
            sums = sum_cells(references, index, point, geometry, scales)
        else:
            sums = sum_window(references, index, point, geometry, scales)
        store_color(stash, place * size, WIDTH, sums[:3], WIDTH)
        store_color(stash, place * size + 3 * WIDTH, WIDTH, sums[3], WIDTH)
    for place in range(count):
        index = start + columns[place]
        mass, down, across = totals(load_color(stash, place * size, WIDTH, 3))
        change = totals(load_color(stash, place * size + 3 * WIDTH, WIDTH, CHANNELS))
        point = read_point(source, shift, index, plane)
        point, moves = move(point, (mass, down, across, change), scales)
        write_points(target, shift, index, plane, point, 1)
        verdicts[place] = first(moves) > 0


def step_listed(
    arrays: Any,
    queues: Any,
    scratch: Any,
    steps: int,
    origin: int,
    geometry: Geometry,
    scales: Scales,
    top: int,
    bottom: int,
) -> int:
    """Up to `steps` steps for the listed points, anywhere. Return how many are still moving."""
    _, source, target, _ = arrays
    moving, stopped, counts = queues
    columns, verdicts, _ = scratch
    plane, stride, _, _ = geometry
    left = 0
    for row in range(top, bottom):
        start = origin + row * stride
        if source.ctypes.data != target.ctypes.data:  # the last step wrote only to `source`
            for place in range(counts[row, 1]):
                index = start + stopped[row, place]
                store_color(target, index, plane, splat_color(source, index, plane, CHANNELS), 1)
        going = done = 0
        # A batch takes all its steps while its windows are in the processor's cache.
        for begin in range(0, counts[row, 0], len(columns)):
            count = min(len(columns), counts[row, 0] - begin)
            for place in range(count):
                columns[place] = moving[row, begin + place]
            for _ in range(steps):
                _step_batch(arrays, scratch, count, start, geometry, scales)
                kept = 0
                for place in range(count):
                    columns[kept] = stopped[row, done] = columns[place]
                    kept, done = kept + verdicts[place], done + 1 - verdicts[place]
                if not (count := kept):
                    break
            for place in range(count):
                moving[row, going + place] = columns[place]
            going += count
        counts[row, 0], counts[row, 1] = going, done
        left += going
    return left
