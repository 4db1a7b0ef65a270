"""Felzenszwalb and Huttenlocher's rule for segments that are too small."""

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.edges import Edges, ends
from shiftseg.regions.painting import painted
from shiftseg.regions.sums import region_sizes
from shiftseg.regions.union_find import groups_of, join_small, singletons
from shiftseg.runtime.compiling import kernel


def with_min_size(labels: Labels, edges: Edges, min_size: int) -> Labels:
    """Go through the edges in rising order, and join where either side is still too small."""
    if min_size <= 1:
        return labels
    sizes = region_sizes(labels, labels.max())
    parent = singletons(len(sizes))
    join_small(small_pairs(labels, edges, sizes < min_size)[1], parent, sizes, min_size)
    return painted(groups_of(parent), labels)


def small_pairs(labels: Labels, edges: Edges, small: Array) -> tuple[Array, Array]:
    """The edges that leave a `small` label, lightest first: their keys, and their two labels."""
    keys = edges.between(labels.ravel().view(np.uint32), painted(small, labels).ravel())
    pairs = np.empty((len(keys), 2), np.int32)
    _read_ends(keys, edges.strides, labels.ravel(), pairs)
    return keys, pairs


@kernel
def _read_ends(keys: Array, strides: Array, labels: Labels, pairs: Array) -> None:
    for edge in range(len(keys)):
        pixel, neighbour = ends(keys[edge], strides)
        pairs[edge, 0], pairs[edge, 1] = labels[pixel], labels[neighbour]
