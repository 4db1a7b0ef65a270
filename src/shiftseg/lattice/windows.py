"""Windows, tiles and grids of tiles, in any number of dimensions."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.runtime.caching import cached_property
from shiftseg.runtime.devices import CPU

Shape = tuple[int, ...]
"""A length, or a position, along each spatial axis."""
Window = tuple[slice, ...]
"""A box of pixels, with a start and a stop inside the image on each spatial axis."""


def corner_of(window: Window) -> Shape:
    return tuple(side.start for side in window)


def shape_of(window: Window) -> Shape:
    return tuple(side.stop - side.start for side in window)


def within(window: Window, outer: Window) -> Window:
    """The part of `window` that lies in `outer`, counted from the corner of `outer`."""
    return tuple(
        slice(max(own.start, far.start) - far.start, min(own.stop, far.stop) - far.start)
        for own, far in zip(window, outer, strict=True)
    )


def box_of(mask: Any, corner: Shape) -> Window | None:
    """The box around what is true in a mask that starts at `corner`. Further axes hold bands."""
    sides = []
    for start in corner:
        lines = start + np.flatnonzero(CPU.take(mask.reshape(len(mask), -1).any(axis=1)))
        if not len(lines):
            return None
        sides.append(slice(int(lines[0]), int(lines[-1]) + 1))
        mask = mask.any(axis=0)
    return tuple(sides)


def box_around(boxes: Sequence[Window | None]) -> Window | None:
    """The smallest box that holds all of these. None stands for an empty box."""
    axes = zip(*(box for box in boxes if box), strict=True)
    around = [slice(min(s.start for s in sides), max(s.stop for s in sides)) for sides in axes]
    return tuple(around) or None


class Halo(NamedTuple):
    """How many pixels around a tile are read with it."""

    width: int = 0
    multiple: int = 1
    """The window starts at a multiple of this, so that a network's blocks line up across tiles."""


@dataclass(frozen=True)
class Tile:
    core: Window
    """The pixels that belong to this tile and to no other."""
    image_shape: Shape

    @classmethod
    def whole(cls, shape: Shape) -> "Tile":
        return cls(tuple(slice(0, length) for length in shape), shape)

    def grown(self, before: int, after: int, multiple: int = 1) -> Window:
        """The core with more pixels on each side, as far as the image goes."""
        return tuple(
            slice(max(0, own.start - before) // multiple * multiple, min(side, own.stop + after))
            for own, side in zip(self.core, self.image_shape, strict=True)
        )

    @property
    def span(self) -> Window:
        """The core, and the first line of pixels of the tiles after it.

        Any two neighbouring pixels, even across a corner, lie together in some tile's span.
        """
        return self.grown(0, 1)

    def around(self, halo: int, multiple: int = 1) -> Window:
        """The span with a halo."""
        return self.grown(halo, halo + 1, multiple)

    def in_image(self, indices: Array, shape: Shape) -> Array:
        """Convert flat indices from an array of this shape, at the tile's corner, to the image."""
        places = np.transpose(np.unravel_index(indices, shape)) + corner_of(self.core)
        return np.asarray(np.ravel_multi_index(tuple(places.T), self.image_shape))


@dataclass(frozen=True)
class Grid:
    """Tiles that cover an image. They are numbered from 0 in raster order."""

    cuts: tuple[tuple[int, ...], ...]
    """For each axis, where the tiles start, and then the image's length."""

    @classmethod
    def regular(cls, shape: Shape, side: int | Shape) -> "Grid":
        sides = side if isinstance(side, tuple) else (side,) * len(shape)
        return cls(tuple((*range(0, n, step), n) for n, step in zip(shape, sides, strict=True)))

    @classmethod
    def even(cls, shape: Shape, most: int) -> "Grid":
        """Few tiles with sides up to `most`, of about one size so that threads finish together."""
        sides = (math.ceil(length / math.ceil(length / most) / 32) * 32 for length in shape)
        return cls.regular(shape, tuple(min(side, most) for side in sides))

    @classmethod
    def of_chunks(cls, chunks: Sequence[Sequence[int]]) -> "Grid":
        return cls(tuple((0, *accumulate(lengths)) for lengths in chunks))

    @property
    def shape(self) -> Shape:
        return tuple(cuts[-1] for cuts in self.cuts)

    @property
    def counts(self) -> Shape:
        """How many tiles there are along each axis."""
        return tuple(len(cuts) - 1 for cuts in self.cuts)

    @cached_property
    def tiles(self) -> list[Tile]:
        sides = [[slice(*ends) for ends in pairwise(cuts)] for cuts in self.cuts]
        return [Tile(core, self.shape) for core in product(*sides)]

    def position(self, index: int) -> Shape:
        """How many tiles come before this one along each axis."""
        return tuple(map(int, np.unravel_index(index, self.counts)))

    def neighbour(self, index: int, axis: int, step: int = 1) -> int | None:
        """The next tile along an axis, or the previous for a step of -1. None if there is none."""
        stride = math.prod(self.counts[axis + 1 :])
        exists = 0 <= index // stride % self.counts[axis] + step < self.counts[axis]
        return index + step * stride if exists else None

    def meeting(self, window: Window) -> Iterator[int]:
        """The tiles that hold a part of `window`."""
        positions = (
            range(bisect_right(cuts, side.start) - 1, bisect_left(cuts, side.stop))
            for cuts, side in zip(self.cuts, window, strict=True)
        )
        return (int(np.ravel_multi_index(at, self.counts)) for at in product(*positions))

    def subgrid(self, window: Window) -> "Grid":
        """The grid of the tiles that `meeting` gives, in the coordinates of the whole image."""
        return Grid(
            tuple(
                cuts[bisect_right(cuts, side.start) - 1 : bisect_left(cuts, side.stop) + 1]
                for cuts, side in zip(self.cuts, window, strict=True)
            )
        )
