"""The shapes of regions, from sums that add across tiles.

Lengths of outlines follow Crofton's formula: a curve's length, or a surface's area, is proportional
to how often straight lines of all directions cross it. The lines are those through the pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from shiftseg.arrays import Array
from shiftseg.regions.statistics import ByLabel, RegionSums, Runs
from shiftseg.regions.tallies import Tally

_SAMPLED_DIRECTIONS = 20_000


@dataclass(frozen=True)
class ShapeSums(ByLabel):
    """The moments of regions, and how often lines leave them.

    Offsets count from the corner of the row's own box. The sums are then whole numbers that floats
    hold exactly, so a symmetric region has the same orientation however it was cut into tiles.
    """

    size: Array
    corner: Array
    offsets: Array
    """(N, D) sums of the pixels' offsets."""
    products: Array
    """(N, D, D) sums of the products of their offsets."""
    exits: Array
    """For each of `_directions`, how many of the pixels have their next one outside the region."""

    @classmethod
    def of(cls, frame: Array, runs: Runs, corners: Array) -> Self:
        """A row for each run inside a frame. `corners` has their first pixels' indices."""
        size = runs.lengths.astype(np.float64)
        offsets, products = np.zeros(corners.shape), np.zeros((*corners.shape, frame.ndim))
        offsets[:, -1] = size * (size - 1) / 2
        products[:, -1, -1] = size * (size - 1) * (2 * size - 1) / 6
        exits = [runs.exits(frame, way) for way in _directions(frame.ndim)]
        label = runs.labels.astype(np.int64)
        return cls(label, size, corners, offsets, products, np.column_stack(exits))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Add up `parts`, to one row for each label but 0, in rising order."""
        rows, starts, repeats = cls.gathered(parts)
        corner = np.minimum.reduceat(rows.corner, starts)
        move = rows.corner - np.repeat(corner, repeats, axis=0)
        offsets = rows.offsets + rows.size[:, None] * move
        products = rows.products + _outer(move, offsets) + _outer(rows.offsets, move)
        size, offsets, products, exits = (
            np.add.reduceat(each, starts) for each in (rows.size, offsets, products, rows.exits)
        )
        return cls(rows.label[starts], size, corner, offsets, products, exits)

    def covariance(self, sizes: Array) -> Array:
        """(N, D, D), of the pixels' centres, if a region's pixels have these (N, D) sizes."""
        count = self.size[:, None, None]
        scatter = count * self.products - _outer(self.offsets, self.offsets)
        return np.asarray(scatter / count**2 * _outer(sizes, sizes))

    def outline(self, sizes: Array) -> Array:
        """Crofton's perimeter, or in a volume his surface."""
        lines = _directions(sizes.shape[1]) * sizes[:, None]
        # Lines of one direction are this far apart, so the sum is a width, or a shadow's area.
        widths = self.exits * sizes.prod(axis=1)[:, None] / np.linalg.norm(lines, axis=2)
        if sizes.shape[1] == 2:
            slope = np.arctan2(*sizes.T)
            angles = np.broadcast_arrays(slope, np.pi / 4, np.pi / 2 - slope, np.pi / 4)
            return np.asarray((widths * np.column_stack(angles)).sum(axis=1))
        return np.asarray(4 * widths @ _shares_of_sphere(*sizes[0])) if len(sizes) else self.size


def row_reaches(runs: RegionSums) -> Tally:
    """For each label and row of a plane, its last column and minus its first."""
    kept = runs.label != 0
    reach = np.column_stack([runs.last[kept, 1], -runs.first[kept, 1]])
    return Tally.joined([Tally(runs.label[kept], runs.first[kept, 0], reach, np.maximum)])


def shape_measures(
    sums: RegionSums, shape: ShapeSums, reaches: Tally | None, sizes: Array
) -> dict[str, tuple[Array, int]]:
    """Each measure by its name, with the power of length that it has. `sizes` is (N, D)."""
    dimensions = sizes.shape[1]
    content, outline = sums.size * sizes.prod(axis=1), shape.outline(sizes)
    covariance = shape.covariance(sizes)
    least, most = _extreme_variances(covariance)
    # Each pixel counts as a small box here, so that a line of pixels has a width.
    narrow, long = _extreme_variances(covariance + np.eye(dimensions) * sizes[:, None] ** 2 / 12)
    shared = {
        "elongation": (np.sqrt(long / narrow), 0),
        # These are the axes of the ellipse, or ellipsoid, that has the same covariance.
        "axis_major_length": (2 * np.sqrt((dimensions + 2) * most), 1),
        "axis_minor_length": (2 * np.sqrt((dimensions + 2) * least), 1),
        "equivalent_diameter": ((2 * dimensions * content / np.pi) ** (1 / dimensions), 1),
        "extent": (sums.size / (sums.last - sums.first + 1).prod(axis=1), 0),
    }
    # On a few pixels Crofton's estimate is short, and would make a region rounder than a ball.
    if reaches is None:
        sphericity = np.minimum(np.cbrt(36 * np.pi * content**2) / outline, 1)
        return {"surface_crofton": (outline, 2), "sphericity": (sphericity, 0), **shared}
    from shiftseg.regions.hulls import measure_hulls

    spans, sizes = reaches.spans(sums.label), np.array(sizes, order="C")
    convex, feret = measure_hulls(reaches.key, reaches.amount, *spans, sizes)
    mixed, excess = covariance[:, 0, 1], covariance[:, 0, 0] - covariance[:, 1, 1]
    # A region without a longer axis gets scikit-image's angle.
    angle = np.where((mixed == 0) & (excess == 0), -np.pi / 4, np.arctan2(2 * mixed, excess) / 2)
    return {
        "perimeter_crofton": (outline, 1),
        "circularity": (np.minimum(4 * np.pi * content / outline**2, 1), 0),
        **shared,
        "eccentricity": (np.sqrt((most - least) / np.where(most == 0, 1, most)), 0),
        "orientation": (angle, 0),
        "solidity": (sums.size / convex, 0),
        "feret_diameter_max": (feret, 1),
    }


def _extreme_variances(covariance: Array) -> tuple[Array, Array]:
    """The least and the greatest eigenvalues. They are NaN where a pixel's size is unknown."""
    values = np.linalg.eigvalsh(np.nan_to_num(covariance)).clip(min=0)
    values[np.isnan(covariance[:, 0, 0])] = np.nan
    return values[:, 0], values[:, -1]


@cache
def _directions(dimensions: int) -> Array:
    """The offsets to half of a pixel's neighbours, with one of each opposite pair."""
    return np.array([*product((-1, 0, 1), repeat=dimensions)][3**dimensions // 2 + 1 :])


@cache
def _shares_of_sphere(*sizes: float) -> Array:
    """For each of `_directions` among voxels of this size, the share of all that are nearest it."""
    lines = _directions(3) * sizes
    steps = np.arange(_SAMPLED_DIRECTIONS) + 0.5  # A Fibonacci lattice covers a hemisphere evenly.
    height, turn = steps / _SAMPLED_DIRECTIONS, steps * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    samples = np.column_stack([height, radius * np.cos(turn), radius * np.sin(turn)])
    nearest = np.abs(samples @ lines.T / np.linalg.norm(lines, axis=1)).argmax(axis=1)
    return np.bincount(nearest, minlength=len(lines)) / _SAMPLED_DIRECTIONS


def _outer(first: Array, second: Array) -> Array:
    return np.asarray(first[:, :, None] * second[:, None])
