"""Felzenszwalb and Huttenlocher's rule for segments that are too small."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.edges import Edges, ends
from shiftseg.regions.union_find import find, flatten, link
from shiftseg.runtime.compiling import kernel


@kernel
def _mark_small(roots: Array, min_size: int, sizes: Array, small: Array) -> None:
    run = 0
    for pixel in range(len(roots)):  # counting by runs avoids waiting on one counter
        run += 1
        if pixel + 1 == len(roots) or roots[pixel + 1] != roots[pixel]:
            sizes[roots[pixel]] += run
            run = 0
    for pixel in range(len(roots)):
        small[pixel] = sizes[roots[pixel]] < min_size


@kernel
def _join(keys: Array, steps: Array, parent: Array, sizes: Array, min_size: int) -> None:
    for key in keys:
        pixel, neighbour = ends(key, steps)
        one, other = find(parent, pixel), find(parent, neighbour)
        if one != other and min(sizes[one], sizes[other]) < min_size:
            sizes[link(parent, one, other)] = sizes[one] + sizes[other]


def join_small(edges: Edges, parent: Array, min_size: int) -> None:
    """Go through the edges in rising order, and join where either side is still too small."""
    if min_size > 1:
        min_size = min(min_size, len(parent))
        flatten(parent)
        sizes, small = np.zeros(len(parent), np.uint32), np.empty(len(parent), np.bool_)
        _mark_small(parent, min_size, sizes, small)
        _join(edges.between(parent, small), edges.steps, parent, sizes, min_size)
