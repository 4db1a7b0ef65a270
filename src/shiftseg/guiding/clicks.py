"""A selection that clicks correct one by one.

A click far from the selection's outline asks for a large change, and one beside it for a small
one. So the network sees the selection so far, and how deep in the error the newest click lies.
"""

import math
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Labels
from shiftseg.guiding.cues import Box, Cues
from shiftseg.regions.union_find import joined

_SURE = 20.0  # the log-odds of a patch that a click has settled
_SETTLED_WITHIN = 2.0  # A click settles a patch whose width is at most this times its depth.
_SAMPLES = 16  # A depth is exact up to this many pixels, and beyond that to one part in this many.


class Click(NamedTuple):
    place: Array
    """The pixel's coordinates."""
    patch: int
    is_inside: bool
    depth: float = math.inf
    """The distance to the nearest pixel that was already on the side that the click asks for.

    It is 0 if the clicked pixel itself was.
    """

    @property
    def sign(self) -> int:
        return 1 if self.is_inside else -1


class Selection:
    def __init__(self, cues: Cues, box: Box | None) -> None:
        self.cues, self.box = cues, box
        count = len(cues.patches)
        self.chosen = np.zeros(count, np.bool_)
        self.settled = np.zeros(count, np.float32)
        """1 for a patch that must be chosen, -1 for one that must not, and 0 for the others."""
        if box:
            self.settled[box.shares == 0] = -1
        self._marked = np.zeros((2, count), np.bool_)  # the patches with outside and inside clicks
        self._reaches: dict[bool, Floats] = {}
        self._odds: Floats | None = None
        self._newest: Click | None = None

    def add(self, *clicks: Click) -> None:
        patches = self.cues.patches
        for click in clicks:
            self._marked[int(click.is_inside), click.patch] = True
            width = patches.sizes[click.patch] ** (1 / len(click.place))
            is_settled = not 0 < click.depth < width / _SETTLED_WITHIN
            self.settled[click.patch] = is_settled * click.sign
            self._newest = click
            self._reaches.pop(click.is_inside, None)

    def rows(self) -> Floats:
        """The cues for the network's next run."""
        for side in {False, True} - self._reaches.keys():
            self._reaches[side] = self.cues.reach(self._marked[int(side)])
        inside, outside = self._reaches[True], self._reaches[False]
        return self.cues.of(inside, outside, True, self.box, self._correction())

    def _correction(self) -> Floats | None:
        """(6, N): the selection so far, and where each patch lies from the newest click."""
        patches, click, odds = self.cues.patches, self._newest, self._odds
        if click is None or odds is None:
            return None
        rows = np.zeros((6, len(patches)), np.float32)
        was_chosen, sureness, nearness, farness, relative_size, side = rows
        was_chosen[:], sureness[:] = np.sign(odds), np.tanh(odds / 4)
        if click.depth:
            axes, sign, depth = len(click.place), click.sign, click.depth + 1
            steps = patches.scale[-axes:, None] / patches.scale[-axes:].min()
            offsets = (patches.centres[-axes:] - click.place[:, None] - 0.5) * steps
            depths = np.sqrt(np.square(offsets).sum(axis=0)) / depth
            nearness[:] = sign * 2 / (1 + np.square(depths / 3))
            farness[:] = sign * np.log1p(depths) / 2
            widths = patches.sizes ** (1 / axes)
            relative_size[:], side[:] = sign * np.tanh(widths / depth / 6), sign
        return rows

    def accept(self, odds: Floats) -> None:
        """Choose the likely patches that are connected to an inside click.

        With only a box, choose the connected likely patches that fill the most of it.
        """
        patches, inside = self.cues.patches, self._marked[1]
        odds = np.where(self.settled, np.float32(_SURE) * self.settled, odds)
        if (click := self._newest) and (odds[click.patch] > 0) == click.is_inside:
            self.settled[click.patch] = click.sign
        likely = (odds > 0) | inside
        if not likely.any():
            likely[odds.argmax()] = True
        pieces = joined(len(patches), patches.pairs[np.logical_and(*likely.take(patches.pairs.T))])
        wanted = np.zeros(len(patches), np.bool_)
        if inside.any() or not self.box:
            wanted[pieces[inside]] = True
        else:
            wanted[np.bincount(pieces, likely * patches.sizes * self.box.shares).argmax()] = True
        self.chosen = likely & wanted[pieces] & ((odds > 0) | ~inside)
        self._odds = np.copysign(odds, self.chosen - np.float32(0.5))


def distance_to(wanted: Array, labels: Labels, place: Array, steps: tuple[float, ...]) -> float:
    """The distance from a pixel to the nearest for which `wanted[label]` is true, or infinity.

    Ever larger windows are searched, each on a coarser sample of its pixels.
    """
    reach = _SAMPLES
    while True:
        strides = [max(1, int(reach / _SAMPLES / step)) for step in steps]
        window = tuple(
            slice(max(at - _SAMPLES * stride, at % stride), at + _SAMPLES * stride + 1, stride)
            for at, stride in zip(place.tolist(), strides, strict=True)
        )
        found = np.nonzero(wanted.take(labels[window]))
        squares = sum(
            np.square((line * side.step + (side.start - at)) * float(step))
            for line, side, at, step in zip(found, window, place, steps, strict=True)
        )
        least = math.sqrt(np.min(squares, initial=np.inf))
        if least <= reach or reach >= max(np.multiply(labels.shape, steps)):
            return least
        reach *= 4
