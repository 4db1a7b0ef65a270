"""What is measured of an image before anything is estimated.

The surveys of an image's tiles add up to exactly the survey of the whole.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.intake import Raster
from shiftseg.runtime.devices import CPU

_SAMPLES = 10_000
_SURELY_ALPHA = 0.9
"""The share of a fourth channel that is 0 or full scale when it is opacity."""
_LEAST_OPAQUE = 0.2
"""The share of the rest that is full scale. A sparse band that is saturated in spots has less."""
WHITES = (1, 255, 4095, 65535)


def _on_host(array: Any) -> Array:
    return CPU.take(array).astype(np.float64)


def alpha_counts(raster: Raster) -> Array:
    """For `is_alpha`: how many of the last channel's values are 0, each white, and anything."""
    band = raster.pixels[..., -1][raster.valid]
    whites = (255,) if band.dtype == np.uint8 else WHITES
    counts = [int((band == white).sum()) if white in whites else 0 for white in WHITES]
    return np.array([int((band == 0).sum()), *counts, band.size])


def is_alpha(counts: Array) -> bool:
    """Whether nearly all of a channel is 0 or full scale, and enough is full. Counts add up."""
    clear, full, total = counts[0], counts[1:-1].max(), counts[-1]
    return bool(full > _LEAST_OPAQUE * (total - clear) and clear + full >= _SURELY_ALPHA * total)


@dataclass(frozen=True)
class Survey:
    dtype: np.dtype[Any]
    low: Array
    """Each band's least value, or infinity if there is no data."""
    high: Array
    values: Array
    """(C, n): a sample of the pixels."""
    steps: Array
    """(C, m): a sample of the absolute differences between neighbours."""

    @classmethod
    def combine(cls, parts: Sequence["Survey"]) -> "Survey":
        return cls(
            parts[0].dtype,
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
            np.hstack([part.values for part in parts]),
            np.hstack([part.steps for part in parts]),
        )


class Surveyor:
    """A `Survey` of an image in memory, each part measured only if it is asked for.

    For a tile, give its `corner` in the image and the image's `shape`. The tile must hold one more
    row and column than its `size`, where the image has them.
    """

    def __init__(
        self,
        raster: Raster,
        corner: tuple[int, int] = (0, 0),
        size: tuple[int, int] | None = None,
        shape: tuple[int, int] | None = None,
    ) -> None:
        self.dtype = raster.pixels.dtype
        self._raster = raster
        height, width = shape or raster.valid.shape
        # Odd, so as not to fall in step with JPEG blocks or enlarged pixels.
        spacing = math.isqrt(height * width // _SAMPLES) | 1
        rows, columns = size or raster.valid.shape
        self._lattice = (
            (-corner[0] % spacing, rows, spacing),
            (-corner[1] % spacing, columns, spacing),
        )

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
    def low(self) -> Array:
        return self._extremes[0]

    @property
    def high(self) -> Array:
        return self._extremes[1]

    def complete(self) -> Survey:
        return Survey(self.dtype, self.low, self.high, self.values, self.steps)
