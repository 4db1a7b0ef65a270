"""Layers on bytes against NumPy's integers, and networks on bytes against those in floats."""

import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from shiftseg.errors import OptionError
from shiftseg.networks import byte_layers
from shiftseg.networks.byte_layers import ByteLayer, Scale
from shiftseg.networks.byte_network import ByteNetwork, in_bytes
from shiftseg.networks.layers import MARGIN, Layer
from shiftseg.rules.models import bundled_model, read_model, save_model
from shiftseg.runtime import lanes
from shiftseg.runtime.compiling import kernel

SHAPE = 7 + 2 * MARGIN, 32
COMPILE = """
import numba, numpy as np
from shiftseg.networks.byte_layers import _weigh
words, floats = np.zeros((1, 1, 1), "u4"), np.zeros(1, "f4")
given = words, np.zeros(1, "i8"), np.zeros(1, "i4"), floats, floats, True, floats[None], words, 0, 0
_weigh.compile(tuple(map(numba.typeof, given)))
print(*_weigh.inspect_asm().values())
"""


def as_words(channels):
    return np.ascontiguousarray(np.moveaxis(channels.reshape(-1, 4, *SHAPE), 1, 3)).view("u4")[
        ..., 0
    ]


def as_channels(words):
    return np.moveaxis(words[..., None].view("u1"), 3, 1).reshape(-1, *words.shape[1:])


def exact(layer, channels, keep):
    """The layer's sums in 64 bits, which nothing can overflow."""
    weights = layer.weights.view("i1").reshape(len(layer.bias) // 8, -1, 8, 3, 4).swapaxes(1, 2)
    weights = weights.reshape(len(layer.bias), -1, 4)[:, : len(channels) // 4 * layer.taps]
    window = [(0, 0)] if layer.taps == 1 else [(y, x) for y in (1, 0, -1) for x in (1, 0, -1)]
    quads = channels.reshape(-1, 4, keep.size).astype(np.int64)
    taps = [np.roll(quad, y * SHAPE[1] + x, axis=1) for quad in quads for y, x in window]
    sums = np.einsum("owc,wcp->op", weights, taps).astype("f4")
    values = (sums * layer.gains[:, None] + layer.bias[:, None]).reshape(-1, *SHAPE) * keep
    return values.clip(0, 255).astype("u1") if layer.gives_bytes else values


@pytest.mark.parametrize("portable", [False, True])
def test_sums_are_exact_even_for_the_largest_bytes_and_weights(portable, monkeypatch, tmp_path):
    if portable:
        monkeypatch.setenv("SHIFTSEG_CACHE", str(tmp_path))
        monkeypatch.setattr(lanes, "_FEATURES", frozenset())
        monkeypatch.setattr(byte_layers, "_weigh", kernel(byte_layers._weigh.py_func))
    rng, keep = np.random.default_rng(0), np.zeros(SHAPE, "f4")
    keep[MARGIN:-MARGIN, :31] = rng.random((7, 31)) < 0.9
    for inputs, taps, steps in [(20, 9, np.full(24, 0.3, "f4")), (20, 9, None), (16, 1, None)]:
        weights = rng.normal(size=(24, inputs, taps)).astype("f4")
        weights[:8], weights[8:16] = abs(weights[:8]), -abs(weights[8:16])
        weights[0], weights[1], weights[1, 0, 0], weights[2] = 1, 0, 1, 0
        scale = Scale(np.full(inputs, 0.01, "f4"), np.zeros(inputs, "f4"))
        layer = ByteLayer(Layer(weights, rng.normal(size=24).astype("f4")), scale, steps)
        channels = rng.integers(0, 256, (inputs, *SHAPE), np.uint8)
        channels[..., :8] = 255
        found = layer.apply(as_words(channels), keep)
        found = as_channels(found) if layer.gives_bytes else found
        assert np.array_equal(found, exact(layer, channels, keep))


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it is for x86")
@pytest.mark.parametrize(
    ("features", "instruction", "register"),
    [
        ("+avx512f,+avx512bw,+avx512vnni", "vpdpbusd", "zmm"),
        ("+avx512f,+avx512bw", "vpmaddubsw", "zmm"),
        ("+avx2,+avxvnni", "vpdpbusd", "ymm"),
    ],
)
@pytest.mark.slow
def test_the_kernel_compiles_for_other_processors(features, instruction, register, tmp_path):
    chosen = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    environment = os.environ | chosen | {"SHIFTSEG_CACHE": str(tmp_path)}
    code = subprocess.check_output([sys.executable, "-c", COMPILE], env=environment, text=True)
    assert sum(instruction in line and register in line for line in code.splitlines()) >= 24


def blobs(shape, unit, rng):
    y, x = np.indices(shape)
    values = np.sign(np.sin(y / 5 + rng.random((3, 1, 1))) * np.cos(x / 7))
    valid = (y > 3) | (x <= shape[1] // 2)
    return (unit * rng.normal(values, 0.2) * valid).astype("f4"), valid


@pytest.mark.parametrize(("content", "unit"), [("scene", 0.5), ("photo", 15)])
@pytest.mark.parametrize("shape", [(61, 93), (64, 30), (1, 1), (2, 200)])
def test_the_bundled_networks_on_bytes_are_close_to_those_in_floats(content, unit, shape):
    network, example = bundled_model(content).pixels, blobs(shape, unit, np.random.default_rng(0))
    assert isinstance(network, ByteNetwork)
    expected = network.trainable().apply(*example)
    error = network.apply(*example) - expected
    assert 0 < np.linalg.norm(error) < 0.08 * np.linalg.norm(expected)
    assert not error[expected == 0].any()


def test_a_stored_model_runs_on_bytes_only_with_its_limits(tmp_path):
    rng, path, model = np.random.default_rng(1), tmp_path / "m.npz", bundled_model("photo")
    floats, example = model.pixels.trainable(), blobs((40, 50), 15, rng)
    network = in_bytes(floats, [blobs((40, 50), unit, rng) for unit in (5, 20)])
    expected = floats.apply(*example)
    assert np.linalg.norm(network.apply(*example) - expected) < 0.05 * np.linalg.norm(expected)
    for each in (floats, network):
        save_model(replace(model, pixels=each), path)
        assert np.array_equal(read_model(path).pixels.apply(*example), each.apply(*example))
    stored = dict(np.load(path))
    for limits in (network.limits[1:], network.limits * 0, network.limits * np.nan):
        np.savez(path, **stored | {"limits": limits})
        with pytest.raises(OptionError, match="damaged"):
            read_model(path)
