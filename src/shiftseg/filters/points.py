"""Stepping all of an image's points on the CPU, row by row, on threads."""

from functools import cache, partial
from typing import Any

import numpy as np

from shiftseg.base import threads
from shiftseg.base.arrays import Array, Valid
from shiftseg.base.compile import bind, kernel
from shiftseg.base.lanes import WIDTH, first, load_color, splat, splat_color, store, store_color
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

SORTED = False  # set by `bind`: the references are `Cells`


@kernel
def _enlist(flags: Array, valid: Valid, queues: Any, top: int, bottom: int) -> int:
    """List, for each row, the columns of the points that are moving and of those that stopped."""
    moving, stopped, counts = queues
    left = 0
    for row in range(top, bottom):
        going = done = 0
        for column in range(valid.shape[1]):
            moves = flags[row - top, column] > 0
            moving[row, going] = stopped[row, done] = column
            going += valid[row, column] & moves
            done += valid[row, column] & (not moves)
        counts[row, 0], counts[row, 1] = going, done
        left += going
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


def _step_listed(
    arrays: Any,
    queues: Any,
    steps: int,
    origin: int,
    geometry: Geometry,
    scales: Scales,
    top: int,
    bottom: int,
) -> int:
    references, source, target, shift = arrays
    moving, stopped, counts = queues
    plane, stride, _, _ = geometry
    left = 0
    for row in range(top, bottom):
        start = origin + row * stride
        if source.ctypes.data != target.ctypes.data:  # the last step wrote only to `source`
            for place in range(counts[row, 1]):
                index = start + stopped[row, place]
                store_color(target, index, plane, splat_color(source, index, plane, CHANNELS), 1)
        count, done = counts[row, 0], 0
        # Step by step, not point by point: the processor overlaps points that are independent.
        for _ in range(steps):
            going = done = 0
            for place in range(count):
                column = moving[row, place]
                index = start + column
                point = read_point(source, shift, index, plane)
                if SORTED:
                    sums = sum_cells(references, index, point, geometry, scales)
                else:
                    sums = sum_window(references, index, point, geometry, scales)
                point, moves = move(point, sums, scales)
                write_points(target, shift, index, plane, point, 1)
                moving[row, going] = stopped[row, done] = column
                going += first(moves) > 0
                done = place + 1 - going
            count = going
        counts[row, 0], counts[row, 1] = count, done
        left += count
    return left


@cache
def _bound(template: Any, **constants: int) -> Any:
    return bind(template, constants)


class Points:
    """Where each pixel's point is, and which points still move. Colours are the caller's."""

    def __init__(self, layout: Layout, valid: Valid) -> None:
        self.layout, self.valid = layout, valid
        self.shift = np.zeros(2 * layout.plane, np.float32)
        moving, stopped = np.empty((2, *valid.shape), np.int32)
        self._queues = moving, stopped, np.empty((layout.height, 2), np.int64)

    def start(self, step: Step, references: Array, target: Array, steps: int, last: bool) -> int:
        """Take up to `steps` steps from the pixel grid, and return how many points still move.

        With `last`, no call of `advance` will follow.
        """
        layout, scales = self.layout, step.scales
        on_grid = _bound(_step_on_grid, **step.constants(layout.channels))
        off_grid = self._stepper(step, references, target, target, steps - 1)

        def run(top: int, bottom: int) -> int:
            flags = np.empty((bottom - top, layout.width), np.float32)
            start = layout.origin + top * layout.stride
            arrays, valid = (references, target, self.shift), self.valid[top:bottom]
            on_grid(arrays, valid, flags, start, layout.geometry, scales)
            if last and steps == 1:
                return 0
            left = _enlist(flags, self.valid, self._queues, top, bottom)
            return off_grid(top, bottom) if steps > 1 else left

        return self._over_rows(run, steps)

    def wake_all(self) -> None:
        flags = np.ones(self.valid.shape, np.float32)
        _enlist(flags, self.valid, self._queues, 0, self.layout.height)

    def advance(
        self, step: Step, references: Any, source: Array, target: Array, steps: int = 1
    ) -> int:
        """Step the moving points from `source`'s colours to `target`. Return how many go on."""
        return self._over_rows(self._stepper(step, references, source, target, steps), steps)

    def _stepper(
        self, step: Step, references: Any, source: Array, target: Array, steps: int
    ) -> Any:
        layout = self.layout
        constants = step.constants(layout.channels)
        listed = _bound(_step_listed, **constants, SORTED=isinstance(references, tuple))
        arrays = references, source, target, self.shift
        return partial(
            listed, arrays, self._queues, steps, layout.origin, layout.geometry, step.scales
        )

    def _over_rows(self, run: Any, steps: int) -> int:
        cost = self.layout.width * self.layout.window_cost * min(steps, 5 + steps // 4)
        what = "filtering" if steps > 1 else None
        return sum(threads.over_rows(run, self.layout.height, cost, what=what))
