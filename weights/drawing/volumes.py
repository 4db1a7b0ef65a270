"""Drawn stacks: nuclei from sparse to packed, cells within membranes, grains, fibres and pores.

Thick ones are drawn at twice as many depths as they have slices. They are blurred more in depth
than across, and may be hazy, fade with depth, and have few photons.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from drawing.canvas import Array, Canvas, bell

_VOXELS = 200_000


class Stack(NamedTuple):
    voxels: Array
    labels: Array
    is_object: Array
    spacing: float
    """Between slices, in pixels."""
    kind: str


class Space:
    """A box that is several objects of about `size` pixels deep and wide."""

    def __init__(self, c: Canvas, size: float, spacing: float) -> None:
        self.c, self.size, self.every = c, size, 1 + (spacing > 1.5)
        slices = int(np.clip(size * c.between(1.5, 3.5) / spacing, 6, 44))
        side = min(int(np.sqrt(_VOXELS / slices)), int(7 * size))
        self.shape = slices * self.every, side, side
        self.steps = np.array([spacing / self.every, 1, 1])
        self.extent = self.shape * self.steps

    def blurred(self, field: Array, sigma: float | Array) -> Array:
        return ndimage.gaussian_filter(field.astype("f4"), sigma / self.steps, truncate=2.5)

    def haze(self, signal: Array) -> Array:
        """Light from out of focus, which spreads farthest in depth."""
        reach = self.size * np.array([self.c.between(0.7, 1.8), 0.7, 0.7]) / self.steps
        sides = 2 * (reach / 2).astype(int) + 1
        return ndimage.uniform_filter(ndimage.uniform_filter(signal.astype("f4"), sides), sides)

    def noise(self, grain: float) -> Array:
        field = self.c.rng.standard_normal(self.shape, "f4")
        if grain < 4:
            field = self.blurred(field, 0.55 * grain)
        else:
            field = field[*(slice(int(n / grain) + 2) for n in self.extent)]
            for axis, length in enumerate(self.shape):
                mixing = ndimage.zoom(np.eye(n := field.shape[axis], dtype="f4"), (length / n, 1))
                field = np.moveaxis(np.tensordot(mixing, field, (1, axis)), 0, axis)
        return field / field.std()

    def places(self, bend: float) -> Array:
        """(..., 3) positions, bent by this share of an object's size."""
        straight = np.moveaxis(np.indices(self.shape, "f4"), 0, -1) * self.steps.astype("f4")
        return straight + np.stack([self.noise(self.size * 0.6) for _ in range(3)], -1) * (
            bend * self.size
        )

    def rim(self, labels: Array, width: float) -> Array:
        """About 1 on boundaries, and fading over this width."""
        beside = ndimage.maximum_filter(labels, 2) != ndimage.minimum_filter(labels, 2)
        near = self.blurred(beside, width)
        return np.minimum(near / (np.median(near[beside]) if beside.any() else 1), 1.3)


def ellipsoids(s: Space, size: float, cover: float, oblong: float) -> tuple[Array, Array]:
    """Labels of bodies that press on each other, and from 0 to 1 how far out each voxel is."""
    c, places = s.c, s.places(s.c.scale(0.01, 0.07) * size / s.size)
    labels, radius = np.zeros(s.shape, np.int32), np.ones(s.shape, "f4")
    count = int(np.clip(cover * s.extent.prod() / (0.52 * size**3), 1, 700))
    gap, clumping, variety = c.between(0.68, 1.0), c.between(0, 0.8), c.scale(0.05, 0.3)
    placed = np.empty((0, 4))
    for _ in range(12 * count):
        reach, centre = size / 2 * c.rng.lognormal(0, variety), c.rng.uniform(0, s.extent)
        if len(placed) and c.chance(clumping):
            other, way = c.rng.choice(placed), c.rng.normal(size=3)
            centre = other[:3] + way / np.linalg.norm(way) * (other[3] + reach) * gap * 1.05
        apart = np.linalg.norm(placed[:, :3] - centre, axis=1)
        if (apart < gap * (placed[:, 3] + reach)).any() or (
            centre.clip(0, s.extent) != centre
        ).any():
            continue
        placed = np.vstack([placed, (*centre, reach)])
        axes = reach * np.exp(oblong * np.array([1, -0.5, -0.5]) + c.rng.normal(0, 0.08, 3))
        corners = np.array([centre - 1.3 * axes.max(), centre + 1.3 * axes.max()]) / s.steps
        near = tuple(map(slice, corners[0].clip(0).astype(int), corners[1].astype(int) + 2))
        turned = (places[near] - centre) @ Rotation.random(rng=c.rng).as_matrix() / axes
        own = np.sqrt((turned * turned).sum(axis=-1))
        inside = own < radius[near]
        labels[near][inside], radius[near][inside] = len(placed), own[inside]
        if len(placed) == count:
            break
    return labels, radius


def nuclei(s: Space) -> tuple[Array, Array, Array]:
    c, is_rods = s.c, s.c.chance(0.1)
    cover = c.scale(0.02, 0.3) if is_rods or c.chance(0.45) else c.between(0.3, 1.1)
    labels, radius = ellipsoids(
        s, s.size, cover, c.between(0.6, 1.5) if is_rods else c.scale(0.03, 0.4)
    )
    inside = labels > 0
    signal = inside * np.exp(c.each(labels, -1, 1) * c.scale(0.1, 0.9))
    signal *= np.exp(s.noise(max(1, s.size / c.between(4, 12))) * c.scale(0.03, 0.5))
    if c.chance(0.15):  # The stain is strongest at the envelope.
        signal *= 1 - c.between(0.3, 0.8) * (1 - radius**4)
    else:
        signal *= (1.02 - radius**2) ** c.scale(0.02, 0.4)
        signal *= 1 - c.between(0, 0.7) * s.rim(labels, 0.5 + s.size / 40).clip(max=1)
    if c.chance(0.4):  # nucleoli
        signal *= 1 + bell(radius, c.between(0.2, 0.5)) * c.between(-0.95, 1)
    if c.chance(0.5):  # The tissue between them glows unevenly.
        glow = np.exp(0.5 * s.noise(s.size * c.scale(0.25, 1.5))) * c.scale(0.03, 0.2)
        signal += glow * ~inside
    signal += s.haze(signal) * c.scale(0.03, 1)
    return signal * c.sign(0.85), labels, inside


def mosaic(s: Space) -> Array:
    """Labels of cells that fill the space. Some have branches, and some are far larger."""
    c, has_giants = s.c, s.c.chance(0.5)
    count = 3 + int(s.extent.prod() / s.size**3 * (1 + 2 * has_giants))
    seeds = c.rng.uniform(0, s.extent, (count, 3))
    squeeze = Rotation.random(rng=c.rng).as_matrix() / (c.scale(1, 5), 1, 1)
    tree = KDTree(seeds @ squeeze)
    nearest = tree.query(s.places(c.between(0.02, 0.13)) @ squeeze)[1]
    partner = tree.query(seeds @ squeeze, 2)[1][:, 1]
    labels = 1 + np.where(c.rng.random(count) < c.between(0, 0.5), partner, range(count))[nearest]
    if has_giants:
        giants = ellipsoids(s, s.size * c.between(1.1, 1.8), c.between(0.3, 0.9), 0.4)[0]
        labels = np.where(giants > 0, giants + count, labels)
    return labels


def membranes(s: Space) -> tuple[Array, Array, Array]:
    c, labels = s.c, mosaic(s)
    signal = s.rim(labels, c.scale(0.5, 0.8 + s.size / 25))
    signal *= (1 + c.between(0.1, 0.35) * s.noise(s.size / 4)).clip(0.1)
    signal += c.each(labels) ** 2 * c.scale(0.05, 0.4) + s.noise(2) * c.scale(0.02, 0.15)
    if is_electron := c.chance(0.65):
        free = s.rim(labels, 1.5) < 0.3
        bodies = ellipsoids(s, s.size * c.scale(0.2, 0.7), c.scale(0.02, 0.2), 0.3)[0]
        # An organelle lies within one cell, and may be as dark as a membrane or have its own.
        hosts = ndimage.median(labels, bodies, np.arange(bodies.max() + 1))
        bodies *= free & (labels == hosts[bodies])
        signal += (bodies > 0) * c.each(bodies, -0.1, 0.9) + s.rim(bodies, 0.7) * c.between(0, 0.7)
        vesicles = (s.noise(c.between(1.5, 3)) > 0.7) & (s.noise(s.size) > c.between(0, 1.5))
        signal += vesicles * free * c.between(0.1, 0.6)
    else:
        signal += s.haze(signal) * c.scale(0.05, 1)
    is_cell = labels > 0
    if not is_electron and c.chance(0.4):  # The tissue ends, and no wall stands outside it.
        outside = np.bincount(labels.ravel(), s.noise(3 * s.size).ravel() - 0.3) > 0
        is_cell = ~outside[labels]
        signal *= s.blurred(is_cell, 1.5).clip(max=0.4) / 0.4
    return -signal if is_electron else signal, labels * is_cell, is_cell


def grains(s: Space) -> tuple[Array, Array, Array]:
    """Cells or crystals that differ in shade, with at most a faint line between them."""
    c, labels = s.c, mosaic(s)
    signal = 1.5 * c.each(labels) + s.rim(labels, 0.7) * c.between(-0.4, 0.1)
    return signal + s.noise(c.scale(1, 4)) * c.scale(0.01, 0.08), labels, labels > 0


def fibres(s: Space) -> tuple[Array, Array, Array]:
    """Winding tubes that run right through the stack, side by side or in all directions."""
    c, places = s.c, s.places(s.c.scale(0.02, 0.25))
    labels, radius = np.zeros(s.shape, np.int32), np.ones(s.shape, "f4")
    common = c.rng.normal(size=3) * c.scale(0.1, 10)
    for label in range(1, c.rng.integers(3, 14)):
        way = (common + c.rng.normal(size=3)).astype("f4")
        offsets = places - c.rng.uniform(0, s.extent).astype("f4")
        squares = np.einsum("...i,...i", offsets, offsets) - (offsets @ way) ** 2 / (way @ way)
        own = np.sqrt(abs(squares)) / max(s.size * c.between(0.15, 0.4), 2)
        if not labels[own < 0.7].any():
            labels[own < radius], radius = label, np.minimum(own, radius)
    signal = (labels > 0) * c.each(labels, 0.5, 1.3) * (1.02 - radius**2) ** c.scale(0.02, 0.4)
    return signal * c.sign(0.7), labels, labels > 0


def pores(s: Space) -> tuple[Array, Array, Array]:
    inside = s.noise(s.size * 0.8) + 0.2 * s.noise(s.size / 3) > s.c.between(0.9, 1.6)
    signal = inside + s.noise(2) * s.c.scale(0.02, 0.15)
    return signal * s.c.sign(0.3), ndimage.label(inside)[0], inside


def phantom(c: Canvas) -> Stack:
    """Flat boxes and balls with sharp edges and little or no noise. The volume may be tiny."""
    shape = np.array([c.scale(8, 48) for _ in range(3)]).astype(int)
    labels, places = np.zeros(shape, np.int32), np.moveaxis(np.indices(shape), 0, -1)
    for label in range(1, c.rng.integers(2, 7)):
        offsets = (places - c.rng.uniform(0, shape)) / (3 + c.rng.uniform(0.1, 0.5, 3) * shape)
        labels[np.linalg.norm(offsets, 2 if c.chance(0.4) else np.inf, axis=-1) < 1] = label
    shades = np.append(0, 1 + c.rng.permutation(6)) * c.sign()
    voxels = shades[labels] + c.rng.normal(0, c.scale(0.01, 0.3) * c.chance(0.5), shape)
    spacing = 1.0 if c.chance(0.7) else c.scale(1, 8)
    return Stack(voxels.astype("f4"), labels, labels > 0, spacing, "phantom")


KINDS = {nuclei: 0.55, membranes: 0.28, grains: 0.05, fibres: 0.06, pores: 0.06}


def draw_stack(rng: np.random.Generator) -> Stack:
    c = Canvas(rng, 1, 1)
    if c.chance(0.2):
        return phantom(c)
    kind = list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))]
    size = c.scale(8, 36) if c.chance(0.85) else c.scale(36, 90)
    size = c.scale(15, 45) if kind in (membranes, grains) else size
    spacing = 1.0 if c.chance(0.35) else c.scale(1.2, min(10, size / 2.2))
    s = Space(c, size, spacing)
    signal, labels, is_object = kind(s)
    # Walls vanish in a blur that bodies outlast.
    widest = size / (4 if kind is nuclei else 7)
    across = c.scale(0.4 if c.chance(0.6) else widest / 5, min(0.5 + 0.45 * widest, 4))
    deep = min(across * c.scale(1, 5 if kind is nuclei else 3), widest) + 0.25 * (spacing - 1)
    signal = s.blurred(signal, np.array([deep, across, across]))
    signal += s.noise(max(4, 2 * size)) * c.scale(0.005, 0.1)
    if c.chance(0.4):
        signal *= np.exp(np.linspace(0, -c.between(0.3, 1.5), len(signal)))[:, None, None]
    signal = signal[:: s.every]
    grain = rng.standard_normal(signal.shape, "f4")
    if c.chance(0.25):  # Resampling and reconstruction make neighbours' noise alike.
        grain = 1.5 * ndimage.gaussian_filter(grain, (0, *[c.between(0.5, 0.9)] * 2))
    grain *= np.sqrt(abs(signal) + 0.1) * 1.3 if c.chance(0.6) else 1
    most = min(0.7, size / 30) if kind is nuclei else min(0.3, size / 70)
    signal = signal + grain * c.scale(most / 4 if c.chance(0.4) else 0.02, most)
    if c.chance(0.3):  # Each slice has a brightness of its own.
        signal *= rng.lognormal(0, 0.04, (len(signal), 1, 1))
    # An array comes without its spacing, and a file does not always state it.
    stated = 1.0 if spacing < 4 and c.chance(0.45) else spacing
    labels, is_object = labels[:: s.every].astype("i2"), is_object[:: s.every]
    return Stack(signal.astype("f4"), labels, is_object, stated, kind.__name__)
