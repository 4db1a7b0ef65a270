"""A U-shaped convolutional network, whose outputs are at half the image's resolution.

Each resolution has a group of layers: one or more encoders, a decoder, and a 1 x 1 *outlet*. The
first encoder sees the finer resolution's encoded result, pooled, and a description of the image.
The decoder sees the last encoder's result plus the coarser outlet's, enlarged. The finest outlet
gives the network's outputs.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Floats, Valid
from shiftseg.lattice.windows import Shape
from shiftseg.networks.layers import MARGIN, Layer, aligned
from shiftseg.runtime.compiling import kernel

Describe = Callable[[Floats, Floats, Floats, Floats, Floats], None]
"""`describe(values, weight, half_values, half_weight, inputs)` fills in its last three arguments.

`values` are (C, H, W), and `weight` is (H, W): 1 where there is data, and else 0. The next two are
the same at half the resolution, and `inputs` are what the network sees of the image there."""
DECODER = -2
"""The decoder's index in a group of layers."""


class Stage(NamedTuple):
    """The shape of the network at one resolution."""

    channels: int
    encoders: int = 1


@dataclass
class Resolution:
    """One step of the image pyramid, and the activations that training needs from it."""

    shape: Shape
    keep: Floats
    inputs: list[Floats]
    """The input of each layer at this resolution."""
    encoded: Floats
    """The last encoder's result."""


@dataclass
class PixelNetwork:
    groups: list[list[Layer]]
    """The layers of each resolution, from the finest to the coarsest."""
    describe: Describe

    @classmethod
    def blank(
        cls, stages: Sequence[Stage], describe: Describe, described: int, outputs: int
    ) -> "PixelNetwork":
        """A network whose parameters are all 0. `describe` makes `described` channels."""
        groups, finer = [], 0
        for channels, encoders in stages:
            inputs = [finer + described] + [channels] * encoders
            outlet = Layer.blank(channels, finer or outputs, rectified=False)
            groups.append([*(Layer.blank(each, channels, taps=9) for each in inputs), outlet])
            finer = channels
        return cls(groups, describe)

    @property
    def layers(self) -> list[Layer]:
        return [layer for group in self.groups for layer in group]

    def trainable(self) -> "PixelNetwork":
        """A copy that runs in floats, and whose weights may be changed."""
        return PixelNetwork(deepcopy(self.groups), self.describe)

    def described(self, values: Floats, valid: Valid) -> Iterator[tuple[Shape, Floats, Floats]]:
        """For each resolution its shape, its `keep`, and what `describe` makes of the image."""
        weight, channels = valid.astype(np.float32), self.groups[0][0].weights.shape[1]
        for _ in self.groups:
            finer = values, weight
            height, width = (-(-side // 2) for side in weight.shape)
            keep = np.zeros((height + 2 * MARGIN, aligned(width + 1)), np.float32)
            inputs = np.zeros((channels, *keep.shape), np.float32)
            values = np.empty((len(values), height, width), np.float32)
            weight = np.empty((height, width), np.float32)
            self.describe(*finer, values, weight, inputs)
            keep[MARGIN:-MARGIN, :width] = weight
            yield (height, width), keep, inputs

    def apply(self, values: Floats, valid: Valid) -> Floats:
        """The outputs, padded as `Layer` describes. `values` must be 0 where there is no data."""
        return self.activations(values, valid, remember=False)[0]

    def activations(
        self, values: Floats, valid: Valid, remember: bool = True
    ) -> tuple[Floats, list[Resolution]]:
        """The outputs, and each resolution's activations if it is to `remember` them."""
        pyramid: list[Resolution] = []

        def run(layers: list[Layer], at: Resolution, flow: Floats) -> Floats:
            for layer in layers:
                if remember:
                    at.inputs.append(flow)
                flow = layer.apply(flow, at.keep)
            return flow

        for depth, (shape, keep, flow) in enumerate(self.described(values, valid)):
            if depth:
                flow = np.concatenate([_pooled(pyramid[-1].encoded, keep, shape, 0.25), flow])
            at = Resolution(shape, keep, [], flow)
            pyramid.append(at)
            flow = at.encoded = run(self.groups[depth][:DECODER], at, flow)
        for group, at in zip(self.groups[::-1], pyramid[::-1], strict=True):
            if at is not pyramid[-1]:
                flow = _add_enlarged(at.encoded, flow, at.keep, 1.0)
            if not remember:  # Freeing it lets the next layers reuse its memory.
                at.encoded = np.empty(0, np.float32)
            flow = run(group[DECODER:], at, flow)
        return flow, pyramid

    def gradients(self, pyramid: list[Resolution], error: Floats) -> list[Floats]:
        """Differentiate by every layer's weights and bias, given the gradient by the outputs."""
        return self._send_back(0, pyramid, error)[0]

    def _send_back(
        self, depth: int, pyramid: list[Resolution], error: Floats
    ) -> tuple[list[Floats], Floats]:
        """Go back through one resolution, and through the coarser ones when the decoder is passed.

        Return the gradients by the parameters of them all, and by this first layer's output.
        """
        group, at = self.groups[depth], pyramid[depth]
        own: list[Floats] = []
        deeper: list[Floats] = []
        for layer, values in reversed(list(zip(group[1:], at.inputs[1:], strict=True))):
            own = layer.gradients(values, error) + own
            error = layer.send_back(error, at.keep)
            if layer is group[DECODER] and at is not pyramid[-1]:
                # The last encoder also reaches the decoder by way of the coarser resolution.
                coarser, first_layer = pyramid[depth + 1], self.groups[depth + 1][0]
                by_outlet = _pooled(error, coarser.keep, coarser.shape, 1.0)
                deeper, by_first = self._send_back(depth + 1, pyramid, by_outlet)
                by_pooled = first_layer.send_back(by_first, coarser.keep, len(error))
                error = _add_enlarged(error, by_pooled, at.keep, 0.25)
                values = at.encoded
            error *= values > 0
        return group[0].gradients(at.inputs[0], error) + own + deeper, error


@kernel
def _pooled(fine: Floats, keep: Floats, shape: Shape, factor: float) -> Floats:
    """The sums of 2 x 2 blocks times `factor`, in planes that are padded like `keep`."""
    height, width = shape
    out = np.zeros((len(fine), *keep.shape), np.float32)
    for channel in range(len(fine)):
        for y in range(height):
            top, bottom = fine[channel, 2 * y + MARGIN], fine[channel, 2 * y + MARGIN + 1]
            for x in range(width):
                block = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1]
                out[channel, y + MARGIN, x] = np.float32(factor) * block
    return out


@kernel
def _add_enlarged(fine: Floats, coarse: Floats, keep: Floats, factor: float) -> Floats:
    """`fine` plus `factor` times `coarse`, of which each value covers a 2 x 2 block."""
    out = np.empty_like(fine)
    for channel in range(len(fine)):
        for y in range(len(keep)):
            own, kept, row = fine[channel, y], keep[y], coarse[channel, (y + MARGIN) // 2]
            for x in range(len(kept) // 2):
                added = np.float32(factor) * row[x]
                out[channel, y, 2 * x] = (own[2 * x] + added) * kept[2 * x]
                out[channel, y, 2 * x + 1] = (own[2 * x + 1] + added) * kept[2 * x + 1]
    return out
