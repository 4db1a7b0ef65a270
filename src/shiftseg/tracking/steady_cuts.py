"""Cutting a frame's tree so that noise does not make its segments flicker."""

import math

import numpy as np

from shiftseg.arrays import Array, Indices, Labels
from shiftseg.hierarchies.hierarchy import Hierarchy
from shiftseg.regions.overlaps import Overlaps
from shiftseg.regions.union_find import as_lookup, find, groups_of, joined, link, singletons
from shiftseg.runtime.compiling import kernel
from shiftseg.tracking.pairing import assigned

_TO_APPEAR, _TO_VANISH = 2.0, 3.0
"""By how many log-odds a boundary must pass the cut's level to appear or to vanish."""
_LEAST_OVERLAP = 0.15
"""The intersection over union below which a segment is no longer the one before it."""
_OBJECT_LEEWAY = 0.35
"""An object that was found in the frame before needs a share of object pixels lower by this."""


def steady_cut(tree: Hierarchy, with_leaves: Overlaps) -> Labels:
    """Like the plan's cut, but doubtful boundaries are as they were in the frame before.

    The result is a table from each leaf's label to its segment's. `with_leaves` says how the leaves
    overlap the segments of the frame before.
    """
    level = min(max(tree._plan.settings["level"], 1e-6), 1 - 1e-6)
    low, high = (1 / (1 + (1 / level - 1) * math.exp(by)) for by in (_TO_VANISH, -_TO_APPEAR))
    # The boundaries between leaves, in the order in which the tree removes them, and their levels.
    removed_by = tree._tree.joining(tree._graph.pairs)
    order = np.argsort(removed_by, kind="stable")
    levels = tree._tree.levels[removed_by[order]]

    def with_groups(groups: Indices) -> Overlaps:
        return with_leaves.regrouped(as_lookup(groups))

    # Boundaries under `low` vanish, whatever was there before.
    groups = tree._tree.cut(tree._tree.merges_up_to(low))
    pairs, count = groups[tree._graph.pairs[order]], int(groups.max(initial=-1)) + 1
    # Those under `high` do not appear within what was one segment.
    owners = with_groups(groups).majorities()[1:][pairs]
    were_one = (owners[:, 0] == owners[:, 1]) & (owners[:, 0] > 0)
    kept = joined(count, pairs[were_one & (levels <= high)])
    groups, pairs = kept[groups], kept[pairs[levels <= level]]
    # The others under `level` vanish, unless they lie between what were two segments.
    parent = singletons(int(groups.max(initial=-1)) + 1)
    overlapping = with_groups(groups)
    # What each group was: a number of its own for a segment, -1 for the background, 0 if it is new.
    were = np.where(_are_heirs(overlapping), np.arange(1, len(parent) + 1), 0)
    if tree._plan.background:  # The background may not swallow a doubtful object.
        may_be_objects = tree._graph.objects_among(groups, tree._plan.min_size, _OBJECT_LEEWAY)[1:]
        was_ground = overlapping.majorities()[1:] == 0
        were[was_ground & (were == 0) & (np.bincount(groups, may_be_objects) == 0)] = -1
    _join_newcomers(pairs, were, parent)
    groups = groups_of(parent)[groups]
    if not tree._plan.background:
        return as_lookup(groups)
    return tree._graph.objects_among(
        groups, tree._plan.min_size, _OBJECT_LEEWAY * _are_heirs(with_groups(groups))
    )


@kernel
def _join_newcomers(pairs: Indices, were: Array, parent: Array) -> None:
    """Join pairs in order, unless both sets have a number in `were` and the numbers differ."""
    for index in range(len(pairs)):
        one, other = find(parent, pairs[index, 0]), find(parent, pairs[index, 1])
        if were[one] == were[other] or not (were[one] and were[other]):
            were[link(parent, one, other)] = were[one] or were[other]


def _are_heirs(found: Overlaps) -> Array:
    """For each label from 1, whether it continues an earlier segment. No two continue the same."""
    pairs, shares = found.shares()
    heirs = pairs[assigned(pairs, shares - _LEAST_OVERLAP), 0]
    return np.bincount(heirs, minlength=len(found.sizes))[1:] > 0
