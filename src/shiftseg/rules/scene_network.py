"""The scene rule's pixel network: its shape, what it is shown, and what it says.

Steps and values reach it on a scale that grows like a fourth root, so it can weigh an edge against
those near it over several orders of magnitude of contrast.
"""

import numpy as np

from shiftseg.arrays import Floats
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pixel_network import PixelNetwork, Stage
from shiftseg.runtime.compiling import inline, kernel

# The outputs for each 2 x 2 block. All but the embedding are log-odds.
BOUNDARY = 0  # For each of its four pixels, that it lies beside a boundary.
OBJECT = 4  # For each of its four pixels, that it is on an object and not on the background.
NEAR_BOUNDARY = 8  # That the block is within some pixels of a boundary.
EMBEDDED, EMBEDDING = 9, 7  # The embedding's first output, and its number of outputs.

# The inputs for each block. Five kinds come first, each with one input for each of the four pixels.
# The first plane is the brightness, and the other planes are the *tint*.
_DOWN, _ACROSS, _TINT_DOWN, _TINT_ACROSS, _BRIGHTNESS = range(5)
_SHARE_WITH_DATA, _TINT, _TINT_SIZE, _INPUTS = 20, 21, 23, 24

STAGES = Stage(24, 1), Stage(32, 2), Stage(48, 2), Stage(64, 2), Stage(64, 2)
STRIDE = 2 ** len(STAGES)  # the side, in pixels, of one value at the coarsest resolution


def blank_network() -> PixelNetwork:
    return PixelNetwork.blank(STAGES, _inputs, _INPUTS, EMBEDDED + EMBEDDING)


def by_pixel(outputs: Floats, first: int, shape: tuple[int, ...]) -> Floats:
    """The four outputs from `first` on, as one image of this shape."""
    rows, columns = (-(-side // 2) for side in shape)
    image = np.empty((rows, 2, columns, 2), np.float32)
    for place, plane in enumerate(outputs[first : first + 4, MARGIN:-MARGIN, :columns]):
        image[:, place // 2, :, place % 2] = plane
    return np.ascontiguousarray(image.reshape(2 * rows, -1)[: shape[0], : shape[1]])


def _inputs(values: Floats, weight: Floats, half: Floats, half_weight: Floats, out: Floats) -> None:
    lines = np.zeros((_BRIGHTNESS + 1, 2 * half_weight.shape[1]), np.float32)
    _describe_pixels(values, weight, lines, out)
    _describe_blocks(values, weight, lines, half, half_weight, out)


@inline
def _compressed(value: np.float32, knee: float, gain: float) -> np.float32:
    root = np.sqrt(abs(value) + np.float32(knee))
    return np.float32(gain) * value / (root * np.sqrt(root))  # type: ignore[no-any-return]


@inline
def _step(step: np.float32) -> np.float32:
    return _compressed(step, 0.05, 1.3)


@inline
def _value(value: np.float32) -> np.float32:
    return _compressed(value, 1.0, 0.8)


@kernel
def _describe_pixels(values: Floats, weight: Floats, lines: Floats, out: Floats) -> None:
    """Each pixel's brightness, and its steps down and across. Steps of the tint have no sign."""
    channels, height, width = values.shape
    for y in range(height):
        below = min(y + 1, height - 1)
        here, there = weight[y], weight[below]
        row, next_row = values[0, y], values[0, below]
        for x in range(width):
            lines[_DOWN, x] = _step((next_row[x] - row[x]) * here[x] * there[x])
            lines[_BRIGHTNESS, x] = _value(row[x])
        for x in range(width - 1):
            lines[_ACROSS, x] = _step((row[x + 1] - row[x]) * here[x] * here[x + 1])
        if channels > 1:
            down, across = lines[_TINT_DOWN], lines[_TINT_ACROSS]
            for x in range(width):
                down[x] = across[x] = 0
            for channel in range(1, channels):
                row, next_row = values[channel, y], values[channel, below]
                for x in range(width):
                    down[x] += (next_row[x] - row[x]) ** 2
                for x in range(width - 1):
                    across[x] += (row[x + 1] - row[x]) ** 2
            for x in range(width):
                down[x] = _step(np.sqrt(down[x]) * here[x] * there[x])
            for x in range(width - 1):
                across[x] = _step(np.sqrt(across[x]) * here[x] * here[x + 1])
        for kind in range(len(lines)):
            first, line = 4 * kind + 2 * (y % 2), lines[kind]
            left, right = out[first, y // 2 + MARGIN], out[first + 1, y // 2 + MARGIN]
            for x in range(len(line) // 2):
                left[x], right[x] = line[2 * x], line[2 * x + 1]


@kernel
def _describe_blocks(
    values: Floats, weight: Floats, lines: Floats, half: Floats, half_weight: Floats, out: Floats
) -> None:
    """Average 2 x 2 blocks, and give their tints."""
    channels, height, width = values.shape
    shares, squares = lines[0], lines[1]
    for y in range(len(half_weight)):
        top, bottom, at = 2 * y, min(2 * y + 1, height - 1), y + MARGIN
        _sum_blocks(weight[top], weight[bottom], width, shares)
        for x in range(half_weight.shape[1]):
            half_weight[y, x] = min(shares[x], np.float32(1))
            out[_SHARE_WITH_DATA, at, x] = np.float32(0.25) * shares[x]
            shares[x], squares[x] = np.float32(1) / max(shares[x], np.float32(1)), 0
        for channel in range(channels):
            means = half[channel, y]
            _sum_blocks(values[channel, top], values[channel, bottom], width, means)
            for x in range(len(means)):
                means[x] *= shares[x]
                squares[x] += means[x] ** 2 if channel else np.float32(0)
            if 0 < channel <= _TINT_SIZE - _TINT:
                for x in range(len(means)):
                    out[_TINT + channel - 1, at, x] = _value(np.float32(3) * means[x])
        for x in range(half_weight.shape[1]):
            out[_TINT_SIZE, at, x] = _value(np.sqrt(squares[x]))


@inline
def _sum_blocks(top: Floats, bottom: Floats, width: int, out: Floats) -> None:
    """Sum the 2 x 2 blocks of two rows."""
    for x in range(width // 2):
        out[x] = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1]
    if width % 2:
        out[width // 2] = top[width - 1] + bottom[width - 1]
