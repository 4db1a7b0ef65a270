"""An image's labels at any level, with the segments that the user has marked drawn anew."""

from functools import lru_cache

import numpy as np

import shiftseg
from shiftseg.arrays import Array
from shiftseg.image.axes import SERIES
from shiftseg.options import Settings

BACKGROUND = 1
"""Among objects on a background, strokes of this value mark the background."""

_CONTESTED = -1  # for a segment that lies under marks of several values


class Cutter:
    """Keeps a plane's or a volume's tree, so that a cut is quick. A series is segmented anew."""

    def __init__(self, pixels: Array, options: Settings) -> None:
        self._pixels, self._options = pixels, options
        axes = options["axes"]
        self._series = [axis for axis, letter in enumerate(axes) if letter in SERIES]
        self._frame_axes = "".join(letter for letter in axes if letter not in SERIES)
        self._tree = lru_cache(maxsize=8)(self._frame_tree)
        self._unmarked = lru_cache(maxsize=1)(self._cut)

    def default_level(self) -> float | None:
        """A level that gives the default cut. A series has no tree to tell it."""
        if self._series:
            return None
        tree = self._tree(())
        # The level lies midway between the default cut's last merge and the next one.
        merges = int(tree.leaves.max()) - int(tree.cut(background=False).max())
        return float(np.r_[0, tree.levels, 1][merges : merges + 2].mean())

    def labels(self, level: float | None, marks: Array | None) -> Array:
        """The cut at a level, corrected by any marks. It may be cached, so don't change it."""
        unmarked = self._unmarked(level)
        if marks is None:
            return unmarked
        labels, highest = unmarked.copy(), int(unmarked.max())
        frames, marked = self._by_frame(labels), self._by_frame(marks)
        for index in np.ndindex(frames.shape[: len(self._series)]):
            if marked[index].any():
                self._correct(frames[index], marked[index], self._tree(index), level, highest)
        return labels

    def _correct(
        self,
        labels: Array,
        marks: Array,
        tree: shiftseg.Hierarchy,
        level: float | None,
        highest: int,
    ) -> None:
        """Apply one frame's marks to its labels, in place.

        A segment under marks of one value gets the label `highest` plus that value. Marks of
        several values divide it. A mark on the background grows into a new object.
        """
        marked = np.flatnonzero(marks != 0)
        has_background = self._options.get("background")
        segments = tree.cut(level=level) if has_background else labels
        under, values = segments.take(marked), marks.take(marked)
        mark_of = np.zeros(int(segments.max()) + 1, np.int32)  # for each segment
        mark_of[under] = values
        mark_of[under[mark_of[under] != values]] = _CONTESTED
        mark_of[0] = 0
        claims = mark_of[segments]
        if (mark_of == _CONTESTED).any():
            divided = tree.cut(markers=marks, background=False)
            np.copyto(claims, divided, where=claims == _CONTESTED)
        if has_background:
            missed = marks * ((segments == 0) & (marks != BACKGROUND))
            np.copyto(claims, tree.cut(markers=missed), where=segments == 0)
        np.add(claims, highest, out=labels, where=claims != 0)
        if has_background:
            labels[(claims == BACKGROUND) | (marks == BACKGROUND)] = 0

    def _cut(self, level: float | None) -> Array:
        if self._series:
            return np.asarray(shiftseg.segment(self._pixels, level=level, **self._options))
        return self._tree(()).cut(level=level)

    def _frame_tree(self, index: tuple[int, ...]) -> shiftseg.Hierarchy:
        frame = self._by_frame(self._pixels)[index]
        options: Settings = self._options | {"axes": self._frame_axes}
        return shiftseg.hierarchy(frame, **options)

    def _by_frame(self, array: Array) -> Array:
        """A view with the axes of the series first."""
        return np.moveaxis(array, self._series, range(len(self._series)))
