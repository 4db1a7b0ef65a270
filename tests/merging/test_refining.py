"""Carrying labels from a reduced image back to full size."""

from collections import Counter

import numpy as np
import pytest

from shiftseg.merging.reduction import Reduction


def voted(values, reduced, labels, y, x):
    row, column = (np.array([y, x]) + 0.5) * labels.shape / values.shape[1:]
    votes = Counter()
    for j, i in np.argwhere(labels):
        if abs(j - int(row)) <= 1 and abs(i - int(column)) <= 1:
            nearness = max(2.25 - (j + 0.5 - row) ** 2 - (i + 0.5 - column) ** 2, 0)
            unlike = 64 + np.square(values[:, y, x] - reduced[:, j, i]).sum()
            votes[labels[j, i]] += (nearness / unlike) ** 2
    return votes.most_common(1)[0][0]


@pytest.mark.parametrize("shape", [(7, 9), (12, 3), (3, 2), (1, 1)])
def test_each_pixel_takes_the_label_that_its_reduced_neighbours_vote_for(shape):
    rng, reduction = np.random.default_rng(0), Reduction((14, 39), shape)
    values, valid = rng.uniform(0, 40, (3, 14, 39)).astype(np.float32), np.ones((14, 39), bool)
    valid[:5, :14] = False
    reduced, has_data = reduction.means(reduction.sums(values, valid))
    labels = rng.integers(1, 5, shape, np.int32) * has_data
    expected = np.zeros(valid.shape, int)
    expected[valid] = [voted(values, reduced, labels, *at) for at in np.argwhere(valid)]
    assert (reduction.refine(values, valid, reduced, labels) == expected).all()
    part = np.s_[3:11, 10:33]
    found = reduction.refine(values[:, *part], valid[part], reduced, labels, (3, 10))
    assert (found == expected[part]).all()
