"""Sparse tables of how much each region has of each key: a value, a class or a neighbour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shiftseg.arrays import Array


@dataclass(frozen=True)
class Tally:
    """A row for each pair of label and key that occurs, in rising order of both."""

    label: Array
    key: Array
    amount: Array
    """A number, or a row of numbers, for each pair."""
    combine: np.ufunc = np.add
    """How `joined` combines the amounts of rows that have the same pair."""

    @classmethod
    def count(cls, labels: Array, keys: Array) -> Self:
        """How often each pair occurs in two flat arrays."""
        (names, rows), (values, columns) = _ranked(labels), _ranked(keys)
        cells, counts = np.unique(rows * len(values) + columns, return_counts=True)
        rows, columns = np.divmod(cells, max(1, len(values)))
        return cls(names[rows].astype(np.int64), values[columns], counts)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Combine the rows of `parts`, which may be in any order."""
        label = np.concatenate([part.label for part in parts])
        key = np.concatenate([part.key for part in parts])
        amount = np.concatenate([part.amount for part in parts])
        values, columns = _ranked(key)
        cells = _ranked(label)[1] * len(values) + columns
        order = np.argsort(cells, kind="stable")
        starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
        firsts, combine = order[starts], parts[0].combine
        return cls(label[firsts], key[firsts], combine.reduceat(amount[order], starts), combine)

    def rows(self, span: slice) -> Self:
        return type(self)(self.label[span], self.key[span], self.amount[span], self.combine)

    def spans(self, labels: Array) -> tuple[Array, Array]:
        """Where the rows of each of `labels` start and stop."""
        return np.searchsorted(self.label, labels), np.searchsorted(self.label, labels, "right")

    def median(self, labels: Array) -> Array:
        """The median key of each of `labels`, or NaN if it has none."""
        start, stop = self.spans(labels)
        found, medians = stop > start, np.full(len(labels), np.nan)
        medians[found] = self.middles(labels[found]).mean(axis=0, dtype=np.float64)
        return medians

    def middles(self, labels: Array) -> Array:
        """(2, N): the keys just below and above the middle, for labels that have some."""
        before = np.append(0, np.cumsum(self.amount))
        start, stop = (before[rows] for rows in self.spans(labels))
        ranks = np.array([start + stop - 1, start + stop]) // 2
        return np.asarray(self.key[np.searchsorted(before, ranks, "right") - 1])

    def rounded(self, step: int) -> tuple["Tally", "Tally"]:
        """Two shorter tallies, whose medians are bounds on the true ones from below and above.

        Up to `step` rows of a label become one, with their lowest key or with their highest.
        """
        is_first = np.arange(len(self.key)) % step == 0
        is_first[1:] |= self.label[1:] != self.label[:-1]
        firsts, lasts = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
        label, amount = self.label[firsts], np.add.reduceat(self.amount, firsts)
        return Tally(label, self.key[firsts], amount), Tally(label, self.key[lasts], amount)

    def clipped(self, labels: Array, low: Array, high: Array) -> Self:
        """The tally with the keys of each of `labels` held between its `low` and its `high`."""
        rows = np.searchsorted(labels, self.label)
        return self.joined([replace(self, key=self.key.clip(low[rows], high[rows]))])

    def majority(self, labels: Array) -> tuple[Array, Array]:
        """The commonest key of each of `labels` (the lowest, in a tie) or NaN, and its amount."""
        start, stop = self.spans(labels)
        best = np.where(stop > start, start, -1)
        order = np.lexsort((-self.amount, self.label))
        return np.append(self.key[order], np.nan)[best], np.append(self.amount[order], 0)[best]


def _ranked(values: Array) -> tuple[Array, Array]:
    """Like `np.unique` with the inverse, but the result may include values that don't occur."""
    if values.dtype.kind in "iu" and values.size:
        low, high = int(values.min()), int(values.max())
        if high - low <= max(values.size, 1 << 16):  # This spares a sort.
            every = (low + np.arange(high - low + 1)).astype(values.dtype)
            return every, values.astype(np.int64) - low
    return np.unique(values, return_inverse=True)
