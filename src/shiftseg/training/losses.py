"""The loss that both pixel networks share: whether two pixels lie in different segments."""

import numpy as np

from shiftseg.arrays import Array, Floats
from shiftseg.networks.layers import MARGIN
from shiftseg.runtime.compiling import inline, kernel

_EVEN_ODDS_DISTANCE = 2.5  # squared distance at which two embeddings are as likely apart as not


@inline
def misjudgement(log_odds: float, truths: Array, y: int, x: int, j: int, i: int) -> float:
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
def compare_embeddings(
    outputs: Floats, first: int, truths: Array, blocks: Array, partners: Array, error: Floats
) -> None:
    """Add to `error` the gradient for pairs of blocks. The embedding starts at `first`."""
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
