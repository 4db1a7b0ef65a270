"""Dropping the segments that are too large or touch the image's border, once all are made."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.windows import Tile
from shiftseg.options import Settings, checked, refuse_units
from shiftseg.regions.statistics import Runs

Sizes = tuple[Array, Array]
"""Labels in rising order, and their sizes. With `clear_border`, those on it are infinite."""


class Dropping(NamedTuple):
    """The options that drop segments. They change no other segment, so they are not in the plan."""

    max_size: int | None = None
    clear_border: bool | None = None

    @classmethod
    def taken_from(cls, given: Settings) -> tuple["Dropping", Settings]:
        """Split options into these two and all the others."""
        own = checked({name: given.get(name) for name in cls._fields})
        refuse_units(own)
        return cls(**own), {name: value for name, value in given.items() if name not in cls._fields}

    @property
    def settings(self) -> Settings:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def __bool__(self) -> bool:
        return self.max_size is not None or bool(self.clear_border)

    def applied(self, labels: Labels, renumber: bool) -> Labels:
        """The labels with 0 for each that is dropped. With `renumber`, the rest are 1 to N."""
        if not self:
            return labels
        old, new = self.new_labels([self.sizes(labels, Tile.whole(labels.shape))], renumber)
        runs = Runs.of(labels)  # Markers may have any values, so a table by label could be huge.
        return new[np.searchsorted(old, runs.labels)].repeat(runs.lengths).reshape(labels.shape)

    def sizes(self, labels: Labels, tile: Tile) -> Sizes:
        """Measure the labels of a tile's core."""
        runs = Runs.of(labels)
        names, rows = np.unique(runs.labels, return_inverse=True)
        sizes = np.bincount(rows, runs.lengths)
        for axis, (side, length) in enumerate(zip(tile.core, tile.image_shape, strict=True)):
            for end, is_border in ((0, side.start == 0), (-1, side.stop == length)):
                if self.clear_border and is_border and length > 1:
                    sizes[np.searchsorted(names, labels.take(end, axis))] = np.inf
        return names, sizes

    def new_labels(self, tiles: Sequence[Sizes], renumber: bool) -> tuple[Array, Array]:
        """All labels of the tiles in rising order, and what each becomes."""
        found, parts = map(np.concatenate, zip(*tiles, strict=True))
        names, rows = np.unique(found, return_inverse=True)
        too_large = math.inf if self.max_size is None else self.max_size + 1
        is_kept = (np.bincount(rows, parts) < too_large) & (names != 0)
        return names, (is_kept * (np.cumsum(is_kept) if renumber else names)).astype(names.dtype)
