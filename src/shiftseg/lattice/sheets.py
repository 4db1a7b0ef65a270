"""Many slices of a volume side by side on one plane, so that one call in 2-D serves them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Shape, Window

_GAP, _MULTIPLE = 12, 16
_WIDTH, _PIXELS = 700, 400_000


@dataclass(frozen=True)
class Sheet:
    """Some consecutive slices in rows and columns, with gaps of zeros between them."""

    slices: slice
    sides: Shape
    """The height and width of a slice on the sheet."""
    stretch: Shape
    """How many times each of its rows, and each column, is repeated to give true proportions."""

    @classmethod
    def for_stack(cls, shape: Shape, stretch: Shape = (1, 1)) -> list["Sheet"]:
        """Sheets of about equal size that hold all the slices of a stack."""
        count, height, width = shape[0], shape[1] * stretch[0], shape[2] * stretch[1]
        each = -(-count // -(-count * _pitch(height) * _pitch(width) // _PIXELS))
        starts = range(0, count, each)
        return [
            cls(slice(start, min(start + each, count)), (height, width), stretch)
            for start in starts
        ]

    @property
    def _layout(self) -> tuple[int, int, int, int]:
        """The rows of slices and the pixels of each, and the same for the columns."""
        count, (down, across) = self.slices.stop - self.slices.start, map(_pitch, self.sides)
        rows = -(-count // max(1, _WIDTH // across))
        return rows, down, -(-count // rows), across

    def laid_out(self, stack: Array) -> Array:
        """The (..., height, width) sheet of a whole (..., slices, rows, columns) stack."""
        (rows, down, columns, across), lead = self._layout, stack.shape[:-3]
        sheet = np.zeros((*lead, rows * down, columns * across), stack.dtype)
        for index, place in enumerate(self._places(), self.slices.start):
            for line in np.ndindex(self.stretch):
                sheet[self._lines(place, line)] = stack[..., index, :, :]
        return sheet

    def put_back(self, sheet: Array, stack: Array) -> None:
        """Copy a sheet's slices into a whole stack, by the middle of repeated lines."""
        line = tuple(times // 2 for times in self.stretch)
        for index, place in enumerate(self._places(), self.slices.start):
            stack[..., index, :, :] = sheet[self._lines(place, line)]

    def _lines(self, place: Window, line: Shape) -> Any:
        axes = zip(place, line, self.stretch, strict=True)
        return ..., *(slice(side.start + first, side.stop, times) for side, first, times in axes)

    def _places(self) -> list[tuple[slice, slice]]:
        (_, down, columns, across), (height, width) = self._layout, self.sides
        cells = (divmod(index, columns) for index in range(self.slices.stop - self.slices.start))
        corners = ((row * down, column * across) for row, column in cells)
        return [np.s_[top : top + height, left : left + width] for top, left in corners]


def _pitch(side: int) -> int:
    return -(-(side + _GAP) // _MULTIPLE) * _MULTIPLE
