"""Between a user's pixels and the float32 planes that the algorithms work on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from shiftseg.arrays import Array, Planes
from shiftseg.image import color
from shiftseg.image.raster import Raster
from shiftseg.runtime import threads
from shiftseg.runtime.devices import CPU, Device

NATIVE_BANDWIDTH = 15.0
"""Native planes are scaled so that their bandwidth is that of an 8-bit picture."""

# Planes are clipped to this. It is well short of the filters' FAR, and its square fits float32.
_LARGEST = 1e15
_CHUNK = 50_000  # values converted at once: their float64 copy stays in the processor's cache


def in_chunks(function: Callable[[slice], None], pixels: Array, device: Device) -> None:
    """Call a function on slices of rows that fit the cache, in threads. A GPU takes all at once."""
    height, row = len(pixels), pixels[0].size
    if device.launch:
        function(slice(None))
        return

    def run(top: int, bottom: int) -> None:
        rows = max(1, _CHUNK // row)
        for start in range(top, bottom, rows):
            function(slice(start, min(start + rows, bottom)))

    with np.errstate(all="ignore"):  # pixels without data may hold anything
        threads.over_rows(run, height, 5 * row)


class Encoder(Protocol):
    def encode(self, raster: Raster) -> Planes:
        """Contiguous planes, 0 where there is no data."""


@dataclass(frozen=True)
class Encoding:
    """planes = (pixels - offset) × scale, then from sRGB to Luv or Lab if it is one of those."""

    color_space: str
    offset: tuple[float, ...]
    scale: tuple[float, ...]

    @classmethod
    def of_picture(cls, space: str, value_range: tuple[float, float], bands: int) -> "Encoding":
        black, white = value_range
        return cls(space, (black,) * bands, (255 / (white - black),) * bands)

    @property
    def is_picture(self) -> bool:
        return self.color_space != "native"

    @property
    def unconverted(self) -> "Encoding":
        """The same without the step to Luv or Lab."""
        return Encoding("rgb", self.offset, self.scale) if self.is_picture else self

    @property
    def _keeps_units(self) -> bool:
        return not any(self.offset) and set(self.scale) == {1}

    def _columns(self, xp: Any) -> tuple[Array, Array]:
        return xp.array(self.offset)[:, None, None], xp.array(self.scale)[:, None, None]

    def encode(self, raster: Raster, device: Device = CPU) -> Planes:
        """Contiguous planes, 0 where there is no data."""
        shape, raster = raster.shape, raster.flat()
        # A grey picture in three equal bands is encoded as its first.
        xp, pixels = device.xp, raster.pixels.transpose(2, 0, 1)[: len(self.scale)]
        planes: Planes = xp.empty(pixels.shape, np.float32)
        offset, scale = self._columns(xp)
        masked = not raster.valid.all()

        def encode_rows(rows: slice) -> None:
            part, exact = planes[:, rows], pixels[:, rows]
            if not self._keeps_units:
                exact = exact.astype(np.float64, order="C")
                exact -= offset
                exact *= scale
            part[...] = exact
            if pixels.dtype != np.uint8 or not self._keeps_units:
                xp.clip(part, -_LARGEST, _LARGEST, out=part)
                # Adding 3072 in float32 rounds to 1/4096 of a level. So a picture that was divided
                # by 255 gets its whole levels back.
                if self.is_picture:
                    part += 3072
                    part -= 3072
            if masked:
                xp.copyto(part, 0.0, where=~raster.valid[rows])

        in_chunks(encode_rows, raster.pixels, device)
        planes = color.convert(planes, self.unconverted.color_space, self.color_space, True, device)
        return planes.reshape(-1, *shape)

    def decode_into(
        self, pixels: Array, planes: Planes, raster: Raster, device: Device = CPU
    ) -> None:
        """Undo `encode`, into contiguous `pixels`. Pixels without data are copied from `raster`."""
        xp, raster = device.xp, raster.flat()
        pixels, planes = pixels.reshape(raster.pixels.shape), planes.reshape(-1, *raster.shape)
        planes = color.convert(
            planes, self.color_space, self.unconverted.color_space, False, device
        )
        offset, scale = self._columns(xp)
        bounds = None if pixels.dtype.kind == "f" else _bounds(pixels.dtype)
        as_is = pixels.dtype.itemsize < 8 and self._keeps_units
        all_kept = raster.valid.all() and self.is_picture

        def decode_rows(rows: slice) -> None:
            values = planes[:, rows] if as_is else planes[:, rows] / scale + offset
            if bounds:
                values = xp.rint(values).clip(*bounds).astype(pixels.dtype)
            for band, value in enumerate(values):
                pixels[rows, :, band] = value
            if not all_kept:
                unchanged = ~raster.valid[rows] | (abs(planes[:, rows]) >= _LARGEST).any(axis=0)
                xp.copyto(pixels[rows], raster.pixels[rows], where=unchanged[..., None])

        in_chunks(decode_rows, pixels, device)


def _bounds(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "b":
        return 0.0, 1.0
    limits = np.iinfo(dtype)
    # As a float, the greatest 64-bit integer would round up and overflow. So it is lowered first.
    return float(limits.min), float(limits.max - (limits.max >> 53))
