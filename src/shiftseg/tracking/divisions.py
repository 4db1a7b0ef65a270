"""Which track each new one split from. It needs only sizes and centres, so it suits any labels."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.tracking.linking import LONGEST_GAP
from shiftseg.tracking.pairing import assigned, near_pairs

# These were chosen on the drawn series of experiments/tracks.py.
_FARTHEST, _USUAL_OFFSET = 3.0, 0.4  # distances, in units of the mother's width
_USUAL_GAIN = 1.15
"""Two daughters together are about this many times as large as their mother."""
# How far the sisters' ratio of sizes, and their gain, usually are from what is expected.
_SISTERS_DIFFER, _GAINS_DIFFER = np.log(1.35), np.log(1.6)
_MOST_MISFIT = 2.8  # for the sum of the three squared misfits in `_divisions`


class _Sightings(NamedTuple):
    """A row for each track, as it was last seen, and how many frames ago that was."""

    labels: Array
    centres: Array
    sizes: Array
    ages: Array


class Lineage:
    """Takes the frames of one series in order. It keeps the positions of recent tracks only."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}
        self._last: _Sightings | None = None

    def parents(self, labels: Array, centres: Array, sizes: Array) -> Array:
        """For each segment of the next frame, the label from which its track split, or 0."""
        is_new = np.array([label not in self._parents for label in labels.tolist()], bool)
        self._parents |= dict.fromkeys(labels[is_new].tolist(), 0)
        now = _Sightings(labels, centres, sizes, np.zeros(len(labels), int))
        if last := self._last:
            _, old, kept = np.intersect1d(
                last.labels, labels, assume_unique=True, return_indices=True
            )
            if len(kept) > 2:  # The whole field may have drifted.
                drift = np.median(centres[kept] - last.centres[old], axis=0)
                last = last._replace(centres=last.centres + drift)
            heirs = np.full(len(last.labels), -1)
            heirs[old] = kept
            daughters, mothers = _divisions(last, now, heirs, is_new)
            self._parents |= zip(daughters.tolist(), mothers.tolist(), strict=True)
            # A nucleus often fades while it divides, so a mother need not be in the last frame.
            waits = (heirs < 0) & (last.ages < LONGEST_GAP) & ~np.isin(last.labels, mothers)
            both = zip(now, last._replace(ages=last.ages + 1), strict=True)
            now = _Sightings(*(np.concatenate([seen, unseen[waits]]) for seen, unseen in both))
        self._last = now
        return np.array([self._parents[label] for label in labels.tolist()], labels.dtype)


def _divisions(
    before: _Sightings, now: _Sightings, heirs: Array, is_new: Array
) -> tuple[Array, Array]:
    """The labels of the new segments that are daughters, and those of their mothers.

    Two sisters are about as large as each other, lie on either side of where their mother was, and
    add up to about her size. `heirs` has the row in which each earlier track goes on, or -1.
    """
    (old_labels, old_centres, old_sizes, _), (labels, centres, sizes, _) = before, now
    widths, new = old_sizes ** (1 / centres.shape[1]), np.flatnonzero(is_new)
    near = near_pairs(old_centres, centres[new], _FARTHEST * widths)
    near[:, 1] = new[near[:, 1]]

    # One sister usually keeps her mother's label. If that track ended, the nearest new segment
    # takes the part of that sister.
    heirs = heirs.copy()
    ended = near[heirs[near[:, 0]] < 0]
    distances = np.linalg.norm(old_centres[ended[:, 0]] - centres[ended[:, 1]], axis=1)
    ended = ended[assigned(ended, _FARTHEST - distances / widths[ended[:, 0]])]
    heirs[ended[:, 0]] = ended[:, 1]
    near = near[(heirs[near[:, 0]] >= 0) & ~np.isin(near[:, 1], ended[:, 1])]

    # Each row is a candidate division: a mother, a new segment, and the mother's heir.
    mothers, one, other = near[:, 0], near[:, 1], heirs[near[:, 0]]
    both = sizes[one] + sizes[other]
    middle = (centres[one].T * sizes[one] + centres[other].T * sizes[other]) / both
    misfits = (
        np.linalg.norm(middle.T - old_centres[mothers], axis=1) / widths[mothers] / _USUAL_OFFSET,
        np.log(sizes[one] / sizes[other]) / _SISTERS_DIFFER,
        np.log(both / old_sizes[mothers] / _USUAL_GAIN) / _GAINS_DIFFER,
    )
    rows = assigned(near, _MOST_MISFIT - np.square(misfits).sum(axis=0))
    daughters, mothers = np.append(one[rows], other[rows]), np.tile(mothers[rows], 2)
    return labels[daughters[is_new[daughters]]], old_labels[mothers[is_new[daughters]]]
