"""Reduce a photo to the size at which it is merged, and carry labels back to full size.

Both directions work on any window of the photo, so that tiles share them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Labels, Valid
from shiftseg.lattice.windows import Shape, Window, corner_of, shape_of
from shiftseg.plan import Plan
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.threads import over_rows, run_all

WORKING_PIXELS = 481 * 321  # the size of the photos that the bundled model knows best
_TOLERATED = 1.25  # a photo this much larger is not worth reducing
_NOISE = 8.0  # colour differences below this hardly move a boundary


def working_shape(shape: Shape, working_pixels: int = WORKING_PIXELS) -> Shape:
    """The size at which a photo of this size is merged."""
    pixels = shape[0] * shape[1]
    if pixels <= _TOLERATED * working_pixels:
        return shape
    factor = (working_pixels / pixels) ** 0.5
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


@dataclass(frozen=True)
class Reduction:
    """How a photo of `shape` maps to one of `reduced`, which is no larger on either axis."""

    shape: Shape
    reduced: Shape
    corner: Shape = (0, 0)
    """Where the photo starts in its image, which may have a frame without data."""

    @classmethod
    def planned(cls, plan: Plan) -> "Reduction | None":
        """How the plan reduces a photo. A scene is merged as it is."""
        if not (plan.working_pixels and plan.bounds):
            return None
        shape = shape_of(plan.bounds)
        return cls(shape, working_shape(shape, plan.working_pixels), corner_of(plan.bounds))

    @property
    def area(self) -> float:
        """Pixels of the photo in each reduced pixel."""
        return self.shape[0] * self.shape[1] / (self.reduced[0] * self.reduced[1])

    def sums(self, values: Floats, valid: Valid, origin: Shape = (0, 0)) -> NDArray[np.float64]:
        """A window's share of the reduced image, (C + 1, *reduced). Shares add; see `means`."""
        out = np.zeros((len(values) + 1, *self.reduced))
        values, valid, origin, _ = self._inside(values, valid, origin)
        rows, columns = (self._overlaps(axis, origin[axis], valid.shape[axis]) for axis in (0, 1))
        planes = [*values, np.ones(valid.shape[1], np.float32)[None]]
        run_all(lambda i: _spread(planes[i], valid, *rows, *columns, out[i]), range(len(out)))
        return out

    @staticmethod
    def means(sums: NDArray[np.float64]) -> tuple[Floats, Valid]:
        """The reduced image and its mask, from the total of every window's `sums`."""
        valid = sums[-1] > 0
        return (sums[:-1] / np.where(valid, sums[-1], 1)).astype(np.float32), valid

    def sample(self, labels: Array) -> Array:
        """Reduce labels (..., H, W) by taking the one at each reduced pixel's centre."""
        for axis in (-2, -1):
            centres = (np.arange(self.reduced[axis]) + 0.5) * self.shape[axis] / self.reduced[axis]
            labels = labels.take(centres.astype(np.intp), axis)
        return labels

    def refine(
        self, values: Floats, valid: Valid, reduced: Floats, labels: Labels, origin: Shape = (0, 0)
    ) -> Labels:
        """Give each pixel of a window the label of the nearby reduced pixels most like it.

        No halo is needed. A label may come out in several pieces.
        """
        whole = np.zeros(valid.shape, np.int32)
        values, valid, origin, inside = self._inside(values, valid, origin)
        out = np.empty(valid.shape, np.int32)
        settled = _settled(labels) | (self.shape == self.reduced)
        rows, columns = (self._centres(axis, origin[axis], valid.shape[axis]) for axis in (0, 1))
        arguments = values, valid, reduced, labels, settled, rows, columns, out
        over_rows(_vote, len(out), 100 * values[:, :1].size, *arguments)
        whole[inside] = out
        return whole

    def _inside(
        self, values: Floats, valid: Valid, origin: Shape
    ) -> tuple[Floats, Valid, Shape, Window]:
        """A window's part inside the photo, its origin there, and its place in the window."""
        starts = np.subtract(self.corner, origin)
        inside = tuple(map(slice, starts.clip(0), (starts + self.shape).clip(0)))
        values, valid = (
            np.ascontiguousarray(values[:, *inside]),
            np.ascontiguousarray(valid[inside]),
        )
        return values, valid, tuple((-starts).clip(0).tolist()), inside

    def _centres(self, axis: int, first: int, count: int) -> NDArray[np.float64]:
        return (np.arange(first, first + count) + 0.5) * (self.reduced[axis] / self.shape[axis])

    def _overlaps(self, axis: int, first: int, count: int) -> tuple[NDArray[np.int64], Floats]:
        """The reduced pixel in which each pixel starts, and the share of it that lies there."""
        full, reduced = self.shape[axis], self.reduced[axis]
        starts = np.arange(first, first + count, dtype=np.int64) * reduced
        cells = starts // full
        return cells, np.minimum(((cells + 1) * full - starts) / reduced, 1).astype(np.float32)


def _settled(labels: Labels) -> Valid:
    """Where a label has only itself in its 3 x 3 neighbourhood."""
    padded = np.pad(labels, 1, mode="edge")
    height, width = labels.shape
    same = [padded[y : y + height, x : x + width] == labels for y in range(3) for x in range(3)]
    return np.logical_and.reduce(same)  # type: ignore[no-any-return]


@kernel
def _spread(
    plane: Floats,
    valid: Valid,
    rows: NDArray[np.int64],
    row_shares: Floats,
    columns: NDArray[np.int64],
    column_shares: Floats,
    out: NDArray[np.float64],
) -> None:
    """Add each pixel to the reduced pixels that it overlaps. A plane of one row repeats."""
    height, width = valid.shape
    line, carried = np.zeros(width), np.zeros(width)
    for y in range(height):
        source, share = plane[y % len(plane)], row_shares[y]
        for x in range(width):
            value = source[x] if valid[y, x] else np.float32(0)
            line[x] += value * np.float64(share)
            carried[x] = value * np.float64(1 - share)
        if y + 1 < height and rows[y + 1] == rows[y]:
            continue
        # The window's last row may also reach into the next reduced row.
        for row in range(rows[y], rows[y] + (2 if y + 1 == height and share < 1 else 1)):
            for x in range(width):
                out[row, columns[x]] += line[x] * column_shares[x]
                if column_shares[x] < 1:
                    out[row, columns[x] + 1] += line[x] * (1 - column_shares[x])
            line, carried = carried, line


@kernel
def _vote(
    values: Floats,
    valid: Valid,
    reduced: Floats,
    labels: Labels,
    settled: Valid,
    rows: NDArray[np.float64],
    columns: NDArray[np.float64],
    out: Labels,
    top: int,
    bottom: int,
) -> None:
    height, width = labels.shape
    candidates, votes = np.empty(9, np.int32), np.empty(9, np.float32)
    for y in range(top, bottom):
        row = int(rows[y])
        for x in range(len(columns)):
            column = int(columns[x])
            out[y, x] = labels[row, column] if valid[y, x] else 0
            if settled[row, column] or not valid[y, x]:
                continue
            count = 0
            for j in range(max(row - 1, 0), min(row + 2, height)):
                for i in range(max(column - 1, 0), min(column + 2, width)):
                    if labels[j, i] == 0:
                        continue
                    apart = np.float32((j + 0.5 - rows[y]) ** 2 + (i + 0.5 - columns[x]) ** 2)
                    nearness = max(np.float32(2.25) - apart, np.float32(0))
                    unlike = np.float32(_NOISE**2)
                    for channel in range(len(values)):
                        unlike += (values[channel, y, x] - reduced[channel, j, i]) ** 2
                    slot = 0
                    while slot < count and candidates[slot] != labels[j, i]:
                        slot += 1
                    if slot == count:
                        candidates[slot], votes[slot] = labels[j, i], 0
                        count += 1
                    votes[slot] += nearness * nearness / (unlike * unlike)
            best = 0
            for slot in range(1, count):
                if votes[slot] > votes[best]:
                    best = slot
            out[y, x] = candidates[best]
