"""Labelled scenes to learn from, and the variations that stretch a small data set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Floats, Planes, Valid
from shiftseg.image.resizing import resized
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.distances import distance_map
from shiftseg.rules.scene import UNZOOMED
from shiftseg.runtime.caching import cached_property

EIGHTHS = 8  # Distances are kept as bytes, in eighths of a pixel.
UNKNOWN = 255  # the distance of a pixel that may be near an unlabelled boundary
_IMAGES = "planes", "valid", "labels", "distances", "is_object", "weights"
_ON_OUTLINE = 0.8  # the share of the windows of `part` that are placed on a labelled boundary
_WIDEST_GAP = 10
"""An unlabelled strip up to this wide, such as a membrane, holds the boundary of its two sides."""


@dataclass(frozen=True)
class SceneExample:
    planes: Array
    """(C, H, W), as the image's `Projection` gives them."""
    valid: Valid
    labels: Array
    """From 1, with 0 for pixels that are unlabelled."""
    distances: Array
    """uint8: how far each pixel is from those beside a boundary, or `UNKNOWN`."""
    is_object: Valid
    weights: Floats | None = None
    """How much each pixel's label counts, up to 1, if they differ."""
    zoom: tuple[float, float] = UNZOOMED
    """The `zoom` of the `SceneRule` that would cut the image."""

    @classmethod
    def of(cls, planes: Planes, valid: Valid, labels: Array, is_object: Valid) -> "SceneExample":
        filled, sure = labels.astype(np.int32), np.ones(labels.shape, np.bool_)
        if (valid & (labels == 0)).any():
            filled = without_strips(filled)
            # A boundary may run along the edge of a wider gap, so nothing near that is sure.
            sure = distance_map(valid & (filled == 0)) > _WIDEST_GAP // 2 + 2
        beside = beside_boundaries(filled * valid)
        distances = np.minimum(EIGHTHS * distance_map(beside), UNKNOWN - 1).round()
        distances = np.where(sure & valid, distances, UNKNOWN).astype(np.uint8)
        small = labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32)
        return cls(planes.astype(np.float16), valid, small, distances, is_object)

    @cached_property
    def _outlines(self) -> Array:
        """The places of the pixels beside boundaries, except those of stand-in labels."""
        return np.argwhere((self.distances == 0) & (self.weights is None or self.weights == 1))

    def part(self, rng: np.random.Generator, side: float) -> "SceneExample":
        """A random window, mostly on an outline, that is up to `side` wide once it is zoomed."""
        shape = np.minimum(np.divide(side, self.zoom), self.valid.shape).astype(int)
        room = self.valid.shape - shape
        corner = rng.integers(room + 1)
        if len(self._outlines) and rng.random() < _ON_OUTLINE:
            corner = (rng.choice(self._outlines) - rng.integers(shape)).clip(0, room)
        at: Any = ..., *map(slice, corner, corner + shape)
        arrays = {name: getattr(self, name) for name in _IMAGES}
        return replace(self, **{n: each[at] for n, each in arrays.items() if each is not None})

    def zoomed(self, scale: float) -> "SceneExample":
        """The example resized by its own `zoom`, and by `scale` on top of that."""
        zoom = scale * self.zoom[0], scale * self.zoom[1]
        rows, columns = (
            np.arange(min(0.5 / factor, side / 2), side, 1 / factor).astype(int).clip(max=side - 1)
            for side, factor in zip(self.valid.shape, zoom, strict=True)
        )
        planes = resized(self.planes.astype(np.float32), zoom, (len(rows), len(columns)))
        at = np.ix_(rows, columns)
        zoomed = SceneExample.of(planes, self.valid[at], self.labels[at], self.is_object[at])
        return replace(zoomed, weights=None if self.weights is None else self.weights[at])

    def varied(self, rng: np.random.Generator, side: int) -> "SceneExample":
        """A random window of up to this side, turned, in other contrast, and at times with gaps."""
        shape = np.minimum(side, self.valid.shape)
        if rng.random() < 0.04:  # Small images have little context.
            shape = np.minimum(rng.integers(8, side, 2), shape)
        top, left = rng.integers(self.valid.shape - shape + 1)
        down, across, turn = rng.choice((1, -1), 3)

        def placed(array: Array) -> Array:
            window = array[..., top : top + shape[0], left : left + shape[1]][..., ::down, ::across]
            return np.ascontiguousarray(window.swapaxes(-1, -2) if turn < 0 else window)

        planes, valid = placed(self.planes).astype(np.float32), placed(self.valid)
        # Real scenes have some far stronger edges, which lower the contrast of all the others.
        gains = np.exp(rng.normal(-0.15, 0.65) + rng.normal(0, 0.25, len(planes)))
        planes *= gains.astype(np.float32)[:, None, None]
        spreads = np.minimum(planes[:, ::8, ::8].std(axis=(1, 2)), 3) * rng.choice((0.3, 1.5))
        planes += rng.normal(0, spreads).astype(np.float32)[:, None, None]
        if rng.random() < 0.1:
            valid = valid & _random_mask(rng, valid.shape)
        distances = np.where(valid, placed(self.distances), np.uint8(UNKNOWN))
        labels, is_object = placed(self.labels) * valid, placed(self.is_object) & valid
        weights = None if self.weights is None else placed(self.weights)
        zoom = self.zoom[::-1] if turn < 0 else self.zoom
        return SceneExample(planes * valid, valid, labels, distances, is_object, weights, zoom)


def typical_width(objects: Array) -> float:
    """The geometric mean of the widths of a plane's objects, weighted by their areas' roots.

    A width is that of the largest disc inside. It is 0 if there is no object.
    """
    sizes = np.bincount(objects.ravel())[1:]
    if not sizes.any():
        return 0.0
    depths = distance_map(beside_boundaries(objects.astype(np.int32) + 1))
    deepest = np.zeros(len(sizes) + 1)
    np.maximum.at(deepest, objects.ravel(), depths.ravel().clip(max=max(objects.shape)))
    return float(np.exp(np.average(np.log(2 * deepest[1:] + 2), weights=np.sqrt(sizes))))


def beside_boundaries(labels: Array) -> Valid:
    cracks, beside = Cracks.between(labels), np.zeros(labels.shape, np.bool_)
    beside.flat[cracks.first] = beside.flat[cracks.second] = True
    return beside


def without_strips(labels: Array) -> Array:
    """The labels, grown so far that they meet across an unlabelled strip."""
    for _ in range(_WIDEST_GAP // 2):
        padded = np.pad(labels, 1)
        sides = padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]
        labels = np.where(labels > 0, labels, np.max(sides, axis=0))
    return labels


def _random_mask(rng: np.random.Generator, shape: tuple[int, ...]) -> Valid:
    """A mask with gaps at the crests of a few waves, from single pixels to half of the image."""
    rows, columns = np.indices(shape, np.float32, sparse=True)
    waves = rng.normal(0, np.exp(rng.uniform(-4.5, 0.7)), (4, 2)).tolist()
    field = sum(np.sin(down * rows + across * columns + 1e3 * down) for down, across in waves)
    return np.asarray(field < rng.uniform(0.4, 2.8))
