"""Paper A's GAT: Felzenszwalb and Huttenlocher's grouping with an adaptive threshold."""

from itertools import pairwise

import numpy as np

from shiftseg.arrays import Array, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.grouping.regions import Regions
from shiftseg.image import color
from shiftseg.image.blur import blur
from shiftseg.lattice.edges import Edges, ends, squared_weight
from shiftseg.regions.min_size import with_min_size
from shiftseg.regions.union_find import find, flatten, link, singletons, to_labels
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import prefetch

_REGION = np.dtype([("size", np.uint32), ("limit", np.float32)])
"""Only an edge lighter than `limit` can join a region. That is the paper's Int(C) + k / |C|: the
heaviest edge that the region has taken, plus k over its size."""
_AHEAD = 48  # An edge's pixels are fetched into the cache this many edges before its turn.
# Edges are taken in batches that end at these quantiles of weight. When a batch's turn comes, most
# of its edges lie inside regions already, and are dropped without being sorted.
_BATCH_ENDS = np.array([0.16, 0.32, 0.55])
# In an image too large for the processor's cache, each edge costs more, so more batches pay off.
_CACHED_PIXELS, _UNCACHED_BATCH_ENDS = 2_000_000, np.array([7, 14, 21, 28, 36, 46, 60, 78]) / 100


@kernel
def _join(keys: Array, strides: Array, parent: Array, regions: Array, k: np.float32) -> None:
    for place in range(len(keys)):
        for ahead in ends(keys[min(place + _AHEAD, len(keys) - 1)], strides):
            prefetch(parent, ahead)
        for ahead in ends(keys[min(place + _AHEAD // 2, len(keys) - 1)], strides):
            prefetch(parent, parent[ahead])
            prefetch(regions, parent[ahead])
        for ahead in ends(keys[min(place + _AHEAD // 4, len(keys) - 1)], strides):
            prefetch(regions, parent[parent[ahead]])
        pixel, neighbour = ends(keys[place], strides)
        one, other = find(parent, pixel), find(parent, neighbour)
        weight = np.sqrt(squared_weight(keys[place]))
        if (one != other) & (weight < min(regions[one].limit, regions[other].limit)):
            size = regions[one].size + regions[other].size
            union = regions[link(parent, one, other)]
            union.size, union.limit = size, weight + k / np.float32(size)


def _batch_bounds(edges: Edges) -> list[float]:
    """The squared weights between which the batches lie, judged from about 200 pixels."""
    sample = np.sort(edges.weights[:, :: edges.weights.shape[1] // 211 | 1], axis=None)
    sample = sample[: max(1, np.searchsorted(sample, np.inf))]
    quantiles = _BATCH_ENDS if edges.weights.shape[1] < _CACHED_PIXELS else _UNCACHED_BATCH_ENDS
    return sorted({0, *sample[(quantiles * len(sample)).astype(int)].tolist(), np.inf})


def adaptive(modes: Modes) -> Regions:
    """Group in sRGB after a blur, like the program that paper A ran on its filtered images."""
    plan, encoding = modes.plan, modes.plan.encoding
    rows = modes.planes.reshape(len(modes.planes), -1, modes.mask.shape[-1])
    planes = color.convert(rows, encoding.color_space, encoding.unconverted.color_space)
    planes = blur(planes.reshape(modes.planes.shape), modes.mask, plan.sigma, plan.steps)
    edges = Edges.of(planes, modes.mask, plan.connectivity)
    del planes
    return Regions(_grow(edges, modes.mask, plan.k), edges)


def small_regions(planes: Planes, valid: Valid, k: float, min_size: int) -> Labels:
    """Make the leaves of a tree by the same method, with no blur and no edges across corners."""
    edges = Edges.of(planes, valid, 1)
    return with_min_size(_grow(edges, valid, k), edges, min_size)


def _grow(edges: Edges, valid: Valid, k: float) -> Labels:
    """Take the edges lightest first. An edge joins its regions if it is under both their limits."""
    scale = np.float32(min(k, 1e30))
    parent, has_data = singletons(valid.size), valid.ravel()
    regions = np.full(valid.size, np.array((1, scale), _REGION).view(np.uint64)).view(_REGION)
    for low, high in pairwise(_batch_bounds(edges)):
        _join(edges.between(parent, has_data, low, high), edges.strides, parent, regions, scale)
        flatten(parent)
    del regions
    return to_labels(parent, valid)
