"""Cutting a frame's tree so that noise does not make its segments flicker."""

import math

import numpy as np

from shiftseg.arrays import Array, Indices, Labels
from shiftseg.merging.hierarchy import Hierarchy
from shiftseg.regions.overlaps import Overlaps
from shiftseg.regions.union_find import as_lookup, find, groups_of, join_small, link, singletons
from shiftseg.runtime.compiling import kernel

_TO_APPEAR, _TO_VANISH = 2.0, 3.0
"""By how many log-odds a boundary must pass the cut's level to appear or to vanish."""
_LEAST_OVERLAP = 0.15
"""The intersection over union below which a segment is no longer the one before it."""
_OBJECT_LEEWAY = 0.15
"""How much less sure the rule may be of an object that it found in the frame before."""


def plain_cut(tree: Hierarchy) -> Labels:
    """The plan's cut, as a table from each leaf's label to its segment's."""
    groups = tree.tree.cut(tree.tree.merges_up_to(tree.plan.settings["level"]))
    return tree.graph.objects_among(groups) if tree.plan.background else as_lookup(groups)


def steady_cut(tree: Hierarchy, with_leaves: Overlaps) -> Labels:
    """Like `plain_cut`, but doubtful boundaries are as they were in the frame before.

    `with_leaves` says how the leaves overlap that frame's segments.
    """
    level = min(max(tree.plan.settings["level"], 1e-6), 1 - 1e-6)
    low, high = (1 / (1 + (1 / level - 1) * math.exp(by)) for by in (_TO_VANISH, -_TO_APPEAR))
    order = np.argsort(dates := tree.tree.joining(tree.graph.pairs), kind="stable")
    levels = tree.tree.levels[dates[order]]
    groups = tree.tree.cut(tree.tree.merges_up_to(low))
    pairs, count = groups[tree.graph.pairs[order]], int(groups.max(initial=-1)) + 1

    def with_groups(groups: Indices) -> Overlaps:
        return with_leaves.regrouped(as_lookup(groups))

    parent, owners = singletons(count), with_groups(groups).majorities()[1:]
    were_one = (owners[pairs[:, 0]] == owners[pairs[:, 1]]) & (owners[pairs[:, 0]] > 0)
    join_small(pairs[were_one & (levels <= high)], parent, np.zeros(count))
    kept = groups_of(parent)
    groups, pairs = kept[groups], kept[pairs[levels <= level]]
    parent = singletons(int(groups.max(initial=-1)) + 1)
    _join_newcomers(pairs, _heirs(with_groups(groups))[1:] > 0, parent)
    groups = groups_of(parent)[groups]
    if not tree.plan.background:
        return as_lookup(groups)
    was_object = _heirs(with_groups(groups))[1:] > 0
    return tree.graph.objects_among(groups, _OBJECT_LEEWAY * was_object)


@kernel
def _join_newcomers(pairs: Indices, is_heir: Array, parent: Array) -> None:
    """Join pairs in order, but never two sets that each go on from a segment of the last frame."""
    for index in range(len(pairs)):
        one, other = find(parent, pairs[index, 0]), find(parent, pairs[index, 1])
        if not (is_heir[one] and is_heir[other]):
            is_heir[link(parent, one, other)] = is_heir[one] or is_heir[other]


def _heirs(found: Overlaps) -> Labels:
    """For each label, the earlier one with which it is each the other's best match, or else 0."""
    now, earlier = found.pairs.T
    iou = found.counts / (found.sizes[now] + found.other_sizes[earlier] - found.counts)
    order = np.argsort(-iou, kind="stable")
    order = order[(now[order] > 0) & (earlier[order] > 0) & (iou[order] > _LEAST_OVERLAP)]
    best = (order[np.unique(labels[order], return_index=True)[1]] for labels in (now, earlier))
    mutual, heirs = np.intersect1d(*best), np.zeros(len(found.sizes), np.int32)
    heirs[now[mutual]] = earlier[mutual]
    return heirs
