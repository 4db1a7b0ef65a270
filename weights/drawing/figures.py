"""Objects that are not round: rods, worms, branched cells, rings, colonies and leaves."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt, maximum

from drawing import shapes
from drawing.canvas import Array, Canvas, depth
from drawing.shapes import Objects

Stroke = tuple[Array, Array]
"""(n, 2) points as (x, y), and the radius at each."""


def _path(c: Canvas, start: Array, angle: float, length: float, bend: float) -> Array:
    along = np.linspace(0, 1, max(4, int(length / 3)))
    waves = np.sin(along * c.between(1, 9) + c.between(0, 7)) + along * c.between(-1, 1)
    angles = angle + bend * waves
    steps = np.column_stack([np.cos(angles), np.sin(angles)]) * length / len(along)
    return start + np.cumsum(steps, axis=0) - steps[0]


def _painted(c: Canvas, figure: list[Stroke]) -> Array:
    ink = np.zeros(c.shape, np.uint8)
    for points, radii in figure:
        ends = np.rint(points).astype(int).tolist()
        for start, stop, radius in zip(ends, ends[1:], radii, strict=False):
            cv2.line(ink, start, stop, 1, max(2, round(2 * radius - 1)))
    return ink > 0


def of_labels(labels: Array) -> Objects:
    inward = depth(labels) + 0.5
    deepest = np.maximum(maximum(inward, labels, np.arange(labels.max() + 1)), 1)
    radius = np.where(labels > 0, 1 - inward / (deepest[labels] + 0.2), 1).astype(np.float32)
    return Objects(labels, radius, radius)


def _placed(c: Canvas, count: int, figure: Callable[[Array], list[Stroke]]) -> Objects:
    """Up to so many figures, which may touch but hardly cover each other."""
    labels = np.zeros(c.shape, np.int32)
    for label in range(1, min(count, 120) + 1):
        ink = _painted(c, figure(c.rng.uniform(0, c.side, 2)))
        free = (ink & (labels == 0)).astype(np.uint8)
        if free.sum() > 0.88 * ink.sum() and cv2.connectedComponents(free)[0] == 2:
            labels[free > 0] = label
    return of_labels(labels)


def strands(c: Canvas, width: float) -> Objects:
    """Rods, worms or fibres."""
    length, bend = min(width * c.scale(2.5, 50), 300), c.scale(0.02, 1) * c.chance(0.7)
    taper, heading = c.between(0.1, 0.6) * c.chance(0.4), c.between(0, 7)
    scatter = 9 if c.chance(0.75) else 0.1

    def strand(start: Array) -> list[Stroke]:
        points = _path(c, start, c.rng.normal(heading, scatter), length * c.scale(0.6, 1.5), bend)
        profile = np.sin(np.linspace(0.15, 3, len(points))) ** taper
        return [(points, profile * width / 2 * c.scale(0.85, 1.15))]

    return _placed(c, 2 + int(c.scale(0.04, 0.6) * c.side**2 / (length * width)), strand)


def branched(c: Canvas, size: float) -> Objects:
    """Bodies with arms, from stubby and spread to long and thin."""
    reach, thickness, taper = size * c.scale(0.7, 3.5), c.scale(0.12, 0.8), c.between(0, 0.95)
    most, bend = c.rng.integers(3, 9), c.scale(0.02, 0.6)

    def cell(centre: Array) -> list[Stroke]:
        radius, arms = size / 2 * c.scale(0.7, 1.3), c.rng.integers(2, most)
        figure = [(np.array([centre, centre + c.rng.normal(0, size / 5, 2)]), np.full(2, radius))]
        for angle in (
            c.between(0, 7) + 2 * np.pi * (np.arange(arms) + c.rng.random(arms) / 2) / arms
        ):
            points = _path(c, centre, angle, reach * c.scale(0.6, 1.4), bend)
            radii = 1.3 + radius * thickness * (1 - taper * np.linspace(0, 1, len(points)) ** 0.7)
            figure.append((points, radii))
            if c.chance(0.15):
                fork = len(points) // 2
                twig = _path(c, points[fork], angle + c.sign() * 0.8, reach / 2, bend)
                figure.append((twig, np.full(len(twig), 0.8 * radii[fork])))
        return figure

    return _placed(c, 3 + int(c.scale(0.1, 1.2) * c.side**2 / (reach * size * 2)), cell)


def rings(c: Canvas, size: float) -> Objects:
    """Their holes are ground."""
    discs = shapes.scatter(c, size, c.scale(0.05, 0.4), oblong=c.scale(0.02, 0.3), clumping=0.1)
    return of_labels(discs.labels * (discs.radius > c.between(0.4, min(0.85, 1 - 7 / size))))


def colony(c: Canvas, width: float) -> Objects:
    """Rods that lie side by side and end to end, in patches."""
    length = width * c.between(2.2, 5.5)
    grown = c.noise(c.scale(30, 120)) > c.between(-0.8, 1.2)
    heading = c.between(0, 7) + c.noise(length * c.between(1, 3)) * c.between(0.4, 1.2)
    cores, taken = np.zeros(c.shape, np.float32), np.zeros(c.shape, np.uint8)
    places, along = c.rng.permutation(np.argwhere(grown)), np.linspace(-0.5, 0.5, 9)[:, None]
    for label, place in enumerate(places[: int(25 * len(places) / length / width)], 1):
        if taken[*place]:
            continue
        angle, extent = (
            heading[*place] + c.rng.normal(0, 0.12),
            (length - width) * c.scale(0.5, 1.5),
        )
        points = np.rint(place + along * extent * np.array([np.cos(angle), np.sin(angle)]))
        points = points.clip(0, c.side - 1).astype(int)
        if not taken[*points.T].any():
            ends = points[[0, -1], ::-1].tolist()
            cv2.line(cores, *ends, label)
            cv2.line(taken, *ends, 1, round(1.6 * width))
    apart, nearest = cv2.distanceTransformWithLabels(
        (cores == 0).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    names = np.append(0, np.unique(cores[cores > 0], return_inverse=True)[1] + 1)
    radius = np.minimum(apart / (width * c.between(0.5, 0.62)), 1)
    return Objects(names[nearest.clip(max=len(names) - 1)] * (radius < 1), radius, radius)


def packed_colony(c: Canvas, width: float) -> Objects:
    """Rods that have grown until they press on each other, in rafts that each lie one way."""
    length = width * c.between(2.2, 5)
    rafts = shapes.voronoi(c, length * c.between(1, 3), 0.08)
    angle = c.between(0, 7) + c.each(rafts, -1, 1) * c.between(0.3, 1.5)
    y, x = c.warped(4 * length, c.between(0, 0.07))
    along, across = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)

    def numbered(parts: Array, coordinate: Array) -> Array:
        steps = np.floor(coordinate).astype(np.int64)
        return np.unique(parts * 4096 + steps, return_inverse=True)[1].reshape(c.shape)

    lanes = numbered(rafts, across / width)
    cells = numbered(lanes, along / (length * c.each(lanes, 0.7, 1.4)) + c.each(lanes))
    grown = c.noise(length * c.scale(0.9, 3.5)) - c.between(-0.8, 0.7)
    is_grown = np.bincount(cells.ravel(), grown.ravel()) > 0
    # Growing each cell back from its core rounds its ends, and leaves out slivers.
    cores = (depth(cells) + 0.5 >= 0.33 * width) & is_grown[cells]
    apart, nearest = distance_transform_edt(~cores, return_indices=True)
    return of_labels((cells[*nearest] + 1) * (apart < width * c.between(0.35, 0.48)))


def rosettes(c: Canvas, size: float) -> Objects:
    """Leaves or petals on stalks around a few centres, the young over the old."""
    labels, count = np.zeros(c.shape, np.int32), 0
    for centre in c.rng.uniform(20, c.side - 20, (1 + int((c.side / size / 4.5) ** 2), 2)):
        for turn, age in enumerate(np.linspace(1, 0.3, c.rng.integers(4, 14))):
            angle, length = 2.4 * turn + c.rng.normal(0, 0.2), size * age * c.between(1.8, 2.8)
            points = _path(c, centre, angle, length, 0.1)
            blade = np.linspace(-c.between(1.1, 3), 1, len(points))
            radii = 1.2 + size * age / 2 * np.sqrt((1 - blade**2).clip(0))
            count += 1
            labels[_painted(c, [(points, radii)])] = count
    return of_labels(labels)
