"""A random forest: grown by scikit-learn, and kept as plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Indices
from shiftseg.errors import require
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.threads import over_rows

_GROVES = (
    ("RandomForestClassifier", 12),
    ("RandomForestClassifier", 20),
    ("ExtraTreesClassifier", 32),
)
"""The kind and number of trees in each part of the forest.

The first part sees only a cell's bands, the second all features of its own pixels, and the third
those of its segments and surroundings too.
"""
_MOST_EXAMPLES = 1000  # of each class


class Forest(NamedTuple):
    """The nodes of all trees, one tree after another."""

    roots: Indices
    columns: Indices
    """The feature that each node asks about, or -1 for a leaf."""
    thresholds: Floats
    children: Indices
    """(N, 2): the next node for a value up to the threshold, and for one above it."""
    shares: Floats
    """(N, classes): the share of each class among a node's examples."""

    @classmethod
    def grow(cls, features: Floats, classes: Indices, widths: Sequence[int | None]) -> "Forest":
        """`classes` counts from 0. Each class must have an example, and all weigh the same.

        `widths` says how many leading columns each of `_GROVES` sees. Some are kept from seeing
        all, since they could learn what just happens to lie around a few samples.
        """
        order = np.random.default_rng(0).permutation(len(classes))
        by_class = (order[classes[order] == each] for each in range(classes.max() + 1))
        kept = np.concatenate([each[:_MOST_EXAMPLES] for each in by_class])
        kinds, trees = require("sklearn.ensemble", "classify"), []
        for (kind, count), width in zip(_GROVES, widths, strict=True):
            grower = getattr(kinds, kind)
            forest = grower(count, bootstrap=False, class_weight="balanced", random_state=0)
            forest.fit(features[kept, :width], classes[kept])
            trees += [each.tree_ for each in forest.estimators_]
        counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *counts[:-1]])
        children = np.hstack([[tree.children_left, tree.children_right] for tree in trees])
        return cls(
            roots.astype(np.int32),
            np.concatenate([tree.feature.clip(-1) for tree in trees], dtype=np.int32),
            np.concatenate([tree.threshold for tree in trees], dtype=np.float32),
            np.array((children + np.repeat(roots, counts)).T, np.int32, order="C"),
            np.concatenate([tree.value[:, 0] for tree in trees], dtype=np.float32),
        )

    def is_sound(self, classes: int) -> bool:
        """Whether every path ends at a leaf. The kernel trusts that, and checks no bounds."""
        count, is_inner = len(self.columns), self.columns >= 0
        forms = [(each.dtype.str[1:], *each.shape[1:]) for each in self]
        if forms != [("i4",), ("i4",), ("f4",), ("i4", 2), ("f4", classes)]:
            return False
        if any(len(each) != count for each in self[1:]) or not len(self.roots):
            return False
        leads_forward = self.children[is_inner] > np.flatnonzero(is_inner)[:, None]
        targets = np.append(self.roots, self.children[is_inner])
        return bool(leads_forward.all() and targets.min() >= 0 and targets.max() < count)

    def votes(self, features: Floats) -> Floats:
        """(N, classes): the trees' mean share of each class."""
        votes = np.zeros((len(features), self.shares.shape[1]), np.float32)
        over_rows(_vote, len(features), 30 * len(self.roots), *self, features, votes)
        return votes / np.float32(len(self.roots))


@kernel
def _vote(
    roots: Indices,
    columns: Indices,
    thresholds: Floats,
    children: Indices,
    shares: Floats,
    features: Floats,
    votes: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        for node in roots:
            while columns[node] >= 0:
                node = children[node, np.intp(features[row, columns[node]] > thresholds[node])]
            for each in range(votes.shape[1]):
                votes[row, each] += shares[node, each]
