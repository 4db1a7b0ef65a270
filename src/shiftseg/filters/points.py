"""Stepping all of an image's points on the CPU, in bands of rows, on threads."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.filters.flat_planes import Layout
from shiftseg.filters.step import Step
from shiftseg.filters.walks import batch_scratch, list_points, step_listed, step_on_grid
from shiftseg.filters.window import GAUSSIAN
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import bound
from shiftseg.runtime.lanes import WIDTH

_WAITING_SUMS = 384  # A batch keeps this many vectors of sums, which is half a first-level cache.
_STEPS_ON_GRID = 3
"""Points that keep their positions walk the grid this often. Later, most lanes would be idle.

The two walks round differently, so the choice may not depend on how many points have settled.
"""


class Points:
    """Where each pixel's point is, and which points still move. The caller holds the colours."""

    def __init__(self, layout: Layout, valid: Valid, shift: Array, scratch: Array) -> None:
        """`shift` has a flat plane for each axis, of zeros if positions move. `scratch` has 3."""
        self.layout, self.valid, self.shift = layout, valid, shift
        self._valid_rows = valid.reshape(-1, layout.width)
        self._is_moving, moving, stopped = scratch[: 3 * valid.size].reshape(3, -1, layout.width)
        counts = np.empty((layout.row_count, 2), np.int64)
        self._lists = moving.view(np.int32), stopped.view(np.int32), counts

    def release_all(self, grid_steps: int = 0) -> None:
        """Let every point move again, from where it is."""
        self._is_moving[:] = self._valid_rows
        self._moving, self._grid_steps, self._listed = self.valid.size, grid_steps, False

    def start(self, step: Step, references: Array, target: Array, steps: int) -> int:
        """Like `advance`, but every point starts anew, with its own pixel's place and colour."""
        self.release_all(1 if step.moves_position else _STEPS_ON_GRID)
        return self.advance(step, references, references, target, steps)

    def advance(
        self, step: Step, references: Any, source: Array, target: Array, steps: int = 1
    ) -> int:
        """Step the moving points from `source`'s colours to `target`. Return how many go on."""
        # One call takes only as many steps as a row can take without delaying Ctrl-C.
        portion = max(1, int(threads.LARGEST_TASK // (self.layout.width * self.layout.window_cost)))
        # Pairs pay where weights are dear, and hold only for one step from the references' colours.
        # They round differently, so `portion`, which differs between tiles, has no say.
        paired = step.kernel == GAUSSIAN and not step.moves_position and len(self.layout.shape) == 2
        paired = paired and steps == 1 and self._grid_steps > 0
        for done in range(0, steps, portion):
            self._take(min(portion, steps - done), step, paired, references, source, target)
            source = target
            if not self._moving:
                break
        return self._moving

    def unsettled(self) -> Valid:
        """Which points still move."""
        if not self._listed:
            return np.asarray(self._is_moving > 0).reshape(self.valid.shape)
        moving, _, counts = self._lists
        rows, places = np.nonzero(np.arange(self.layout.width) < counts[:, :1])
        found = np.zeros_like(self._valid_rows)
        found[rows, moving[rows, places]] = True
        return found.reshape(self.valid.shape)

    def _take(
        self, steps: int, step: Step, paired: bool, references: Any, source: Array, target: Array
    ) -> None:
        layout, constants = self.layout, step.constants(self.layout.channels)
        where = layout.geometry, step.scales
        on_grid = min(steps, self._grid_steps)
        taps = step.taps(layout.geometry, paired) if on_grid else None
        ring = paired * (layout.geometry[3] + 2) * layout.stride + WIDTH
        groups = max(1, _WAITING_SUMS // WIDTH // (len(layout.shape) + 1 + layout.channels))
        # When updating in place, each point must see the new colour of the one before it.
        batch = 1 if references is target else groups * WIDTH
        grid_walk = bound(step_on_grid, **constants, PAIRED=paired)
        list_walk = bound(step_listed, **constants, SORTED=isinstance(references, tuple))

        def run(band: tuple[int, int]) -> int:
            top, bottom = band
            arrays = references, source, target, self.shift
            owed = np.zeros((1 + layout.channels, ring), np.float32)
            for _ in range(on_grid):
                remaining = grid_walk(arrays, self._is_moving, owed, taps, *where, top, bottom)
                arrays = references, target, target, self.shift
            if steps > on_grid:
                if not self._listed:
                    list_points(self._is_moving, self._valid_rows, self._lists, top, bottom)
                scratch = batch_scratch(batch, len(layout.shape), layout.channels)
                remaining = list_walk(
                    arrays, self._lists, scratch, steps - on_grid, *where, top, bottom
                )
            return int(remaining)

        cost = self._moving / layout.row_count * layout.window_cost * min(steps, 5 + steps // 4)
        bands = threads.row_bands(layout.row_count, cost, even=paired)
        self._moving = sum(threads.run_all(run, bands, "filtering"))
        self._grid_steps -= on_grid
        self._listed = steps > on_grid
