"""What linking knows of a frame's segments: how large they are, where, and how they look."""

import math
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.neighbours import as_volume
from shiftseg.regions.sums import pooled
from shiftseg.runtime.compiling import kernel

_SIZE, _Z, _Y, _X, _BANDS = range(5)
"""The columns of a piece's sums. From `_BANDS` on come each band's sum, then its sum of squares."""


class Objects(NamedTuple):
    """Segments, with a row for each. Lengths are in pixels of the finest axis."""

    centres: Array
    widths: Array
    """The side of the square or cube of the same size."""
    looks: Array
    """The mean of each band, in units that lighting and bleaching do not change."""

    def rows(self, which: Array) -> "Objects":
        return Objects(*(column[which] for column in self))


class Pieces:
    """The sums of a frame's small regions. They give the segments of any cut without the pixels."""

    def __init__(self, labels: Labels, pixels: Array, sides: tuple[float, ...]) -> None:
        """`labels` run from 1 to N, `pixels` are (..., C), and `sides` are a pixel's lengths."""
        self.sides, self._bands = np.array(sides), pixels.shape[-1]
        self._sums = np.zeros((labels.max() + 1, _BANDS + 2 * self._bands))
        values = np.ascontiguousarray(pixels, np.float32 if pixels.itemsize < 8 else np.float64)
        _add_runs(as_volume(labels), values.reshape(-1, self._bands), self._sums)

    def objects(self, lookup: Labels) -> Objects:
        """The segments 1 to N of a cut, which gives each piece the label `lookup[piece]`."""
        sums = pooled(self._sums, lookup - 1, int(lookup.max()))
        sizes, ndim, bands = sums[:, _SIZE], len(self.sides), self._bands
        averages = sums[:, _BANDS - ndim :] / sizes[:, None]
        centres, means, squares = np.split(averages, [ndim, -bands], axis=1)
        total = self._sums.sum(axis=0)
        middle = total[_BANDS:-bands] / max(total[_SIZE], 1)
        # A band's unit is how far the segments' pixels typically are from the frame's mean.
        spread = (squares - 2 * middle * means + middle**2).sum(axis=0) / max(len(sums), 1)
        looks = (means - middle) / np.sqrt(np.where(spread > 0, spread, 1))
        return Objects(centres * self.sides, (sizes * math.prod(self.sides)) ** (1 / ndim), looks)


@kernel
def _add_runs(labels: Labels, values: Array, sums: Array) -> None:
    """Add each run of one label along a row to that label's row of `sums`. Label 0 is skipped."""
    depth, height, width = labels.shape
    bands = values.shape[1]
    for z in range(depth):
        for y in range(height):
            line, start, first = labels[z, y], 0, (z * height + y) * width
            for stop in range(1, width + 1):
                label = line[start]
                if stop < width and line[stop] == label:
                    continue
                if label:
                    length = stop - start
                    sums[label, _SIZE] += length
                    sums[label, _Z] += length * z
                    sums[label, _Y] += length * y
                    sums[label, _X] += length * (start + stop - 1) / 2
                    for band in range(bands):
                        total = squares = 0.0
                        for pixel in range(first + start, first + stop):
                            value = np.float64(values[np.uintp(pixel), band])
                            total, squares = total + value, squares + value * value
                        sums[label, _BANDS + band] += total
                        sums[label, _BANDS + bands + band] += squares
                start = stop
