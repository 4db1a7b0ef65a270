"""The connected pieces of a label image."""

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.neighbours import as_volume, forward_offsets
from shiftseg.regions.union_find import find, link, to_labels
from shiftseg.runtime.compiling import kernel

# For each connectivity, the offsets to neighbours in other rows.
_OFFSETS = {each: forward_offsets(3, each)[1:] for each in (1, 2, 3)}


def pieces(labels: Array, connectivity: int = 1) -> Labels:
    """Give each connected piece of each label a label of its own, in raster order. 0 stays 0."""
    parent = np.empty(labels.size, np.uint32)
    _link_equal(as_volume(labels), _OFFSETS[connectivity], parent)
    return to_labels(parent, labels != 0)


def pieces_of_both(labels: Array, others: Array, connectivity: int = 1) -> Labels:
    """Like `pieces`, but also cut wherever `others` changes. `others` may not be negative."""
    keys = labels * (np.int64(others.max()) + 1)
    np.add(keys, others, out=keys, where=labels != 0, casting="unsafe")
    return pieces(keys, connectivity)


def first_pixels(labels: Labels) -> Array:
    """The flat index of the first pixel of each label from 1. They must rise in raster order."""
    highest = np.maximum.accumulate(labels.ravel())
    return np.searchsorted(highest, np.arange(1, highest[-1] + 1))


@kernel
def _link_equal(labels: Array, offsets: Array, parent: Array) -> None:
    depth, height, width = labels.shape
    for line in range(depth * height):
        z, y = divmod(line, height)
        row, start, run_start, left = labels[z, y], line * width, 0, 0
        for x in range(width):  # Each run of one label in a row begins as one set.
            run_start = run_start if (row[x] == left) & (left != 0) else start + x
            parent[np.uint64(start + x)], left = run_start, row[x]
        for each in range(len(offsets)):
            dz, dy, dx = offsets[each, 0], offsets[each, 1], offsets[each, 2]
            if z < dz or not 0 <= y - dy < height:
                continue
            earlier, stride = labels[z - dz, y - dy], (dz * height + dy) * width + dx
            linked = 0  # the label on the left, if that pixel has made the same link already
            for x in range(max(0, dx), width + min(0, dx)):
                label = row[np.uint64(x)]
                shared = label if label == earlier[np.uint64(x - dx)] else 0
                if shared != linked and shared != 0:
                    pixel, other = np.uint32(start + x), np.uint32(start + x - stride)
                    link(parent, find(parent, pixel), find(parent, other))
                linked = shared
