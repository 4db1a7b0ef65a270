"""The small 3-D network, against plain convolutions."""

import numpy as np
import pytest
from scipy import ndimage

from shiftseg.rules import volume_network as network
from shiftseg.rules.models import bundled_layers

REACHES = [None, (0, 1), (1, 1), (0, 1), (1, 2), (0, 1), None, None]  # an axis, and a step along it


def slow_outputs(layers, values, keep):
    flow = given = values[: -network.HIDDEN].astype(float)
    for layer, reach in zip(layers, REACHES, strict=True):
        flow = np.concatenate([given, flow]) if layer is layers[-2] else flow
        if reach:
            taps = np.zeros((*layer.weights.shape[:2], 2 * reach[1] + 1, 3))
            taps[:, :, :: reach[1]] = layer.weights.reshape(*taps.shape[:2], 3, 3)
            taps = np.expand_dims(taps, 3 - reach[0])
            flow = np.array(
                [
                    sum(
                        ndimage.correlate(*each, mode="constant")
                        for each in zip(flow, row, strict=True)
                    )
                    for row in taps
                ]
            )
        else:
            flow = np.tensordot(layer.weights[..., 0], flow, 1)
        flow += layer.bias[:, None, None, None]
        flow = (flow if layer is layers[-1] else flow.clip(0)) * keep
    return flow


def random_maps(shape):
    rng = np.random.default_rng(0)
    return list(rng.normal(0, 2, (5, *shape)).astype(np.float32)), rng.random(shape) > 0.3


@pytest.mark.parametrize("shape", [(7, 10, 30), (2, 3, 1)])
def test_the_layers_are_convolutions_in_three_dimensions(shape):
    values, keep = network.inputs(*random_maps(shape), (2, 1, 1))
    layers = bundled_layers("voxels")
    expected = slow_outputs(layers, values, keep)
    assert np.allclose([*network.activations(layers, values, keep)][-1], expected, atol=1e-3)


def test_the_slices_may_lie_across_any_axis():
    seen, valid = random_maps((5, 12, 9))
    expected = network.odds_in_depth(seen, valid, (3, 1, 1), 0)
    *seen, valid = (np.moveaxis(each, 0, 2) for each in (*seen, valid))
    found = network.odds_in_depth(seen, valid, (1, 1, 3), 2)
    assert np.array_equal(np.moveaxis(found, 3, 1), expected)


def test_neither_the_sign_of_brightness_nor_voxels_without_data_matter():
    seen, valid = random_maps((6, 12, 9))
    expected = network.odds_in_depth(seen, valid, (1, 1, 1), 0)
    changed = [np.where(valid, each, 50) for each in (3 - seen[0], *seen[1:])]
    assert np.allclose(network.odds_in_depth(changed, valid, (1, 1, 1), 0), expected, atol=0.01)
