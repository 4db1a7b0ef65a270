"""A small U-shaped network that finds boundaries and describes texture.

It works at half the image's resolution. For each 2 x 2 block it gives the log-odds that
pixels on opposite sides lie in different segments, at four distances along each axis,
and an embedding whose distances say the same of pixels that are far apart.
"""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Floats, Valid
from shiftseg.networks.layers import MARGIN, Layer, aligned
from shiftseg.runtime.compiling import inline, kernel

REACHES = (1, 3, 7, 15)  # pixels beyond a block at which its two sides are compared
AFFINITIES = 2 * len(REACHES)  # across rows at each reach, then across columns
EMBEDDING = 8
WIDTHS = (16, 24, 32, 32)  # channels at 1/2, 1/4, 1/8 and 1/16 of the resolution


@dataclass
class Resolution:
    """One step of the image pyramid, and the activations that training needs from it."""

    height: int
    width: int
    keep: Floats
    encoded: Floats
    inputs: list[Floats]  # of the encoder, the decoder and the outlet


@dataclass
class PixelNetwork:
    """For each scale, finest first, an encoder, a decoder and an outlet to the finer one."""

    layers: list[Layer]

    @classmethod
    def blank(cls, channels: int) -> "PixelNetwork":
        """A network for images of `channels` channels, whose parameters are all 0."""
        layers = []
        for finer, width in zip((0, *WIDTHS), WIDTHS, strict=False):
            layers += [
                Layer.blank(finer + _own_inputs(channels), width, taps=9),
                Layer.blank(width, width, taps=9),
                Layer.blank(width, finer or AFFINITIES + EMBEDDING, rectified=False),
            ]
        return cls(layers)

    def apply(self, values: Floats, valid: Valid) -> Floats:
        """The outputs, padded as `Layer` describes. `values` must be 0 where there is no data."""
        return self.activations(values, valid, remember=False)[0]

    def activations(
        self, values: Floats, valid: Valid, remember: bool = True
    ) -> tuple[Floats, list[Resolution]]:
        """The outputs, and all that led to them."""
        scales: list[Resolution] = []
        weight = valid.astype(np.float32)
        for encoder in self.layers[::3]:
            values, weight, keep, inputs = _next_scale(values, weight, encoder.weights.shape[1])
            if scales:
                _pool(scales[-1].encoded, inputs, len(weight), weight.shape[1], 0.25)
            encoded = encoder.apply(inputs, keep)
            scales.append(
                Resolution(
                    len(weight), weight.shape[1], keep, encoded, [inputs] if remember else []
                )
            )
        del values, weight, inputs
        out = None
        for scale, decoder, outlet in zip(
            scales[::-1], self.layers[-2::-3], self.layers[::-3], strict=True
        ):
            out = (
                scale.encoded if out is None else _add_enlarged(scale.encoded, out, scale.keep, 1.0)
            )
            if not remember:  # The next layers can take its place in memory.
                scale.encoded = np.empty(0, np.float32)
            for layer in (decoder, outlet):
                if remember:
                    scale.inputs.append(out)
                out = layer.apply(out, scale.keep)
        assert out is not None
        return out, scales

    def gradients(self, scales: list[Resolution], error: Floats) -> list[Floats]:
        """Differentiate by every layer's weights and bias, given the gradient by the outputs."""
        by_layer: dict[int, list[Floats]] = {}
        by_encoded = []
        for depth, scale in enumerate(scales):
            decoder, outlet = self.layers[3 * depth + 1 : 3 * depth + 3]
            _, joined, decoded = scale.inputs
            if depth:
                finer, error = error, np.zeros((len(error), *scale.keep.shape), np.float32)
                _pool(finer, error, scale.height, scale.width, 1.0)
            by_layer[3 * depth + 2] = outlet.gradients(decoded, error)
            error = outlet.send_back(error, scale.keep)
            error *= decoded > 0
            by_layer[3 * depth + 1] = decoder.gradients(joined, error)
            error = decoder.send_back(error, scale.keep)
            by_encoded.append(error)
        for depth, scale in reversed(list(enumerate(scales))):
            encoder, error = self.layers[3 * depth], by_encoded[depth]
            error *= scale.encoded > 0
            by_layer[3 * depth] = encoder.gradients(scale.inputs[0], error)
            if depth:
                pooled = encoder.send_back(error, scale.keep, WIDTHS[depth - 1])
                by_encoded[depth - 1] = _add_enlarged(
                    by_encoded[depth - 1], pooled, scales[depth - 1].keep, 0.25
                )
        return [gradient for index in sorted(by_layer) for gradient in by_layer[index]]


def _own_inputs(channels: int) -> int:
    return 3 * channels + 2


def _next_scale(
    values: Floats, weight: Floats, channels: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Halve the image, and lay out its values and slopes as the last of `channels` inputs."""
    height, width = (-(-side // 2) for side in weight.shape)
    halved = np.empty((len(values), height, width), np.float32)
    halved_weight = np.empty((height, width), np.float32)
    inputs = np.zeros((channels, height + 2 * MARGIN, aligned(width + 1)), np.float32)
    own = inputs[channels - _own_inputs(len(values)) :]
    _halve(values, weight, halved, halved_weight, own[-2:])
    _describe(halved, halved_weight, own)
    keep = np.zeros(inputs.shape[1:], np.float32)
    keep[MARGIN:-MARGIN, :width] = halved_weight
    return halved, halved_weight, keep, inputs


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
        for channel in range(len(values)):
            for x in range(out_weight.shape[1]):
                left, right = 2 * x, min(2 * x + 1, width - 1)
                wa, wb, wc, wd = (
                    weight[top, left],
                    weight[top, right],
                    weight[bottom, left],
                    weight[bottom, right],
                )
                a, b = values[channel, top, left], values[channel, top, right]
                c, d = values[channel, bottom, left], values[channel, bottom, right]
                count = max(wa + wb + wc + wd, np.float32(1))
                out[channel, y, x] = (wa * a + wb * b + wc * c + wd * d) / count
                if channel == 0:
                    out_weight[y, x] = max(max(wa, wb), max(wc, wd))
                    detail[0, y + MARGIN, x] = _compress(
                        wa * wc * abs(a - c) + wb * wd * abs(b - d)
                    )
                    detail[1, y + MARGIN, x] = _compress(
                        wa * wb * abs(a - b) + wc * wd * abs(c - d)
                    )


@kernel
def _describe(values: Floats, weight: Floats, out: Floats) -> None:
    height, width = weight.shape
    for channel in range(len(values)):
        for y in range(height):
            row, here = values[channel, y], weight[y]
            below, weight_below = (
                values[channel, min(y + 1, height - 1)],
                weight[min(y + 1, height - 1)],
            )
            for x in range(width):
                out[3 * channel, y + MARGIN, x] = row[x] * np.float32(0.03)
                out[3 * channel + 1, y + MARGIN, x] = _compress(
                    here[x] * weight_below[x] * (below[x] - row[x])
                )
            for x in range(width - 1):
                out[3 * channel + 2, y + MARGIN, x] = _compress(
                    here[x] * here[x + 1] * (row[x + 1] - row[x])
                )


@kernel
def _pool(fine: Floats, out: Floats, height: int, width: int, factor: float) -> None:
    for channel in range(len(fine)):
        for y in range(height):
            top, bottom = fine[channel, 2 * y + MARGIN], fine[channel, 2 * y + MARGIN + 1]
            for x in range(width):
                block = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1]
                out[channel, y + MARGIN, x] = np.float32(factor) * block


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
