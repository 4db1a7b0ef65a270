"""The length of a region's outline, or in a volume the area of its surface.

By Crofton's formula, either is proportional to how often straight lines of all directions cross it.
The lines here are those through the pixels, and `exits` is as in `RegionSums`. `sizes` has the
(N, D) sides of each region's pixels.
"""

from functools import cache

import numpy as np

from shiftseg.arrays import Array
from shiftseg.regions.statistics import directions

_SAMPLED_DIRECTIONS = 20_000


def outline(exits: Array, sizes: Array) -> Array:
    """The best estimate of the true perimeter or surface.

    In a plane, Crofton's is 5% short for an edge along an axis or a diagonal of the pixels. The
    length of the chain of steps between pixels is exact there. So the two are blended, and the
    chain weighs more as its steps get closer to being all straight or all diagonal.
    """
    estimate = crofton(exits, sizes)
    if sizes.shape[1] == 3:
        return estimate
    across, down_left, down, down_right = exits.T
    slanted = np.minimum(2 * (across + down) - down_left - down_right, 2 * np.minimum(across, down))
    straight = (2 * across - slanted) * sizes[:, 0] + (2 * down - slanted) * sizes[:, 1]
    diagonal = slanted * np.hypot(*sizes.T)
    chain = straight + diagonal
    return np.asarray(estimate + (chain - estimate) * ((straight - diagonal) / chain) ** 2)


def crofton(exits: Array, sizes: Array) -> Array:
    """Crofton's estimate of the perimeter or surface."""
    lines = directions(sizes.shape[1]) * sizes[:, None]
    # The crossings, times the spacing of their lines, give the size of the region's projection.
    widths = exits * sizes.prod(axis=1)[:, None] / np.linalg.norm(lines, axis=2)
    if sizes.shape[1] == 2:
        slope = np.arctan2(*sizes.T)
        angles = np.broadcast_arrays(slope, np.pi / 4, np.pi / 2 - slope, np.pi / 4)
        return np.asarray((widths * np.column_stack(angles)).sum(axis=1))
    return np.asarray(4 * widths @ _shares_of_sphere(*sizes[0])) if len(sizes) else np.zeros(0)


def stairs(exits: Array, sizes: Array) -> Array:
    """The size of all the pixels' sides around a region."""
    along_axes = exits[:, np.abs(directions(sizes.shape[1])).sum(axis=1) == 1][:, ::-1]
    return np.asarray(2 * (along_axes / sizes).sum(axis=1) * sizes.prod(axis=1))


@cache
def _shares_of_sphere(*sizes: float) -> Array:
    """The share of the sphere that is nearest to each of `directions`, for voxels of this size."""
    lines = directions(3) * sizes
    steps = np.arange(_SAMPLED_DIRECTIONS) + 0.5  # A Fibonacci lattice covers a hemisphere evenly.
    height, turn = steps / _SAMPLED_DIRECTIONS, steps * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    samples = np.column_stack([height, radius * np.cos(turn), radius * np.sin(turn)])
    nearest = np.abs(samples @ lines.T / np.linalg.norm(lines, axis=1)).argmax(axis=1)
    return np.bincount(nearest, minlength=len(lines)) / _SAMPLED_DIRECTIONS
