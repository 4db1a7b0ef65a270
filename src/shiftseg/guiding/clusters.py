"""k-means on looks: (features, N) arrays, with a column for each patch or pixel."""

import numpy as np

from shiftseg.arrays import Floats, Indices
from shiftseg.runtime.compiling import kernel


def clustered(looks: Floats, count: int) -> Indices:
    """A few steps of k-means, from evenly spaced columns."""
    groups = nearest_centres(looks, looks[:, :: -(-looks.shape[1] // count)].copy())[0]
    for _ in range(2):
        groups = nearest_centres(looks, cluster_means(looks, groups))[0]
    return groups


def cluster_means(looks: Floats, groups: Indices) -> Floats:
    """The mean of each group that is not empty."""
    counts = np.bincount(groups)
    sums = np.array([np.bincount(groups, row) for row in looks])
    return (sums[:, counts > 0] / counts[counts > 0]).astype(np.float32, order="C")


def nearest_centres(looks: Floats, centres: Floats) -> tuple[Indices, Floats]:
    """Each column's nearest centre, and the squared distance to it."""
    count = looks.shape[1]
    nearest, least = np.zeros(count, np.int32), np.full(count, np.inf, np.float32)
    _find_nearest(looks, centres, np.empty(count, np.float32), nearest, least)
    return nearest, least


@kernel
def _find_nearest(
    looks: Floats, centres: Floats, squares: Floats, nearest: Indices, least: Floats
) -> None:
    for centre in range(centres.shape[1]):
        for item in range(len(squares)):
            squares[item] = 0
        for band in range(len(looks)):
            value = centres[band, centre]
            for item in range(len(squares)):
                squares[item] += (looks[band, item] - value) ** 2
        for item in range(len(squares)):
            nearest[item] = centre if squares[item] < least[item] else nearest[item]
            least[item] = min(least[item], squares[item])
