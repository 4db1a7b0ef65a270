"""Network layers on vector instructions, with their gradients.

Values are planar: one contiguous plane for each channel. A dense layer and a 3 x 3
convolution are then the same loop, and differ only in where their inputs lie.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.lanes import (
    WIDTH,
    Color,
    add_weighted,
    first,
    load,
    load_color,
    splat_color,
    store,
    totals,
    where,
    zero_color,
)
from shiftseg.runtime.threads import row_bands, run_all

BLOCK = 8  # So many outputs are computed at once. Every layer has a multiple of this.
ALIGN = 16  # Rows are padded to a multiple of this, and so of every vector width.
MARGIN = 2  # empty rows above and below an image, so that no tap needs a bounds check
_COST_OF_PRODUCT = 0.2  # in the unit of `row_bands`
_CACHED_SPAN = 1024  # So many values of every plane fit the cache together.
_VECTORS = WIDTH // 8  # AVX-512 has the registers to apply a weight to two vectors at once.
_GROUP = WIDTH // 2  # `_correlate` keeps three sums in registers for each of so many outputs.


def aligned(count: int) -> int:
    """Round a row length up to whole vectors."""
    return -(-count // ALIGN) * ALIGN


@dataclass
class Layer:
    """`weights` (outputs, inputs, taps) and `bias` (outputs,), with 1 tap or 9 (3 x 3).

    A dense layer maps (inputs, n) to (outputs, n). On images the arrays are
    (channels, MARGIN + height + MARGIN, stride), with at least one spare column. The mask `keep`
    has the shape of one plane, and multiplies the output. It is 0 in the padding and where there
    is no data, so that the next layer sees both alike.
    """

    weights: Floats
    bias: Floats
    rectified: bool = True

    @classmethod
    def blank(cls, inputs: int, outputs: int, taps: int = 1, rectified: bool = True) -> "Layer":
        """A layer whose parameters are all 0."""
        weights = np.zeros((outputs, inputs, taps), np.float32)
        return cls(weights, np.zeros(outputs, np.float32), rectified)

    def apply(self, values: Floats, keep: Floats) -> Floats:
        """Run the layer forwards."""
        out = np.empty((len(self.bias), *values.shape[1:]), np.float32)
        if values.ndim == 3:
            out[:, :MARGIN] = out[:, -MARGIN:] = 0
        offsets = tap_offsets(values.shape, self.weights.shape[2])
        weights = self.weights.reshape(len(out), len(offsets))  # This fails on a wrong shape.
        floor = 0.0 if self.rectified else -np.inf
        arguments = values.ravel(), offsets, weights, self.bias, floor, keep.ravel(), out.ravel()
        in_spans(partial(_weigh, *arguments), values, weights.size)
        return out

    def gradients(self, values: Floats, error: Floats) -> list[Floats]:
        """Differentiate by weights and bias, given the loss's gradient before the rectifier."""
        by_weight = np.zeros_like(self.weights)
        flat = by_weight.reshape(len(error), -1)
        offsets = tap_offsets(values.shape, self.weights.shape[2])
        _correlate(values.ravel(), offsets, error.ravel(), flat, *_span(values))
        return [by_weight, error.reshape(len(error), -1).sum(axis=1)]

    def send_back(self, error: Floats, keep: Floats, inputs: int | None = None) -> Floats:
        """The loss's gradient by the first `inputs` input channels, given that by the outputs."""
        mirrored = np.ascontiguousarray(self.weights[:, :inputs, ::-1].transpose(1, 0, 2))
        return Layer(mirrored, np.zeros(len(mirrored), np.float32), False).apply(error, keep)


@lru_cache(256)
def tap_offsets(shape: tuple[int, ...], taps: int) -> NDArray[np.int64]:
    """How far each input of a layer lies from its output's place, plane by plane."""
    planes = np.arange(shape[0]) * math.prod(shape[1:])
    if taps == 1:
        return planes
    window = [down * shape[2] + right for down in (-1, 0, 1) for right in (-1, 0, 1)]
    return np.add.outer(planes, window).ravel()


def _span(values: Array) -> tuple[int, int]:
    """The flat indices of a plane that lie between its margins."""
    margin = MARGIN * values.shape[2] if values.ndim == 3 else 0
    return margin, values[0].size - margin


def in_spans(weigh: Callable[[int, int], None], values: Array, products: int) -> None:
    """Run a layer's kernel on all threads. `products` is its work for one pixel or pair."""
    start, stop = _span(values)
    bands = row_bands((stop - start) // ALIGN, products * ALIGN * _COST_OF_PRODUCT)
    if len(bands) == 1:
        weigh(start, stop)
    else:
        run_all(lambda band: weigh(start + ALIGN * band[0], start + ALIGN * band[1]), bands)


@kernel
def _weigh(
    values: Floats,
    offsets: NDArray[np.int64],
    weights: Floats,
    bias: Floats,
    floor: float,
    keep: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    taps = len(offsets)
    apart = WIDTH * (stop - start >= _VECTORS * WIDTH)  # from the first vector to the second
    for position in range(start, stop, _VECTORS * WIDTH):
        at = min(position, stop - WIDTH - (_VECTORS - 1) * apart)  # The last vectors may overlap.
        for o in range(0, len(bias), BLOCK):
            # A block's sums stay in registers, and hide the latency of a multiply-add.
            one = other = splat_color(bias, o, 1, BLOCK)
            for tap in range(taps):
                factors = splat_color(weights, o * taps + tap, taps, BLOCK)
                one = add_weighted(one, load(values, at + offsets[tap]), factors)
                other = add_weighted(other, load(values, at + apart + offsets[tap]), factors)
            for i in range(BLOCK):
                for vector in range(_VECTORS):
                    place, result = at + vector * apart, other[i] if vector else one[i]
                    kept = where(result > floor, result, floor) * load(keep, place)
                    store(out, (o + i) * keep.size + place, kept, WIDTH)


@kernel
def _correlate(
    values: Floats, offsets: NDArray[np.int64], error: Floats, out: Floats, start: int, stop: int
) -> None:
    """Add to `out` (outputs, taps) the products of each output's error with each tap's value."""
    plane, taps = error.size // len(out), len(offsets)
    for begin in range(start, stop, _CACHED_SPAN):
        for group in range(0, len(out), _GROUP):
            for tap in range(0, taps, 3):  # Three taps share each load of the errors.
                one, two = offsets[tap], offsets[min(tap + 1, taps - 1)]
                three = offsets[min(tap + 2, taps - 1)]
                a = b = c = zero_color(_GROUP)
                for at in range(begin, min(begin + _CACHED_SPAN, stop), WIDTH):
                    errors = load_color(error, group * plane + at, plane, _GROUP)
                    a = add_weighted(a, load(values, at + one), errors)
                    b = add_weighted(b, load(values, at + two), errors)
                    c = add_weighted(c, load(values, at + three), errors)
                _add_totals(out, group, tap, a)
                _add_totals(out, group, tap + 1, b)
                _add_totals(out, group, tap + 2, c)


@inline
def _add_totals(out: Floats, group: int, tap: int, sums: Color) -> None:
    if tap < out.shape[1]:
        for i, each in enumerate(totals(sums)):
            out[group + i, tap] += first(each)
