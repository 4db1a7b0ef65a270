"""Small helpers of the rules' kernels."""

import numpy as np

from shiftseg.arrays import Floats, Labels
from shiftseg.runtime.compiling import inline


@inline
def log(value: float | np.float32) -> np.float32:
    """The logarithm in single precision."""
    return np.log(np.float32(value))  # type: ignore[no-any-return]


@inline
def chance(log_odds: np.float32) -> np.float32:
    """A curve from 0 to 1 like the logistic function, but with no costly exponential."""
    half = np.float32(0.5)
    return np.float32(half + half * log_odds / np.sqrt(np.float32(4) + log_odds * log_odds))


@inline
def run_end(row: Labels, start: int) -> int:
    """Where the run of equal labels that begins at `start` ends."""
    end = start + 1
    while end < len(row) and row[end] == row[start]:
        end += 1
    return end


@inline
def squared_distance(one: Floats, other: Floats, first: int, count: int) -> np.float32:
    """The squared distance between two rows, over `count` columns from `first` on."""
    total = np.float32(0)
    for column in range(first, first + count):
        total += (one[column] - other[column]) ** 2
    return total
