"""Kernels that sum over runs of pixels."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.runtime.compiling import kernel


@kernel
def sum_values(values: Array, starts: Array, lengths: Array, out: Array) -> None:
    """Fill (5, runs) with the count, total, scatter, minimum and maximum of all but NaN."""
    for run in range(len(starts)):
        own = values[starts[run] : starts[run] + lengths[run]]
        count, total, scatter, low, high = 0, 0.0, 0.0, np.inf, -np.inf
        for value in own:
            if value == value:
                count, total = count + 1, total + value
                low, high = min(low, value), max(high, value)
        mean = total / count
        for value in own:
            if value == value:
                scatter += (value - mean) ** 2
        out[0, run], out[1, run], out[2, run] = count, total, scatter
        out[3, run], out[4, run] = (low, high) if count else (np.nan, np.nan)


@kernel
def count_flags(flags: Array, starts: Array, lengths: Array, out: Array) -> None:
    """Add the number of true flags in each run to `out`."""
    for run in range(len(starts)):
        count = 0
        for pixel in range(starts[run], starts[run] + lengths[run]):
            count += flags[np.uint64(pixel)]
        out[run] += count
