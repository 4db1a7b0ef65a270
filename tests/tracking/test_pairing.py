"""The search for near pairs and the assignment, against SciPy's."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from shiftseg.tracking.pairing import LEAST_BID, assigned, near_pairs
from shiftseg.tracking.traits import Pieces


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("counts", [(80, 60), (1, 1), (0, 5), (5, 0)])
def test_near_pairs_are_all_that_are_near(ndim, counts):
    rng = np.random.default_rng(ndim)
    points, others = rng.uniform(-30, 130, (counts[0], ndim)), rng.uniform(0, 99, (counts[1], ndim))
    radii = rng.lognormal(3, 1, len(points))
    expected = np.argwhere(cdist(points, others) <= radii[:, None])
    assert sorted(near_pairs(points, others, radii).tolist()) == expected.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_the_assignment_has_the_most_gain(seed):
    rng = np.random.default_rng(seed)
    gains = rng.normal(0, 3, rng.integers(1, 30, 2)).round(seed % 2)  # Half of them have many ties.
    pairs = rng.permutation(np.argwhere(rng.random(gains.shape) < 0.4))
    allowed = np.zeros(gains.shape)
    allowed[*pairs.T] = gains[*pairs.T].clip(min=0)
    chosen = pairs[assigned(pairs, gains[*pairs.T])]
    assert all(len(set(side)) == len(chosen) for side in chosen.T)
    best = allowed[linear_sum_assignment(allowed, maximize=True)].sum()
    assert gains[*chosen.T].sum() == pytest.approx(best, abs=LEAST_BID * len(chosen) + 1e-9)


@pytest.mark.parametrize("steps", [(1.0, 1.0), (3.0, 1.0, 1.0)])
def test_objects_have_the_centres_sizes_and_looks_of_their_pixels(steps):
    rng, shape = np.random.default_rng(0), (4, 9, 11)[-len(steps) :]
    leaves, pixels = rng.integers(0, 6, shape, np.int32), rng.normal(50, 9, (*shape, 2))
    cut = np.int32([0, 1, 2, 0, 1, 3])
    found, masks = Pieces(leaves, pixels, steps).objects(cut), [cut[leaves] == n for n in (1, 2, 3)]
    assert np.allclose(found.centres, [np.argwhere(each).mean(axis=0) * steps for each in masks])
    assert np.allclose(found.widths ** len(steps), [each.sum() * steps[0] for each in masks])
    centred = pixels - pixels[leaves > 0].mean(axis=0)
    unit = np.sqrt(np.mean([np.square(centred[each]).mean(axis=0) for each in masks], axis=0))
    assert np.allclose(found.looks, [centred[each].mean(axis=0) / unit for each in masks])
