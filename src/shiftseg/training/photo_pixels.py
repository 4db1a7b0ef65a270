"""Train the photo rule's pixel network on windows of the examples."""

from collections.abc import Sequence

import numpy as np

from shiftseg.arrays import Array, Floats
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.rules.photo_network import AFFINITIES, REACHES
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.progress import track
from shiftseg.training.losses import compare_embeddings, misjudgement
from shiftseg.training.optimisers import Adam
from shiftseg.training.photo_examples import Example

_WINDOW = 190  # its planes and their spare column fill whole vectors
_FARTHEST_PAIR = 96


def train_pixel_network(
    network: PixelNetwork,
    examples: Sequence[Example],
    steps: int,
    rate: float,
    rng: np.random.Generator,
) -> None:
    """Fit the network in place, one random window a step."""
    optimiser = Adam(network.layers, steps, rate, decay=0.03)
    for _ in track(range(steps), steps, "learning boundaries"):
        example = varied_window(examples, rng)
        outputs, scales = network.activations(example.values, example.valid)
        error = loss_gradient(outputs, example.truths, rng)
        optimiser.update(network.gradients(scales, error))


def varied_window(examples: Sequence[Example], rng: np.random.Generator) -> Example:
    factor = min(1.0, rng.uniform(0.55, 1.35)) if rng.random() < 0.95 else rng.uniform(0.1, 0.55)
    side = round(_WINDOW / factor)
    example = examples[int(rng.integers(len(examples)))].cropped(rng, side, side).scaled(factor)
    return example.repainted(rng, flat_share=0.03).turned(int(rng.integers(8))).recoloured(rng)


def loss_gradient(outputs: Floats, truths: Array, rng: np.random.Generator) -> Floats:
    """Differentiate the cross-entropy of "these two pixels lie in different segments"."""
    error = np.zeros_like(outputs)
    _compare_sides(outputs, truths, np.array(REACHES), error)
    height, width = (side // 2 for side in truths.shape[1:])
    blocks = rng.integers(0, [max(height, 1), max(width, 1)], (height * width // 2, 2))
    partners = blocks + rng.integers(-_FARTHEST_PAIR // 2, _FARTHEST_PAIR // 2 + 1, blocks.shape)
    compare_embeddings(outputs, AFFINITIES, truths, blocks, partners, error)
    error *= np.float32(4 / _WINDOW**2)
    return error


@kernel
def _compare_sides(outputs: Floats, truths: Array, reaches: Array, error: Floats) -> None:
    _, height, width = truths.shape
    for index, reach in enumerate(reaches):
        across = index + len(reaches)
        for y in range(0, height - 1, 2):
            row = y // 2 + MARGIN
            above, below = max(y - reach, 0), min(y + 1 + reach, height - 1)
            for x in range(0, width - 1, 2):
                left, right = max(x - reach, 0), min(x + 1 + reach, width - 1)
                at = x // 2
                error[index, row, at] = misjudgement(
                    outputs[index, row, at], truths, above, x, below, x
                )
                error[across, row, at] = misjudgement(
                    outputs[across, row, at], truths, y, left, y, right
                )
