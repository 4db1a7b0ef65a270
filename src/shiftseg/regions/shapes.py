"""The shapes of regions, from sums that add across tiles."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.regions.outline_sizes import crofton, stairs
from shiftseg.regions.statistics import RegionSums
from shiftseg.regions.tallies import Tally


def row_reaches(runs: RegionSums) -> Tally:
    """For each label and each row of a plane, the last column and the negated first one.

    With the first negated, the maximum joins both ends across runs and tiles.
    """
    kept = runs.label != 0
    reach = np.column_stack([runs.last[kept, 1], -runs.first[kept, 1]])
    return Tally.joined([Tally(runs.label[kept], runs.first[kept, 0], reach, np.maximum)])


def shape_measures(
    sums: RegionSums, reaches: Tally | None, sizes: Array
) -> dict[str, tuple[Array, int]]:
    """Each measure by its name, with the power of its unit: 1 for a length, 2 for an area.

    `sizes` has the (N, D) sides of each region's pixels. `reaches` is None for a volume.
    """
    dimensions = sizes.shape[1]
    content, outline = sums.size * sizes.prod(axis=1), crofton(sums.exits, sizes)
    covariance, stepped = sums.covariance(sizes), stairs(sums.exits, sizes)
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
        surfaces = {"surface_crofton": (outline, 2), "surface_stairs": (stepped, 2)}
        return {**surfaces, "sphericity": (sphericity, 0), **shared}
    from shiftseg.regions.hulls import measure_hulls

    spans, sizes = reaches.spans(sums.label), np.array(sizes, order="C")
    convex, feret = measure_hulls(reaches.key, reaches.amount, *spans, sizes)
    mixed, excess = covariance[:, 0, 1], covariance[:, 0, 0] - covariance[:, 1, 1]
    # A region without a longer axis gets scikit-image's angle.
    angle = np.where((mixed == 0) & (excess == 0), -np.pi / 4, np.arctan2(2 * mixed, excess) / 2)
    return {
        "perimeter_crofton": (outline, 1),
        "perimeter_stairs": (stepped, 1),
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
