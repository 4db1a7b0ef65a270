"""A pixel network that runs on bytes. Its scales are fixed, so tiles agree with the whole image."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Floats, Valid
from shiftseg.networks.byte_layers import SIGNED_ZERO, ByteLayer, Scale, add_enlarged, pack, pool
from shiftseg.networks.pixel_network import DECODER, PixelNetwork

_HEADROOM = 1.5  # for images unlike the examples: clipping does more harm than rounding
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
    # Other images may use a channel that the examples hardly do.
    limits = [_HEADROOM * each.clip(max(np.median(each), LEAST_LIMIT)) for each in sizes]
    return ByteNetwork(network.groups, network.describe, np.hstack(limits))


@dataclass
class ByteNetwork(PixelNetwork):
    """Only `apply` runs on bytes. To go on training, start from `trainable`."""

    limits: Floats
    """For each input of each layer in turn, the largest size that its bytes can hold."""

    def __post_init__(self) -> None:
        self._scales: list[list[Scale]] = []
        rest, pooled = self.limits, 0
        for group in self.groups:
            # The image's description is signed, and so is a sum with the coarser stage's result.
            zeros = [np.zeros(layer.weights.shape[1], np.float32) for layer in group]
            zeros[0][pooled:], pooled = SIGNED_ZERO, len(group[0].bias)
            zeros[DECODER] += SIGNED_ZERO * (group is not self.groups[-1])
            *limits, rest = np.split(rest, np.cumsum([len(each) for each in zeros]))
            pairs = zip(limits, zeros, strict=True)
            self._scales.append([Scale(limit / (255 - zero), zero) for limit, zero in pairs])
        self._layers: list[list[ByteLayer]] = []
        for depth, (group, scales) in enumerate(zip(self.groups, self._scales, strict=True)):
            # Each layer gives the steps that the next one reads, and the outlet gives floats.
            steps: list[Floats | None] = [*(scale.steps for scale in scales[1:]), None]
            if group is not self.groups[-1]:  # The last encoder is read by the coarser stage.
                steps[DECODER - 1] = self._scales[depth + 1][0].steps[: len(group[0].bias)]
            self._layers.append(list(map(ByteLayer, group, scales, steps)))

    def apply(self, values: Floats, valid: Valid) -> Floats:
        described = self.described(values, valid)

        def from_depth(depth: int, finer: Array) -> Floats:
            shape, keep, inputs = next(described)
            scales, layers = self._scales[depth], self._layers[depth]
            flow: Array = np.zeros((len(finer) + -(-len(inputs) // 4), *keep.shape), np.uint32)
            pool(finer, flow, *shape)
            pack(inputs, scales[0].steps[-len(inputs) :], flow[len(finer) :])
            for layer in layers:
                if layer is layers[DECODER] and layers is not self._layers[-1]:
                    own, coarse = self._scales[depth + 1][0].steps, from_depth(depth + 1, flow)
                    add_enlarged(flow, own, coarse, keep, scales[DECODER].steps)
                flow = layer.apply(flow, keep)
            return flow

        return from_depth(0, np.empty((0, 0, 0), np.uint32))
