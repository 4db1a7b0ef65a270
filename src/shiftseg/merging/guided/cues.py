"""What the network is told of each patch: how far it is from the marks, and how like them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Valid
from shiftseg.merging.guided.flooding import flood
from shiftseg.merging.guided.network import Pool
from shiftseg.merging.guided.patches import CONTACT, Patches
from shiftseg.regions.union_find import joined
from shiftseg.runtime.compiling import kernel

CUE_COUNT, ROUNDS = 38, 10
_FARTHEST = np.float32(30)  # Greater distances are all alike, and stand for no path too.
_MOSTLY = 0.7  # A patch with less of its pixels in a box tells what the ground looks like.


@dataclass(frozen=True)
class Box:
    """A box as the patches see it."""

    shares: Floats
    """The share of each patch that is in it."""
    corners: Array
    """(2, axes of space): its start and its stop."""


@dataclass(frozen=True)
class Correction:
    """The log-odds so far, and the click that answers them."""

    odds: Floats
    place: Array
    sign: int
    """1 for a click inside, and -1 for one outside."""
    depth: float


@dataclass(frozen=True, eq=False)
class Cues:
    """The parts that do not depend on the marks are computed once."""

    patches: Patches
    answers: dict[Hashable, Floats] = field(default_factory=dict)
    """The network's log-odds after each click of the last selection, which the next may repeat."""

    @cached_property
    def pools(self) -> list[Pool]:
        """One for each round of the network."""
        patches = self.patches
        pairs, lengths, levels = patches.pairs, patches.lengths, patches.levels
        outlines = np.bincount(pairs.ravel(), lengths.repeat(2), len(patches)) + 1e-3
        around = Pool.of_neighbours(pairs, lengths, 0.01 * outlines)
        near = Pool.of_neighbours(pairs, lengths * np.exp(-6 * levels), 0.01 * outlines)
        fine, middle, coarse = (
            Pool.of_groups(joined(len(patches), pairs[levels <= level]), patches.sizes)
            for level in (0.12, 0.3, 0.55)
        )
        alike = Pool.of_groups(self._clusters, patches.sizes)
        similar = Pool.of_groups(_clustered(patches.looks, 12), patches.sizes)
        return [around, fine, alike, coarse, around, middle, similar, near, alike, around]

    def of(
        self,
        inside: Floats,
        outside: Floats,
        of_object: bool,
        box: Box | None = None,
        correction: Correction | None = None,
    ) -> Floats:
        """(N, CUE_COUNT), from the `reach` of each side. `of_object` is true for `select`."""
        cues = np.zeros((CUE_COUNT, len(self.patches)), np.float32)
        cues[:6], cues[6:12], cues[12:18] = inside, outside, self._from_frame
        cues[18:22] = np.tanh(inside[:4] - outside[:4])
        cues[22:29], cues[29] = self._fixed, of_object
        if box:
            starts, stops = box.corners[..., None]
            offsets = (2 * self.patches.centres[-len(starts) :] - starts - stops) / (stops - starts)
            offsets = abs(offsets).clip(max=2)
            cues[12:18] = self.reach(box.shares < _MOSTLY)
            cues[27], cues[28] = np.square(offsets).mean(axis=0) - 0.5, offsets.max(axis=0) - 1
            cues[30], cues[31] = 1, 2 * box.shares - 1
        if correction:
            cues[32:] = self._of_correction(correction)
        return np.ascontiguousarray(cues.T)

    def reach(self, marked: Valid) -> Floats:
        """(6, N): four kinds of distance from the marked patches, those, and how many they are."""
        patches, rows = self.patches, np.empty((6, len(marked)), np.float32)
        rows[:4], rows[4], rows[5] = _FARTHEST, marked, np.log1p(np.count_nonzero(marked)) / 3 - 0.5
        if marked.any():
            rows[0] = flood(patches.neighbours, patches.levels, marked, by_highest=True).distances
            rows[1] = flood(patches.neighbours, patches.barriers, marked).distances
            rows[2] = flood(patches.neighbours, patches.spans, marked).distances
            typical = _means(patches.looks[:, marked], self._clusters[marked])
            rows[3] = np.sqrt(_nearest(patches.looks, typical)[1])
        rows[0] = 3 * np.minimum(rows[0], 1) - 1
        rows[1:4] = 0.6 * np.log(np.minimum(rows[1:4], _FARTHEST) + np.float32(0.02)) + 0.7
        return rows

    def _of_correction(self, correction: Correction) -> Floats:
        patches, axes, sign = self.patches, len(correction.place), correction.sign
        rows = np.zeros((6, len(patches)), np.float32)
        rows[0], rows[1] = np.sign(correction.odds), np.tanh(correction.odds / 4)
        if correction.depth:
            steps = patches.scale[-axes:, None] / patches.scale[-axes:].min()
            offsets = (patches.centres[-axes:] - correction.place[:, None] - 0.5) * steps
            depths = np.sqrt(np.square(offsets).sum(axis=0)) / (correction.depth + 1)
            rows[2], rows[3] = sign * 2 / (1 + np.square(depths / 3)), sign * np.log1p(depths) / 2
            rows[4] = sign * np.tanh(patches.sizes ** (1 / axes) / (correction.depth + 1) / 6)
            rows[5] = sign
        return rows

    @property
    def frame_distances(self) -> Floats:
        """A measure that rises with the boundaries between a patch and a photo's frame."""
        depths: Floats = self._from_frame[1]
        return depths

    @cached_property
    def _clusters(self) -> Indices:
        return _clustered(self.patches.looks, 56)

    @cached_property
    def _from_frame(self) -> Floats:
        """A photo's frame is mostly ground. That of a scene says nothing."""
        return self.reach((self.patches.sums[:, CONTACT] > 0) & self.patches.is_photo)

    @cached_property
    def _fixed(self) -> Floats:
        patches, rows = self.patches, np.zeros((7, len(self.patches)), np.float32)
        outlines, strengths = (
            np.bincount(patches.pairs.ravel(), each.repeat(2), len(patches))
            for each in (patches.lengths, patches.lengths * patches.levels)
        )
        rows[0], rows[1] = 1, patches.is_photo
        rows[2] = 0.5 * np.log(patches.sizes / patches.sizes.mean())
        rows[3], rows[4] = 5 * patches.looks[-1] - 2, 4 * strengths / (outlines + 1e-3) - 1
        return rows


def _clustered(looks: Floats, count: int) -> Indices:
    """A few steps of k-means, from evenly spaced patches."""
    groups = _nearest(looks, looks[:, :: -(-looks.shape[1] // count)].copy())[0]
    for _ in range(2):
        groups = _nearest(looks, _means(looks, groups))[0]
    return groups


def _means(looks: Floats, groups: Indices) -> Floats:
    """The mean of each group that is not empty."""
    counts = np.bincount(groups)
    sums = np.array([np.bincount(groups, row) for row in looks])
    return (sums[:, counts > 0] / counts[counts > 0]).astype(np.float32, order="C")


def _nearest(looks: Floats, centres: Floats) -> tuple[Indices, Floats]:
    """Each patch's nearest centre, and the squared distance to it."""
    count = looks.shape[1]
    nearest, least = np.zeros(count, np.int32), np.full(count, np.inf, np.float32)
    _find_nearest(looks, centres, np.empty(count, np.float32), nearest, least)
    return nearest, least


@kernel
def _find_nearest(
    looks: Floats, centres: Floats, squares: Floats, nearest: Indices, least: Floats
) -> None:
    for centre in range(centres.shape[1]):
        for patch in range(len(squares)):
            squares[patch] = 0
        for band in range(len(looks)):
            value = centres[band, centre]
            for patch in range(len(squares)):
                squares[patch] += (looks[band, patch] - value) ** 2
        for patch in range(len(squares)):
            nearest[patch] = centre if squares[patch] < least[patch] else nearest[patch]
            least[patch] = min(least[patch], squares[patch])
