"""What is measured of an image before anything is estimated.

The surveys of an image's tiles add up to exactly the survey of the whole.
"""

# mypy: disable-error-code="override"
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.raster import Raster
from shiftseg.image.views import ViewPiece, view_pieces
from shiftseg.lattice.windows import Tile, Window, corner_of, shape_of
from shiftseg.runtime.devices import CPU

_SAMPLES = 10_000
_SLICES = 16  # the most that are sampled of a volume
_BESIDE = (0, 1), (1, 0), (1, 1)  # from a sampled pixel to the others of its 2 x 2 block


def _on_host(array: Any) -> Array:
    return CPU.take(array).astype(np.float64)


@dataclass
class Survey:
    """An image's extremes, and a sample of its pixels on an even lattice."""

    dtype: np.dtype[Any]
    low: Array
    """Each band's least value, or infinity if there is no data."""
    high: Array
    box: Array
    """(2, axes): the least and the greatest position of a pixel with data."""
    places: Array
    """(axes, n): where each sampled pixel is on the lattice, in raster order."""
    values: Array
    """(C, n): the sampled pixels."""
    differences: Array
    """(3, C, n): from each to the pixel on its right, below it, and between those; NaN for none."""
    count: int
    """How many pixels have data."""
    is_grey: bool = False
    """Whether there are three bands, and they are equal wherever there is data."""
    view_pieces: Sequence[ViewPiece] = ()

    @property
    def bands(self) -> int:
        return len(self.low)

    @property
    def ndim(self) -> int:
        """2 for a plane, and 3 for a volume."""
        return int(self.box.shape[1])

    @property
    def bounds(self) -> Window | None:
        """The box around the pixels that have data, if any has."""
        if not np.isfinite(self.box).all():
            return None
        return tuple(slice(int(first), int(last) + 1) for first, last in self.box.T)

    @cached_property
    def steps(self) -> Array:
        """(C, m): the sizes of the differences between neighbours across a side."""
        steps = np.hstack(list(self.differences[:2]))
        return np.ascontiguousarray(abs(steps[:, ~np.isnan(steps[0])]))

    def first_band(self) -> "Survey":
        one = self.low[:1], self.high[:1], self.box, self.places, self.values[:1]
        return Survey(
            self.dtype, *one, self.differences[:, :1], self.count, False, self.view_pieces
        )

    @classmethod
    def assumed(cls, bands: int, ndim: int = 2) -> "Survey":
        """That of a made-up 8-bit image, for what must be planned before any pixel is read."""
        pixels = np.array([[0] * bands, [255] * bands], np.uint8, ndmin=ndim + 1)
        made_up = LazySurvey(Raster(pixels, np.ones(pixels.shape[:-1], np.bool_))).complete()
        made_up.is_grey, made_up.view_pieces = False, ()
        return made_up

    @classmethod
    def combine(cls, parts: Sequence["Survey"]) -> "Survey":
        def sampled(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts], axis=-1)

        order, boxes = np.lexsort(sampled("places")[::-1]), np.array([part.box for part in parts])
        return cls(
            parts[0].dtype,
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
            np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)]),
            sampled("places")[..., order],
            sampled("values").take(order, axis=-1),
            sampled("differences").take(order, axis=-1),
            sum(part.count for part in parts),
            all(part.is_grey for part in parts),
            [piece for part in parts for piece in part.view_pieces],
        )


class LazySurvey(Survey):
    """The survey of an image in memory, each part of which is measured when it is first asked for.

    For a `tile`, the raster is the tile's span.
    """

    def __init__(self, raster: Raster, tile: Tile | None = None) -> None:
        self.dtype, self._raster = raster.pixels.dtype, raster
        self._tile = tile or Tile.whole(raster.shape)
        # The spacing is odd, so as not to fall in step with JPEG blocks or enlarged pixels.
        *depth, height, width = self._tile.image_shape
        across = [-(-slices // _SLICES) for slices in depth]
        area = (
            height * width * math.prod(-(-n // step) for n, step in zip(depth, across, strict=True))
        )
        self._spacing = (*across, *[math.isqrt(area // _SAMPLES) | 1] * 2)

    def _sample(self, offset: tuple[int, ...]) -> tuple[Array, Array]:
        """The (C, ...) pixels at an offset in the plane from the lattice, and which have data."""
        offset = (0, *offset)[-self.ndim :]
        where = tuple(
            slice(-side.start % step + by, side.stop - side.start + by, step)
            for side, by, step in zip(self._tile.core, offset, self._spacing, strict=True)
        )
        pixels = np.moveaxis(CPU.take(self._raster.pixels[where]), -1, 0)
        return pixels.astype(np.float64, order="C"), CPU.take(self._raster.valid[where])

    @cached_property
    def _lattice(self) -> tuple[Array, Array]:
        return self._sample((0, 0))

    def _with_data(self, sampled: Array) -> Array:
        flat, valid = sampled.reshape(*sampled.shape[: -self.ndim], -1), self._lattice[1].ravel()
        return flat if valid.all() else flat.compress(valid, axis=-1)

    @cached_property
    def places(self) -> Array:
        first = -(-np.array(corner_of(self._tile.core)) // self._spacing)
        return np.asarray(np.nonzero(self._lattice[1]) + first[:, None])

    @cached_property
    def values(self) -> Array:
        return self._with_data(self._lattice[0])

    @cached_property
    def differences(self) -> Array:
        pixels = self._lattice[0]
        differences = np.full((len(_BESIDE), *pixels.shape), np.nan)
        for out, (neighbours, there) in zip(differences, map(self._sample, _BESIDE), strict=True):
            both = np.s_[..., : there.shape[-2], : there.shape[-1]]
            with np.errstate(invalid="ignore", over="ignore"):  # Masked pixels may hold anything.
                np.subtract(neighbours, pixels[both], out=out[both], where=there)
        return self._with_data(differences)

    @cached_property
    def count(self) -> int:
        return int(
            np.count_nonzero(self._raster.valid[tuple(map(slice, shape_of(self._tile.core)))])
        )

    @cached_property
    def box(self) -> Array:
        valid = self._raster.valid
        others = [tuple(np.delete(range(self.ndim), axis)) for axis in range(self.ndim)]
        lines = (np.flatnonzero(CPU.take(valid.any(axis=axes))) for axes in others)
        ends = [(each[0], each[-1]) if len(each) else (np.inf, -np.inf) for each in lines]
        return np.asarray(np.transpose(ends) + corner_of(self._tile.core))

    @cached_property
    def _extremes(self) -> tuple[Array, Array]:
        pixels, valid = self._raster.pixels, self._raster.valid
        if not valid.any():
            return np.full(self.bands, np.inf), np.full(self.bands, -np.inf)
        if not valid.all():  # A pixel with data stands in for those without.
            stand_in = pixels[np.unravel_index(int(valid.argmax()), valid.shape)]
            pixels = np.where(valid[..., None], pixels, stand_in)
        # Rows are reduced first, as NumPy is slow along a short last axis.
        low = high = pixels
        for _ in range(self.ndim):
            low, high = low.min(axis=0), high.max(axis=0)
        return _on_host(low), _on_host(high)

    @property
    def low(self) -> Array:
        return self._extremes[0]

    @property
    def high(self) -> Array:
        return self._extremes[1]

    @property
    def bands(self) -> int:
        return self._raster.bands

    @property
    def ndim(self) -> int:
        return len(self._spacing)

    @cached_property
    def is_grey(self) -> bool:
        if self.bands != 3:
            return False
        for rows in (slice(None, None, 61), slice(None)):  # A few rows settle it for most pictures.
            red, green, blue = np.moveaxis(self._raster.pixels[rows], -1, 0)
            if (((red != green) | (red != blue)) & self._raster.valid[rows]).any():
                return False
        return True

    @cached_property
    def view_pieces(self) -> Sequence[ViewPiece]:
        return view_pieces(self._raster, self._tile)

    def complete(self) -> Survey:
        return Survey(*(getattr(self, field.name) for field in fields(Survey)))
