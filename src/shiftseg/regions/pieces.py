"""The connected pieces of a label image."""

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.neighbours import as_volume
from shiftseg.regions.union_find import find, link, to_labels
from shiftseg.runtime.compiling import kernel


def pieces(labels: Array, connectivity: int = 1) -> Labels:
    """Give each connected piece of each label a label of its own, in raster order. 0 stays 0.

    With a `connectivity` of 2, pixels of one plane are also connected across corners.
    """
    parents = np.empty(labels.size, np.uint32)
    _link_equal(as_volume(labels), connectivity > 1, parents)
    return to_labels(parents, labels != 0)


@kernel
def _link_equal(labels: Array, corners: bool, parents: Array) -> None:
    depth, height, width = labels.shape
    for z in range(depth):
        for y in range(height):
            row, above, before = labels[z, y], labels[z, y - 1], labels[z - 1, y]
            for x in range(width):
                pixel, label = (z * height + y) * width + x, row[x]
                left = label != 0 and x > 0 and row[x - 1] == label
                parents[pixel] = parents[pixel - 1] if left else pixel
                if label == 0:
                    continue
                # Where the pixel on the left has made the same link already, it is skipped.
                if y > 0 and above[x] == label and not (left and above[x - 1] == label):
                    link(parents, find(parents, pixel), find(parents, pixel - width))
                if z > 0 and before[x] == label and not (left and before[x - 1] == label):
                    link(parents, find(parents, pixel), find(parents, pixel - height * width))
                if corners and y > 0:
                    for column in (x - 1, x + 1):
                        if 0 <= column < width and above[column] == label:
                            corner = pixel - width + column - x
                            link(parents, find(parents, pixel), find(parents, corner))
