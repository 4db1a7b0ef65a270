"""Sums over each run of one label along a row. `RegionSums.joined` adds them up by region."""

from collections.abc import Iterable

import numpy as np

from shiftseg.arrays import Array
from shiftseg.regions.statistics import RegionSums, Runs, directions, inside, shifted
from shiftseg.runtime.compiling import kernel


def sum_runs(
    runs: Runs, firsts: Array, exits: Array, bands: Iterable[Array], *, shape: bool = False
) -> RegionSums:
    """A row for each run. `firsts` are the indices of their first pixels in the image.

    `bands` are from `as_floats`. `products` are computed only if `shape` is set.
    """
    lasts, size = firsts.copy(), runs.lengths
    lasts[:, -1] += size - 1
    position = (firsts + lasts) / 2 * size[:, None]
    axes = firsts.shape[1] if shape else 0
    products = np.zeros((len(size), axes, axes))
    if shape:  # A run lies along the last axis, so its only product is 0² + 1² + ... there.
        products[:, -1, -1] = size * (size - 1.0) * (2 * size - 1) / 6
    by_band = []
    for band in bands:
        out = np.empty((5, len(size)))
        _sum_values(band.ravel(), runs.starts, size, out)
        by_band.append(out)
    sums = map(np.column_stack, zip(*by_band, strict=True))
    labels = runs.labels.astype(np.int64)
    return RegionSums(labels, size, position, firsts, lasts, products, exits, *sums)


def count_exits(runs: Runs, framed: Array) -> Array:
    """`RegionSums.exits` for each run of the labels inside `framed`."""
    labels = inside(framed)
    is_first = np.zeros(labels.size, bool)
    is_first[runs.starts] = True
    counts = np.empty((len(directions(framed.ndim)), len(runs.starts) + 1), np.int32)
    for offset, row in zip(directions(framed.ndim), counts, strict=True):
        _count_flags((labels != shifted(framed, offset)).ravel(), is_first, row)
    return np.subtract(counts[:, 1:].T, counts[:, :-1].T, order="C")


@kernel
def _sum_values(values: Array, starts: Array, lengths: Array, out: Array) -> None:
    """Fill `out` (5, runs) with the count, total, scatter, minimum and maximum, leaving out NaN."""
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
def _count_flags(flags: Array, is_first: Array, out: Array) -> None:
    """Fill `out` with the number of true flags before each run, and last with that of all."""
    count = run = np.uint64(0)
    for pixel in range(len(flags)):  # A loop for each run would end on a mispredicted branch.
        out[run] = count
        run, count = run + np.uint64(is_first[pixel]), count + np.uint64(flags[pixel])
    out[run] = count
