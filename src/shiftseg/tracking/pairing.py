"""Pairing two sets of points: which pairs are near, and which of those are best together."""

import numpy as np

from shiftseg.arrays import Array, Indices
from shiftseg.runtime.compiling import kernel

LEAST_BID = 0.01
"""The assignment's total gain is short of the best by at most this much for each pair."""


def near_pairs(points: Array, others: Array, radii: Array) -> Indices:
    """(N, 2): the row of a point, and that of one of the `others` within the point's radius."""
    if not (len(points) and len(others)):
        return np.empty((0, 2), np.int32)
    # The others are sorted into strips, and along each strip, so that a search reads few of them.
    height = float(radii.mean())
    strips = ((others[:, -2] - others[:, -2].min()) // height).astype(np.intp)
    order = np.lexsort((others[:, -1], strips))
    starts = np.searchsorted(strips[order], np.arange(strips.max() + 2))
    pairs = _search(points, others[order], radii, starts, others[:, -2].min(), height)
    pairs[:, 1] = order[pairs[:, 1]]
    return pairs


@kernel
def _search(
    points: Array, others: Array, radii: Array, starts: Array, top: float, height: float
) -> Indices:
    found = []
    for one in range(len(points)):
        down, across, radius = points[one, -2] - top, points[one, -1], radii[one]
        last = min(int((down + radius) // height), len(starts) - 2)
        for strip in range(max(int((down - radius) // height), 0), last + 1):
            begin, end = starts[strip], starts[strip + 1]
            for other in range(
                begin + np.searchsorted(others[begin:end, -1], across - radius), end
            ):
                if others[other, -1] > across + radius:
                    break
                squared = 0.0
                for axis in range(points.shape[1]):
                    squared += (others[other, axis] - points[one, axis]) ** 2
                if squared <= radius**2:
                    found.append((one, other))
    pairs = np.empty((len(found), 2), np.int32)
    for row, (one, other) in enumerate(found):
        pairs[row, 0], pairs[row, 1] = one, other
    return pairs


def assigned(pairs: Indices, gains: Array) -> Indices:
    """Choose rows of `pairs` with the highest total gain, such that no item is in two of them."""
    rows = np.flatnonzero(gains > 0)
    rows = rows[np.argsort(pairs[rows, 0], kind="stable")]
    bidders, wanted = np.ascontiguousarray(pairs[rows].T, np.intp)
    starts = np.append(np.flatnonzero(np.diff(bidders, prepend=-1)), len(rows))
    owners, won = np.full((2, wanted.max(initial=-1) + 1), -1)
    _auction(starts, wanted, gains[rows], np.zeros(len(won)), owners, won)
    return np.asarray(rows[won[won >= 0]], np.int32)


@kernel
def _auction(
    starts: Array, wanted: Array, gains: Array, prices: Array, owners: Array, won: Array
) -> None:
    """Bertsekas's auction. A bidder takes its best offer, and raises that price until its second
    best, or no partner at all, would do as well. Whoever it outbids is the next to bid.

    Bidder `b` has the rows from `starts[b]` to `starts[b + 1]`, each with a `wanted` item and its
    gain. For each item, `owners` gets the winning bidder and `won` the winning row, or keeps -1.
    """
    for first in range(len(starts) - 1):
        bidder = first
        while bidder >= 0:
            choice, best, second = -1, 0.0, 0.0
            for row in range(starts[bidder], starts[bidder + 1]):
                profit = gains[row] - prices[wanted[row]]
                if profit > best:
                    choice, best, second = row, profit, best
                else:
                    second = max(second, profit)
            if choice < 0:
                break
            item = wanted[choice]
            prices[item] += best - second + LEAST_BID
            won[item], owners[item], bidder = choice, bidder, owners[item]
