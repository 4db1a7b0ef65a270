"""Train a pixel network. Each learns, among other things, whether two pixels share a segment."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from shiftseg.arrays import Array, Floats
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.progress import track
from shiftseg.runtime.threads import run_all
from shiftseg.training.optimisers import Adam
from shiftseg.training.photo_examples import Example
from shiftseg.training.scene_examples import SceneExample

Window = TypeVar("Window", Example, SceneExample)
_EVEN_ODDS_DISTANCE = 2.5  # squared distance at which two embeddings are as likely apart as not


def train_pixel_network(
    network: PixelNetwork,
    optimiser: Adam,
    batches: Iterable[list[np.random.Generator]],
    window: Callable[[np.random.Generator], Window],
    loss_gradient: Callable[[Floats, Window, np.random.Generator], Floats],
) -> None:
    """Train in place. Each generator of a batch draws a window, and these run side by side."""

    def gradients(rng: np.random.Generator) -> list[Floats]:
        example = window(rng)
        outputs, pyramid = network.activations(example.planes, example.valid)
        return network.gradients(pyramid, loss_gradient(outputs, example, rng))

    for batch in track(batches, optimiser.steps, "learning boundaries"):
        parts = run_all(gradients, batch)
        optimiser.update([sum(each[1:], each[0]) for each in zip(*parts, strict=True)])


@inline
def misjudgement(log_odds: float, truths: Array, y: int, x: int, j: int, i: int) -> float:
    """The cross-entropy's gradient by the log-odds that (y, x) and (j, i) are in two segments.

    It is the mean over the truths, of which those that leave either pixel unlabelled add 0.
    """
    known = apart = 0
    for truth in range(len(truths)):
        a, b = truths[truth, y, x], truths[truth, j, i]
        labelled = (a != 0) & (b != 0)
        known += labelled
        apart += labelled & (a != b)
    chance = 1 / (1 + np.exp(np.float32(-min(max(log_odds, -20.0), 20.0))))
    return (chance * known - apart) / len(truths)  # type: ignore[no-any-return]


@kernel
def compare_embeddings(
    outputs: Floats, first: int, truths: Array, blocks: Array, partners: Array, error: Floats
) -> None:
    """Add to `error` the gradient for pairs of blocks. The embedding is `outputs[first:]`."""
    _, height, width = truths.shape
    for pair in range(len(blocks)):
        y, x, j, i = blocks[pair, 0], blocks[pair, 1], partners[pair, 0], partners[pair, 1]
        if not (0 <= 2 * j < height and 0 <= 2 * i < width):
            continue
        distance = 0.0
        for channel in range(first, len(outputs)):
            distance += (outputs[channel, y + MARGIN, x] - outputs[channel, j + MARGIN, i]) ** 2
        # The logarithm keeps one confident mistake from dominating a step.
        log_odds = 2 * np.log((distance + 0.5) / (_EVEN_ODDS_DISTANCE + 0.5))
        pull = misjudgement(log_odds, truths, 2 * y, 2 * x, 2 * j, 2 * i) * 16 / (distance + 0.5)
        for channel in range(first, len(outputs)):
            step = pull * (outputs[channel, y + MARGIN, x] - outputs[channel, j + MARGIN, i])
            error[channel, y + MARGIN, x] += step
            error[channel, j + MARGIN, i] -= step
