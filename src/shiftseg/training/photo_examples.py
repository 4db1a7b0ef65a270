"""Labelled photos to learn from, and the variations that stretch a small data set."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Planes, Valid
from shiftseg.merging.reduction import Reduction
from shiftseg.regions.sums import region_sums

_STAINED_SHARE, _GREY_SHARE = 0.22, 0.15


class Example(NamedTuple):
    """An image in the model's channels (C, H, W), its mask, and its truths (T, H, W).

    Each truth is numbered from 1. 0 marks pixels that it leaves unlabelled or that have no data.
    """

    planes: Planes
    valid: Valid
    truths: Array

    def scaled(self, factor: float) -> "Example":
        """The same example, reduced by a factor of at most 1."""
        height, width = self.valid.shape
        shape = max(1, round(height * factor)), max(1, round(width * factor))
        if shape == (height, width):
            return self
        reduction = Reduction((height, width), shape)
        values, valid = reduction.means(reduction.sums(self.planes, self.valid))
        return Example(values, valid, reduction.sample(self.truths))

    def cropped(self, rng: np.random.Generator, height: int, width: int) -> "Example":
        """A random window, no larger than the example."""
        top = rng.integers(max(self.valid.shape[0] - height, 0) + 1)
        left = rng.integers(max(self.valid.shape[1] - width, 0) + 1)
        return self._rearranged(lambda array: array[..., top : top + height, left : left + width])

    def turned(self, symmetry: int) -> "Example":
        """One of the square's eight symmetries; the first two leave the sky on top."""
        flips = np.s_[..., :: -1 if symmetry & 2 else 1, :: -1 if symmetry & 1 else 1]
        axis = -2 if symmetry & 4 else -1
        return self._rearranged(lambda array: array[flips].swapaxes(-1, axis))

    def _rearranged(self, view: Callable[[Array], Array]) -> "Example":
        return Example(view(self.planes).copy(), view(self.valid).copy(), view(self.truths).copy())

    def recoloured(self, rng: np.random.Generator) -> "Example":
        """Vary contrast, brightness and saturation; sometimes fade it, or drop its colour."""
        gains = np.full(len(self.planes), np.exp(rng.normal(0, 0.25)))
        gains[0] = np.exp(rng.normal(0, 0.17))
        offsets = rng.normal(0, 3.5, len(self.planes))
        if rng.random() < _GREY_SHARE:
            gains[1:] = offsets[1:] = 0
        elif rng.random() < 0.1:
            gains *= (fade := rng.uniform(0.25, 0.8))
            offsets[0] += (1 - fade) * rng.uniform(-50, 40)
        values = self.planes * gains.astype(np.float32)[:, None, None]
        values += offsets.astype(np.float32)[:, None, None]
        values *= self.valid
        return Example(values, self.valid, self.truths)

    def repainted(self, rng: np.random.Generator, flat_share: float) -> "Example":
        """Mostly the example itself, but sometimes a kind of picture that photos lack."""
        draw = rng.random()
        if draw < flat_share:
            return self._flattened(rng)
        return self._stained(rng) if draw > 1 - _STAINED_SHARE else self

    def _flattened(self, rng: np.random.Generator) -> "Example":
        """One truth painted in flat colours, with or without noise, like a drawing or a chart."""
        truth = self.truths[rng.integers(len(self.truths))]
        sums = region_sums(truth.astype(np.int32), int(truth.max()), self.planes)
        means = sums[:, 1:] / np.maximum(sums[:, :1], 1) + rng.normal(0, 10, sums[:, 1:].shape)
        palette = np.vstack([np.zeros(len(self.planes)), means]).T.astype(np.float32)
        values = palette.take(truth, axis=1)
        noise = np.float32(max(rng.uniform(-4, 8), 0))
        values += noise * rng.standard_normal(values.shape, np.float32)
        valid = self.valid & (truth != 0)
        return Example(values * valid, valid, truth[None])

    def _stained(self, rng: np.random.Generator) -> "Example":
        """Shift the colour within a random shape, which becomes segments of its own.

        In photos, a texture that runs on across a change of colour is mostly one object. In
        tissue and terrain it is not, and a model that has seen only photos would join them.
        """
        rows, columns = (np.arange(side) for side in self.valid.shape)
        field = np.zeros(self.valid.shape, np.float32)
        for wavelength in max(self.valid.shape) * np.geomspace(2, 0.06, 8):
            down, across = rng.normal(0, 2 * np.pi / wavelength, 2)
            phase = rng.uniform(0, 7)
            wave = np.outer(np.exp(1j * down * rows), np.exp(1j * (across * columns + phase)))
            field += wave.real * (wavelength / (2 * np.pi))  # Each wave has a slope near 1.
        field -= np.quantile(field[::4, ::4], rng.uniform(0.15, 0.85))
        cover = np.clip(0.5 + field / rng.uniform(2, 16), 0, 1) * self.valid
        shift = rng.normal(size=len(self.planes))
        shift *= rng.uniform(15, 40) / np.linalg.norm(shift)
        truths = self.truths + ((field > 0) & (self.truths > 0)) * np.int32(self.truths.max())
        stain = shift.astype(np.float32)[:, None, None] * cover
        return Example(self.planes + stain, self.valid, truths)
