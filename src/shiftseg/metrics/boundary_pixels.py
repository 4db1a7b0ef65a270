"""The two definitions of a label image's boundary pixels, and distances to them."""

import math
from functools import cache
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array
from shiftseg.metrics.label_maps import Indices, Mask
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import kernel

Step = tuple[int, int]

# These go anticlockwise from the east, the order in which the thinning rules are stated.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
# A pixel that both thinning passes have kept is not tried again until a neighbour is removed.
_RESTING, _TWO_PASSES_DUE = 1, 3


def gradient_edges(labels: Array, valid: Mask | None) -> Mask:
    """Mark the pixels whose central difference is not zero; the frame, if there are none."""
    edges = _differ(labels, valid, [((-1, 0), (1, 0)), ((0, -1), (0, 1))])
    if not edges.any():
        edges[[0, -1], :] = edges[:, [0, -1]] = True
    return edges


def thin_edges(labels: Array, valid: Mask | None) -> Mask:
    """Mark boundaries as BSDS500 does: each mixed 2x2 block's top left pixel, then thinned."""
    here = (0, 0)
    return thin(_differ(labels, valid, [(here, (0, 1)), (here, (1, 0)), (here, (1, 1))]))


def distance_map(edges: Mask) -> NDArray[np.float64]:
    """Return every pixel's distance to the nearest edge pixel, by Meijster's two linear passes."""
    height, width = edges.shape
    distances = _distances_in_columns(np.ascontiguousarray(edges))
    threads.over_rows(_spread_along_rows, height, 200 * width, distances)
    return distances


@kernel
def _distances_in_columns(edges: Mask) -> NDArray[np.float64]:
    height, width = edges.shape
    distances = np.empty((height, width), np.float64)
    for y in range(height):
        for x in range(width):
            distances[y, x] = 0 if edges[y, x] else distances[y - 1, x] + 1 if y else math.inf
    for y in range(height - 2, -1, -1):
        for x in range(width):
            distances[y, x] = min(distances[y, x], distances[y + 1, x] + 1)
    return distances


@kernel
def _spread_along_rows(distances: NDArray[np.float64], top: int, bottom: int) -> None:
    """Along a row, each column gives a parabola of squared distances. Find their lower envelope."""
    width = distances.shape[1]
    columns, lifts, begins = np.empty(width), np.empty(width), np.empty(width)
    for y in range(top, bottom):
        last = -1
        for x in range(width):
            lift = distances[y, x] ** 2 + x * x
            if lift == math.inf:
                continue
            begin = -math.inf
            while last >= 0:
                begin = (lift - lifts[last]) / (2 * (x - columns[last]))
                if begin > begins[last]:
                    break
                last -= 1
            last += 1
            columns[last], lifts[last], begins[last] = x, lift, begin
        for x in range(width - 1, -1, -1):
            if last < 0:  # The image has no edges at all.
                break
            while begins[last] > x:
                last -= 1
            distances[y, x] = math.sqrt(lifts[last] + x * (x - 2 * columns[last]))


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
    """Try the first `count` pixels of `due`; put the next pass's there and return their number.

    Trying every pixel in every pass would take the area times the thickness.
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
    joins_nothing = (~sides & (corners | next_sides)).sum(axis=0) == 1
    company = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    spare = joins_nothing & (company >= 2) & (company <= 3)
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
