"""Drawn scenes with exact labels, from which the bundled scene rule learns.

Each family imitates a kind of image. Sizes, contrasts, textures, bands and noise are all random,
and range wider than in real images, so that the rule cannot rely on any one of them.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from drawing import cells, land, materials, sensors, surroundings
from drawing.canvas import Canvas, Drawing

cv2.setNumThreads(1)

Family = Callable[[Canvas], Drawing]


class Usage(NamedTuple):
    """How a family is drawn."""

    share: float
    """Its share of all the drawings."""
    side: int
    """The side of its canvas."""
    grey_share: float
    """The share of its drawings that have one band."""


FAMILIES = {
    land.farmland: Usage(0.19, 256, 0.08),
    land.land_cover: Usage(0.07, 384, 0.12),
    land.town: Usage(0.04, 256, 0.12),
    land.suburb: Usage(0.06, 256, 0.15),
    land.woodland: Usage(0.03, 256, 0.08),
    land.terrain: Usage(0.01, 256, 0.85),
    cells.objects_on_ground: Usage(0.09, 256, 0.65),
    cells.spots: Usage(0.05, 256, 0.65),
    cells.odd_shapes: Usage(0.08, 256, 0.8),
    cells.silhouettes: Usage(0.1, 256, 0.85),
    cells.bacteria: Usage(0.08, 256, 0.9),
    cells.spread_cells: Usage(0.035, 256, 0.8),
    cells.blank: Usage(0.03, 256, 0.35),
    cells.stained_tissue: Usage(0.14, 256, 0.06),
    cells.membranes: Usage(0.1, 256, 0.88),
    materials.precipitates: Usage(0.015, 256, 0.85),
    materials.grains: Usage(0.025, 256, 0.5),
    materials.pile: Usage(0.02, 256, 0.6),
    materials.things: Usage(0.035, 256, 0.15),
    materials.diagram: Usage(0.025, 256, 0.6),
}


def any_family(rng: np.random.Generator) -> Family:
    """One of the families, each as often as its share says."""
    shares = np.array([usage.share for usage in FAMILIES.values()])
    return list(FAMILIES)[rng.choice(len(shares), p=shares / shares.sum())]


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
