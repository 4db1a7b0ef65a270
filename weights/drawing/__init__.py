"""Drawn scenes with exact labels, from which the bundled scene rule learns.

Each family imitates a kind of image. Sizes, contrasts, textures, bands and noise are all random,
and range wider than in real images, so that the rule cannot rely on any one of them.
"""

from collections.abc import Callable

import cv2
import numpy as np

from drawing import cells, land, materials, sensors, surroundings
from drawing.canvas import Canvas, Drawing

cv2.setNumThreads(1)

Family = Callable[[Canvas], Drawing]

# Each family's share of the drawings, the side of its canvas, and the share that has one band.
FAMILIES = {
    land.farmland: (0.19, 256, 0.08),
    land.land_cover: (0.07, 384, 0.12),
    land.town: (0.04, 256, 0.12),
    land.suburb: (0.06, 256, 0.15),
    land.woodland: (0.03, 256, 0.08),
    land.terrain: (0.01, 256, 0.85),
    cells.objects_on_ground: (0.09, 256, 0.65),
    cells.spots: (0.05, 256, 0.65),
    cells.odd_shapes: (0.08, 256, 0.8),
    cells.silhouettes: (0.1, 256, 0.85),
    cells.bacteria: (0.08, 256, 0.9),
    cells.spread_cells: (0.035, 256, 0.8),
    cells.blank: (0.03, 256, 0.35),
    cells.stained_tissue: (0.14, 256, 0.06),
    cells.membranes: (0.1, 256, 0.88),
    materials.precipitates: (0.015, 256, 0.85),
    materials.grains: (0.025, 256, 0.5),
    materials.pile: (0.02, 256, 0.6),
    materials.things: (0.035, 256, 0.15),
    materials.diagram: (0.025, 256, 0.6),
}


def draw(family: Family, rng: np.random.Generator) -> Drawing:
    """One scene of a family, in a random number of bands."""
    _, side, grey_share = FAMILIES[family]
    choices = (
        [3] if family is cells.stained_tissue and rng.random() < 0.7 else [2, *[3] * 5, 4, 4, 6]
    )
    canvas = Canvas(rng, side, 1 if rng.random() < grey_share else int(rng.choice(choices)))
    drawing = family(canvas)
    if rng.random() < 0.12:
        drawing = sensors.enlarged(canvas, drawing)
    if family.__module__ == land.__name__ and rng.random() < 0.08:
        drawing = surroundings.clouded(canvas, drawing)
    if rng.random() < 0.06:
        drawing = surroundings.faded(canvas, drawing)
    if rng.random() < 0.06:
        return surroundings.framed(rng, drawing)
    is_coastal = rng.random() < (0.2 if family is land.farmland else 0.05)
    return sensors.beside_calm(canvas, drawing) if is_coastal else drawing
