"""Stepping all of an image's points on a GPU, one thread for each."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.filters.points import Points
from shiftseg.filters.step import Step
from shiftseg.filters.window import (
    CHANNELS,
    JUST_STOPPED,
    MOVING,
    SETTLED,
    centre_of,
    mean_step,
    moved,
    read_point,
    sum_window,
    write_points,
)
from shiftseg.runtime import devices
from shiftseg.runtime.devices import first_thread, thread_count
from shiftseg.runtime.lanes import splat_color, store_color


def step_points(
    references: Array, source: Array, target: Array, shift: Array, states: Array, steps: int,
    plane: int, stride: int, slices: int, rows: int, columns: int,
    depth: int, height: int, width: int,
    pixel: Any, ball: Any, falloff: Any, tol: Any, clutter: Any, deep: Any, tall: Any, wide: Any,
) -> None:  # fmt: skip
    # A CUDA kernel takes no tuples, so they are put together again here.
    geometry = plane, stride, slices, rows, columns, depth, height, width
    scales = pixel, ball, falloff, tol, clutter, deep, tall, wide
    for index in range(first_thread(), np.int32(len(states)), thread_count()):
        if states[index] == JUST_STOPPED:
            store_color(target, index, plane, splat_color(source, index, plane, CHANNELS), 1)
            states[index] = SETTLED
        elif states[index] == MOVING:
            point = read_point(source, shift, index, plane)
            for _ in range(steps):
                sums = sum_window(references, index, point, centre_of(point), geometry, scales)
                step, moves = mean_step(sums, scales)
                point = moved(point, step)
                if moves == 0:
                    states[index] = JUST_STOPPED
                    break
            write_points(target, shift, index, plane, point, 1)


class GpuPoints(Points):
    """Like `Points`, but `advance` always returns 1: counting moving points would stall the GPU."""

    def start(self, step: Step, references: Array, target: Array, steps: int) -> int:
        self.shift.fill(0)
        target[:] = references
        self.release_all()
        return self.advance(step, references, target, target, steps)

    def advance(
        self, step: Step, references: Any, source: Array, target: Array, steps: int = 1
    ) -> int:
        plane, *sizes = self.layout.geometry
        arrays = references, source, target, self.shift, self.states
        # All planes together may hold more values than an int32 counts.
        numbers = steps, np.int64(plane), *sizes, *step.scales
        launch = devices.cuda().launch
        assert launch
        launch(step_points, self.layout.constants | step.constants, plane, *arrays, *numbers)
        return 1
