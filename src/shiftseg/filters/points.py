"""Stepping all of an image's points on the CPU, in bands of rows, on threads."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid, aligned
from shiftseg.filters.layout import Layout
from shiftseg.filters.step import Step
from shiftseg.filters.walks import enlist, step_listed, step_on_grid
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import bound
from shiftseg.runtime.lanes import WIDTH

_STASH = 384  # vectors of sums that wait to be added up: half of a first-level cache
_STEPS_ON_GRID = 3
"""For points that keep their positions. After these, most lanes would serve settled points.

The two walks round differently, so the choice may not depend on how many points have settled.
"""


class Points:
    """Where each pixel's point is, and which points still move. Colours are the caller's."""

    def __init__(self, layout: Layout, valid: Valid, shift: Array, scratch: Array) -> None:
        """`shift` is two flat planes of zeros, and `scratch` is three planes of anything."""
        self.layout, self.valid, self.shift = layout, valid, shift
        self._awake, moving, stopped = scratch[: 3 * valid.size].reshape(3, *valid.shape)
        counts = np.empty((layout.height, 2), np.int64)
        self._queues = moving.view(np.int32), stopped.view(np.int32), counts

    def wake_all(self, grid_steps: int = 0) -> None:
        """Let every point move again, from where it is."""
        self._awake[:] = self.valid
        self._moving, self._grid_steps, self._listed = self.valid.size, grid_steps, False

    def start(self, step: Step, references: Array, target: Array, steps: int) -> int:
        """`advance` all points from their pixels and the references' colours."""
        self.wake_all(1 if step.moves_position else _STEPS_ON_GRID)
        return self.advance(step, references, references, target, steps)

    def advance(
        self, step: Step, references: Any, source: Array, target: Array, steps: int = 1
    ) -> int:
        """Step the moving points from `source`'s colours to `target`. Return how many go on."""
        # As many steps at once as one row can take without delaying Ctrl-C.
        portion = max(1, int(threads.LARGEST_TASK // (self.layout.width * self.layout.window_cost)))
        for done in range(0, steps, portion):
            self._take(min(portion, steps - done), step, references, source, target)
            source = target
            if not self._moving:
                break
        return self._moving

    def unsettled(self) -> Valid:
        """Which points still move."""
        if not self._listed:
            return np.asarray(self._awake > 0)
        moving, _, counts = self._queues
        rows, places = np.nonzero(np.arange(self.layout.width) < counts[:, :1])
        found = np.zeros_like(self.valid)
        found[rows, moving[rows, places]] = True
        return found

    def _take(self, steps: int, step: Step, references: Any, source: Array, target: Array) -> None:
        layout, constants = self.layout, step.constants(self.layout.channels)
        where = layout.origin, layout.geometry, step.scales
        on_grid = min(steps, self._grid_steps)
        taps = step.taps(layout.geometry) if on_grid else None
        # In place, each point must see the last one's new colour.
        batch = 1 if references is target else max(8, _STASH // (3 + layout.channels))
        grid_walk = bound(step_on_grid, **constants)
        list_walk = bound(step_listed, **constants, SORTED=isinstance(references, tuple))

        def run(top: int, bottom: int) -> int:
            arrays = references, source, target, self.shift
            for _ in range(on_grid):
                left = grid_walk(arrays, self._awake, taps, *where, top, bottom)
                arrays = references, target, target, self.shift
            if steps > on_grid:
                if not self._listed:
                    enlist(self._awake, self.valid, self._queues, top, bottom)
                stash = aligned(batch * (3 + layout.channels) * WIDTH)
                scratch = np.empty(batch, np.int32), np.empty(batch, np.int32), stash
                left = list_walk(
                    arrays, self._queues, scratch, steps - on_grid, *where, top, bottom
                )
            return int(left)

        cost = self._moving / layout.height * layout.window_cost * min(steps, 5 + steps // 4)
        self._moving = sum(threads.over_rows(run, layout.height, cost, what="filtering"))
        self._grid_steps -= on_grid
        self._listed = steps > on_grid
