"""Disjoint sets. A set's root is its first member, so a parent never comes after its child."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Indices, Labels, Valid
from shiftseg.runtime.compiling import inline, kernel


def singletons(count: int) -> Array:
    """The parents of `count` sets of one."""
    return np.arange(count, dtype=np.uint32)


@inline
def find(parent: Array, member: Any) -> Any:
    above = parent[member]
    while parent[above] != above:
        parent[member] = parent[above]  # This halves the path for the next search.
        member = parent[above]
        above = parent[member]
    return above


@inline
def link(parent: Array, root: int, other_root: int) -> int:
    """Join two sets, and return the root of the union."""
    first = min(root, other_root)
    parent[max(root, other_root)] = first
    return first


@kernel
def flatten(parent: Array) -> None:
    """Point every member at its root."""
    for member in range(len(parent)):
        parent[member] = parent[parent[member]]


@kernel
def _number(parent: Array, valid: Array, labels: Array) -> None:
    count = 0
    for pixel in range(len(parent)):
        if parent[pixel] == pixel:
            count += valid[pixel]
            labels[pixel] = count * valid[pixel]
        else:
            labels[pixel] = labels[parent[pixel]]


def to_labels(parent: Array, valid: Valid) -> Labels:
    """Number the sets from 1 in raster order. Pixels without data must be sets of one."""
    labels = np.empty(valid.shape, np.int32)
    _number(parent, valid.ravel(), labels.ravel())
    return labels


def groups_of(parent: Array) -> Indices:
    """Each member's set, numbered from 0 in order of first member."""
    return to_labels(parent, np.ones(len(parent), np.bool_)) - 1


def join_small(pairs: Array, parent: Array, sizes: Array, min_size: float = np.inf) -> Array:
    """Take pairs in order, and join their sets where either is smaller than `min_size`.

    This is Felzenszwalb and Huttenlocher's rule for small segments, and with no `min_size` it is
    Kruskal's algorithm. `sizes` (float64) is kept right for each root. Returns which pairs joined.
    """
    taken = np.empty(len(pairs), np.bool_)
    _join_small(np.ascontiguousarray(pairs, np.int32), parent, sizes, float(min_size), taken)
    return taken


@kernel
def _join_small(pairs: Indices, parent: Array, sizes: Array, min_size: float, taken: Array) -> None:
    for i in range(len(pairs)):
        one, other = find(parent, pairs[i, 0]), find(parent, pairs[i, 1])
        taken[i] = one != other and min(sizes[one], sizes[other]) < min_size
        if taken[i]:
            sizes[link(parent, one, other)] = sizes[one] + sizes[other]


def joined(count: int, pairs: Array) -> Indices:
    """The groups that `pairs` make of `count` items, numbered from 0 in order of first item."""
    parent = singletons(count)
    join_small(pairs, parent, np.zeros(count))
    return groups_of(parent)


def as_lookup(groups: Indices) -> Labels:
    """Turn each region's group, from 0, into a table from old label to new. 0 stays 0."""
    return np.concatenate([[0], groups + 1], dtype=np.int32)
