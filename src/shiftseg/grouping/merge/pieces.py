"""Connected pieces of label images, and the finer leaves that a large count of segments needs."""

import math

import numpy as np

from shiftseg.base.arrays import Array, Labels, Planes
from shiftseg.base.compile import kernel
from shiftseg.grouping.adaptive import adaptive
from shiftseg.grouping.merge.graph import RegionGraph
from shiftseg.grouping.merge.mumford_shah import BandSums, MumfordShah
from shiftseg.grouping.merge.tree import Tree
from shiftseg.regions.union_find import find, link, to_labels


def pieces(labels: Array) -> Labels:
    """Give each 4-connected piece of each label a label of its own. 0 stays 0."""
    labels = np.ascontiguousarray(labels)
    parents = np.empty(labels.size, np.uint32)
    _link_equal(labels, parents)
    return to_labels(parents, labels != 0)


def subdivided(segments: Labels, planes: Planes, size: int) -> tuple[Labels, Tree]:
    """Split segments into leaves of at least `size` pixels, and merge those back within each."""
    valid = segments != 0
    specks = adaptive(planes, valid, 0.0, size // 3, 1)
    # A flat area would stay one speck, so a grid cuts it too.
    side = math.isqrt(size)
    rows, columns = (np.arange(length) // side % 2 for length in valid.shape)
    keys = segments * np.int64(specks.max() + 1) + specks
    keys *= 4
    keys += 2 * rows[:, None]
    keys += columns
    keys *= valid
    leaves = pieces(keys)
    del keys, specks

    graph = RegionGraph.of(leaves, BandSums(planes))
    owners = np.zeros(len(graph.regions) + 1, np.int32)
    owners[leaves] = segments
    sides = owners[graph.pairs + 1]
    inside = sides[:, 0] == sides[:, 1]
    graph = RegionGraph(graph.regions, graph.pairs[inside], graph.boundaries[inside])
    return leaves, Tree.grow(graph, MumfordShah(float(size)).cost(graph, None), size)


@kernel
def _link_equal(labels: Array, parents: Array) -> None:
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            pixel, label = y * width + x, labels[y, x]
            left = label != 0 and x > 0 and labels[y, x - 1] == label
            parents[pixel] = parents[pixel - 1] if left else pixel
            above = label != 0 and y > 0 and labels[y - 1, x] == label
            if above and not (left and labels[y - 1, x - 1] == label):
                link(parents, find(parents, pixel), find(parents, pixel - width))
