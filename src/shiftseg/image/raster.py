"""An image as every step after the intake sees it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.image.axes import SPACE, arranged_axes, as_given, label_axes
from shiftseg.lattice.windows import Shape, Window, corner_of
from shiftseg.runtime.devices import Device

_PER_PIXEL = ("pixels", "valid", "alpha", "zones", "gaps")


@dataclass(frozen=True)
class Raster:
    """A plane or a volume. Only `pipeline.series` and the intake see one that is a series."""

    pixels: Array
    """(H, W, C) or (Z, H, W, C), of any real dtype and layout, after the axes of any series. It may
    be the user's memory: never write to it."""
    valid: Valid
    """True where there is data. If `pixels` is a Dask array, it is the user's mask or None."""
    axes: str = "yxc"
    """The axes of the user's array, in its order."""
    alpha: Array | None = None
    """(..., 1): the opacity that was split off the bands, if there was any."""
    band_shape: Shape = ()
    """The lengths of the user's axes of bands."""
    zones: Array | None = None
    """The option `within`, in the shape of `valid`. No segment may lie in two zones."""
    gaps: Array | None = None
    """With `partial`, booleans in the shape of `pixels`: True for each band that a pixel lacks."""
    origin: Shape | None = None
    """For a tile, the position of its first pixel in the whole image."""

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[:-1]

    @property
    def bands(self) -> int:
        return int(self.pixels.shape[-1])

    @property
    def series_axes(self) -> str:
        """The letters of the axes that come before space."""
        return arranged_axes(self.axes).rstrip(SPACE)

    def split_alpha(self, has_alpha: bool | None) -> "Raster":
        """Split the last band off as alpha, unless that is done. Where it is 0 there is no data."""
        if not has_alpha or self.alpha is not None:
            return self
        alpha = self.pixels[..., -1:]
        valid = self.valid & (alpha[..., 0] > 0)
        gaps = None if self.gaps is None else self.gaps[..., :-1]
        return replace(self, pixels=self.pixels[..., :-1], valid=valid, alpha=alpha, gaps=gaps)

    def part(self, window: Window) -> "Raster":
        """A window, with the contiguous mask that kernels need."""
        part = self._indexed(window)
        origin = tuple(np.add(self.origin or 0, corner_of(window)).tolist())
        return replace(part, valid=np.ascontiguousarray(part.valid), alpha=None, origin=origin)

    def item(self, *at: int) -> "Raster":
        """The frame or plane at these places along the first axes."""
        return replace(self._indexed(at), axes=arranged_axes(self.axes)[len(at) :] + "c")

    def first_frame(self) -> "Raster":
        """Drop the axes of any series. A frame that was read as a window still has them."""
        return self.item(*[0] * len(self.series_axes))

    def without_single_slice(self) -> "Raster":
        """A volume of one slice as a plane. Its results are still given with the axis `z`."""
        is_flat = "z" in self.axes and self.shape[-3] == 1
        return self._indexed((slice(None),) * len(self.series_axes) + (0,)) if is_flat else self

    def _indexed(self, where: Any) -> "Raster":
        arrays = {name: getattr(self, name) for name in _PER_PIXEL}
        return replace(self, **{name: a[where] for name, a in arrays.items() if a is not None})

    def as_arranged(self) -> "Raster":
        """The same image, as if the user had given its axes in our order."""
        space = SPACE[len(self.series_axes) - len(self.shape) :]
        return replace(self, axes=self.series_axes + space + "c", band_shape=())

    def flat(self) -> "Raster":
        """A volume's slices one below the other, for work on each pixel by itself."""
        if len(self.shape) == 2:
            return self
        width = self.shape[-1]
        return Raster(self.pixels.reshape(-1, width, self.bands), self.valid.reshape(-1, width))

    def on(self, device: Device) -> "Raster":
        return replace(self, pixels=device.take(self.pixels), valid=device.take(self.valid))

    def copied(self) -> "Raster":
        """The same image in memory of its own, which the user cannot change."""
        return replace(self, pixels=self.pixels.copy(), alpha=None)

    def as_given(self, pixels: Array) -> Any:
        """An array like `pixels`, with its axes as the user had them."""
        return as_given(pixels, self.axes, self.band_shape)

    def labels_as_given(self, labels: Array) -> Any:
        """An array like `valid`, with its axes in the user's order."""
        return as_given(labels[..., None], label_axes(self.axes))
