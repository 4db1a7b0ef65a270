"""Painting an image from a table that has a row for each label."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.runtime.threads import over_rows

_CHUNK = 1 << 16  # NumPy copies the indices to 64 bits, and that copy should stay in the cache.


def painted(table: Array, labels: Array) -> Array:
    """`table[labels]`, on threads. Every label must have its row."""
    flat = labels.reshape(-1)
    out = np.empty(flat.shape + table.shape[1:], table.dtype)

    def paint(start: int, stop: int) -> None:
        for first in range(start, stop, _CHUNK):
            part = slice(first, min(first + _CHUNK, stop))
            table.take(flat[part], axis=0, out=out[part], mode="wrap")  # "raise" would copy `out`.

    over_rows(paint, len(flat), cost_per_row=10)
    return out.reshape(labels.shape + table.shape[1:])
