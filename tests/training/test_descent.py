"""The optimisers, and the targets that they descend to."""

import numpy as np

from shiftseg.networks.layers import Layer
from shiftseg.training.optimisers import Adam, Muon
from shiftseg.training.pairs import _judge


def test_adam_finds_a_minimum():
    layer = Layer.blank(3, 8)
    optimiser = Adam([layer], 400, rate=0.05, decay=0)
    for _ in range(400):
        optimiser.update([layer.weights - 2, layer.bias + 1])
    np.testing.assert_allclose(layer.weights, 2, atol=0.01)
    np.testing.assert_allclose(layer.bias, -1, atol=0.01)


def test_muon_finds_a_minimum():
    layer, best = Layer.blank(20, 8), np.random.default_rng(0).normal(size=(8, 20, 1))
    optimiser = Muon([layer], 400, rate=0.1, decay=0)
    for _ in range(400):
        optimiser.update([(layer.weights - best).astype("f4"), layer.bias + 1])
    np.testing.assert_allclose(layer.weights, best, atol=0.02)
    np.testing.assert_allclose(layer.bias, -1, atol=0.02)


def test_targets_run_from_alike_to_apart_and_skip_unlabelled_regions():
    # One truth of two segments. The regions: all first, all first, all second, unlabelled.
    counts = np.array([[10.0, 0], [500, 0], [0, 7], [0, 0]])
    targets, known = _judge(counts, np.array([[0, 1], [1, 2], [0, 3]], np.int32), np.array([0, 2]))
    np.testing.assert_allclose(targets[:2], [0, 1], atol=1e-6)
    assert known.tolist() == [1, 1, 0]
