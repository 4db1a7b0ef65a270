"""How the filters hold an image: flat planes with a margin, so that windows need no border test."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Planes, Valid
from shiftseg.filters.window import FAR, Geometry
from shiftseg.runtime.lanes import WIDTH


@dataclass(frozen=True)
class Layout:
    channels: int
    height: int
    width: int
    radius: int

    @cached_property
    def geometry(self) -> Geometry:
        rows, columns = min(self.radius, self.height - 1), min(self.radius, self.width - 1)
        stride = self.width + columns  # One row's right margin is the next row's left margin.
        size = (self.height + 2 * rows + 1) * stride + 2 * WIDTH
        # An odd number of cache lines between planes keeps them from evicting each other.
        return (size // 16 + 1 | 1) * 16, stride, rows, columns

    @property
    def plane(self) -> int:
        return self.geometry[0]

    @property
    def stride(self) -> int:
        return self.geometry[1]

    @property
    def origin(self) -> int:
        """The index of the image's first pixel."""
        _, stride, rows, columns = self.geometry
        return rows * stride + columns

    @property
    def window_cost(self) -> int:
        """The rough cost of one window, for `threads.row_bands`."""
        _, _, rows, columns = self.geometry
        return (2 * rows + 1) * (columns + 4) * (self.channels + 2)

    def image(self, flat: Array) -> Planes:
        """A (planes, H, W) view of a flat array, without its margins."""
        inside = flat.reshape(-1, self.plane)[:, self.origin :][:, : self.height * self.stride]
        return inside.reshape(-1, self.height, self.stride)[:, :, : self.width]

    def indices(self, chosen: Valid) -> Array:
        """Where the chosen pixels lie in a flat plane, in raster order."""
        flat = np.zeros(self.plane, np.bool_)
        self.image(flat)[0] = chosen
        return np.flatnonzero(flat).astype(np.uint32)

    def pad_into(self, flat: Array, planes: Planes, valid: Valid, xp: Any) -> None:
        """Copy planes to a flat array in which margins, and pixels without data, are FAR away."""
        flat[: self.plane], flat[self.plane :] = FAR, 0
        xp.copyto(self.image(flat), planes, where=True if xp is np and valid.all() else valid)
