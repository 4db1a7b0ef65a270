"""Disjoint sets of pixels. A set's root is its first member, so parents never lie ahead."""

from typing import Any

import numpy as np

from shiftseg.arrays import Array, Labels, Valid
from shiftseg.runtime.compiling import inline, kernel


def singletons(count: int) -> Array:
    """The parents of `count` sets of one."""
    return np.arange(count, dtype=np.uint32)


@inline
def find(parent: Array, member: Any) -> Any:
    above = parent[member]
    while parent[above] != above:
        parent[member] = parent[above]  # halve the path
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
