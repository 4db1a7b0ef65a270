"""Stepping all of an image's points on the CPU, in bands of rows, on threads."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.filters.flat_planes import Layout
from shiftseg.filters.step import Step, taps
from shiftseg.filters.walks import batch_scratch, step_listed, step_on_grid
from shiftseg.filters.window import MOVING
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import bound
from shiftseg.runtime.lanes import WIDTH

_WAITING_SUMS = 384  # A batch keeps this many vectors of sums, which is half a first-level cache.
_STEPS_ON_GRID = 3
"""Points that stay on their pixels take this many steps by `step_on_grid`, and the others by
`step_listed`. By then most have settled, and would leave the lanes of the former idle.

The two walks round differently, so the choice must not depend on how many points have settled.
"""


class Points:
    """Where each pixel's point is, and which points still move. The caller holds the colours."""

    def __init__(self, layout: Layout, movers: Valid, shift: Array, states: Array) -> None:
        """The arrays are flat planes, as `layout` says. `movers` marks the pixels that have points.

        `shift` has a plane for each axis, and must be all zeros if positions are to move. `states`
        holds, as floats, each point's state: SETTLED, JUST_STOPPED or MOVING.
        """
        self.layout, self.movers, self.shift, self.states = layout, movers, shift, states

    def release_all(self) -> None:
        """Let every point move again, from where it is."""
        self.states[:] = self.movers
        self.states *= MOVING
        self._moving, self._grid_steps = len(self.movers), 0

    def start(self, step: Step, references: Array, target: Array, steps: int) -> int:
        """Like `advance`, but every point starts anew, with its own pixel's place and colour."""
        self.release_all()
        self._grid_steps = 1 if step.moves_position else _STEPS_ON_GRID
        return self.advance(step, references, references, target, steps)

    def advance(
        self, step: Step, references: Any, source: Array, target: Array, steps: int = 1
    ) -> int:
        """Step the moving points up to `steps` times, and return how many still move.

        Their colours are read from `source` and written to `target`. `references` is flat planes
        too, or else what `Cells.sort` returns.
        """
        # A kernel is given only as many steps as one row can take without delaying Ctrl-C.
        row_cost = self.layout.shape[-1] * self.layout.window_cost
        portion = max(1, int(threads.LARGEST_TASK // row_cost))
        for done in range(0, steps, portion):
            self._walk(min(portion, steps - done), step, references, source, target)
            source = target
            if not self._moving:
                break
        return self._moving

    def _walk(self, steps: int, step: Step, references: Any, source: Array, target: Array) -> None:
        layout, on_grid = self.layout, min(steps, self._grid_steps)
        geometry, scales = layout.geometry, step.scales
        _, stride, _, rows, _, depth, height, width = geometry
        constants = layout.constants | step.constants
        grid_walk = bound(step_on_grid, **constants, PAIRED=step.paired)
        list_walk = bound(step_listed, **constants, SORTED=isinstance(references, tuple))
        groups = max(1, _WAITING_SUMS // WIDTH // (len(layout.shape) + 1 + layout.channels))
        # When updating in place, each point must see the new colour of the one before it.
        batch = 1 if references is target else groups * WIDTH
        ring = step.paired * (rows + 2) * stride + WIDTH  # See `walks._sum_pairs`.
        window = taps(step.kernel, step.paired, geometry, scales) if on_grid else None

        def run(band: tuple[int, int]) -> int:
            arrays = references, source, target, self.shift, self.states
            for _ in range(on_grid):
                owed = np.zeros((1 + layout.channels, ring), np.float32)
                remaining = grid_walk(arrays, owed, window, geometry, scales, *band)
                arrays = references, target, target, self.shift, self.states
            if steps > on_grid:
                scratch = batch_scratch(batch, width, len(layout.shape), layout.channels)
                remaining = list_walk(arrays, scratch, steps - on_grid, geometry, scales, *band)
            return int(remaining)

        likely_steps = min(steps, 5 + steps // 4)  # Most points settle early.
        cost = self._moving / (depth * height) * layout.window_cost * likely_steps
        bands = threads.row_bands(depth * height, cost, even=step.paired and on_grid > 0)
        self._moving = sum(threads.run_all(run, bands, "filtering"))
        self._grid_steps -= on_grid
