"""The random numbers, fields and colours that all drawings are made of."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shiftseg.lattice.distances import distance_map

Array = NDArray[Any]


class Drawing(NamedTuple):
    pixels: Array
    """(H, W, bands), in any unit."""
    labels: Array
    """(H, W), from 0. A label may come in several pieces."""
    is_object: Array
    """(H, W), False on the background, which these modules call the ground."""


class Canvas:
    """A square of `side` pixels in `bands` bands, with the generator that fills it."""

    def __init__(self, rng: np.random.Generator, side: int, bands: int) -> None:
        self.rng, self.side, self.bands = rng, side, bands
        self.shape = side, side
        self.y, self.x = np.indices(self.shape, np.float32)
        # How much colours differ beyond their brightness.
        self.colourfulness = self.scale(0.15, 1.5)

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """A random number whose logarithm is uniform."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(max(low, high)))))

    def sign(self, positive_share: float = 0.5) -> int:
        return 1 if self.chance(positive_share) else -1

    def noise(self, grain: float) -> Array:
        """A smooth random field of variance 1, whose bumps are about `grain` pixels wide."""
        if grain < 0.8:
            return self.rng.standard_normal(self.shape, np.float32)
        if grain < 3:
            field = blurred(self.noise(0), 0.55 * grain)
        else:
            knots = int(self.side / grain / 1.5) + 4
            larger = round(knots * 1.5 * min(grain, self.side))
            coarse = self.rng.standard_normal((knots, knots), np.float32)
            top, left = self.rng.integers(max(larger - self.side, 1), size=2)
            zoom = larger / knots
            moving = np.array([[zoom, 0, -left], [0, zoom, -top]])
            return cv2.warpAffine(
                coarse, moving, self.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
            ) * np.float32(1.15)
        return field / field.std()

    def fractal(self, finest: float, coarsest: float, smoothness: float) -> Array:
        """Noise of all grains in a range. With more `smoothness` the coarse ones dominate."""
        grains = max(coarsest, finest) / 2 ** np.arange(max(np.log2(coarsest / finest), 0) + 0.5)
        weights = grains**smoothness / np.linalg.norm(grains**smoothness)
        return sum(self.noise(grain) * float(w) for grain, w in zip(grains, weights, strict=True))

    def warped(self, size: float, amount: float) -> tuple[Array, Array]:
        """Rows and columns, bent by about `amount` of `size` pixels."""
        y, x = (self.fractal(max(size / 5, 1.5), 1.5 * size, 1.2) for _ in range(2))
        return self.y + amount * size * y, self.x + amount * size * x

    def turned(self, angle: float, y: Any = None, x: Any = None) -> tuple[Array, Array]:
        """Coordinates along and across a direction."""
        y, x = (self.y, self.x) if y is None else (y, x)
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return y * cos + x * sin, x * cos - y * sin

    def colours(self, count: int) -> Array:
        """(count, bands) random colours around 0."""
        tints = self.colourfulness * self.rng.normal(size=(count, self.bands))
        colours = self.rng.normal(size=(count, 1)) + tints
        return (colours / np.hypot(1, self.colourfulness)).astype(np.float32)

    def tint(self, spread: float = 0.5) -> Array:
        """A direction among colours that mostly brightens, of length 1 in each band."""
        tint = 1 + self.rng.normal(0, spread, self.bands)
        return (tint / np.sqrt((tint * tint).mean())).astype(np.float32)

    def tinted(self, field: Array, spread: float = 0.5) -> Array:
        return field[..., None] * self.tint(spread)

    def each(self, labels: Array, low: float = 0.0, high: float = 1.0) -> Array:
        """An image with one uniform random number for each label."""
        return self.rng.uniform(low, high, labels.max() + 1).astype(np.float32)[labels]


def blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma).reshape(image.shape)


def depth(labels: Array) -> Array:
    """Each pixel's distance from the nearest pixel that touches another label."""
    beside = np.zeros(labels.shape, bool)
    for axis in (0, 1):
        along, marks = labels.swapaxes(0, axis), beside.swapaxes(0, axis)
        differ = along[1:] != along[:-1]
        marks[1:] |= differ
        marks[:-1] |= differ
    # OpenCV's exact transform rounds differently according to where its output lies in memory.
    return np.minimum(distance_map(beside), 1e3).astype(np.float32)


def bell(distance: Array, width: Any) -> Array:
    return np.exp(-np.minimum((distance / width) ** 2, 50))


def ramp(field: Array) -> Array:
    """From 0 to 1 as the field passes from -0.5 to 0.5."""
    return np.clip(field + 0.5, 0, 1)


def mixed(under: Array, over: Any, cover: Array) -> Array:
    """Paint `over` on (H, W, bands) pixels, as far as (H, W) `cover` goes from 0 to 1."""
    return under + (over - under) * cover[..., None].astype(np.float32)


def shifted(image: Array, down: float, across: float) -> Array:
    moving = np.array([[1, 0, across], [0, 1, down]], float)
    return cv2.warpAffine(image.astype(np.float32), moving, image.shape[::-1])
