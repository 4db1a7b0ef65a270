"""The networks' kernels and gradients, against SciPy and finite differences."""

import numpy as np
import pytest
from scipy.signal import correlate2d

from shiftseg.networks.layers import MARGIN, Layer
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.rules import photo_network, scene_network
from shiftseg.training.optimisers import randomise


def randomised(network, rng):
    for layer in network.layers:
        randomise([layer], rng)
        layer.bias += rng.normal(0, 0.1, layer.bias.shape)
    return network


def assert_gradients(layers, gradients, loss, rng):
    arrays = [array for layer in layers for array in (layer.weights, layer.bias)]
    for array, gradient in zip(arrays, gradients, strict=True):
        direction = gradient + gradient.std() * rng.normal(size=array.shape)
        nudge = (2e-3 * direction / np.linalg.norm(direction)).astype(np.float32)
        array += nudge
        higher = loss()
        array -= 2 * nudge
        lower = loss()
        array += nudge
        assert (higher - lower) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.05)


def test_convolution_matches_scipy():
    rng = np.random.default_rng(0)
    layer = Layer(rng.normal(size=(8, 3, 9)).astype("f4"), rng.normal(size=8).astype("f4"))
    inside = np.s_[..., MARGIN:-MARGIN, :31]
    values, keep = np.zeros((3, 7 + 2 * MARGIN, 32), "f4"), np.zeros((7 + 2 * MARGIN, 32), "f4")
    values[inside], keep[inside] = rng.normal(size=(3, 7, 31)), rng.random((7, 31)) < 0.8
    expected = np.zeros((8, *keep.shape))
    for out, taps, bias in zip(expected, layer.weights, layer.bias, strict=True):
        parts = [correlate2d(v, w.reshape(3, 3), "same") for v, w in zip(values, taps, strict=True)]
        out[...] = np.maximum(sum(parts) + bias, 0) * keep
    np.testing.assert_allclose(layer.apply(values, keep), expected, atol=1e-5)


@pytest.mark.parametrize(
    "blank", [lambda: photo_network.blank_network(2), scene_network.blank_network]
)
def test_pixel_network_gradients(blank):
    rng = np.random.default_rng(1)
    network = randomised(blank(), rng)
    valid = rng.random((37, 45)) < 0.9
    values = rng.normal(0, 10, (2, 37, 45)).astype("f4") * valid
    outputs, scales = network.activations(values, valid)
    error = rng.normal(size=outputs.shape).astype("f4") * scales[0].keep
    gradients = network.gradients(scales, error.copy())
    assert_gradients(
        network.layers,
        gradients,
        lambda: (network.apply(values, valid) * error).sum(dtype=float),
        rng,
    )


def test_pair_network_gradients():
    rng = np.random.default_rng(2)
    network = randomised(PairNetwork.blank(11), rng)
    cues, error = rng.normal(size=(11, 48)).astype("f4"), rng.normal(size=(8, 48)).astype("f4")
    gradients = network.gradients(network.activations(cues), error)
    assert_gradients(
        network.layers,
        gradients,
        lambda: (network.activations(cues)[-1] * error).sum(dtype=float),
        rng,
    )
