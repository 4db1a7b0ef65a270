"""Reduce a photo to the size at which it is merged, and carry labels back to full size.

A scene of large objects is reduced in the same way. Both directions work on any window of the
photo, so that tiles can use them too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Labels, Valid
from shiftseg.lattice.windows import Shape, Window, corner_of, shape_of
from shiftseg.plan import Plan
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import WIDTH, fma, load, load_some, splat, store, where
from shiftseg.runtime.threads import over_rows, run_all

WORKING_PIXELS = 481 * 321  # the size of the photos that the bundled model knows best
_TOLERATED = 1.25  # A photo up to so many times as large is not worth reducing.
_NOISE = 8.0  # Colour differences below this hardly move a boundary.

_Places = tuple[Array, Floats]
"""Along one axis of a window: the first pixel within each reduced pixel, and each pixel's offset
from the middle of its reduced pixel."""
_Overlaps = tuple[Array, Floats]
"""Along one axis of a window: the reduced pixel in which each pixel starts, and the share of the
pixel that lies there. The rest lies in the next one."""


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
        """How the plan reduces its image, or None for a scene that is merged at its own size."""
        if not (plan.working_pixels and plan.bounds):
            return None
        shape = shape_of(plan.bounds)
        return cls(shape, working_shape(shape, plan.working_pixels), corner_of(plan.bounds))

    @property
    def area(self) -> float:
        """Pixels of the photo in each reduced pixel."""
        return self.shape[0] * self.shape[1] / (self.reduced[0] * self.reduced[1])

    def sums(self, values: Floats, valid: Valid, origin: Shape = (0, 0)) -> NDArray[np.float64]:
        """(C + 1, *reduced): a window's sums of each plane, and then of its pixels with data.

        The sums of all windows add up to the argument of `means`.
        """
        out = np.zeros((len(values) + 1, *self.reduced))
        values, valid, origin, _ = self._inside(values, valid, origin)
        rows, columns = (self._overlaps(axis, origin[axis], valid.shape[axis]) for axis in (0, 1))
        planes = [*values, np.ones(valid.shape[1], np.float32)[None]]
        run_all(lambda i: _spread(planes[i], valid, rows, columns, out[i]), range(len(out)))
        return out

    @staticmethod
    def means(sums: NDArray[np.float64]) -> tuple[Floats, Valid]:
        """The reduced image and its mask, from the total of every window's `sums`."""
        valid = sums[-1] > 0
        return (sums[:-1] / np.where(valid, sums[-1], 1)).astype(np.float32), valid

    def sample(self, labels: Array) -> Array:
        """Reduce an image's labels (..., H, W) to those at the reduced pixels' centres."""
        for axis in (-2, -1):
            centres = (np.arange(self.reduced[axis]) + 0.5) * self.shape[axis] / self.reduced[axis]
            labels = labels.take(centres.astype(np.intp) + self.corner[axis], axis)
        return labels

    def refine(
        self, values: Floats, valid: Valid, reduced: Floats, labels: Labels, origin: Shape = (0, 0)
    ) -> Labels:
        """Give each pixel of a window the label of the nearby reduced pixels most like it.

        No halo is needed. A label may come out in several pieces.
        """
        whole = np.zeros(valid.shape, np.int32)
        values, valid, origin, inside = self._inside(values, valid, origin)
        if self.shape == self.reduced:
            out = labels[tuple(map(slice, origin, np.add(origin, valid.shape)))]
        else:
            out = whole if whole.shape == valid.shape else np.empty(valid.shape, np.int32)
            places = (self._places(axis, origin[axis], valid.shape[axis]) for axis in (0, 1))
            cost = 100 * values.size / len(labels)
            over_rows(_vote, len(labels), cost, values, reduced, labels, *places, out)
        np.multiply(out, valid, out=whole[inside])
        return whole

    def _inside(
        self, values: Floats, valid: Valid, origin: Shape
    ) -> tuple[Floats, Valid, Shape, Window]:
        """A window's part inside the photo, its origin there, and its place in the window."""
        starts = np.subtract(self.corner, origin)
        inside = tuple(map(slice, starts.clip(0), (starts + self.shape).clip(0)))
        values = np.ascontiguousarray(values[:, *inside])
        valid = np.ascontiguousarray(valid[inside])
        return values, valid, tuple((-starts).clip(0).tolist()), inside

    def _places(self, axis: int, first: int, count: int) -> _Places:
        centres = (np.arange(first, first + count) + 0.5) * (self.reduced[axis] / self.shape[axis])
        starts = np.searchsorted(centres, np.arange(self.reduced[axis] + 1))
        return starts, (centres % 1 - 0.5).astype(np.float32)

    def _overlaps(self, axis: int, first: int, count: int) -> _Overlaps:
        full, reduced = self.shape[axis], self.reduced[axis]
        starts = np.arange(first, first + count, dtype=np.int64) * reduced
        cells = starts // full
        return cells, np.minimum(((cells + 1) * full - starts) / reduced, 1).astype(np.float32)


@kernel
def _spread(plane: Floats, valid: Valid, down: _Overlaps, across: _Overlaps, out: Array) -> None:
    """Add each pixel to the reduced pixels that it overlaps. A plane of one row repeats."""
    height, width = valid.shape
    (rows, row_shares), (columns, column_shares) = down, across
    # The sums of the reduced row at hand, and what its last row of pixels adds to the next one.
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
    reduced: Floats,
    labels: Labels,
    rows: _Places,
    columns: _Places,
    out: Labels,
    top: int,
    bottom: int,
) -> None:
    """Label the pixels under the reduced rows from `top` to `bottom`.

    The 3 x 3 reduced pixels around a pixel vote for their own labels. A vote weighs more the
    nearer the voter is, and the more alike in colour.
    """
    height, width = labels.shape
    (row_starts, downs), (column_starts, acrosses) = rows, columns
    # A voter has its row, its column, and the place in `votes` of its label among the candidates.
    voters, votes = np.empty((9, 3), np.int64), np.empty(9 * WIDTH, np.float32)
    candidates = np.zeros(9, np.int32)
    for row in range(top, bottom):
        for column in range(width):
            left, right = column_starts[column], column_starts[column + 1]
            if left == right or row_starts[row] == row_starts[row + 1]:  # outside the window
                continue
            heard = count = 0
            for j in range(max(row - 1, 0), min(row + 2, height)):
                for i in range(max(column - 1, 0), min(column + 2, width)):
                    if labels[j, i]:
                        slot = 0
                        while slot < count and candidates[slot] != labels[j, i]:
                            slot += 1
                        candidates[slot] = labels[j, i]
                        voters[heard, 0], voters[heard, 1], voters[heard, 2] = j, i, slot * WIDTH
                        heard, count = heard + 1, max(count, slot + 1)
            for y in range(row_starts[row], row_starts[row + 1]):
                for x in range(left, right, WIDTH):
                    at, across = y * out.shape[1] + x, load_some(acrosses, x, right - x)
                    for slot in range(count):
                        store(votes, slot * WIDTH, 0.0, WIDTH)
                    for voter in range(heard if count > 1 else 0):
                        j, i, place = voters[voter, 0], voters[voter, 1], voters[voter, 2]
                        dy, dx = splat(j - row) - downs[y], splat(i - column) - across
                        nearness, unlike = 2.25 - fma(dy, dy, dx * dx), splat(_NOISE**2)
                        for channel in range(len(values)):
                            own = load_some(values, channel * out.size + at, right - x)
                            step = own - reduced[channel, j, i]
                            unlike = fma(step, step, unlike)
                        root = where(nearness > 0.0, nearness / unlike, 0.0)
                        store(votes, place, fma(root, root, load(votes, place)), WIDTH)
                    most, best = splat(-1), splat(0)
                    for slot in range(count):
                        vote = load(votes, slot * WIDTH)
                        most, best = where(vote > most, vote, most), where(vote > most, slot, best)
                    store(votes, 0, best, WIDTH)
                    for lane in range(min(WIDTH, right - x)):
                        out[y, x + lane] = candidates[np.uint32(votes[lane])]
