"""Layers on 8-bit integers, which give the same bits on every processor.

Values are laid out as for `Layer`, but a plane holds 32-bit *words* of four channels each. A
*chain* is three words whose products are added at once. Weights are scaled so that those sums fit
16 bits, which AVX2 adds fastest.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats
from shiftseg.networks.layers import BLOCK, MARGIN, Layer, in_spans, tap_offsets
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import (
    WIDTH,
    add_byte_products,
    doubled,
    from_byte,
    from_integers,
    load,
    push_byte,
    splat,
    store,
    zero_color,
)

Words = NDArray[np.uint32]

SIGNED_ZERO = 128
"""The byte that stands for 0 in a channel that can be negative."""
_CHAIN = 3
_HEAVIEST = 121
"""The limit for the weights of one sign among the six that share a 16-bit sum. Rounding may
raise their total to 127, and 127 × 255 still fits."""


class Scale(NamedTuple):
    """For each channel, value = (byte - zero) × step."""

    steps: Floats
    zeros: Floats


class ByteLayer:
    """A layer that reads bytes on the `given` scale.

    With `steps`, its outputs are rectified and rounded to bytes of those steps. Without, they are
    floats.
    """

    def __init__(self, layer: Layer, given: Scale, steps: Floats | None) -> None:
        outputs, _, self.taps = layer.weights.shape
        exact = layer.weights * given.steps[:, None].astype(float)
        # Each half of a word has a 16-bit sum, and the heaviest of them sets an output's gain.
        halves = _in_chains(exact).reshape(outputs, -1, _CHAIN, 2, 2)
        heaviest = np.max([(sign * halves).clip(0).sum(axis=(2, 4)) for sign in (1, -1)], (0, 2, 3))
        gains = np.maximum(heaviest, 1e-20) / _HEAVIEST
        # Neighbouring pixels are alike, so each tap makes up for the rounding of the one before.
        whole = np.diff(np.rint(exact.cumsum(axis=2) / gains[:, None, None]), axis=2, prepend=0)
        bias = layer.bias - gains * (whole.sum(axis=2) * given.zeros).sum(axis=1)
        if steps is not None:
            gains, bias = gains / steps, bias / steps + 0.5
        self.gains, self.bias = gains.astype(np.float32), bias.astype(np.float32)
        self.gives_bytes = steps is not None
        # Words of signed bytes, by block of outputs, chain, output, and place in the chain.
        blocks = _in_chains(whole).reshape(outputs // BLOCK, BLOCK, -1, 4 * _CHAIN).swapaxes(1, 2)
        self.weights = blocks.astype(np.int8).ravel().view(np.int32)

    def apply(self, words: Words, keep: Floats) -> Array:
        planes = len(self.bias) // (4 if self.gives_bytes else 1)
        out = np.empty((planes, *keep.shape), np.uint32)
        out[:, :MARGIN] = out[:, -MARGIN:] = 0
        # Offsets are repeated to fill the last chain, whose extra weights are 0.
        in_whole_chains = len(self.weights) // len(self.bias)
        offsets = np.resize(tap_offsets(words.shape, self.taps), in_whole_chains)
        arguments = words, offsets, self.weights, self.gains, self.bias, self.gives_bytes, keep, out
        in_spans(partial(_weigh, *arguments), words, 2 * len(self.weights))
        return out if self.gives_bytes else out.view(np.float32)


def _in_chains(weights: Array) -> Array:
    """(outputs, inputs, taps) as (outputs, words, 4), filled up to whole chains with 0."""
    outputs, inputs, taps = weights.shape
    quads = np.pad(weights, [(0, 0), (0, -inputs % 4), (0, 0)]).reshape(outputs, -1, 4, taps)
    words = quads.swapaxes(2, 3).reshape(outputs, -1, 4)
    return np.pad(words, [(0, 0), (0, -words.shape[1] % _CHAIN), (0, 0)])


@kernel
def _weigh(
    words: Words,
    offsets: NDArray[np.int64],
    weights: NDArray[np.int32],
    gains: Floats,
    bias: Floats,
    gives_bytes: bool,
    keep: Floats,
    out: Words,
    start: int,
    stop: int,
) -> None:
    for at in range(start, stop, WIDTH):
        for block in range(len(bias) // BLOCK):
            sums, index = zero_color(BLOCK), block * BLOCK * len(offsets)
            for chain in range(len(offsets) // _CHAIN):
                one = load(words, at + offsets[_CHAIN * chain])
                two = load(words, at + offsets[_CHAIN * chain + 1])
                three = load(words, at + offsets[_CHAIN * chain + 2])
                sums = add_byte_products(sums, (one, two, three), weights, index)
                index += _CHAIN * BLOCK
            packed = kept = load(keep, at)
            for i in range(BLOCK):
                o = block * BLOCK + i
                result = (from_integers(sums[i]) * gains[o] + bias[o]) * kept
                packed = push_byte(packed, result)
                if not gives_bytes:
                    store(out, o * keep.size + at, result, WIDTH)
                elif i % 4 == 3:
                    store(out, o // 4 * keep.size + at, packed, WIDTH)


@kernel
def pack(values: Floats, steps: Floats, out: Words) -> None:
    """Round signed values to bytes. The last channel is repeated to fill its word."""
    plane = out[0].size
    for quad in range(len(out)):
        for at in range(0, plane, WIDTH):
            packed = splat(0)
            for i in range(4):
                channel = min(4 * quad + i, len(values) - 1)
                value = load(values, channel * plane + at) * (1 / steps[channel])
                packed = push_byte(packed, value + (SIGNED_ZERO + 0.5))
            store(out, quad * plane + at, packed, WIDTH)


@kernel
def pool(fine: Words, out: Words, height: int, width: int) -> None:
    """The rounded means of 2 x 2 blocks. Every second byte of a word is added up at once."""
    even, two = np.uint32(0x00FF00FF), np.uint32(0x00020002)
    for quad in range(len(fine)):
        for y in range(height):
            top, bottom = fine[quad, 2 * y + MARGIN], fine[quad, 2 * y + MARGIN + 1]
            for x in range(width):
                low = high = two
                for word in (top[2 * x], top[2 * x + 1], bottom[2 * x], bottom[2 * x + 1]):
                    low, high = np.uint32(low + (word & even)), np.uint32(high + (word >> 8 & even))
                out[quad, y + MARGIN, x] = low >> 2 & even | (high >> 2 & even) << 8


@kernel
def add_enlarged(fine: Words, own: Floats, coarse: Floats, keep: Floats, steps: Floats) -> None:
    """Add `coarse` floats, of half the resolution, to the `fine` bytes in place.

    Those are unsigned bytes of the steps `own` before, and signed bytes of `steps` afterwards.
    """
    (height, stride), (_, rows, columns) = keep.shape, coarse.shape
    for quad in range(len(fine)):
        for y in range(height):
            for x in range(0, stride, WIDTH):
                at, place = y * stride + x, (y + MARGIN) // 2 * columns + x // 2
                packed = words = load(fine, quad * keep.size + at)
                for i in range(4):
                    channel = 4 * quad + i
                    added = doubled(load(coarse, channel * rows * columns + place))
                    value = (from_byte(words, i) * own[channel] + added) * load(keep, at)
                    packed = push_byte(packed, value * (1 / steps[channel]) + (SIGNED_ZERO + 0.5))
                store(fine, quad * keep.size + at, packed, WIDTH)
