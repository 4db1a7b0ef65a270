"""Small kernels that the photo rule and the scene rule share."""

import numpy as np

from shiftseg.arrays import Array, Floats, Indices
from shiftseg.runtime.compiling import inline, kernel


@inline
def log(value: float | np.float32) -> np.float32:
    return np.log(np.float32(value))  # type: ignore[no-any-return]


@inline
def chance(log_odds: np.float32) -> np.float32:
    """The shape of the logistic function, without its exponential."""
    half = np.float32(0.5)
    return np.float32(half + half * log_odds / np.sqrt(np.float32(4) + log_odds * log_odds))


@kernel
def sum_rims(
    pairs: Indices, boundaries: Floats, columns: Array, changed: Indices, rims: Array
) -> None:
    """Sum some columns of the boundaries over the whole outline of each changed region.

    The first column must be the length. Its sum is held below 0 meanwhile, to mark the region.
    """
    for region in changed:
        for index in range(len(columns)):
            rims[region, index] = -1 if index == 0 else 0
    for edge in range(len(pairs)):
        for side in range(2):
            region = pairs[edge, side]
            if rims[region, 0] < 0:
                rims[region, 0] -= boundaries[edge, columns[0]]
                for index in range(1, len(columns)):
                    rims[region, index] += boundaries[edge, columns[index]]
    for region in changed:
        rims[region, 0] = -1 - rims[region, 0]
