"""Sums for each region. They add when regions merge, and across tiles."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array
from shiftseg.runtime.compiling import kernel

Float = TypeVar("Float", np.float32, np.float64)


def region_sums(labels: NDArray[np.int32], count: int, values: Array) -> NDArray[np.float64]:
    """For labels 1 to `count`, a row of the size and then the sum of each plane of `values`."""
    sums = np.zeros((count, 1 + len(values)))
    _add_pixels(labels, values, sums)
    return sums


def region_sizes(labels: NDArray[np.int32], highest: int) -> NDArray[np.float64]:
    """How many pixels each of the labels 0 to `highest` has."""
    sizes = np.zeros(highest + 1)
    _count_runs(labels.ravel(), sizes)
    return sizes


@kernel
def _count_runs(labels: NDArray[np.int32], sizes: NDArray[np.float64]) -> None:
    run = 0
    for pixel in range(len(labels)):  # Adding whole runs is faster than raising one counter.
        run += 1
        if pixel + 1 == len(labels) or labels[pixel + 1] != labels[pixel]:
            sizes[labels[pixel]] += run
            run = 0


def pooled(rows: NDArray[Float], groups: NDArray[np.int32], count: int) -> NDArray[Float]:
    """Add up the rows of each of `count` groups. Rows of group -1 are left out."""
    sums = np.zeros((count, rows.shape[1]), rows.dtype)
    _add_rows(rows, groups, sums)
    return sums


@kernel
def _add_pixels(labels: NDArray[np.int32], values: Array, sums: NDArray[np.float64]) -> None:
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            region = labels[y, x] - 1
            if region >= 0:
                sums[region, 0] += 1
                for channel in range(len(values)):
                    sums[region, 1 + channel] += values[channel, y, x]


@kernel
def _add_rows(rows: NDArray[Float], groups: NDArray[np.int32], sums: NDArray[Float]) -> None:
    for row in range(len(rows)):
        if groups[row] >= 0:
            for column in range(rows.shape[1]):
                sums[groups[row], column] += rows[row, column]
