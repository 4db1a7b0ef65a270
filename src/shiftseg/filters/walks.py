"""The two ways in which the CPU walks the points of a band of rows. `bind` compiles them.

In `step_on_grid` each lane is one point, which works only while points are on their own pixels.
`step_listed` takes one point at a time, and its lanes run along the rows of that point's window.

`arrays` holds the references, the colours to read and to write, and the points' shifts and states,
all as flat planes. A volume's rows are counted through all its slices.
"""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, aligned
from shiftseg.filters.sorted_references import sum_cells
from shiftseg.filters.window import (
    CHANNELS,
    COLOR,
    JUST_STOPPED,
    MOVES_COLOR,
    MOVES_POSITION,
    NDIM,
    SETTLED,
    SQUARED_LENGTH,
    Geometry,
    Scales,
    Sums,
    Taps,
    accumulate,
    bell,
    centre_of,
    mean_step,
    moved,
    no_sums,
    read_point,
    sum_window,
    write_points,
)
from shiftseg.runtime.lanes import (
    WIDTH,
    Color,
    add_weighted,
    compare,
    first,
    load,
    load_color,
    load_totals,
    never_inline,
    splat,
    splat_color,
    store,
    store_color,
    total,
    where,
    zero_color,
)

# `bind` sets these for each kernel.
SORTED = False  # The references are sorted by `sorted_references.Cells`.
PAIRED = False  # Each pair of pixels is weighed only once, by `_sum_pairs`.


def _row_start(row: int, geometry: Geometry) -> int:
    """The flat index of a row's first pixel."""
    _, stride, _, rows, columns, _, height, _ = geometry
    margins = rows
    if NDIM == 3:
        margins += row // height * rows
    return (margins + row) * stride + columns


def _sum_on_grid(
    references: Array, index: int, color: Color, taps: Taps, geometry: Geometry, scales: Scales
) -> Sums:
    """The sums of neighbouring points that are on their own pixels. Each lane is one point."""
    strides, table, starts = taps
    plane, stride, slices, rows, _, depth, height, _ = geometry
    begin, end = 0, len(strides)
    if NDIM == 3:  # A volume has no margin of slices, so the window is cut to those that exist.
        own = index // ((height + rows) * stride)
        begin = starts[slices - min(slices, own)]
        end = starts[slices + min(slices + 1, depth - own)]
    sums = no_sums()
    for tap in range(begin, end):
        place = references, index + strides[np.uint64(tap)], plane
        offsets = splat_color(table, 4 * tap, 1, 4)  # The row's four numbers, each in all lanes.
        sums = accumulate(sums, offsets, splat(0.0), color, place, scales)
    return sums


def _sum_pairs(
    references: Array, index: int, owed: Array, taps: Taps, geometry: Geometry, scales: Scales
) -> Sums:
    """`_sum_on_grid` from half as many weights, since two pixels weigh each other alike.

    `taps` holds only the later pixel of each pair. That pixel's share of the sums waits in `owed`
    until its turn. `owed` has a plane for the weight and one for each channel, and each plane is a
    ring buffer of rows. A ring has a spare row, into which the lanes past a row's end reach.
    """
    strides, table, _ = taps
    plane, stride, _, rows, _, _, _, _ = geometry
    ring, size = (rows + 2) * stride, owed.shape[1]
    color, own = load_color(references, index, plane, CHANNELS), index % ring
    mass, deeper, down, across, change = no_sums()
    for tap in range(np.uint64(len(strides))):
        spatial, at = splat(table[tap, SQUARED_LENGTH]), own + strides[tap]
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
    arrays: Any, owed: Array, taps: Taps, geometry: Geometry, scales: Scales, top: int, bottom: int
) -> int:
    """Step the points that are on their pixels, one in each lane. Return how many still move."""
    references, source, target, shift, states = arrays
    plane, _, _, rows, _, _, _, width = geometry
    remaining = 0
    for row in range(max(0, top - PAIRED * rows), bottom):
        start = _row_start(row, geometry)
        for index in range(start, start + width, WIDTH):
            if PAIRED:
                sums = _sum_pairs(references, index, owed, taps, geometry, scales)
                if row < top:  # The rows above a band are walked only for what they add to `owed`.
                    continue
            point = splat(0), splat(0), splat(0), load_color(source, index, plane, CHANNELS)
            active = where(load(states, index) > JUST_STOPPED, 1.0, 0.0)
            if first(total(active)):
                if not PAIRED:
                    sums = _sum_on_grid(references, index, point[COLOR], taps, geometry, scales)
                mass, deeper, down, across, change = sums
                step, moves = mean_step((mass * active, deeper, down, across, change), scales)
                point = moved(point, step)
                # This gives MOVING or JUST_STOPPED where a point has stepped, and else SETTLED.
                store(states, index, (JUST_STOPPED + moves) * active, WIDTH)
                remaining += int(first(total(moves * active)))
            write_points(target, shift, index, plane, point, WIDTH)
    return remaining


def batch_scratch(batch: int, width: int, ndim: int, channels: int) -> Any:
    """The scratch arrays of `step_listed`, which steps `batch` points at a time.

    They hold the indices of a row's moving points, the centres of a batch's windows, and the
    batch's sums. There each point has a *slot*: a vector for each axis, one for the weight, and one
    for each channel. The fourth array is a view of the sums that starts at the first channel.
    """
    sums = aligned(-(-batch // WIDTH) * WIDTH * (ndim + 1 + channels) * WIDTH)
    sums.fill(0)
    listed, centres = np.empty(width + 1, np.int64), np.empty((batch, 3), np.int64)
    return listed, centres, sums, sums[(ndim + 1) * WIDTH :]


def _list_moving(arrays: Any, start: int, width: int, plane: int, listed: Array) -> int:
    """List the indices of a row's moving points, and settle those that just stopped."""
    _, source, target, _, states = arrays
    count = np.uint64(0)  # Unsigned indices spare Numba's test for negative ones.
    for block in range(start, start + width, WIDTH):
        own = load(states, block)
        if first(total(own)):
            store_color(target, block, plane, load_color(source, block, plane, CHANNELS), WIDTH)
            for lane in range(WIDTH):
                listed[count] = block + lane
                count += np.uint64(states[np.uint64(block + lane)] > JUST_STOPPED)
            store(states, block, where(own > JUST_STOPPED, own, SETTLED), WIDTH)
    return np.int64(count)  # type: ignore[return-value]


def _sum_batch(arrays: Any, scratch: Any, batch: Array, geometry: Geometry, scales: Scales) -> None:
    """Sum the windows of the points at the indices in `batch`, each into its slot."""
    never_inline()
    references, source, _, shift, _ = arrays
    _, centres, lane_sums, color_sums = scratch
    plane, size = geometry[0], (NDIM + 1 + CHANNELS) * WIDTH
    for slot in range(len(batch)):  # Rounding is slow, so it is done first, in a loop of its own.
        point = read_point(source, shift, batch[slot], plane)
        centres[slot, 0], centres[slot, 1], centres[slot, 2] = centre_of(point)
    for slot in range(len(batch)):
        point = read_point(source, shift, batch[slot], plane)
        centre = centres[slot, 0], centres[slot, 1], centres[slot, 2]
        if SORTED:
            sums = sum_cells(references, batch[slot], point, centre, geometry, scales)
        else:
            sums = sum_window(references, batch[slot], point, centre, geometry, scales)
        # A slot is laid out like a point whose planes are WIDTH apart, with the weight in between.
        store(lane_sums, slot * size + NDIM * WIDTH, sums[0], WIDTH)
        write_points(color_sums, lane_sums, slot * size, WIDTH, sums[1:], WIDTH)


def _move_batch(arrays: Any, scratch: Any, batch: Array, plane: int, scales: Scales) -> int:
    """Move the points by their sums. Put those that still move first in `batch`, and count them."""
    _, source, target, shift, states = arrays
    _, _, lane_sums, color_sums = scratch
    size, kept = (NDIM + 1 + CHANNELS) * WIDTH, 0
    # Adding up lanes and dividing are slow, so they are done for a group of WIDTH points at once.
    # Lane n of the group's first slot gets the totals of point n, and then its step and its state.
    for group in range(0, len(batch), WIDTH):
        at = group * size
        for each in range(NDIM * (not MOVES_POSITION), NDIM + 1 + CHANNELS * MOVES_COLOR):
            place = at + each * WIDTH
            if len(batch) - group == 1:
                store(lane_sums, place, total(load(lane_sums, place)), WIDTH)
            else:
                store(lane_sums, place, load_totals(lane_sums, place, size), WIDTH)
        down, across, mass = load_color(lane_sums, at + (NDIM - 2) * WIDTH, WIDTH, 3)
        change = load_color(color_sums, at, WIDTH, CHANNELS)
        step, moves = mean_step((mass, load(lane_sums, at), down, across, change), scales)
        write_points(color_sums, lane_sums, at, WIDTH, step, WIDTH)
        store(lane_sums, at + NDIM * WIDTH, JUST_STOPPED + moves, WIDTH)
    for slot in range(len(batch)):
        index, at = batch[slot], slot // WIDTH * WIDTH * size + slot % WIDTH
        step = read_point(color_sums, lane_sums, at, WIDTH)
        point = moved(read_point(source, shift, index, plane), step)
        write_points(target, shift, index, plane, point, 1)
        state = lane_sums[at + NDIM * WIDTH]
        states[index], batch[kept] = state, index
        kept += state > JUST_STOPPED
    return kept


def step_listed(
    arrays: Any, scratch: Any, steps: int, geometry: Geometry, scales: Scales, top: int, bottom: int
) -> int:
    """Step each moving point up to `steps` times, wherever it is. Return how many still move."""
    listed, centres, _, _ = scratch
    plane, _, _, _, _, _, _, width = geometry
    batch_size, remaining = len(centres), 0
    for row in range(top, bottom):
        count = _list_moving(arrays, _row_start(row, geometry), width, plane, listed)
        # A batch takes all its steps while its windows are in the processor's cache.
        for begin in range(0, count, batch_size):
            going = min(batch_size, count - begin)
            for _ in range(steps):
                batch = listed[begin : begin + going]
                _sum_batch(arrays, scratch, batch, geometry, scales)
                going = _move_batch(arrays, scratch, batch, plane, scales)
                if not going:
                    break
            remaining += going
    return remaining
