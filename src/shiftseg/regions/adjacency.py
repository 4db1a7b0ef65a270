"""Which regions touch, and where.

A crack is the side that two 4-neighbouring pixels share. Crack `2 * (y * width + x)` lies
below pixel (y, x), and the next one lies to its right.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftseg.runtime.compiling import kernel

Indices = NDArray[np.int32]


class Adjacency(NamedTuple):
    """The boundaries of a label image. Region `i` is label `i + 1`; label 0 touches nothing."""

    pairs: Indices  # (boundaries, 2): the two regions, lower first
    cracks: NDArray[np.int64]  # every crack between two regions
    boundaries: Indices  # for each crack, its row of `pairs`


def adjacency(labels: NDArray[np.int32]) -> Adjacency:
    """Find the boundaries, in raster order of their first crack."""
    parted = np.zeros((*labels.shape, 2), bool)
    _mark_cracks(labels, parted)
    cracks = np.flatnonzero(parted)
    pairs, boundaries = distinct_pairs(_sides(labels.ravel(), labels.shape[1], cracks))
    return Adjacency(pairs, cracks, boundaries)


@kernel
def distinct_pairs(pairs: Indices) -> tuple[Indices, Indices]:
    """The distinct unordered pairs in order of appearance, and each input's row among them.

    A region paired with itself is left out, and gets row -1.
    """
    slots = 16
    while slots < 2 * len(pairs):
        slots *= 2
    table = np.zeros(slots, np.int32)  # open addressing; holds row + 1
    distinct, rows = np.empty_like(pairs), np.empty(len(pairs), np.int32)
    count = 0
    for i in range(len(pairs)):
        low, high = min(pairs[i, 0], pairs[i, 1]), max(pairs[i, 0], pairs[i, 1])
        if low == high:
            rows[i] = -1
            continue
        slot = (((low * 0x9E3779B1 + high) * 0x2545F4914F6CDD1D) >> 30) & (slots - 1)
        row = table[slot] - 1
        while row >= 0 and (distinct[row, 0] != low or distinct[row, 1] != high):
            slot = (slot + 1) & (slots - 1)
            row = table[slot] - 1
        if row < 0:
            row, count = count, count + 1
            table[slot], distinct[row, 0], distinct[row, 1] = count, low, high
        rows[i] = row
    return distinct[:count].copy(), rows


@kernel
def _mark_cracks(labels: NDArray[np.int32], parted: NDArray[np.bool_]) -> None:
    height, width = labels.shape
    for y in range(height):
        row, below = labels[y], labels[min(y + 1, height - 1)]
        for x in range(width):
            here, right = row[x], row[min(x + 1, width - 1)]
            parted[y, x, 0] = (here != below[x]) & (here != 0) & (below[x] != 0)
            parted[y, x, 1] = (here != right) & (here != 0) & (right != 0)


@kernel
def _sides(labels: NDArray[np.int32], width: int, cracks: NDArray[np.int64]) -> Indices:
    sides = np.empty((len(cracks), 2), np.int32)
    for i in range(len(cracks)):
        pixel = cracks[i] >> 1
        sides[i, 0] = labels[pixel] - 1
        sides[i, 1] = labels[pixel + (1 if cracks[i] & 1 else width)] - 1
    return sides
