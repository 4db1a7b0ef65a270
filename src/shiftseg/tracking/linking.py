"""Linking each frame's segments to the tracks so far, by one assignment.

A pair of a track and a segment has a *gain*, which falls with their distance and with their
differences in size and look, and rises with their overlap. The pairs with the highest total gain
are linked. A track without a segment waits a few frames, and a segment without a track starts one.
LapTrack and TrackMate solve such linear assignments too, but close gaps in a second one over all
frames. Here no frame has to be kept.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from shiftseg.arrays import Array, Indices, Labels, Valid
from shiftseg.lattice.windows import Tile, within
from shiftseg.regions.overlaps import Overlaps
from shiftseg.regions.painting import painted
from shiftseg.runtime.caching import cached_property
from shiftseg.tracking.pairing import assigned, near_pairs
from shiftseg.tracking.traits import Objects

LONGEST_GAP = 2
"""For how many frames a track may have no segment, and still go on."""

# These were chosen on the drawn series of experiments/tracks.py.
_GAIN = 6.0
"""The gain of a segment with just the expected place, size and look, before any for overlap."""
_OVERLAP_GAIN, _GAP_COST = 2.5, 1.0
_FARTHEST, _USUAL_STEP = 3.0, 1.0  # in strides, which `Tracks._strides` defines
_SIZE_COST, _USUAL_GROWTH = 0.6, 0.1  # in the logarithm of the width
_LOOK_COST, _USUAL_CHANGE = 1.0, 0.15

_LONGEST_STRIDE = 1.5  # in a track's own width
_STRIDE_IN_SPACINGS = 0.25  # a share of the mean distance between tracks
_FARTHEST_DRIFT, _DRIFT_BIN = 10, 0.25  # in strides
_DRIFT_VOTERS = 64
_DRIFT_COST = 1.5 * _GAIN
"""Some drift can bring any one track onto a segment, so a new drift must explain more than one."""


@dataclass(frozen=True)
class Tracks:
    """The tracks that may go on in the next frame, a row for each."""

    labels: Labels
    last: Objects
    """Each one's last segment. A waiting track is carried to where it is expected."""
    image: Labels
    """The last frame, with each track's row + 1 as its label. Waiting tracks lie on top."""
    sides: Array
    """A pixel's length along each axis."""
    highest: int
    """The highest label so far. None is used twice."""
    missed: Array
    """For how many frames each has had no segment."""
    velocities: Array
    """Each one's last step, without the drift."""
    drift: Array
    """The last step of the whole field."""
    persistence: float = 0.0
    """How much of their last step tracks have been repeating: 0 if they wander, 1 if they glide."""

    @classmethod
    def starting(cls, found: Objects, image: Labels, sides: Array) -> "Tracks":
        """A track for each segment of the first frame, with that segment's label."""
        count, still = len(found.widths), np.zeros_like(found.centres)
        labels = np.arange(1, count + 1, dtype=np.int32)
        return cls(labels, found, image, sides, count, np.zeros(count, int), still, 0 * sides)

    def drifted(self, found: Objects) -> "Tracks":
        """The tracks, moved by the drift of the whole field that best matches them to `found`.

        The candidates are no drift, the last drift again, and the step that most tracks vote for.
        """
        drifts = [0 * self.sides]
        if len(self.labels) and len(found.widths):
            for drift in (self.drift, self._commonest_step(found)):
                if np.linalg.norm(drifts - drift, axis=1).min() > _DRIFT_BIN * self._usual_stride:
                    drifts.append(drift)
        if len(drifts) == 1:
            return replace(self, drift=drifts[0])

        def total_gain(drift: Array) -> float:
            pairs = near_pairs(self._expected + drift, found.centres, _FARTHEST * self._strides)
            gains = self._gains(pairs, found, drift)
            # This estimates the overlap. Without it, a row of similar cells could slip by one cell.
            moves = found.centres[pairs[:, 1]] - (self._expected + drift)[pairs[:, 0]]
            apart = np.linalg.norm(moves, axis=1) / self.last.widths[pairs[:, 0]]
            gains += _OVERLAP_GAIN * (1 - apart).clip(0) ** 2
            is_new = drift.any() and drift is not self.drift
            return float(gains[assigned(pairs, gains)].sum()) - _DRIFT_COST * is_new

        drift = max(drifts, key=total_gain)
        last = self.last._replace(centres=self.last.centres + drift)
        return replace(self, last=last, image=_shifted(self.image, drift / self.sides), drift=drift)

    def linked(self, found: Objects, image: Labels, shared: Overlaps, shown: Valid) -> "Tracks":
        """The tracks after a frame. Its segments, `found`, have the first rows, in their order.

        Args:
            image: The frame's labels, from 1 to N. The result takes this array over.
            shared: How those overlap `self.image`.
            shown: Where the frame has data. A track that is hidden waits for any number of frames.
        """
        tracks, segments = self._links(found, shared).T
        count, new = len(found.widths), len(found.widths) - len(segments)
        labels, velocities = np.zeros(count, np.int32), np.zeros_like(found.centres)
        labels[segments] = self.labels[tracks]
        labels[labels == 0] = self.highest + 1 + np.arange(new)
        moves = found.centres[segments] - self.last.centres[tracks]
        common = np.median(moves, axis=0) if len(moves) > 2 else 0 * self.sides
        velocities[segments] = (moves - common) / (1 + self.missed[tracks, None])

        places = np.rint(self.last.centres / self.sides).astype(int)
        is_shown = shown[*places.clip(0, np.array(shown.shape) - 1).T]
        missed = self.missed + is_shown
        waits = missed <= LONGEST_GAP
        waits[tracks] = False
        carried = self.last._replace(centres=self._expected + common).rows(waits)
        if waits.any():
            rows = np.append(0, waits * (count + np.cumsum(waits))).astype(np.int32)
            waiting = painted(rows, self.image)
            np.copyto(image, waiting, where=waiting > 0)
        return Tracks(
            labels=np.concatenate([labels, self.labels[waits]]),
            last=Objects(*map(np.concatenate, zip(found, carried, strict=True))),
            image=image,
            sides=self.sides,
            highest=self.highest + new,
            missed=np.concatenate([np.zeros(count, int), missed[waits]]),
            velocities=np.concatenate([velocities, (self.velocities * is_shown[:, None])[waits]]),
            drift=self.drift + common,
            persistence=self._persistence(tracks, velocities[segments]),
        )

    def _persistence(self, tracks: Indices, velocities: Array) -> float:
        """The slope of these tracks' new velocities against their old ones, by least squares."""
        old = self.velocities[tracks]
        weighted = old / self._strides[tracks, None] ** 2
        return float(np.clip(np.sum(weighted * velocities) / (np.sum(weighted * old) or 1), 0, 1))

    def _links(self, found: Objects, shared: Overlaps) -> Indices:
        """(N, 2): the rows of tracks, and of the segments that they go on as."""
        overlapping, shares = shared.shares()
        near = near_pairs(self._expected, found.centres, _FARTHEST * self._strides)
        # A pair that is both near and overlapping is listed twice, and the better row counts.
        pairs = np.concatenate([overlapping[:, ::-1] - 1, near])
        gains = self._gains(pairs, found)
        gains[: len(shares)] += _OVERLAP_GAIN * shares
        return pairs[assigned(pairs, gains)]

    def _gains(self, pairs: Indices, found: Objects, drift: Array | float = 0.0) -> Array:
        """Each pair's gain, without overlap. Costs are logarithmic, so no one cue can dominate."""
        tracks, segments = pairs.T
        moves = found.centres.take(segments, 0) - (self._expected + drift).take(tracks, 0)
        moved = np.einsum("ij,ij->i", moves, moves) / (_USUAL_STEP * self._strides[tracks]) ** 2
        # At the farthest step, the cost of moving uses up the whole gain.
        gains = _GAIN * (1 - np.log1p(moved) / math.log1p((_FARTHEST / _USUAL_STEP) ** 2))
        return np.asarray(gains - self._unlikeness(pairs, found) - _GAP_COST * self.missed[tracks])

    def _unlikeness(self, pairs: Indices, found: Objects) -> Array:
        """Each pair's cost for its differences in size and in look."""
        tracks, segments = pairs.T
        growth = (np.log(found.widths)[segments] - np.log(self.last.widths)[tracks]) / _USUAL_GROWTH
        change = (found.looks.take(segments, 0) - self.last.looks.take(tracks, 0)) / _USUAL_CHANGE
        changed = np.einsum("ij,ij->i", change, change) / change.shape[1]
        return np.asarray(_SIZE_COST * np.log1p(growth**2) + _LOOK_COST * np.log1p(changed))

    def _commonest_step(self, found: Objects) -> Array:
        """The likeliest drift. Some tracks vote for each step that leads to a similar segment."""
        voters = np.arange(0, len(self.labels), -(-len(self.labels) // _DRIFT_VOTERS))
        reach = np.full(len(voters), _FARTHEST_DRIFT * self._usual_stride)
        pairs = near_pairs(self._expected[voters], found.centres, reach)
        if not len(pairs):
            return 0 * self.sides
        pairs[:, 0] = voters[pairs[:, 0]]
        moves = found.centres[pairs[:, 1]] - self._expected[pairs[:, 0]]
        votes = np.maximum(_GAIN - self._unlikeness(pairs, found), 1e-3)
        # A vote counts for the corners of its bin, so that no border between bins splits a peak.
        bins = np.floor(moves / (2 * _DRIFT_BIN * self._usual_stride)).astype(int)
        corners = (bins - bins.min(axis=0))[:, None] + [*np.ndindex((2,) * len(self.sides))]
        keys = np.ravel_multi_index(tuple(corners.T), corners.max(axis=(0, 1)) + 1)
        best = np.bincount(keys.ravel(), np.tile(votes, len(keys))).argmax()
        return np.asarray(np.median(moves[(keys == best).any(axis=0)], axis=0))

    @cached_property
    def _expected(self) -> Array:
        """Where each track's centre is expected in the next frame."""
        return self.last.centres + self.persistence * self.velocities

    @cached_property
    def _strides(self) -> Array:
        """Each track's unit of distance: its width, or more where tracks are far apart."""
        room = self.image.size * math.prod(self.sides) / max(len(self.labels), 1)
        widths = self.last.widths
        spacing = room ** (1 / len(self.sides))
        return np.asarray(np.clip(_STRIDE_IN_SPACINGS * spacing, widths, _LONGEST_STRIDE * widths))

    @cached_property
    def _usual_stride(self) -> float:
        return float(np.median(self._strides))


def _shifted(image: Labels, by: Array) -> Labels:
    """An image moved by about so many pixels along each axis, with 0 where it has left."""
    whole, moved = Tile.whole(image.shape).core, np.zeros_like(image)
    shifts = np.rint(by).astype(int).clip(np.negative(image.shape), image.shape)
    place = tuple(map(slice, shifts, shifts + image.shape))
    moved[within(place, whole)] = image[within(whole, place)]
    return moved
