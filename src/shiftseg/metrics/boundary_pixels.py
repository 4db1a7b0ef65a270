"""The two definitions of a label image's boundary pixels."""

from functools import cache
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array
from shiftseg.metrics.label_maps import Indices, Mask
from shiftseg.runtime.compiling import kernel

Step = tuple[int, int]

# These go anticlockwise from the east, the order in which the thinning rules are stated.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
# In thinning, a pixel's state is 0 if it is off the lines, or else 1 plus the passes that are still
# to try it. Once both passes have kept it, it rests until a neighbour is removed.
_RESTING, _TWO_PASSES_DUE = 1, 3


def gradient_edges(labels: Array, valid: Mask | None) -> Mask:
    """Mark the pixels whose opposite neighbours differ or, if there are none, the image's frame."""
    edges = _differ(labels, valid, [((-1, 0), (1, 0)), ((0, -1), (0, 1))])
    if not edges.any():
        edges[[0, -1], :] = edges[:, [0, -1]] = True
    return edges


def thin_edges(labels: Array, valid: Mask | None) -> Mask:
    """Mark boundaries as BSDS500 does: each mixed 2x2 block's top left pixel, then thinned."""
    here = (0, 0)
    return thin(_differ(labels, valid, [(here, (0, 1)), (here, (1, 0)), (here, (1, 1))]))


def thin(edges: Mask) -> Mask:
    """Thin lines to one pixel by Guo and Hall's two alternating passes, as MATLAB does."""
    states = np.ascontiguousarray(np.pad(edges, 1)) * np.uint8(_TWO_PASSES_DUE)
    offsets = np.array(_NEIGHBOURS) @ (states.shape[1], 1)
    due = np.flatnonzero(states > 0)
    count = due.size
    tables = cycle(_thinning_tables())
    while count:
        count = _thinning_pass(states.reshape(-1), offsets, next(tables), due, count)
    return states[1:-1, 1:-1] > 0


@kernel
def _thinning_pass(
    states: NDArray[np.uint8], offsets: Indices, removable: Mask, due: Indices, count: int
) -> int:
    """Try to remove the first `count` pixels of `due`.

    Refill `due` with the pixels for the next pass, and return their number. Trying every pixel in
    every pass would take time in proportion to the area times the lines' thickness.
    """
    removed = np.empty(count, np.intp)
    n_removed = n_due = 0
    for pixel in due[:count]:
        pattern = 0
        for bit in range(8):
            pattern |= (states[pixel + offsets[bit]] > 0) << bit
        if removable[pattern]:
            removed[n_removed] = pixel
            n_removed += 1
        else:
            states[pixel] -= 1
            if states[pixel] > _RESTING:
                due[n_due] = pixel
                n_due += 1
    for pixel in removed[:n_removed]:
        states[pixel] = 0
    for pixel in removed[:n_removed]:
        for offset in offsets:
            if states[pixel + offset] == _RESTING:
                due[n_due] = pixel + offset
                n_due += 1
            if states[pixel + offset]:
                states[pixel + offset] = _TWO_PASSES_DUE
    return n_due


@cache
def _thinning_tables() -> tuple[Mask, Mask]:
    """For each pass, whether a pixel is removed, by the 256 patterns of its eight neighbours."""
    bits = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    sides, corners, next_sides = bits[0::2], bits[1::2], np.roll(bits[0::2], -1, axis=0)
    # A pixel is spare if the line stays connected without it, and it is not the line's end.
    joins_nothing = (~sides & (corners | next_sides)).sum(axis=0) == 1
    neighbours = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    spare = joins_nothing & (neighbours >= 2) & (neighbours <= 3)
    east, north_east, north, north_west, west, south_west, south, south_east = bits
    return (
        spare & ~((north_east | north | ~south_east) & east),
        spare & ~((south_west | south | ~north_west) & west),
    )


def _differ(labels: Array, valid: Mask | None, pairs: list[tuple[Step, Step]]) -> Mask:
    """Mark the pixels around which any pair of neighbours differs.

    A neighbour outside the frame or without data counts as having the pixel's own label.
    """
    height, width = labels.shape
    padded = np.pad(labels, 1, mode="edge")
    padded_valid = None if valid is None else np.pad(valid, 1, mode="edge")

    def neighbour(step: Step) -> Array:
        window = np.s_[1 + step[0] : 1 + step[0] + height, 1 + step[1] : 1 + step[1] + width]
        if padded_valid is None:
            return padded[window]
        return np.where(padded_valid[window], padded[window], labels)

    edges = np.zeros(labels.shape, dtype=bool)
    for first, second in pairs:
        edges |= neighbour(first) != neighbour(second)
    return edges if valid is None else edges & valid
