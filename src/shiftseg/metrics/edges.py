"""The two definitions of a label image's boundary pixels, and distances to them."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from shiftseg.base.arrays import Array
from shiftseg.base.compile import kernel
from shiftseg.base.errors import require
from shiftseg.metrics.label_maps import Indices, Mask

Step = tuple[int, int]

# Anticlockwise from the east, the order in which the thinning rules are stated.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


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
    """Return every pixel's distance to the nearest edge pixel."""
    return np.asarray(require("scipy.ndimage", "eval").distance_transform_edt(~edges))


@kernel
def distances_from(pixels: Indices, edges: Mask) -> NDArray[np.float64]:
    """Return `distance_map(edges)` at a few pixels (flat indices), for a fraction of its cost."""
    height, width = edges.shape
    far = height + width
    in_column = np.zeros((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            in_column[y, x] = 0 if edges[y, x] else in_column[y - 1, x] + 1 if y else far
    for y in range(height - 2, -1, -1):
        for x in range(width):
            in_column[y, x] = min(in_column[y, x], in_column[y + 1, x] + 1)

    distances = np.zeros(pixels.size, np.float64)
    for index in range(pixels.size):
        y, x = divmod(pixels[index], width)
        nearest, aside = far * far, 0
        while aside * aside < nearest and aside < width:
            # Past the frame a column is seen again from further away, which changes nothing.
            across = min(in_column[y, max(x - aside, 0)], in_column[y, min(x + aside, width - 1)])
            nearest = min(nearest, aside * aside + across * across)
            aside += 1
        distances[index] = math.sqrt(nearest)
    return distances


def thin(edges: Mask) -> Mask:
    """Thin lines to one pixel by Guo and Hall's two alternating passes, as MATLAB does."""
    padded = np.pad(edges, 1).astype(np.uint8)
    flat, width = padded.reshape(-1), padded.shape[1]
    points = np.flatnonzero(flat)
    while True:
        count = points.size
        for removable in _thinning_tables():
            pattern = np.zeros(points.size, dtype=np.uint8)
            for bit, (down, right) in enumerate(_NEIGHBOURS):
                pattern |= flat[points + down * width + right] << bit
            removed = removable[pattern]
            flat[points[removed]] = 0
            points = points[~removed]
        if points.size == count:
            return padded[1:-1, 1:-1].astype(bool)


@cache
def _thinning_tables() -> tuple[Mask, Mask]:
    """For each pass, whether a pixel goes, by the 256 patterns of its eight neighbours."""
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
