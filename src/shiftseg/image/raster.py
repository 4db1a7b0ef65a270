"""An image as every step after the intake sees it."""

from dataclasses import dataclass, replace

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.lattice.windows import Shape, Window
from shiftseg.runtime.devices import Device


@dataclass(frozen=True)
class Raster:
    pixels: Array
    """(H, W, C), of any real dtype and layout. It may be the user's memory: never write to it."""
    valid: Valid
    """True where there is data. Beside Dask pixels it is only the user's mask, or None."""
    axes: str = "yxc"
    """The axes of the user's array, in its order: y for rows, x for columns and c for bands."""
    alpha: Array | None = None
    """(H, W, 1): the opacity that was split off the bands, if there was any."""

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[:-1]

    @property
    def bands(self) -> int:
        return int(self.pixels.shape[-1])

    def split_alpha(self, has_alpha: bool | None) -> "Raster":
        """If it `has_alpha`, take the last band for that: transparent pixels have no data."""
        if not has_alpha:
            return self
        alpha = self.pixels[..., -1:]
        return Raster(self.pixels[..., :-1], self.valid & (alpha[..., 0] > 0), self.axes, alpha)

    def part(self, window: Window) -> "Raster":
        """A window, with the contiguous mask that kernels need."""
        return Raster(self.pixels[window], np.ascontiguousarray(self.valid[window]))

    def on(self, device: Device) -> "Raster":
        return replace(self, pixels=device.take(self.pixels), valid=device.take(self.valid))

    def copied(self) -> "Raster":
        """The same image in memory of its own, which the user cannot change."""
        return Raster(self.pixels.copy(), self.valid, self.axes)

    def as_given(self, pixels: Array) -> Array:
        """An (H, W, C) array with its axes as the user had them."""
        return np.moveaxis(pixels, -1, self.axes.index("c")) if "c" in self.axes else pixels[..., 0]
