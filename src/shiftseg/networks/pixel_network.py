"""A U-shaped convolutional network, whose outputs are at half the image's resolution.

At each resolution the encoder sees the finer encoder's result and a description of the image at
that resolution. On the way back, each decoder's result is added to the finer encoder's.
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
"""Given (C, H, W) values and (H, W) weights, which are 1 where there is data and else 0, it fills
in the same two at half the resolution, and then the network's inputs for that resolution."""


class Stage(NamedTuple):
    """The shape of the network at one resolution."""

    channels: int
    encoders: int = 1
    decoders: int = 1


@dataclass
class Resolution:
    """One step of the image pyramid, and the activations that training needs from it."""

    shape: Shape
    keep: Floats
    encoded: Floats
    inputs: list[Floats]
    """Of each layer at this resolution."""


@dataclass
class PixelNetwork:
    stages: Sequence[Stage]
    """From the finest resolution to the coarsest."""
    groups: list[list[Layer]]
    """Each stage's encoders, its decoders, and its outlet to the finer stage."""
    describe: Describe

    @classmethod
    def blank(
        cls, stages: Sequence[Stage], describe: Describe, described: int, outputs: int
    ) -> "PixelNetwork":
        """A network whose parameters are all 0. `describe` makes `described` channels."""
        groups, finer = [], 0
        for channels, encoders, decoders in stages:
            inputs = [finer + described] + [channels] * (encoders + decoders - 1)
            outlet = Layer.blank(channels, finer or outputs, rectified=False)
            groups.append([*(Layer.blank(each, channels, taps=9) for each in inputs), outlet])
            finer = channels
        return cls(stages, groups, describe)

    @property
    def layers(self) -> list[Layer]:
        return [layer for group in self.groups for layer in group]

    def trainable(self) -> "PixelNetwork":
        """A copy that runs in floats, and whose weights may be changed."""
        return PixelNetwork(self.stages, deepcopy(self.groups), self.describe)

    def described(self, values: Floats, valid: Valid) -> Iterator[tuple[Shape, Floats, Floats]]:
        """For each resolution its shape, its `keep`, and what `describe` makes of the image."""
        weight, channels = valid.astype(np.float32), self.groups[0][0].weights.shape[1]
        for _ in self.stages:
            finer, (height, width) = (values, weight), (-(-side // 2) for side in weight.shape)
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
        """The outputs, and all that led to them."""

        def run(layers: list[Layer], at: Resolution, flow: Floats) -> Floats:
            for layer in layers:
                at.inputs += [flow] * remember
                flow = layer.apply(flow, at.keep)
            return flow

        pyramid: list[Resolution] = []
        described = self.described(values, valid)
        for stage, group, (shape, keep, flow) in zip(
            self.stages, self.groups, described, strict=True
        ):
            if pyramid:
                flow = np.concatenate([_pooled(pyramid[-1].encoded, keep, shape, 0.25), flow])
            pyramid.append(at := Resolution(shape, keep, flow, []))
            flow = at.encoded = run(group[: stage.encoders], at, flow)
        for stage, group, at in reversed(list(zip(self.stages, self.groups, pyramid, strict=True))):
            if at is not pyramid[-1]:
                flow = _add_enlarged(at.encoded, flow, at.keep, 1.0)
            if not remember:  # The next layers can take its place in memory.
                at.encoded = np.empty(0, np.float32)
            flow = run(group[stage.encoders :], at, flow)
        return flow, pyramid

    def gradients(self, pyramid: list[Resolution], error: Floats) -> list[Floats]:
        """Differentiate by every layer's weights and bias, given the gradient by the outputs."""
        found: dict[int, list[Floats]] = {}

        def back(layers: list[Layer], inputs: list[Floats], keep: Floats, error: Floats) -> Floats:
            """Go back as far as the first layer's output, and return the gradient there."""
            for layer, values in zip(layers[::-1], inputs[::-1], strict=True):
                found[id(layer)] = layer.gradients(values, error)
                if layer is not layers[0]:
                    error = layer.send_back(error, keep)
                    error *= values > 0
            return error

        parts = list(zip(self.stages, self.groups, pyramid, strict=True))
        by_encoded = []
        for (_, encoders, _), group, at in parts:
            if at is not pyramid[0]:
                error = _pooled(error, at.keep, at.shape, 1.0)
            error = back(group[encoders:], at.inputs[encoders:], at.keep, error)
            error = group[encoders].send_back(error, at.keep)
            by_encoded.append(error)
        for depth, ((_, encoders, _), group, at) in reversed(list(enumerate(parts))):
            error = by_encoded[depth] * (at.encoded > 0)
            error = back(group[:encoders], at.inputs[:encoders], at.keep, error)
            if depth:
                finer = by_encoded[depth - 1]
                pooled = group[0].send_back(error, at.keep, len(finer))
                by_encoded[depth - 1] = _add_enlarged(finer, pooled, pyramid[depth - 1].keep, 0.25)
        return [gradient for layer in self.layers for gradient in found[id(layer)]]


@kernel
def _pooled(fine: Floats, keep: Floats, shape: Shape, factor: float) -> Floats:
    out, (height, width) = np.zeros((len(fine), *keep.shape), np.float32), shape
    for channel in range(len(fine)):
        for y in range(height):
            top, bottom = fine[channel, 2 * y + MARGIN], fine[channel, 2 * y + MARGIN + 1]
            for x in range(width):
                block = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1]
                out[channel, y + MARGIN, x] = np.float32(factor) * block
    return out


@kernel
def _add_enlarged(fine: Floats, coarse: Floats, keep: Floats, factor: float) -> Floats:
    out = np.empty_like(fine)
    height, stride = keep.shape
    for channel in range(len(fine)):
        for y in range(height):
            row = coarse[channel, (y + MARGIN) // 2]
            for x in range(stride // 2):
                added = np.float32(factor) * row[x]
                out[channel, y, 2 * x] = (fine[channel, y, 2 * x] + added) * keep[y, 2 * x]
                out[channel, y, 2 * x + 1] = (fine[channel, y, 2 * x + 1] + added) * keep[
                    y, 2 * x + 1
                ]
    return out
