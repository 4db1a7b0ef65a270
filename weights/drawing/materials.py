"""Materials and made things: precipitates, grains, piles of stones, and clean diagrams."""

import cv2
import numpy as np

from drawing import figures, sensors, shapes, textures
from drawing.canvas import Array, Canvas, Drawing, bell, blurred, depth, mixed, ramp
from drawing.textures import any_texture


def precipitates(c: Canvas) -> Drawing:
    """Lobed particles or pores in a matrix, whose etched edges glow in an electron microscope."""
    size = c.scale(15, 110)
    cells = shapes.voronoi(c, size, c.between(0.03, 0.2))
    margin = size * c.between(0.04, 0.16) * np.exp(0.4 * c.noise(size / 4))
    lobes = c.noise(size / c.between(3, 8)) * c.between(0, 0.5)
    inside = blurred(depth(cells) > margin, size / 18) + 0.3 * lobes.clip(max=0) > 0.55
    if c.chance(0.6):
        free = ~inside & (depth(inside) > 5)
        fine = shapes.scatter(c, c.scale(4, 11), c.scale(0.02, 0.2), where=free, clumping=0).labels
        inside |= fine > 0
    labels = cv2.connectedComponents(inside.astype(np.uint8), connectivity=4)[1]
    glow = bell(depth(inside), c.scale(1, 2 + size / 12)) * ~inside * np.exp(0.3 * c.noise(size))
    matrix = c.tinted(glow * c.scale(0.1, 1.5), 0.1) + any_texture(c, 3) * c.scale(0.01, 0.15)
    filling = c.tinted(c.each(labels, 0.7, 1.3)) * c.sign(0.25) * c.scale(0.25, 1.2)
    pixels = mixed(matrix, filling + any_texture(c, size / 8) * c.scale(0.01, 0.2), inside)
    return Drawing(sensors.recorded(c, pixels, c.scale(0.01, 0.25), blur=1.8), labels, inside)


def grains(c: Canvas) -> Drawing:
    """A polished metal or rock: flat crystals, with etched borders and scratches."""
    size = c.scale(12, 90)
    labels = shapes.voronoi(c, size, c.scale(0.005, 0.15), c.scale(1, 2))
    own = c.scale(0.05, 1)
    pixels = own * c.colours(labels.max() + 1)[labels]
    for _ in range(3):
        pixels += (c.each(labels) < 0.3)[..., None] * any_texture(c, size / 12) * own * 0.3
    etched = bell(depth(labels) + 0.4, c.scale(0.7, 2.5)) * ramp(c.noise(size / 2) + 1.2)
    pixels -= etched[..., None] * (c.between(0.4, 1.5) if own < 0.4 else c.between(0, 1))
    pixels += c.tinted(textures.spots(c, c.scale(1, 3))) * c.scale(0.01, 0.16)
    pixels = sensors.recorded(c, pixels, c.scale(0.01, 0.15))
    return Drawing(pixels, labels, np.ones(c.shape, bool))


def pile(c: Canvas) -> Drawing:
    """Stones, seeds or coins that lie on each other, lit from one side, with shadows between."""
    size = c.scale(12, 70)
    form = {"wobble": c.scale(0.01, 0.13), "squareness": c.between(1.4, 3), "variety": 0.3}
    stones = shapes.scatter(c, size, c.scale(0.2, 2.5), piled=True, **form)
    return _solids(c, stones.labels, size)


def things(c: Canvas) -> Drawing:
    """Plants from above, or a few seeds, fruits or parts, on soil or on a table."""
    size = c.scale(12, 70)
    if c.chance(0.5):
        return _solids(c, figures.rosettes(c, min(size, 45)).labels, size, ground=0.4)
    form = {"wobble": c.scale(0.02, 0.12), "oblong": c.between(0.1, 0.5), "clumping": 0.4}
    labels = shapes.scatter(c, 1.3 * size, c.scale(0.06, 0.5), **form).labels
    return _solids(c, labels, size, ground=0.1)


def _solids(c: Canvas, labels: Array, size: float, ground: float = 0.0) -> Drawing:
    """With a roughness for the `ground`, the solids are of one kind and cast shadows on it."""
    inside = labels > 0
    height = np.sqrt(np.minimum(depth(labels), size / 3) * size) * inside
    height += c.fractal(size / 10, size / 3, 1) * size * c.scale(0.005, 0.06)
    light = c.turned(c.between(0, 7), *np.gradient(blurred(height, 0.8)))[0].clip(-2, 2)
    colours = c.colours(labels.max() + 1) * c.scale(0.1, 0.6) + c.tint()
    colours[0] = c.colours(1) * 0.4 + c.between(-0.8, 0.5) + 2 * c.chance(0.15)
    if ground:
        hue = c.rng.normal(0, 0.6, c.bands) + c.sign() * c.between(0.4, 1.6)
        colours[1:] = colours[0] + hue + colours[1:] * c.scale(0.1, 0.6)
    pixels = colours[labels] + (light * inside * c.between(0.05, 0.4))[..., None]
    pixels += mixed(any_texture(c, 3), any_texture(c, size / 10), inside) * c.scale(0.03, 0.25)
    if ground:
        pixels += any_texture(c, size / 6) * ~inside[..., None] * ground * c.scale(0.1, 1)
        pixels += c.tinted(textures.veins(c, size / 14) * inside) * c.scale(0.02, 0.2)
        shadow = blurred(textures.shadow_of(c, inside, size * c.scale(0.05, 0.4)), size / 16)
        pixels -= (shadow * ~inside * c.between(0, 0.9))[..., None]
    above = cv2.dilate(labels.astype(np.float32), np.ones((3, 3)), iterations=1 + int(size / 20))
    darkness = c.between(0.05, 0.5) if ground else c.between(0.2, 0.9)
    pixels = mixed(pixels, -0.8, blurred(above > labels, 1 + size / 40) * darkness)
    return Drawing(sensors.recorded(c, pixels, c.scale(0.01, 0.1)), labels, inside)


def diagram(c: Canvas) -> Drawing:
    """Flat colours with sharp edges and little or no noise: maps, charts, print, test images."""
    size, kind = c.scale(10, 200), max(c.rng.integers(-2, 5), 0)
    if kind == 0:
        labels = shapes.writing(c)
    elif kind == 1:
        labels = shapes.scatter(c, size / 2, 0.3, wobble=0, squareness=c.scale(1, 12)).labels
    elif kind == 2:
        labels = ((c.y + c.between(0, 99)) // size * 50 + c.x // (size * c.scale(1, 4))).astype(int)
    else:
        labels = shapes.voronoi(c, size, 0.05) if kind == 3 else shapes.patches(c, size, 4)
    is_object = labels > 0 if kind < 2 else np.ones(c.shape, bool)
    pixels = c.colours(labels.max() + 1)[labels]
    if kind == 0 or (kind == 1 and c.chance(0.5)):
        pixels = c.tinted(is_object.astype(np.float32)) * c.sign()
    if kind == 0 or c.chance(0.3):
        pixels = sensors.recorded(c, pixels, c.scale(0.003, 0.15), blur=0.9)
    elif c.chance(0.6):
        pixels += c.rng.standard_normal(pixels.shape, np.float32) * c.scale(0.003, 0.5)
    return Drawing(pixels, labels, is_object)
