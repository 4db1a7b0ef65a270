"""The photo rule's pixel network, which finds boundaries and describes texture.

For each 2 x 2 block it gives the log-odds that pixels on opposite sides lie in different segments,
at four distances along each axis, and an embedding whose distances say the same of pixels that
are far apart.
"""

import numpy as np

from shiftseg.arrays import Floats
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pixel_network import PixelNetwork, Stage
from shiftseg.runtime.compiling import inline, kernel

REACHES = (1, 3, 7, 15)  # pixels beyond a block at which its two sides are compared
AFFINITIES = 2 * len(REACHES)  # the first outputs: across rows at each reach, then across columns
EMBEDDING = 8  # the number of outputs after those
_STAGES = Stage(16), Stage(24), Stage(32), Stage(32)


def blank_network(channels: int) -> PixelNetwork:
    return PixelNetwork.blank(_STAGES, _inputs, 3 * channels + 2, AFFINITIES + EMBEDDING)


def _inputs(values: Floats, weight: Floats, half: Floats, half_weight: Floats, out: Floats) -> None:
    """A `Describe`: each channel's value and two slopes, and then the detail that halving hides."""
    _halve(values, weight, half, half_weight, out[-2:])
    _describe(half, half_weight, out)


@inline
def _compress(step: np.float32) -> np.float32:
    """Keep faint edges visible beside strong ones."""
    return np.float32(0.6) * step / np.sqrt(abs(step) + np.float32(1))  # type: ignore[no-any-return]


@kernel
def _halve(values: Floats, weight: Floats, out: Floats, out_weight: Floats, detail: Floats) -> None:
    """Average 2 x 2 blocks, and note how much of the first channel's detail that hides."""
    height, width = weight.shape
    for y in range(len(out_weight)):
        top, bottom = 2 * y, min(2 * y + 1, height - 1)
        above, below = weight[top], weight[bottom]
        down, across = detail[0, y + MARGIN], detail[1, y + MARGIN]
        for channel in range(len(values)):
            for x in range(out_weight.shape[1]):
                left, right = 2 * x, min(2 * x + 1, width - 1)
                wa, wb, wc, wd = above[left], above[right], below[left], below[right]
                a, b = values[channel, top, left], values[channel, top, right]
                c, d = values[channel, bottom, left], values[channel, bottom, right]
                count = max(wa + wb + wc + wd, np.float32(1))
                out[channel, y, x] = (wa * a + wb * b + wc * c + wd * d) / count
                if channel == 0:
                    out_weight[y, x] = max(max(wa, wb), max(wc, wd))
                    down[x] = _compress(wa * wc * abs(a - c) + wb * wd * abs(b - d))
                    across[x] = _compress(wa * wb * abs(a - b) + wc * wd * abs(c - d))


@kernel
def _describe(values: Floats, weight: Floats, out: Floats) -> None:
    height, width = weight.shape
    for channel in range(len(values)):
        for y in range(height):
            below, at = min(y + 1, height - 1), y + MARGIN
            row, next_row = values[channel, y], values[channel, below]
            here, there = weight[y], weight[below]
            down, across = out[3 * channel + 1, at], out[3 * channel + 2, at]
            for x in range(width):
                out[3 * channel, at, x] = row[x] * np.float32(0.03)
                down[x] = _compress(here[x] * there[x] * (next_row[x] - row[x]))
            for x in range(width - 1):
                across[x] = _compress(here[x] * here[x + 1] * (row[x + 1] - row[x]))
