"""Slow, obvious float64 versions of the filters and groupings. They need only NumPy."""

import itertools
import math

import numpy as np

# position moves, references' positions are current, references' colours are current, iterates
PAPER_A = {
    "mode_finding": (True, False, False, True),
    "color_mean_shift": (True, False, True, True),
    "spatial_mean_shift": (True, True, False, True),
    "blurring_mean_shift": (True, True, True, True),
    "local_mode": (False, False, False, True),
    "anisotropic_diffusion": (False, False, True, True),
    "bilateral": (False, False, False, False),
    "joined_bilateral": (True, False, False, False),
}


def _near(positions, position, radius):
    return (abs(np.floor(positions + 0.5) - np.floor(position + 0.5)) <= radius).all(axis=1)


def _as_images(valid, colors, shifts):
    values, shift = (
        np.full((*valid.shape, colors.shape[1]), np.nan),
        np.zeros((*valid.shape, valid.ndim)),
    )
    values[valid], shift[valid] = colors, shifts
    return values, shift


def _per_axis(length, spacing):
    """A length in pixels of the finest axis, in pixels of each axis."""
    return length * np.min(spacing) / np.asarray(spacing)


def mean_shift(image, valid, name, hs, hr, kernel, max_iter=20, tol=0.1, in_place=False, spacing=1):
    """(..., C) values and (..., axes) shifts. Every point is compared with every other."""
    hs = _per_axis(hs, spacing)
    moves, current_positions, current_colors, iterates = PAPER_A[name]
    grid, original = np.argwhere(valid).astype(float), image[valid].astype(float)
    positions, colors = grid.copy(), original.copy()
    moving = np.ones(len(grid), bool)
    for _ in range(max_iter if iterates else 1):
        where = positions.copy() if current_positions else grid
        what = colors if in_place else colors.copy() if current_colors else original
        for i in np.flatnonzero(moving):
            near = _near(where, positions[i], np.ceil(hs))
            x, s = where[near], what[near]
            d = (((x - positions[i]) / hs) ** 2).sum(1) + (((s - colors[i]) / hr) ** 2).sum(1)
            weights = np.exp(-d / 2) if kernel == "gaussian" else (d <= 1 + 1e-12) * 1.0
            position, color = positions[i], colors[i]
            if weights.sum() > 0:
                position = weights @ x / weights.sum() if moves else position
                color = weights @ s / weights.sum()
            step = (((position - positions[i]) / hs) ** 2).sum()
            step += (((color - colors[i]) / hr) ** 2).sum()
            positions[i], colors[i], moving[i] = position, color, math.sqrt(step) >= tol
    return _as_images(valid, colors, positions - grid)


def max_likelihood(image, valid, hs, hr, volume, max_iter=20, tol=0.1, rounds=6, spacing=1):
    hs = _per_axis(hs, spacing)
    grid, colors = np.argwhere(valid).astype(float), image[valid].astype(float)
    clutter = (2 * math.pi * hr**2) ** (colors.shape[1] / 2) / volume
    radius = np.ceil(hs * math.sqrt(math.log(1 + 99 / clutter)))

    def weigh(position, color):
        near = _near(grid, position, radius)
        p = np.exp(-(((grid[near] - position) / hs) ** 2).sum(1))
        return near, p, np.exp(-((colors[near] - color) ** 2).sum(1) / hr**2)

    for _ in range(rounds):
        centres, likeliest = grid.copy(), colors.copy()
        for i in range(len(grid)):
            for _ in range(max_iter):
                near, p, g = weigh(centres[i], colors[i])
                before, centres[i] = centres[i].copy(), (p * g) @ grid[near] / (p * g).sum()
                if np.linalg.norm((centres[i] - before) / hs) < tol:
                    break
            for _ in range(max_iter):
                near, p, g = weigh(centres[i], likeliest[i])
                weights = p * g / (p * g + clutter * (1 - p))
                before, likeliest[i] = likeliest[i].copy(), weights @ colors[near] / weights.sum()
                if np.linalg.norm(likeliest[i] - before) < tol * hr:
                    break
        change, colors = np.linalg.norm(likeliest - colors, axis=1).max(), likeliest
        if change < tol * hr:
            break
    return _as_images(valid, colors, centres - grid)


def share_agreeing(values, shift, expected, hr):
    """The share of pixels within 1/1000 of a bandwidth, and 0.01 pixel, of the expected ones.

    Not the largest error: a rounding tie at the rim of a window sends a point elsewhere.
    """
    valid = ~np.isnan(expected[0][..., 0])
    close = (abs(values - expected[0]) / hr < 1e-3).all(-1)
    return (close & (abs(shift - expected[1]) < 0.01).all(-1))[valid].mean()


def edges(features, valid, connectivity):
    """(weight, pixel, neighbour) in rising order, ties in raster order."""
    steps = np.array(list(itertools.product((-1, 0, 1), repeat=valid.ndim)))
    steps = steps[abs(steps).sum(axis=1) <= connectivity]
    number = {tuple(at): np.ravel_multi_index(at, valid.shape) for at in np.argwhere(valid)}
    found = []
    for here in number:
        for there in map(tuple, here + steps):
            if there > here and there in number:
                change = features[here].astype(float) - features[there]
                found.append((math.sqrt(change @ change), number[here], number[there]))
    return sorted(found)


def group(features, valid, connectivity, min_size, threshold=None, k=None):
    """Components under a threshold, or Felzenszwalb and Huttenlocher's grouping with k."""
    region, inner = np.arange(valid.size), np.zeros(valid.size)
    ordered = edges(features, valid, connectivity)

    def size(one):
        return (region == one).sum()

    for weight, pixel, neighbour in ordered:
        one, other = region[pixel], region[neighbour]
        limit = threshold if k is None else min(inner[r] + k / size(r) for r in (one, other))
        if one != other and weight < limit:
            region[region == other], inner[one] = one, weight
    for _, pixel, neighbour in ordered:
        one, other = region[pixel], region[neighbour]
        if min(size(one), size(other)) < min_size:
            region[region == other] = one
    numbers = {}
    labels = np.zeros(valid.shape, np.int32)
    labels[valid] = [numbers.setdefault(r, len(numbers) + 1) for r in region[valid.ravel()]]
    return labels


def blur(image, valid, sigma, spacing=1):
    sigmas = np.broadcast_to(_per_axis(sigma, spacing), valid.ndim)
    radii = (4 * sigmas + 0.5).astype(int)
    margin = [(radius, radius) for radius in radii]
    values = np.pad(np.where(valid[..., None], image, 0), (*margin, (0, 0)), "symmetric")
    there = np.pad(valid, margin, "symmetric")
    offsets = np.moveaxis(np.indices(2 * radii + 1), 0, -1) - radii
    bell = np.exp(-0.5 * ((offsets / sigmas) ** 2).sum(axis=-1))
    result = np.zeros(image.shape)
    for at in np.argwhere(valid):
        window = tuple(map(slice, at, at + bell.shape))
        weights = bell * there[window]
        result[tuple(at)] = np.tensordot(weights, values[window], valid.ndim) / weights.sum()
    return result
