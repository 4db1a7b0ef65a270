"""Pieces and cracks, in two and three dimensions, against slow versions."""

import numpy as np
import pytest
from skimage.measure import label

from shiftseg.lattice.cracks import Cracks
from shiftseg.regions.pieces import pieces

cases = pytest.mark.parametrize(("ndim", "seed"), [(n, seed) for n in (2, 3) for seed in range(12)])


def random_labels(ndim, seed):
    random = np.random.default_rng(seed)
    return random.integers(0, 3, random.integers(1, 10, ndim), np.int32)


@cases
def test_pieces_agree_with_scikit_image(ndim, seed):
    labels = random_labels(ndim, seed)
    for connectivity in range(1, ndim + 1):
        # The frame keeps scikit-image from reordering axes of length 1, and its labels with them.
        expected = label(np.pad(labels, 1), connectivity=connectivity)[(slice(1, -1),) * ndim]
        np.testing.assert_array_equal(pieces(labels, connectivity), expected)


@cases
def test_cracks_lie_between_two_labels(ndim, seed):
    labels = random_labels(ndim, seed)
    expected = []
    for first, here in enumerate(np.ndindex(labels.shape)):
        for axis, step in enumerate(np.eye(ndim, dtype=int)):
            there = tuple(here + step)
            if there[axis] < labels.shape[axis] and 0 != labels[here] != labels[there] != 0:
                expected.append((first, np.ravel_multi_index(there, labels.shape), axis))
    cracks = Cracks.between(labels)
    assert list(zip(cracks.first, cracks.second, cracks.axes, strict=True)) == expected
