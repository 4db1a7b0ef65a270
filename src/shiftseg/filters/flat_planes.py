"""How the filters hold an image: flat planes with a margin, so that windows need no border test.

A volume's slices follow one another in each plane, with a margin of rows between them. There is no
margin of slices, which would take several times the memory of a thin volume.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Planes, Valid
from shiftseg.filters.window import FAR, Geometry
from shiftseg.lattice.windows import Shape
from shiftseg.runtime.lanes import WIDTH


@dataclass(frozen=True)
class Layout:
    channels: int
    shape: Shape
    radii: Shape
    """How many pixels the window reaches each way, along each axis."""

    @cached_property
    def geometry(self) -> Geometry:
        depth, height, width = (1, *self.shape)[-3:]
        radii = (min(radius, n - 1) for radius, n in zip(self.radii, self.shape, strict=True))
        slices, rows, columns = (0, *radii)[-3:]
        # One row's right margin is the next row's left margin. It holds any lanes past the row.
        stride = width + max(columns, -width % WIDTH)
        size = (depth * (height + rows) + rows + 1) * stride + 2 * WIDTH
        # An odd number of cache lines between planes keeps them from evicting each other.
        return (size // 16 + 1 | 1) * 16, stride, slices, rows, columns, depth, height

    @property
    def plane(self) -> int:
        return self.geometry[0]

    @property
    def stride(self) -> int:
        return self.geometry[1]

    @property
    def width(self) -> int:
        return self.shape[-1]

    @property
    def row_count(self) -> int:
        """The rows of all slices together."""
        return math.prod(self.shape[:-1])

    @property
    def window_cost(self) -> int:
        """The rough cost of one window, for `threads.row_bands`."""
        slices, rows, columns = self.geometry[2:5]
        return (2 * slices + 1) * (2 * rows + 1) * (columns + 4) * (self.channels + 2)

    def image(self, flat: Array) -> Planes:
        """A (planes, H, W) or (planes, Z, H, W) view of a flat array, without its margins."""
        plane, stride, _, rows, columns, depth, height = self.geometry
        inside = flat.reshape(-1, plane)[:, rows * stride + columns :]
        inside = inside[:, : depth * (height + rows) * stride]
        return inside.reshape(-1, *self.shape[:-2], height + rows, stride)[
            ..., :height, : self.width
        ]

    def indices(self, chosen: Valid) -> Array:
        """Where the chosen pixels lie in a flat plane, in raster order."""
        flat = np.zeros(self.plane, np.bool_)
        self.image(flat)[0] = chosen
        return np.flatnonzero(flat).astype(np.uint32)

    def pad_into(self, flat: Array, planes: Planes, valid: Valid, xp: Any) -> None:
        """Copy planes to a flat array in which margins, and pixels without data, are FAR away."""
        flat[: self.plane], flat[self.plane :] = FAR, 0
        xp.copyto(self.image(flat), planes, where=True if xp is np and valid.all() else valid)
