"""Which pixels are neighbours, in two or three dimensions."""

from itertools import product

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Shape


def forward_offsets(ndim: int, connectivity: int = 1) -> Array:
    """The offsets to those neighbours of a pixel that come after it, in raster order.

    As in scikit-image, `connectivity` is the number of axes on which neighbours may differ.
    """
    offsets = [each for each in product((-1, 0, 1), repeat=ndim) if each > (0,) * ndim]
    return np.array([each for each in offsets if np.count_nonzero(each) <= connectivity])


def strides_of(shape: Shape) -> Array:
    """How far a step along each axis goes in the flattened image."""
    return np.cumprod((1, *shape[:0:-1]))[::-1].copy()


def as_volume(image: Array) -> Array:
    """A contiguous (slices, rows, columns) form, so that one kernel serves planes and volumes."""
    return np.ascontiguousarray(image).reshape(-1, *image.shape[-2:])


def face(image: Array, axis: int, last: bool) -> Array:
    """The first or last pixels along an axis, flattened."""
    return np.ravel(image.take(-1 if last else 0, axis))
