"""Cracks: the sides that neighbouring pixels share, of which boundaries are made."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.neighbours import as_volume, strides_of
from shiftseg.lattice.windows import Shape, Window
from shiftseg.runtime.compiling import kernel


class Cracks(NamedTuple):
    first: Array
    """For each crack, the flat index of the pixel before it."""
    axes: Array
    """For each crack, the axis along which its second pixel follows the first."""
    shape: Shape
    """That of the image."""

    @property
    def second(self) -> Array:
        """For each crack, the flat index of the pixel after it."""
        return self.first + strides_of(self.shape).astype(np.int32).take(self.axes)

    @classmethod
    def between(cls, labels: Labels) -> "Cracks":
        """All cracks between two labels, in raster order. The label 0 touches nothing."""
        sides = (labels.swapaxes(0, axis) for axis in range(labels.ndim))
        most = 1 + sum(np.count_nonzero(each[1:] != each[:-1]) for each in sides)
        first, axes = np.empty(most, np.int32), np.empty(most, np.uint8)
        count = _find(as_volume(labels), labels.ndim, first, axes)
        return cls(first[:count], axes[:count], labels.shape)

    @classmethod
    def after(cls, window: Window, axis: int, shape: Shape) -> "Cracks":
        """The cracks along a window's far side on one axis. The image's frame has none."""
        lines = [np.arange(side.start, side.stop) for side in window]
        lines[axis] = lines[axis][-1:] if window[axis].stop < shape[axis] else lines[axis][:0]
        first = np.ravel_multi_index(np.ix_(*lines), shape).ravel().astype(np.int32)
        return cls(first, np.full(len(first), axis, np.uint8), shape)


@kernel
def _find(labels: Labels, ndim: int, first: Array, axes: Array) -> int:
    depth, height, width = labels.shape
    count = np.uint64(0)
    for z in range(depth):
        for y in range(height):
            row, below = labels[z, y], labels[z, min(y + 1, height - 1)]
            behind = labels[min(z + 1, depth - 1), y]
            for x in range(width):
                here, right = row[x], row[min(x + 1, width - 1)]
                if here == 0 or (here == behind[x]) & (here == below[x]) & (here == right):
                    continue
                # Each candidate is written, and only a real crack moves the count on.
                for axis, other in ((ndim - 3, behind[x]), (ndim - 2, below[x]), (ndim - 1, right)):
                    first[count], axes[count] = (z * height + y) * width + x, axis
                    count += np.uint64((other != here) & (other != 0))
    return count  # type: ignore[return-value]
