"""From an ideal scene to what an instrument records of it."""

import cv2
import numpy as np

from drawing.canvas import Array, Canvas, Drawing, blurred
from drawing.shapes import rounded


def recorded(c: Canvas, pixels: Array, noise: float, blur: float = 1.3) -> Array:
    """Blur, shade and add noise of this strength. Sometimes spoil a band, or save as a JPEG."""
    if c.chance(0.5):  # Real edges are never as clean as drawn ones, nor evenly strong.
        y, x = (at + c.between(0.2, 0.8) * c.noise(c.scale(1.5, 5)) for at in (c.y, c.x))
        pixels = cv2.remap(pixels.astype(np.float32), x, y, 1, borderMode=cv2.BORDER_REFLECT)
        pixels, calm = np.atleast_3d(pixels), blurred(np.atleast_3d(pixels), 8)
        pixels = calm + (pixels - calm) * np.exp(c.between(0, 0.3) * c.noise(30))[..., None]
    pixels = blurred(pixels, c.scale(0.4, blur))
    if c.chance(0.06):  # a stack, seen from the side
        pixels = np.atleast_3d(cv2.GaussianBlur(pixels, (0, 0), 0.1, sigmaY=c.between(1, 2.5)))
    if c.chance(0.15):  # sharpened, with halos
        pixels += c.between(0.3, 1.5) * (pixels - blurred(pixels, c.between(1, 2)))
    pixels += c.tinted(c.noise(c.scale(80, 300)), 0.2) * c.between(0, 0.3) * min(pixels.std(), 2)
    grain = c.rng.standard_normal(pixels.shape, np.float32)
    if c.chance(0.5):
        grain += c.between(0, 2) * c.noise(0)[..., None]
    if c.chance(0.5):
        grain = blurred(grain, c.scale(0.5, 1.2))
    pixels += grain * (noise / grain.std())
    if c.bands > 3 and c.chance(0.25):
        pixels[..., -1] = _coarse_band(c, pixels[..., -1])
    if c.bands in (1, 3) and c.chance(0.15):
        pixels = _compressed(pixels, int(c.between(50, 95)))
    return pixels


def speckled(c: Canvas, decibels: Array) -> Array:
    """A radar's picture, in decibels, amplitude or intensity."""
    looks = c.scale(1.5, 20)
    speckle = c.rng.gamma(looks, 1 / looks, decibels.shape).astype(np.float32)
    power = np.exp(blurred(decibels, 0.6).clip(-8, 8) * c.scale(0.4, 1.2)) * speckle
    power = blurred(power, c.scale(0.3, 1.3))
    shown = np.log(power) if c.chance(0.55) else power ** c.rng.choice([0.3, 0.5, 0.5, 1])
    return shown.clip(*np.quantile(shown, [0.03, c.between(0.8, 1)])) if c.chance(0.4) else shown


def exposed(c: Canvas, pixels: Array) -> Array:
    """Sometimes bend the scale of values, so that contrast grows with brightness, or clip it."""
    spread = pixels.std() + 1e-6
    if c.chance(0.35):
        bend = c.between(0.1, 0.7) * c.sign(0.85)
        pixels = np.exp(((pixels - pixels.mean()) / spread).clip(-4, 4) * bend) * spread / bend
    return np.minimum(pixels, np.quantile(pixels[::4, ::4], 0.97)) if c.chance(0.1) else pixels


def enlarged(c: Canvas, drawing: Drawing) -> Drawing:
    """A corner of a drawing at the size of the whole, as an instrument that oversamples sees it."""
    part = np.s_[: (side := round(c.side / c.scale(1.3, 3.5))), :side]
    pixels = cv2.resize(drawing.pixels[part].astype("f4"), c.shape, interpolation=cv2.INTER_CUBIC)
    pixels = np.atleast_3d(pixels)
    pixels += c.rng.standard_normal(pixels.shape, np.float32) * pixels.std() * c.scale(0.003, 0.1)
    both = (2 * drawing.labels + drawing.is_object)[part].astype(np.int32)
    both = rounded(cv2.resize(both, c.shape, interpolation=cv2.INTER_NEAREST_EXACT), 1)
    return Drawing(pixels, both // 2, both % 2 == 1)


def beside_calm(c: Canvas, drawing: Drawing) -> Drawing:
    """Cover a part with calm sea, bare glass or a flat fill, which says nothing of the rest."""
    along = c.turned(c.between(0, 7) * c.chance(0.7), *c.warped(80, c.scale(0.001, 0.3)))[0]
    calm = along > np.quantile(along[::4, ::4], c.between(0.3, 0.9))
    level, spread = drawing.pixels.mean(axis=(0, 1)), drawing.pixels.std(axis=(0, 1))
    filling = level + spread * c.tint() * c.sign() * c.scale(1.5, 60)
    filling = filling + spread * c.noise(0)[..., None] * c.scale(0.003, 0.1) * c.chance(0.7)
    pixels = np.where(calm[..., None], filling, drawing.pixels)
    return Drawing(pixels, np.where(calm, -1, drawing.labels), drawing.is_object & ~calm)


def _coarse_band(c: Canvas, band: Array) -> Array:
    """A band of larger pixels, which may hold little but noise."""
    small = cv2.resize(band, (c.side // c.rng.choice([2, 3, 6]),) * 2, interpolation=cv2.INTER_AREA)
    small += c.rng.standard_normal(small.shape, np.float32) * small.std() * c.scale(0.05, 5)
    return cv2.resize(small, c.shape, interpolation=cv2.INTER_NEAREST)


def _compressed(pixels: Array, quality: int) -> Array:
    pixels = pixels.clip(max=np.median(pixels) + 12)  # The brightest objects are overexposed.
    levels = cv2.normalize(pixels, None, 0, 255, cv2.NORM_MINMAX)
    return as_jpeg(levels.reshape(pixels.shape).round(), quality)


def as_jpeg(levels: Array, quality: int) -> Array:
    stored = cv2.imencode(".jpg", levels.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(stored, cv2.IMREAD_UNCHANGED).reshape(levels.shape).astype(np.float32)
