"""Felzenszwalb and Huttenlocher's rule for segments that are too small."""

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.edges import Edges
from shiftseg.regions.painting import painted
from shiftseg.regions.sums import region_sizes
from shiftseg.regions.union_find import groups_of, join_small, singletons


def with_min_size(labels: Labels, edges: Edges, min_size: int) -> Labels:
    """Go through the edges in rising order, and join where either side is still too small."""
    if min_size <= 1:
        return labels
    sizes = region_sizes(labels, labels.max())
    parent = singletons(len(sizes))
    join_small(small_pairs(labels, edges, sizes < min_size)[1], parent, sizes, min_size)
    return painted(groups_of(parent), labels)


def small_pairs(labels: Labels, edges: Edges, small: Array) -> tuple[Array, Array]:
    """The keys, lightest first, and the two labels of the edges that leave a `small` label."""
    flat = labels.ravel()
    keys = edges.between(flat.view(np.uint32), painted(small, flat))
    return keys, np.column_stack([flat.take(pixels) for pixels in edges.decoded(keys)[:2]])
