"""How the regions of two label images of one shape overlap."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Indices, Labels
from shiftseg.regions.adjacency import distinct_pairs


class Overlaps(NamedTuple):
    pairs: Indices
    """(N, 2): a label of the first image and one of the second that share pixels. 0 is a label."""
    counts: Array
    """How many pixels each pair shares."""
    sizes: Array
    """How many pixels each label of the first image has."""
    other_sizes: Array
    rows: Indices
    """For each item that was passed to `of`, its row of `pairs`."""

    @classmethod
    def of(cls, one: Array, other: Array, counts: Array | None = None) -> "Overlaps":
        """Sum up items, each with a label in both images. `counts` are their sizes, if not 1."""
        # `distinct_pairs` ignores order, so the second image's labels are put above the first's.
        above = int(one.max()) + 1
        pairs, rows = distinct_pairs(np.column_stack([one, other + above]).astype(np.int32))
        pairs[:, 1] -= above
        sums = np.bincount(rows, counts)
        return cls(
            pairs, sums, np.bincount(pairs[:, 0], sums), np.bincount(pairs[:, 1], sums), rows
        )

    def regrouped(self, lookup: Labels) -> "Overlaps":
        """The overlaps once each label of the first image has become `lookup[label]`."""
        return Overlaps.of(lookup[self.pairs[:, 0]], self.pairs[:, 1], self.counts)

    def shares(self) -> tuple[Indices, Array]:
        """The pairs without a 0, and the intersection over union of each."""
        kept = (self.pairs > 0).all(axis=1)
        pairs, counts = self.pairs[kept], self.counts[kept]
        return pairs, counts / (self.sizes[pairs[:, 0]] + self.other_sizes[pairs[:, 1]] - counts)

    def majorities(self) -> Labels:
        """For each first label, the second image's label that covers over half of it, or 0."""
        found = np.zeros(len(self.sizes), np.int32)
        one, other = self.pairs[2 * self.counts > self.sizes[self.pairs[:, 0]]].T
        found[one] = other
        return found


def overlaps(one: Array, other: Array) -> Overlaps:
    """Compare two images of labels from 0 up, by their runs of equal pixels."""
    flat, other_flat = one.ravel(), other.ravel()
    changes = (flat[1:] != flat[:-1]) | (other_flat[1:] != other_flat[:-1])
    starts = np.flatnonzero(np.concatenate([[True], changes]))
    return Overlaps.of(flat[starts], other_flat[starts], np.diff(starts, append=flat.size))
