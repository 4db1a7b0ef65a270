"""Cracks: the sides that neighbouring pixels share, of which boundaries are made."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.neighbours import strides_of
from shiftseg.lattice.windows import Shape, Window


class Cracks(NamedTuple):
    first: Array
    """For each crack, the flat index of the pixel before it."""
    axes: Array
    """For each crack, the axis along which its second pixel follows the first."""
    shape: Shape
    """The shape of the image."""

    @property
    def second(self) -> Array:
        """For each crack, the flat index of the pixel after it."""
        return self.first + strides_of(self.shape).astype(np.int32).take(self.axes)

    @classmethod
    def between(cls, labels: Labels) -> "Cracks":
        """All cracks between two different labels, of which neither is 0, in raster order."""
        is_crack, labelled = np.zeros((*labels.shape, labels.ndim), np.bool_), labels != 0
        for axis in range(labels.ndim):
            own, has_label = labels.swapaxes(0, axis), labelled.swapaxes(0, axis)
            parted = (own[:-1] != own[1:]) & has_label[:-1] & has_label[1:]
            is_crack[..., axis].swapaxes(0, axis)[:-1] = parted
        # Three times `limits.MAX_PIXELS` fits an int32.
        first, axes = np.divmod(np.flatnonzero(is_crack).astype(np.int32), labels.ndim)
        return cls(first, axes.astype(np.uint8), labels.shape)

    @classmethod
    def around(cls, window: Window, axis: int, last: bool, shape: Shape) -> "Cracks":
        """The cracks of a window's first or last face on one axis. The image's frame has none."""
        lines = [np.arange(side.start, side.stop) for side in window]
        before = (window[axis].stop if last else window[axis].start) - 1
        lines[axis] = np.arange(before, before + (0 <= before < shape[axis] - 1))
        first = np.ravel_multi_index(np.ix_(*lines), shape).ravel().astype(np.int32)
        return cls(first, np.full(len(first), axis, np.uint8), shape)
