"""What is measured of an image before anything is estimated.

The surveys of an image's tiles add up to exactly the survey of the whole. Samples are taken from
the box around the detail, so a margin that is flat or has no data hides nothing from them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.raster import Raster
from shiftseg.image.views import ViewPiece, sampled_in, view_pieces
from shiftseg.lattice.windows import Tile, Window, box_around, box_of, corner_of, shape_of, within
from shiftseg.runtime.caching import cached_property
from shiftseg.runtime.devices import CPU

_SAMPLES = 10_000
_SLICES = 16  # the most that are sampled of a volume
_BESIDE = (0, 1), (1, 0), (1, 1)  # from a sampled pixel to the others of its 2 x 2 block
_RIM, _LEAST_SIDE = 1 / 16, 128  # The sampled box has this share as a rim, and at least this side.
# The attributes that a `completed` survey holds.
_KEPT = (
    "dtype bands ndim low high bounds detail count is_grey places values differences view_pieces"
)


def box_to_sample(surveys: Sequence["Survey"], whole: Window) -> Window:
    """The box around the detail that the surveys of an image's tiles found, within its data.

    It has a rim, as the flat ground around a drawn shape is a part of the picture.
    """
    bounds = box_around([survey.bounds for survey in surveys]) or whole
    if not (detail := box_around([survey.detail for survey in surveys])):
        return bounds
    rims = (math.ceil(max(_RIM * n, (_LEAST_SIDE - n) / 2)) for n in shape_of(detail))
    return tuple(
        slice(max(side.start - rim, data.start), min(side.stop + rim, data.stop))
        for side, rim, data in zip(detail, rims, bounds, strict=True)
    )


class Survey:
    """An image's extremes, and a sample of its pixels on an even lattice.

    Each property is measured on first use. With a `tile`, the raster must be that tile's span, and
    `box` is the `box_to_sample` of the whole image.
    """

    def __init__(self, raster: Raster, tile: Tile | None = None, box: Window | None = None) -> None:
        self.dtype, self.bands, self.ndim = raster.pixels.dtype, raster.bands, len(raster.shape)
        self._raster, self._tile = raster, tile or Tile.whole(raster.shape)
        self._given_box = box

    def completed(self, **changes: Any) -> "Survey":
        """A copy with everything measured, and any `changes` to its attributes.

        It does not hold the image, so it is small enough to keep or to send to another process.
        """
        other = Survey.__new__(Survey)
        vars(other).update({name: getattr(self, name) for name in _KEPT.split()}, **changes)
        return other

    def first_band(self) -> "Survey":
        """The survey of a grey picture in three equal bands, as if it had only one."""
        return self.completed(
            bands=1,
            is_grey=False,
            low=self.low[:1],
            high=self.high[:1],
            values=self.values[:1],
            differences=self.differences[:, :1],
        )

    @classmethod
    def assumed(cls, bands: int, ndim: int, count: int = 0) -> "Survey":
        """The survey of a made-up 8-bit image, for planning before any pixel is read."""
        pixels = np.array([[0] * bands, [255] * bands], np.uint8, ndmin=ndim + 1)
        made_up = cls(Raster(pixels, np.ones(pixels.shape[:-1], np.bool_)))
        return made_up.completed(count=count, is_grey=False, view_pieces=())

    @staticmethod
    def combine(parts: Sequence["Survey"]) -> "Survey":
        """The survey of a whole image, from those of its tiles or frames."""
        places = np.hstack([part.places for part in parts])
        order = np.lexsort(places[::-1])
        return parts[0].completed(
            low=np.min([part.low for part in parts], axis=0),
            high=np.max([part.high for part in parts], axis=0),
            bounds=box_around([part.bounds for part in parts]),
            detail=box_around([part.detail for part in parts]),
            count=sum(part.count for part in parts),
            is_grey=all(part.is_grey for part in parts),
            places=places[:, order],
            values=np.hstack([part.values for part in parts]).take(order, axis=-1),
            differences=np.dstack([part.differences for part in parts]).take(order, axis=-1),
            view_pieces=[piece for part in parts for piece in part.view_pieces],
        )

    @cached_property
    def low(self) -> Array:
        """Each band's least value, or infinity if there is no data."""
        return self._extremes[0]

    @cached_property
    def high(self) -> Array:
        return self._extremes[1]

    @cached_property
    def bounds(self) -> Window | None:
        """The box around the pixels that have data, if any has."""
        if self._raster.valid.all():
            return self._tile.span
        return box_of(self._raster.valid, corner_of(self._tile.core))

    @cached_property
    def detail(self) -> Window | None:
        """The box around the pixels that differ from the next along some axis, if any does."""
        axes = range(self.ndim)
        faces = ((slice(None),) * axis + (end,) for axis in axes for end in np.s_[:1, -1:])
        # Most images have detail on all their outer lines, which spares a pass over the rest.
        if all(any(differs.any() for differs in self._differing(face)) for face in faces):
            return self._tile.span
        corner = corner_of(self._tile.core)
        return box_around([box_of(differs, corner) for differs in self._differing(())])

    @cached_property
    def box(self) -> Window:
        """Where the samples are taken."""
        return self._given_box or box_to_sample([self], self._tile.core)

    @cached_property
    def count(self) -> int:
        """How many pixels have data."""
        return int(np.count_nonzero(self._raster.valid[within(self._tile.core, self._tile.span)]))

    @cached_property
    def is_grey(self) -> bool:
        """Whether there are three bands, and they are equal wherever there is data."""
        if self.bands != 3:
            return False
        for rows in (slice(None, None, 61), slice(None)):  # A few rows settle it for most pictures.
            red, green, blue = np.moveaxis(self._raster.pixels[rows], -1, 0)
            if (((red != green) | (red != blue)) & self._raster.valid[rows]).any():
                return False
        return True

    @cached_property
    def places(self) -> Array:
        """(axes, n): where each sampled pixel is on the lattice, in raster order."""
        return np.asarray(np.nonzero(self._lattice[1]) + np.c_[[*corner_of(self._sampled[0])]])

    @cached_property
    def values(self) -> Array:
        """(C, n): the sampled pixels."""
        return self._with_data(self._lattice[0])

    @cached_property
    def differences(self) -> Array:
        """(3, C, n): the steps from each sampled pixel to the right, down, and down to the right.

        A step is NaN if that neighbour has no data, or is outside the image.
        """
        pixels = self._lattice[0]
        differences = np.full((len(_BESIDE), *pixels.shape), np.nan)
        for out, (neighbours, there) in zip(differences, map(self._sample, _BESIDE), strict=True):
            both = np.s_[..., : there.shape[-2], : there.shape[-1]]
            with np.errstate(invalid="ignore", over="ignore"):  # Masked pixels may hold anything.
                np.subtract(neighbours, pixels[both], out=out[both], where=there)
        return self._with_data(differences)

    @cached_property
    def steps(self) -> Array:
        """(C, m): the sizes of the differences between neighbours across a side."""
        steps = np.hstack(list(self.differences[:2]))
        return np.ascontiguousarray(abs(steps[:, ~np.isnan(steps[0])]))

    @cached_property
    def view_pieces(self) -> Sequence[ViewPiece]:
        return view_pieces(self._raster, self._tile.core, self.box)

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
        return CPU.take(low).astype(np.float64), CPU.take(high).astype(np.float64)

    @cached_property
    def _sampled(self) -> tuple[Window, Window]:
        """What `sampled_in` gives for the lattice.

        Its step in the plane is odd, so as not to fall in step with JPEG blocks or enlarged pixels.
        """
        *depth, height, width = shape_of(self.box)
        slices = [range(0, count, math.ceil(count / _SLICES)) for count in depth]
        step = math.isqrt(math.prod(map(len, slices)) * height * width // _SAMPLES) | 1
        lines = *slices, range(0, height, step), range(0, width, step)
        return sampled_in(self._tile.core, self.box, lines)

    @cached_property
    def _lattice(self) -> tuple[Array, Array]:
        return self._sample((0, 0))

    def _differing(self, part: Window) -> Iterator[Array]:
        """For each axis, which values in a part of the image differ from the next ones."""
        pixels, valid, gaps = self._raster.pixels[part], self._raster.valid[part], self._raster.gaps
        for axis in (axis for axis, length in enumerate(valid.shape) if length > 1):
            these, next_ones = ((slice(None),) * axis + (side,) for side in np.s_[:-1, 1:])
            differs = pixels[these] != pixels[next_ones]
            if not valid.all():
                differs &= (valid[these] & valid[next_ones])[..., None].repeat(self.bands, -1)
            if gaps is not None:  # The box is the same once they are filled.
                differs &= ~(gaps[part][these] | gaps[part][next_ones])
            yield differs

    def _sample(self, offset: tuple[int, ...]) -> tuple[Array, Array]:
        """The (C, ...) pixels at an offset in the plane from the lattice, and which have data."""
        offset = (0, *offset)[-self.ndim :]
        sides = zip(self._sampled[1], offset, strict=True)
        where = tuple(slice(side.start + by, side.stop + by, side.step) for side, by in sides)
        pixels = np.moveaxis(CPU.take(self._raster.pixels[where]), -1, 0)
        return pixels.astype(np.float64, order="C"), CPU.take(self._raster.valid[where])

    def _with_data(self, sampled: Array) -> Array:
        """Flatten the lattice's axes into one, and keep only the pixels that have data."""
        flat, valid = sampled.reshape(*sampled.shape[: -self.ndim], -1), self._lattice[1].ravel()
        return flat if valid.all() else flat.compress(valid, axis=-1)
