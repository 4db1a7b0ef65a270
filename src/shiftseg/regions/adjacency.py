"""Which regions touch, and where."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Indices, Labels
from shiftseg.lattice.cracks import Cracks
from shiftseg.runtime.compiling import kernel


class Adjacency(NamedTuple):
    """The boundaries of a label image. Region `i` is label `i + 1`; label 0 touches nothing."""

    pairs: Indices  # (boundaries, 2): the two regions, lower first
    cracks: Cracks  # every side of a pixel that lies between two regions
    boundaries: Indices  # for each crack, its row of `pairs`


def adjacency(labels: Labels) -> Adjacency:
    """Find the boundaries, in raster order of their first crack."""
    cracks = Cracks.between(labels)
    sides = np.column_stack([labels.take(cracks.first), labels.take(cracks.second)])
    pairs, boundaries = distinct_pairs(sides)
    return Adjacency(pairs - 1, cracks, boundaries)


def distinct_pairs(pairs: Indices) -> tuple[Indices, Indices]:
    """The distinct unordered pairs in order of appearance, and each input's row among them.

    A region paired with itself is left out, and gets row -1.
    """
    table = np.zeros(1 << (2 * len(pairs) - 1).bit_length(), np.int32)
    distinct, rows = np.empty_like(pairs), np.empty(len(pairs), np.int32)
    return distinct[: _list_distinct(pairs, table, distinct, rows)].copy(), rows


@kernel
def _list_distinct(pairs: Indices, table: Indices, distinct: Indices, rows: Indices) -> int:
    """Fill `distinct` and `rows`, and return the number of distinct pairs.

    `table` is a hash table. A slot holds a pair's row + 1, or 0 if it is free.
    """
    count, slots = 0, len(table)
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
    return count
