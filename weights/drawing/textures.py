"""What fills a region without dividing it: fields of mean 0 and variance about 1."""

import cv2
import numpy as np

from drawing.canvas import Array, Canvas, bell, blurred, ramp, shifted


def _standard(field: Array) -> Array:
    return (field - field.mean()) / (field.std() + 1e-6)


def mottle(c: Canvas, grain: float) -> Array:
    return c.fractal(0.7, 2 * grain, c.between(-0.2, 0.9))


def spots(c: Canvas, grain: float) -> Array:
    return _standard(np.maximum(c.noise(grain) - c.between(0, 1.8), 0)) * c.sign()


def stripes(c: Canvas, grain: float) -> Array:
    along = c.turned(c.between(0, 7))[0]
    wave = np.sin(along / max(grain, 0.55) + c.noise(30) * c.scale(0.05, 3))
    return wave * (1 + 0.4 * c.noise(20)) + 0.4 * c.noise(1)


def veins(c: Canvas, grain: float) -> Array:
    return _standard(bell(c.noise(2 * grain), 0.3) * ramp(c.noise(3 * grain))) * c.sign()


def fibres(c: Canvas, grain: float) -> Array:
    """Streaks that follow a slowly turning direction."""
    angle = c.between(0, 7) + c.noise(c.scale(30, 150)) * c.between(0.2, 1.2)
    field, step = c.fractal(0.8, 1.5 * grain, c.between(0, 0.8)), grain * c.between(0.4, 1.3)
    for reach in step * np.array([0.5, 1, 2], np.float32):
        down, across = reach * np.cos(angle), reach * np.sin(angle)
        field = field + sum(
            cv2.remap(field, c.x + way * across, c.y + way * down, 1, borderMode=cv2.BORDER_REFLECT)
            for way in (1, -1)
        )
    return _standard(field)


def canopy(c: Canvas, grain: float) -> Array:
    """Bumps that are lit from one side."""
    height = abs(c.noise(grain)) + 0.3 * c.noise(grain / 2)
    light = np.roll(height, tuple(c.rng.integers(-1, 2, 2)), (0, 1)) - height
    return _standard(_standard(light) + c.between(0.3, 1.5) * _standard(height))


def blocks(c: Canvas, grain: float) -> Array:
    """A town from afar: a grid of streets, and between them roofs too small to be segments."""
    pitch = max(2.5, 2.5 * grain)
    u, v = c.turned(c.between(0, 7), *c.warped(60, c.scale(0.001, 0.06)))
    u, v = u / pitch, v / (pitch * c.scale(1, 2))
    roofs = c.rng.standard_normal((64, 64), np.float32)
    roofs = np.exp(roofs * c.between(0.2, 1))[np.floor(u).astype(int) % 64, v.astype(int) % 64]
    every = c.rng.integers(1, 5, 2)
    streets = np.maximum(bell(u % every[0] - 0.5, 0.25), bell(v % every[1] - 0.5, 0.25))
    field = _standard(roofs) + c.sign(0.35) * c.between(0.3, 3) * streets + 0.5 * c.noise(1)
    return _standard(field)


def rings(c: Canvas, grain: float) -> Array:
    """Crowds of small dark vesicles."""
    centres = c.rng.random(c.shape) < 0.03 / grain**2 * 4 * ramp(c.noise(12 * grain) - 0.3)
    distance = cv2.distanceTransform((~centres).astype(np.uint8), cv2.DIST_L2, 5)
    return -2 * blurred(bell(np.minimum(distance, 99) - c.between(0.5, 1.3) * grain, 1.0), 0.6)


def any_texture(c: Canvas, largest_grain: float, kinds: tuple = ()) -> Array:
    """(H, W, bands): a texture of one of these kinds, mostly in brightness."""
    kinds = kinds or (mottle, mottle, mottle, spots, stripes, veins, fibres, canopy)
    grain = c.scale(0.7, largest_grain)
    texture = c.tinted(kinds[c.rng.integers(len(kinds))](c, grain))
    if c.bands > 1:
        texture += c.between(0, 0.6) * c.noise(grain * c.scale(0.7, 3))[..., None] * c.colours(1)
    return texture


def shadow_of(c: Canvas, tall: Array, length: float) -> Array:
    """How much of each pixel lies in the shadow of things that stand where `tall` is true."""
    angle = c.between(0, 7)
    steps = np.linspace(0, length, 5)[1:]
    cast = np.max([shifted(tall, s * np.cos(angle), s * np.sin(angle)) for s in steps], axis=0)
    return cast * ~tall
