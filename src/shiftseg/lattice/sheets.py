"""Many slices of a volume side by side on one plane, so that one call in 2-D serves them all."""

import math
from itertools import product
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Shape

_GAP = 12  # Slices are at least this many pixels apart.
_MULTIPLE = 16  # Their first rows and columns are multiples of this.
_WIDTH, _PIXELS = 700, 400_000  # A sheet of several slices is about this large at most.


class Sheet:
    """Some consecutive slices in rows and columns, with gaps of zeros between them."""

    def __init__(self, slices: range, sides: Shape, stretch: Shape) -> None:
        """`sides` is the height and width of a slice on the sheet.

        `stretch` is how often each row, and each column, is repeated to give true proportions.
        """
        self.slices, self._sides, self._stretch = slices, sides, stretch
        most_columns = max(1, _WIDTH // _pitch(sides[1]))
        rows = math.ceil(len(slices) / most_columns)
        self._columns = math.ceil(len(slices) / rows)
        self._shape = rows * _pitch(sides[0]), self._columns * _pitch(sides[1])

    @classmethod
    def for_stack(cls, shape: Shape, stretch: Shape = (1, 1)) -> list["Sheet"]:
        """Sheets of about equal size that hold all the slices of a stack."""
        count, sides = shape[0], (shape[1] * stretch[0], shape[2] * stretch[1])
        sheets = math.ceil(count * _pitch(sides[0]) * _pitch(sides[1]) / _PIXELS)
        each = math.ceil(count / sheets)
        return [cls(range(count)[at : at + each], sides, stretch) for at in range(0, count, each)]

    def laid_out(self, stack: Array) -> Array:
        """The (..., height, width) sheet of a whole (..., slices, rows, columns) stack."""
        sheet = np.zeros((*stack.shape[:-3], *self._shape), stack.dtype)
        for index, repeat in product(self.slices, np.ndindex(self._stretch)):
            sheet[self._place(index, *repeat)] = stack[..., index, :, :]
        return sheet

    def put_back(self, sheet: Array, stack: Array) -> None:
        """Copy a sheet's slices into a whole stack. Of repeated lines, the middle one is taken."""
        middle = [times // 2 for times in self._stretch]
        for index in self.slices:
            stack[..., index, :, :] = sheet[self._place(index, *middle)]

    def _place(self, index: int, down: int, across: int) -> Any:
        """The index of a slice on the sheet. `down` and `across` pick one of the repeated lines."""
        (height, width), (tall, wide) = self._sides, self._stretch
        row, column = divmod(index - self.slices.start, self._columns)
        top, left = row * _pitch(height), column * _pitch(width)
        return np.s_[..., top + down : top + height : tall, left + across : left + width : wide]


def _pitch(side: int) -> int:
    """The distance from the start of one slice to that of the next."""
    return math.ceil((side + _GAP) / _MULTIPLE) * _MULTIPLE
