"""Train the small 3-D network of `rules/volume_network.py` on drawn stacks."""

from typing import NamedTuple

import numpy as np
from drawing.volumes import Stack

from shiftseg.arrays import Array, Floats, logistic
from shiftseg.filters.modes import Modes
from shiftseg.networks.layers import MARGIN, Layer
from shiftseg.rules.volume_network import (
    ACROSS,
    BESIDE,
    HIDDEN,
    INPUTS,
    ON_OBJECT,
    THIN,
    activations,
    in_blocks,
    inputs,
    row_lengths,
)
from shiftseg.runtime.progress import track
from shiftseg.training.optimisers import Muon, randomise

_MIXED, _OUTPUTS = 32, 24  # the channels of the last two layers
_WINDOW = 10, 16, 31  # in blocks
_WINDOWS = 4  # in each step
_OBJECT_WEIGHT = 2.0
# This share of the stacks gets noise for brightness, as if its objects differed only in colour.
_BLIND = 0.06


class Example(NamedTuple):
    """Channels of blocks, without padding."""

    values: Array
    targets: Array
    there: Array


def example_of(stack: Stack, modes: Modes, rng: np.random.Generator) -> Example:
    rule, labels = modes.plan.rule, stack.labels
    seen = rule.look(rule.planes(modes._raster), modes.mask)
    if rng.random() < _BLIND:
        seen[0] = rng.normal(0, 0.3, labels.shape)
    targets = np.zeros((3, *labels.shape), bool)
    for axis in range(stack.spacing > THIN, 3):
        differ = np.diff(labels.swapaxes(0, axis), axis=0) != 0
        beside = targets[BESIDE].swapaxes(0, axis)
        beside[:-1] |= differ
        beside[1:] |= differ
    targets[ACROSS, :-1], targets[ON_OBJECT] = labels[:-1] != labels[1:], stack.is_object
    depth, height, width = (-(-side // 2) for side in labels.shape)
    inner = np.s_[:, MARGIN : MARGIN + depth, :height, :width]
    values = inputs(seen, modes.mask, rule.steps)[0][:INPUTS][inner].astype("f2")
    return Example(values, *(in_blocks(each)[inner] > 0 for each in (targets, modes.mask[None])))


def random_layers(rng: np.random.Generator) -> list[Layer]:
    layers = [Layer.blank(INPUTS, HIDDEN), *(Layer.blank(HIDDEN, HIDDEN, 9) for _ in range(5))]
    layers += [Layer.blank(INPUTS + HIDDEN, _MIXED), Layer.blank(_MIXED, _OUTPUTS, 1, False)]
    randomise(layers, rng)
    return layers


def _batch(examples: list[Example], rng: np.random.Generator) -> list[Floats]:
    """The parts of an `Example` for a few windows, which lie side by side."""
    depth, height, width = _WINDOW
    shape = depth + 2 * MARGIN, _WINDOWS * (height + 2), width + 1
    parts = [np.zeros((count, *shape), np.float32) for count in (INPUTS + HIDDEN, _OUTPUTS, 8)]
    for index, chosen in enumerate(rng.integers(len(examples), size=_WINDOWS)):
        spare = np.subtract(examples[chosen].values.shape[1:], _WINDOW).clip(0)
        corner = rng.integers(spare + 1)
        for part, whole in zip(parts, examples[chosen], strict=True):
            window = whole[:, *map(slice, corner, corner + _WINDOW)]
            part[:, MARGIN:, index * (height + 2) :][*map(slice, window.shape)] = window
    return parts


def gradients(
    layers: list[Layer], flows: list[Floats], keep: Floats, error: Floats
) -> list[Floats]:
    """Differentiate by every layer's weights and bias, given the gradient by the outputs."""
    found: list[Floats] = []
    for layer, flow, row in list(zip(layers, flows[:-1], row_lengths(keep), strict=True))[::-1]:
        flow, error = flow.reshape(len(flow), -1, row), error.reshape(len(error), -1, row)
        found[:0] = layer.gradients(flow, error)
        if layer is not layers[0]:
            hidden = np.s_[-HIDDEN if layer is layers[-2] else 0 :]
            error = Layer(layer.weights[:, hidden], layer.bias).send_back(error, keep)
            error *= flow[hidden] > 0
    return found


def train(
    layers: list[Layer], examples: list[Example], steps: int, rate: float, rng: np.random.Generator
) -> None:
    optimiser = Muon(layers, steps, rate, decay=0.02)
    for _ in track(range(steps), steps, "learning voxels"):
        values, targets, there = _batch(examples, rng)
        flows = list(activations(layers, values, keep := there.max(axis=0)))
        error = (logistic(flows[-1]) - targets).reshape(3, *there.shape) * (there / keep.size)
        error[ON_OBJECT] *= _OBJECT_WEIGHT
        optimiser.update(gradients(layers, flows, keep, error.reshape(targets.shape)))
