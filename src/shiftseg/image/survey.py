"""What is measured of an image before anything is estimated.

The surveys of an image's tiles add up to exactly the survey of the whole.
"""

# mypy: disable-error-code="override"
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Tile
from shiftseg.runtime.devices import CPU

_SAMPLES = 10_000


def _on_host(array: Any) -> Array:
    return CPU.take(array).astype(np.float64)


@dataclass
class Survey:
    dtype: np.dtype[Any]
    low: Array
    """Each band's least value, or infinity if there is no data."""
    high: Array
    values: Array
    """(C, n): a sample of the pixels."""
    steps: Array
    """(C, m): a sample of the absolute differences between neighbours."""
    is_grey: bool = False
    """Whether there are three bands, and they are equal wherever there is data."""

    @property
    def bands(self) -> int:
        return len(self.low)

    def first_band(self) -> "Survey":
        return Survey(self.dtype, self.low[:1], self.high[:1], self.values[:1], self.steps[:1])

    @classmethod
    def assumed(cls, bands: int) -> "Survey":
        """That of a made-up 8-bit image, for what must be planned before any pixel is read."""
        values = np.tile([0.0, 255.0], (bands, 1))
        return cls(np.dtype(np.uint8), values[:, 0], values[:, 1], values, values[:, 1:])

    @classmethod
    def combine(cls, parts: Sequence["Survey"]) -> "Survey":
        return cls(
            parts[0].dtype,
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
            np.hstack([part.values for part in parts]),
            np.hstack([part.steps for part in parts]),
            all(part.is_grey for part in parts),
        )


class LazySurvey(Survey):
    """The survey of an image in memory, each part of which is measured when it is first asked for.

    For a `tile`, the raster is the tile's span.
    """

    def __init__(self, raster: Raster, tile: Tile | None = None) -> None:
        self.dtype, self._raster = raster.pixels.dtype, raster
        tile = tile or Tile.whole(raster.shape)
        # The spacing is odd, so as not to fall in step with JPEG blocks or enlarged pixels.
        spacing = math.isqrt(math.prod(tile.image_shape) // _SAMPLES) | 1
        self._lattice = [(-at.start % spacing, at.stop - at.start, spacing) for at in tile.core]

    def _sample(self, down: int, across: int) -> tuple[Array, Array]:
        (top, bottom, spacing), (left, right, _) = self._lattice
        where = np.s_[
            top + down : bottom + down : spacing, left + across : right + across : spacing
        ]
        return _on_host(self._raster.pixels[where]), _on_host(self._raster.valid[where]) > 0

    @cached_property
    def _own_sample(self) -> tuple[Array, Array]:
        return self._sample(0, 0)

    @cached_property
    def values(self) -> Array:
        pixels, valid = self._own_sample
        return np.ascontiguousarray(pixels[valid].T)

    @cached_property
    def steps(self) -> Array:
        pixels, valid = self._own_sample
        steps = []
        for neighbours, there in (self._sample(0, 1), self._sample(1, 0)):
            both = np.s_[: there.shape[0], : there.shape[1]]
            pairs = valid[both] & there
            steps.append(abs(neighbours[pairs] - pixels[both][pairs]))
        return np.ascontiguousarray(np.vstack(steps).T)

    @cached_property
    def _extremes(self) -> tuple[Array, Array]:
        pixels, valid = self._raster.pixels, self._raster.valid
        if not valid.any():
            return np.full(pixels.shape[2], np.inf), np.full(pixels.shape[2], -np.inf)
        if not valid.all():  # a pixel with data stands in for those without
            stand_in = pixels[np.unravel_index(int(valid.argmax()), valid.shape)]
            pixels = np.where(valid[..., None], pixels, stand_in)
        # Rows first: NumPy is slow along a short last axis.
        return _on_host(pixels.min(axis=0).min(axis=0)), _on_host(pixels.max(axis=0).max(axis=0))

    @property
    def bands(self) -> int:
        return self._raster.bands

    @cached_property
    def is_grey(self) -> bool:
        if self.bands != 3:
            return False
        for rows in (slice(None, None, 61), slice(None)):  # A few rows settle it for most pictures.
            red, green, blue = self._raster.pixels[rows].transpose(2, 0, 1)
            if (((red != green) | (red != blue)) & self._raster.valid[rows]).any():
                return False
        return True

    @cached_property
    def low(self) -> Array:
        return self._extremes[0]

    @cached_property
    def high(self) -> Array:
        return self._extremes[1]

    def complete(self) -> Survey:
        return Survey(self.dtype, self.low, self.high, self.values, self.steps, self.is_grey)
