"""Stepping all of an image's points on the CPU, row by row, on threads."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from shiftseg.base import threads
from shiftseg.base.arrays import Array, Valid, aligned
from shiftseg.base.compile import bind, kernel
from shiftseg.base.lanes import (
    WIDTH,
    first,
    load_color,
    splat,
    splat_color,
    store,
    store_color,
    totals,
)
from shiftseg.filters.cells import sum_cells
from shiftseg.filters.layout import Layout
from shiftseg.filters.step import Step
from shiftseg.filters.window import (
    CHANNELS,
    Geometry,
    Scales,
    move,
    read_point,
    sum_window,
    sum_windows_on_grid,
    write_points,
)

_STASH = 384  # vectors of sums that wait to be added up: half of a first-level cache

SORTED = False  # set by `bind`: the references are `Cells`


@kernel
def _enlist(flags: Array, valid: Valid, queues: Any, top: int, bottom: int) -> int:
    """List, for each row, the columns of the points that are moving and of those that stopped."""
    moving, stopped, counts = queues
    left = 0
    for row in range(top, bottom):
        going = done = np.uint64(0)  # unsigned indices need no test for counting from the end
        for column in range(valid.shape[1]):
            there, moves = np.uint64(valid[row, column]), np.uint64(flags[row - top, column] > 0)
            moving[row, going] = stopped[row, done] = column
            going, done = going + (there & moves), done + (there & ~moves)
        counts[row, 0], counts[row, 1] = going, done
        left += int(counts[row, 0])
    return left


def _step_on_grid(
    arrays: Any, valid: Valid, flags: Array, start: int, geometry: Geometry, scales: Scales
) -> None:
    references, target, shift = arrays
    plane, stride, _, _ = geometry
    height, width = flags.shape
    for row in range(height):
        for column in range(0, width, WIDTH):
            wanted = False
            for lane in range(column, min(column + WIDTH, width)):
                wanted |= valid[row, lane]
                if wanted:
                    break
            if not wanted:
                continue
            index = start + row * stride + column
            color = load_color(references, index, plane, CHANNELS)
            sums = sum_windows_on_grid(references, index, color, geometry, scales)
            point, moves = move((splat(0), splat(0), color), sums, scales)
            write_points(target, shift, index, plane, point, width - column)
            store(flags, row * width + column, moves, width - column)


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


def _step_listed(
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


@cache
def _bound(template: Any, **constants: int) -> Any:
    return bind(template, constants)


class Points:
    """Where each pixel's point is, and which points still move. Colours are the caller's."""

    def __init__(self, layout: Layout, valid: Valid) -> None:
        self.layout, self.valid = layout, valid
        self._moving = 0
        self.shift = np.zeros(2 * layout.plane, np.float32)
        moving, stopped = np.empty((2, *valid.shape), np.int32)
        self._queues = moving, stopped, np.empty((layout.height, 2), np.int64)

    def start(self, step: Step, references: Array, target: Array, steps: int, last: bool) -> int:
        """Take up to `steps` steps from the pixel grid, and return how many points still move.

        With `last`, no call of `advance` will follow.
        """
        layout, scales, now = self.layout, step.scales, min(steps, self._steps_at_once)
        on_grid = _bound(_step_on_grid, **step.constants(layout.channels))
        off_grid = self._stepper(step, references, target, target, now - 1)

        def run(top: int, bottom: int) -> int:
            flags = np.empty((bottom - top, layout.width), np.float32)
            start = layout.origin + top * layout.stride
            arrays, valid = (references, target, self.shift), self.valid[top:bottom]
            on_grid(arrays, valid, flags, start, layout.geometry, scales)
            if last and steps == 1:
                return 0
            left = _enlist(flags, self.valid, self._queues, top, bottom)
            return off_grid(top, bottom) if now > 1 else left

        self._moving = self.valid.size
        left = self._over_rows(run, now)
        if left and steps > now:
            return self.advance(step, references, target, target, steps - now)
        return left

    def wake_all(self) -> None:
        def run(top: int, bottom: int) -> int:
            flags = np.ones((bottom - top, self.layout.width), np.float32)
            return _enlist(flags, self.valid, self._queues, top, bottom)

        self._moving = sum(threads.over_rows(run, self.layout.height, 30 * self.layout.width))

    def advance(
        self, step: Step, references: Any, source: Array, target: Array, steps: int = 1
    ) -> int:
        """Step the moving points from `source`'s colours to `target`. Return how many go on."""
        for done in range(0, steps, self._steps_at_once):
            now = min(steps - done, self._steps_at_once)
            if not self._over_rows(self._stepper(step, references, source, target, now), now):
                break
        return self._moving

    @property
    def _steps_at_once(self) -> int:
        """As many steps as one row can take without delaying Ctrl-C."""
        return max(1, int(threads.LARGEST_TASK // (self.layout.width * self.layout.window_cost)))

    def _stepper(
        self, step: Step, references: Any, source: Array, target: Array, steps: int
    ) -> Callable[[int, int], int]:
        layout = self.layout
        constants = step.constants(layout.channels)
        listed = _bound(_step_listed, **constants, SORTED=isinstance(references, tuple))
        arrays = references, source, target, self.shift
        fixed = steps, layout.origin, layout.geometry, step.scales
        # In place, each point must see the last one's new colour.
        batch = 1 if references is target else max(8, _STASH // (3 + layout.channels))

        def run(top: int, bottom: int) -> int:
            stash = aligned(batch * (3 + layout.channels) * WIDTH)
            scratch = np.empty(batch, np.int32), np.empty(batch, np.int32), stash
            return int(listed(arrays, self._queues, scratch, *fixed, top, bottom))

        return run

    def _over_rows(self, run: Callable[[int, int], int], steps: int) -> int:
        height = self.layout.height
        cost = self._moving / height * self.layout.window_cost * min(steps, 5 + steps // 4)
        self._moving = sum(threads.over_rows(run, height, cost, what="filtering"))
        return self._moving
