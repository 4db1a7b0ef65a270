"""A pixel network that runs on bytes. Its scales are fixed, so tiles agree with the whole image."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Floats, Valid
from shiftseg.networks.byte_layers import SIGNED_ZERO, ByteLayer, Scale, add_enlarged, pack, pool
from shiftseg.networks.pixel_network import DECODER, PixelNetwork

_HEADROOM = 1.5  # Other images may exceed the examples, and clipping harms more than rounding.
LEAST_LIMIT = 1e-3


def in_bytes(network: PixelNetwork, examples: Iterable[tuple[Floats, Valid]]) -> "ByteNetwork":
    """The network on bytes, scaled to suit a dozen or more typical arguments of `apply`."""

    def largest(values: Floats, valid: Valid) -> list[Floats]:
        pyramid = network.activations(values, valid)[1]
        found = [[abs(flow).max(axis=(1, 2)) for flow in at.inputs] for at in pyramid]
        for finer, coarser in zip(pyramid, found[1:], strict=False):  # Pooling keeps the scale.
            coarser[0][: len(finer.encoded)] = finer.encoded.max(axis=(1, 2))
        return [sizes for stage in found for sizes in stage]

    by_layer = zip(*(largest(*example) for example in examples), strict=True)
    sizes = [np.max(each, axis=0) for each in by_layer]
    # A channel that is nearly silent in the examples may not be so in other images.
    limits = [_HEADROOM * each.clip(max(np.median(each), LEAST_LIMIT)) for each in sizes]
    return ByteNetwork(network.groups, network.describe, np.hstack(limits))


@dataclass
class ByteNetwork(PixelNetwork):
    """Only `apply` runs on bytes. To go on training, start from `trainable`."""

    limits: Floats
    """For each input of each layer in turn, the largest magnitude that its bytes can hold."""

    def __post_init__(self) -> None:
        self._scales = self._input_scales()
        self._layers = [self._byte_layers(depth) for depth in range(len(self.groups))]

    def _input_scales(self) -> list[list[Scale]]:
        """The scale of each layer's input, by resolution."""
        scales, rest = [], self.limits
        pooled = 0  # So many of the first layer's inputs come from the finer resolution.
        for group in self.groups:
            # Rectified values are unsigned. The image's description is signed, and so is the
            # decoder's input once the coarser resolution's result has been added to it.
            zeros = [np.zeros(layer.weights.shape[1], np.float32) for layer in group]
            zeros[0][pooled:] = SIGNED_ZERO
            if group is not self.groups[-1]:
                zeros[DECODER][:] = SIGNED_ZERO
            *limits, rest = np.split(rest, np.cumsum([len(each) for each in zeros]))
            pairs = zip(limits, zeros, strict=True)
            scales.append([Scale(limit / (255 - zero), zero) for limit, zero in pairs])
            pooled = len(group[0].bias)
        return scales

    def _byte_layers(self, depth: int) -> list[ByteLayer]:
        """Each layer gives bytes of the steps that the next one reads. The outlet gives floats."""
        group, scales = self.groups[depth], self._scales[depth]
        steps: list[Floats | None] = [*(scale.steps for scale in scales[1:]), None]
        if group is not self.groups[-1]:  # The coarser resolution reads the last encoder.
            steps[DECODER - 1] = self._scales[depth + 1][0].steps[: len(group[0].bias)]
        return list(map(ByteLayer, group, scales, steps))

    def apply(self, values: Floats, valid: Valid) -> Floats:
        described = self.described(values, valid)

        def from_depth(depth: int, finer: Array) -> Floats:
            shape, keep, inputs = next(described)
            scales, layers = self._scales[depth], self._layers[depth]
            words = len(finer) + math.ceil(len(inputs) / 4)
            flow: Array = np.zeros((words, *keep.shape), np.uint32)
            pool(finer, flow, *shape)
            pack(inputs, scales[0].steps[-len(inputs) :], flow[len(finer) :])
            for layer in layers:
                if layer is layers[DECODER] and layers is not self._layers[-1]:
                    own, coarse = self._scales[depth + 1][0].steps, from_depth(depth + 1, flow)
                    add_enlarged(flow, own, coarse, keep, scales[DECODER].steps)
                flow = layer.apply(flow, keep)
            return flow

        return from_depth(0, np.empty((0, 0, 0), np.uint32))
