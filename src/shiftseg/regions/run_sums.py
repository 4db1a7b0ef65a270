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
def count_flags(flags: Array, is_first: Array, out: Array) -> None:
    """Fill `out` with the number of true flags before each run, and last with that of all."""
    count = run = np.uint64(0)
    for pixel in range(len(flags)):  # A loop for each run would end on a mispredicted branch.
        out[run] = count
        run, count = run + np.uint64(is_first[pixel]), count + np.uint64(flags[pixel])
    out[run] = count
