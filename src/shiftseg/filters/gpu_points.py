"""Stepping all of an image's points on a GPU, one thread for each."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.filters.flat_planes import Layout
from shiftseg.filters.points import Points
from shiftseg.filters.step import Step
from shiftseg.filters.window import (
    CHANNELS,
    centre_of,
    mean_step,
    moved,
    read_point,
    row_start,
    sum_window,
    write_points,
)
from shiftseg.runtime.devices import Device, first_thread, thread_count
from shiftseg.runtime.lanes import splat_color, store_color

SETTLED, JUST_STOPPED, MOVING = range(3)


def step_points(
    references: Array, source: Array, target: Array, shift: Array, states: Array,
    steps: int, width: int,
    plane: int, stride: int, slices: int, rows: int, columns: int, depth: int, height: int,
    pixel: Any, ball: Any, falloff: Any, tol: Any, clutter: Any, deep: Any, tall: Any, wide: Any,
) -> None:  # fmt: skip
    # A CUDA kernel takes no tuples, so they are put together again here.
    geometry = plane, stride, slices, rows, columns, depth, height
    scales = pixel, ball, falloff, tol, clutter, deep, tall, wide
    for thread in range(first_thread(), np.int32(len(states)), thread_count()):
        row = thread // width
        index = row_start(row, geometry) + thread - row * width
        if states[thread] == JUST_STOPPED:  # Its final colour is only in `source` so far.
            store_color(target, index, plane, splat_color(source, index, plane, CHANNELS), 1)
            states[thread] = SETTLED
        elif states[thread] == MOVING:
            point = read_point(source, shift, index, plane)
            for _ in range(steps):
                sums = sum_window(references, index, point, centre_of(point), geometry, scales)
                step, moves = mean_step(sums, scales)
                point = moved(point, step)
                if moves == 0:
                    states[thread] = JUST_STOPPED
                    break
            write_points(target, shift, index, plane, point, 1)


class GpuPoints:
    """Like `Points`, but `advance` always returns 1: counting moving points would stall the GPU."""

    def __init__(self, layout: Layout, valid: Valid, shift: Array, device: Device) -> None:
        self.layout, self.valid, self.shift, self._device = layout, valid, shift, device

    def start(self, step: Step, references: Array, target: Array, steps: int) -> int:
        self.shift.fill(0)
        target[:] = references
        self.release_all()
        return self.advance(step, references, target, target, steps)

    def release_all(self) -> None:
        self._states = self.valid.ravel() * np.int8(MOVING)

    def advance(
        self, step: Step, references: Any, source: Array, target: Array, steps: int = 1
    ) -> int:
        layout = self.layout
        plane, *window = layout.geometry
        arrays = references, source, target, self.shift, self._states
        # All planes together may hold more values than an int32 counts.
        sizes = steps, layout.width, np.int64(plane), *window
        assert self._device.launch
        constants = step.constants(layout.channels)
        self._device.launch(step_points, constants, self.valid.size, *arrays, *sizes, *step.scales)
        return 1


AnyPoints = Points | GpuPoints
