"""Label images: mosaics that fill the canvas, and objects scattered on it."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import find_objects
from scipy.spatial import KDTree

from drawing.canvas import Array, Canvas, blurred, depth


def voronoi(c: Canvas, size: float, bend: float, stretch: float = 1.0) -> Array:
    """Cells of about `size` pixels, denser in some parts than in others."""
    count = max(2, round((c.side + 40) ** 2 / size**2))
    seeds = c.rng.uniform(-20, c.side + 20, (3 * count, 2))
    at = seeds.clip(0, c.side - 1).astype(int)
    density = np.exp(c.between(0, 1.3) * c.noise(2 * size))[at[:, 0], at[:, 1]].astype(float)
    seeds = seeds[c.rng.choice(len(seeds), count, replace=False, p=density / density.sum())]
    angle = c.between(0, np.pi)

    def placed(y: Array, x: Array) -> Array:
        along, across = c.turned(angle, y.ravel(), x.ravel())
        return np.column_stack([along / stretch, across])

    return KDTree(placed(*seeds.T)).query(placed(*c.warped(size, bend)))[1].reshape(c.shape)


def parcels(c: Canvas, size: float) -> Array:
    """Blocks of land, each divided again and again along its own two directions."""
    blocks = voronoi(c, size * c.between(2.5, 7), c.between(0, 0.05))
    y, x = (each.ravel() for each in c.warped(3 * size, c.scale(0.002, 0.05)))
    labels, count = np.zeros(c.side**2, np.int32), 0
    common, skew = c.between(0, np.pi) if c.chance(0.3) else None, c.scale(0.005, 0.2)
    for block in np.unique(blocks):
        angle = c.between(0, np.pi) if common is None else common
        aspect, area = c.scale(1, 6), size**2 * c.scale(0.4, 3)
        waiting = [np.flatnonzero(blocks == block)]
        while waiting:
            part = waiting.pop()
            if len(part) < max(30, area * c.scale(0.5, 4)):
                labels[part], count = count, count + 1
                continue
            along, across = c.turned(angle + c.rng.normal(0, skew), y[part], x[part])
            line = along if np.ptp(along) * aspect > np.ptp(across) else across
            first = line < line.min() + np.ptp(line) * c.between(0.25, 0.75)
            waiting += [part[first], part[~first]]
    return labels.reshape(c.shape)


def patches(c: Canvas, size: float, count: int) -> Array:
    """Natural patches of `count` classes, with ragged or smooth outlines."""
    finest, smoothness = max(1.5, size / c.scale(3, 25)), c.between(1.0, 1.6)
    fields = [c.fractal(finest, size, smoothness) + c.between(0, 1) for _ in range(count)]
    return np.argmax(fields, axis=0)


def ribbons(c: Canvas, spacing: float, width: float, bend: float) -> Array:
    """Where a network of roads or rivers runs."""
    blocks = parcels(c, spacing) if bend < 0.02 and c.chance(0.6) else voronoi(c, spacing, bend)
    if c.chance(0.5):  # joining some blocks leaves dead ends and long stretches
        blocks = c.rng.integers(0, 4, blocks.max() + 1)[blocks]
    return depth(blocks) < width / 2


def cells(c: Canvas, size: float) -> Array:
    """Packed cells of very unequal sizes, with rounded corners, as in a cut through tissue."""
    labels = voronoi(c, size * c.between(0.4, 0.8), c.between(0.05, 0.2), c.scale(1, 2.5))
    for larger, cover in ((0.6, 0.7), (c.between(1, 1.6), 0.6), (c.between(1.8, 3), 0.5)):
        form = {"wobble": c.between(0.05, 0.15), "oblong": c.between(0.15, 0.55)}
        plump = scatter(c, size * larger, c.between(0, cover), **form).labels
        labels = np.where(plump > 0, labels.max() + plump, labels)
    return rounded(labels, c.between(0.04, 0.09) * size)


def rounded(labels: Array, sigma: float) -> Array:
    """Give each pixel the label that is commonest around it, which removes slivers."""
    best, result, margin = np.zeros(labels.shape, np.float32), labels.copy(), int(2 * sigma) + 1
    for label, box in enumerate(find_objects(labels + 1)):
        if box:
            near = tuple(slice(max(s.start - margin, 0), s.stop + margin) for s in box)
            share = blurred(labels[near] == label, sigma)
            result[near][share > best[near]] = label
            np.maximum(best[near], share, out=best[near])
    return result


class Objects(NamedTuple):
    labels: Array
    """0 between the objects."""
    radius: Array
    """From 0 at an object's centre to 1 at its edge and beyond."""
    across: Array
    """The same, from -1 to 1 across an object."""


def scatter(
    c: Canvas,
    size: float,
    cover: float,
    *,
    wobble: float = 0.05,
    oblong: float = 0.25,
    squareness: float = 2.0,
    aligned: bool = False,
    clumping: float = 0.3,
    variety: float = 0.25,
    where: Array | None = None,
    piled: bool = False,
) -> Objects:
    """Ellipses or boxes of about `size` pixels, which press on each other or are `piled` up."""
    labels, radius = np.zeros(c.shape, np.int32), np.ones(c.shape, np.float32)
    across = np.zeros(c.shape, np.float32)
    y, x = c.warped(size, wobble) if wobble else (c.y, c.x)
    count = int(np.clip(cover * c.side**2 / (0.8 * size**2), 1, 900))
    placed, done = np.empty((count, 3)), 0
    heading = c.between(0, 7) + c.noise(c.side / 2) * c.between(0, 1) * (squareness < 4)
    gap = 0.3 if piled else c.between(0.65, 1.0)
    for _ in range(4 * count):
        reach, centre = size / 2 * np.exp(c.rng.normal(0, variety)), c.rng.uniform(0, c.side, 2)
        if done and c.chance(clumping):
            other, angle = placed[c.rng.integers(done)], c.between(0, 7)
            apart = (other[2] + reach) * c.between(gap, 1.1)
            centre = other[:2] + apart * np.array([np.cos(angle), np.sin(angle)])
        row, column = centre.clip(0, c.side - 1).astype(int)
        distances = np.hypot(*(placed[:done, :2] - centre).T)
        if (distances < gap * (placed[:done, 2] + reach)).any():
            continue
        if where is not None and not where[row, column]:
            continue
        placed[done], done = (*centre, reach), done + 1
        stretch = float(np.exp(oblong * abs(c.rng.normal(0.5, 0.7))))
        angle = heading[row, column] + c.rng.normal(0, 0.1) if aligned else c.between(0, 7)
        margin = int(1.6 * reach * stretch + 3 * wobble * size + 2)
        near = tuple(slice(max(at - margin, 0), at + margin) for at in (row, column))
        offsets = y[near] - y[row, column], x[near] - x[row, column]
        u, v = c.turned(angle, *offsets)
        u, v = u / float(reach * stretch), v * float(stretch / reach)
        own = (abs(u) ** squareness + abs(v) ** squareness) ** (1 / squareness)
        inside = own < (1 if piled else radius[near])
        labels[near][inside], radius[near][inside] = done, own[inside]
        across[near][inside] = v[inside]
        if done == count:
            break
    return Objects(labels, radius, across)


def lattice(c: Canvas, size: float, spread: float = 2.5) -> Objects:
    """Equal discs or squares in rows, like wells or printed spots."""
    pitch = size * c.between(1.05, spread)
    u, v = (each / pitch + 100 for each in c.turned(c.between(0, 7) * c.chance(0.5)))
    v = v + 0.5 * np.floor(u) * c.chance(0.3)
    du, dv = (abs(each % 1 - 0.5) * 2 * pitch / size for each in (u, v))
    radius = np.minimum(np.hypot(du, dv) if c.chance(0.75) else np.maximum(du, dv), 1)
    numbers = np.unique(np.floor(u) * 1000 + np.floor(v), return_inverse=True)[1].reshape(c.shape)
    return Objects(np.where(radius < 1, numbers + 1, 0), radius, dv)


def writing(c: Canvas) -> Array:
    """Lines of random letters, each connected piece of ink with a label of its own."""
    ink, height = np.zeros(c.shape, np.uint8), c.scale(0.4, 2.5)
    for baseline in range(10, c.side + 20, int(height * c.between(28, 45))):
        letters = "".join(c.rng.choice(list("abcdefghiklmnoprstuwyAEMRT0258     "), 70))
        cv2.putText(ink, letters, (-5, baseline), 0, height, 255, max(1, round(1.6 * height)))
    return cv2.connectedComponents((ink > 100).astype(np.uint8))[1]
