"""Train the pixel network by stochastic gradient descent on windows of the examples."""

from collections.abc import Sequence

import numpy as np

from shiftseg.arrays import Array, Floats
from shiftseg.networks.layers import MARGIN, Adam
from shiftseg.networks.pixel_network import AFFINITIES, REACHES, PixelNetwork
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.progress import track
from shiftseg.training.examples import Example

_WINDOW = 190  # its planes and their spare column fill whole vectors
_FARTHEST_PAIR = 96
_EVEN_ODDS_DISTANCE = 2.5  # squared distance at which two embeddings are as likely apart as not


def train_pixel_network(
    examples: Sequence[Example],
    steps: int,
    photos: bool,
    grey_share: float,
    rng: np.random.Generator,
) -> PixelNetwork:
    """Fit a new network, one random window a step."""
    network = PixelNetwork.blank(len(examples[0].values))
    for layer in network.layers:
        layer.randomise(rng)
    optimiser = Adam(network.layers, steps, rate=2e-3, decay=0.03)
    for _ in track(range(steps), steps, "learning boundaries"):
        factor = (
            min(1.0, rng.uniform(0.55, 1.35)) if rng.random() < 0.95 else rng.uniform(0.1, 0.55)
        )
        side = round(_WINDOW / factor)
        example = examples[int(rng.integers(len(examples)))].cropped(rng, side, side).scaled(factor)
        if photos:
            example = example.repainted(rng, flat_share=0.03)
        example = example.turned(int(rng.integers(8))).recoloured(rng, grey_share)
        outputs, scales = network.activations(example.values, example.valid)
        error = loss_gradient(outputs, example.truths, rng)
        optimiser.update(network.gradients(scales, error))
    return network


def loss_gradient(outputs: Floats, truths: Array, rng: np.random.Generator) -> Floats:
    """Differentiate the cross-entropy of "these two pixels lie in different segments"."""
    error = np.zeros_like(outputs)
    _compare_sides(outputs, truths, np.array(REACHES), error)
    height, width = (side // 2 for side in truths.shape[1:])
    blocks = rng.integers(0, [max(height, 1), max(width, 1)], (height * width // 2, 2))
    partners = blocks + rng.integers(-_FARTHEST_PAIR // 2, _FARTHEST_PAIR // 2 + 1, blocks.shape)
    _compare_embeddings(outputs, truths, blocks, partners, error)
    error *= np.float32(4 / _WINDOW**2)
    return error


@inline
def _misjudgement(log_odds: float, truths: Array, y: int, x: int, j: int, i: int) -> float:
    """Predicted minus true share of the truths that part pixel (y, x) from (j, i)."""
    known = apart = 0
    for truth in range(len(truths)):
        a, b = truths[truth, y, x], truths[truth, j, i]
        labelled = (a != 0) & (b != 0)
        known += labelled
        apart += labelled & (a != b)
    chance = 1 / (1 + np.exp(np.float32(-min(max(log_odds, -20.0), 20.0))))
    return (chance * known - apart) / len(truths)  # type: ignore[no-any-return]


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
                error[index, row, at] = _misjudgement(
                    outputs[index, row, at], truths, above, x, below, x
                )
                error[across, row, at] = _misjudgement(
                    outputs[across, row, at], truths, y, left, y, right
                )


@kernel
def _compare_embeddings(
    outputs: Floats, truths: Array, blocks: Array, partners: Array, error: Floats
) -> None:
    _, height, width = truths.shape
    for pair in range(len(blocks)):
        y, x, j, i = blocks[pair, 0], blocks[pair, 1], partners[pair, 0], partners[pair, 1]
        if not (0 <= 2 * j < height and 0 <= 2 * i < width):
            continue
        distance = 0.0
        for channel in range(AFFINITIES, len(outputs)):
            distance += (outputs[channel, y + MARGIN, x] - outputs[channel, j + MARGIN, i]) ** 2
        # The logarithm keeps one confident mistake from dominating a step.
        log_odds = 2 * np.log((distance + 0.5) / (_EVEN_ODDS_DISTANCE + 0.5))
        pull = _misjudgement(log_odds, truths, 2 * y, 2 * x, 2 * j, 2 * i) * 16 / (distance + 0.5)
        for channel in range(AFFINITIES, len(outputs)):
            step = pull * (outputs[channel, y + MARGIN, x] - outputs[channel, j + MARGIN, i])
            error[channel, y + MARGIN, x] += step
            error[channel, j + MARGIN, i] -= step
