"""Where the tiles lie, and the windows around them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product

from shiftseg.files.header import Window

Shape = tuple[int, int]


def corner_of(window: Window) -> Shape:
    return window[0].start, window[1].start


def shape_of(window: Window) -> Shape:
    return window[0].stop - window[0].start, window[1].stop - window[1].start


def within(window: Window, outer: Window) -> Window:
    """The part of `window` that lies in `outer`, counted from the corner of `outer`."""
    rows, columns = (
        slice(max(own.start, far.start) - far.start, min(own.stop, far.stop) - far.start)
        for own, far in zip(window, outer, strict=True)
    )
    return rows, columns


@dataclass(frozen=True)
class Tile:
    core: Window
    """The pixels that are this tile's and no other's."""
    image_shape: Shape

    def grown(self, before: int, after: int, multiple: int = 1) -> Window:
        """The core with more rows and columns, as far as the image goes."""
        rows, columns = (
            slice(max(0, own.start - before) // multiple * multiple, min(side, own.stop + after))
            for own, side in zip(self.core, self.image_shape, strict=True)
        )
        return rows, columns

    @property
    def span(self) -> Window:
        """The core, and the first row and column of the next tiles.

        Any two neighbouring pixels, even across a corner, lie together in some tile's span.
        """
        return self.grown(0, 1)

    def around(self, halo: int, multiple: int = 1) -> Window:
        """The span with a halo. Its first row and column are a `multiple`."""
        return self.grown(halo, halo + 1, multiple)


@dataclass(frozen=True)
class Grid:
    row_cuts: tuple[int, ...]
    """From 0 to the image's height."""
    column_cuts: tuple[int, ...]

    @classmethod
    def regular(cls, shape: Shape, side: int) -> "Grid":
        return cls(*((*range(0, length, side), length) for length in shape))

    @classmethod
    def of_chunks(cls, heights: tuple[int, ...], widths: tuple[int, ...]) -> "Grid":
        return cls((0, *accumulate(heights)), (0, *accumulate(widths)))

    @property
    def shape(self) -> Shape:
        return self.row_cuts[-1], self.column_cuts[-1]

    @property
    def whole(self) -> Window:
        return slice(0, self.row_cuts[-1]), slice(0, self.column_cuts[-1])

    @property
    def across(self) -> int:
        """How many tiles make a row."""
        return len(self.column_cuts) - 1

    @cached_property
    def tiles(self) -> list[Tile]:
        """In raster order."""
        sides = product(pairwise(self.row_cuts), pairwise(self.column_cuts))
        return [Tile((slice(*rows), slice(*columns)), self.shape) for rows, columns in sides]

    def neighbours(self, place: int) -> tuple[int | None, ...]:
        """The places of the tiles above, below, left and right of one."""
        row, column = divmod(place, self.across)
        exist = row > 0, row + 2 < len(self.row_cuts), column > 0, column + 1 < self.across
        steps = -self.across, self.across, -1, 1
        return tuple(
            place + step if there else None for step, there in zip(steps, exist, strict=True)
        )

    def meeting(self, window: Window) -> Iterator[int]:
        """The places in `tiles` of those that hold a part of `window`."""
        rows, columns = (
            range(bisect_right(cuts, side.start) - 1, bisect_left(cuts, side.stop))
            for cuts, side in zip((self.row_cuts, self.column_cuts), window, strict=True)
        )
        return (row * self.across + column for row, column in product(rows, columns))
