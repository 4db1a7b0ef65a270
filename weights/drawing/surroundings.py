"""What is in a picture besides its subject: dishes, frames, captions, clouds and uneven light."""

import cv2
import numpy as np

from drawing.canvas import Array, Canvas, Drawing, bell, mixed, ramp


def _covered(drawing: Drawing, pixels: Array, cover: Array) -> Drawing:
    """The cover becomes one more piece of ground."""
    labels = np.where(cover, drawing.labels.max() + 1, drawing.labels)
    return Drawing(pixels, labels, drawing.is_object & ~cover)


def in_dish(c: Canvas, drawing: Drawing) -> Drawing:
    """A well, a dish or a field stop, of which often only an arc is in view."""
    pixels, radius = drawing.pixels, c.side * c.scale(0.42, 1.4)
    angle, off = c.between(0, 7), max(radius - c.side * c.between(0.2, 0.5), 0)
    y, x = c.side / 2 + off * np.cos(angle), c.side / 2 + off * np.sin(angle)
    beyond = np.hypot(c.y - y, c.x - x) - radius
    ground = np.median(pixels[~drawing.is_object | (beyond > 0)], axis=0)
    contrast = np.quantile(abs(pixels - ground), 0.99) * c.scale(0.7, 8) * c.sign(0.15)
    grain = c.noise(0)[..., None] * np.median(abs(np.diff(pixels, axis=0))) * c.between(0, 1)
    pixels = mixed(pixels, ground + contrast + grain, ramp(beyond / c.scale(1, 12)))
    dimming = c.between(0, 0.95) * bell(beyond.clip(max=0), radius * c.scale(0.15, 0.7))
    pixels = mixed(pixels, ground + contrast + grain, dimming)
    if c.chance(0.4):  # its wall
        pixels -= contrast * c.between(0.3, 1.5) * bell(beyond - 8, c.scale(1.5, 5))[..., None]
    return _covered(drawing, pixels, beyond > 0)


def _write(rng: np.random.Generator, ink: Array, x: int, y: int, height: float) -> None:
    words = "".join(rng.choice(list("SEMHVkxnmWD0123456789.:=      "), rng.integers(4, 60)))
    cv2.putText(ink, words, (x, y), 0, height / 24, 1, max(1, round(height / 10)))


def framed(rng: np.random.Generator, drawing: Drawing) -> Drawing:
    """Cover the margins of any picture with a flat frame, or its foot with a caption bar."""
    pixels, (height, width) = drawing.pixels, drawing.labels.shape
    cover, ink = np.ones((height, width), bool), np.zeros((height, width), np.uint8)
    ends = np.quantile(pixels[::3, ::3], [0.001, 0.999])
    ends += np.array([-1, 1]) * np.ptp(ends) * rng.exponential(0.4, 2)
    paper, pen = ends[:: rng.choice([1, -1])]
    top, bottom, left, right = np.rint(rng.uniform(0.01, 0.14) * height * rng.uniform(0.7, 1.3, 4))
    if rng.random() < 0.6:
        top = left = right = 0
        bottom = rng.uniform(0.05, 0.2) * height
        size = bottom * rng.uniform(0.2, 0.4)
        for line in (0.1, 0.55)[: rng.integers(3)]:
            _write(rng, ink, rng.integers(width // 3), int(height - line * bottom), size)
    cover[int(top) : height - int(bottom), int(left) : width - int(right)] = False
    pixels = mixed(mixed(pixels, paper, cover), pen, ink)
    return _covered(drawing, pixels, cover)


def clouded(c: Canvas, drawing: Drawing) -> Drawing:
    pixels, field = drawing.pixels, c.fractal(3, c.scale(20, 90), 1.2) - c.between(0.7, 1.8)
    white = pixels.std() * c.scale(4, 40) * (0.5 + field.clip(0, 1.5))[..., None]
    pixels = mixed(pixels, pixels.mean(axis=(0, 1)) + white, (field * c.scale(2, 8)).clip(0, 1))
    return _covered(drawing, pixels, field > 0.03)


def faded(c: Canvas, drawing: Drawing) -> Drawing:
    """Contrast that falls from one part to another."""
    level = np.median(drawing.pixels, axis=(0, 1))
    gain = np.exp(c.noise(c.scale(120, 300)) * c.between(0.4, 1.1))[..., None]
    return drawing._replace(pixels=level + (drawing.pixels - level) * gain)
