"""Gradient descent on the layers of a network."""

import numpy as np

from shiftseg.arrays import Floats
from shiftseg.networks.layers import Layer, aligned
from shiftseg.runtime.compiling import kernel

_MOMENTUM = np.float32(0.9)
_BIAS_RATE = 0.1  # Adam's rate for the biases, as a share of Muon's for the weights


def randomise(layers: list[Layer], rng: np.random.Generator) -> None:
    """Draw weights that keep the variance of a layer's input, or shrink it in an output layer."""
    for layer in layers:
        spread = np.sqrt((2.0 if layer.rectified else 0.2) / layer.weights[0].size)
        layer.weights[...] = rng.normal(0, spread, layer.weights.shape)


class Adam:
    """Adam with decoupled weight decay."""

    def __init__(self, layers: list[Layer], steps: int, rate: float, decay: float) -> None:
        self._arrays = [array for layer in layers for array in (layer.weights, layer.bias)]
        self._moments = [np.zeros((2, array.size), np.float32) for array in self._arrays]
        self.steps, self._rate, self._decay, self._step = steps, rate, decay, 0

    def update(self, gradients: list[Floats]) -> None:
        """Take one step, in place; `gradients` has each layer's weights and then its bias."""
        self._step += 1
        done = self._step / self.steps
        # The rate has a short warm-up and a plateau, and then falls to zero.
        rate = self._rate * min(done / 0.03, 1.0, (1 - done) / 0.7)
        for array, moments, gradient in zip(self._arrays, self._moments, gradients, strict=True):
            self._move(array, moments, gradient, rate)

    def _move(self, array: Floats, moments: Floats, gradient: Floats, rate: float) -> None:
        unbiased = rate * np.sqrt(1 - 0.99**self._step) / (1 - 0.9**self._step)
        _descend(array.ravel(), moments, gradient.ravel(), unbiased, 1 - rate * self._decay)


class Muon(Adam):
    """Weights follow a momentum whose matrix is made orthogonal (Jordan and others, 2024).

    All directions of a layer then learn equally fast. The scene network needs about a quarter of
    the steps that it takes with Adam.
    """

    def _move(self, array: Floats, moments: Floats, gradient: Floats, rate: float) -> None:
        if array.ndim == 1:  # A bias follows Adam's rule.
            _descend(array, moments, gradient, rate * _BIAS_RATE, 1.0)
            return
        momentum = moments[0].reshape(array.shape)
        momentum *= _MOMENTUM
        momentum += gradient
        direction = _orthogonal((gradient + _MOMENTUM * momentum).reshape(len(array), -1))
        array *= np.float32(1 - rate * self._decay)
        array -= np.float32(rate) * direction.reshape(array.shape)


def _orthogonal(matrix: Floats) -> Floats:
    """Bring all singular values near 1, by four steps of Newton and Schulz's iteration.

    The iteration runs on the small Gram matrix of the rows, so the wide matrix is multiplied only
    twice. The number of rows must be a multiple of four.
    """
    rows, columns = matrix.shape
    wide = np.zeros((rows, aligned(columns)), np.float32)
    wide[:, :columns] = matrix / (np.sqrt(np.square(matrix).sum()) + np.float32(1e-20))
    # A dense layer's gradient is a fast way to get `wide @ wide.T`.
    gram = Layer.blank(rows, rows).gradients(wide, wide)[0][..., 0]
    total = unit = np.eye(rows, dtype=np.float32)
    for _ in range(4):
        step = 3.4445 * unit - 4.775 * gram + 2.0315 * _product(gram, gram)
        total, gram = _product(step, total), _product(step, _product(step, gram))
    return _product(total, wide)[:, :columns]


@kernel
def _product(left: Floats, right: Floats) -> Floats:
    """A matrix product. Unlike that of BLAS, its rounding is the same for any number of threads."""
    out = np.zeros((len(left), right.shape[1]), np.float32)
    for row in range(len(left)):
        line = out[row]
        for k in range(0, len(right), 4):  # Layers have a multiple of four outputs.
            a, b, c, d = left[row, k], left[row, k + 1], left[row, k + 2], left[row, k + 3]
            one, two, three, four = right[k], right[k + 1], right[k + 2], right[k + 3]
            for x in range(len(line)):
                line[x] += a * one[x] + b * two[x] + c * three[x] + d * four[x]
    return out


@kernel
def _descend(array: Floats, moments: Floats, gradient: Floats, rate: float, shrink: float) -> None:
    """Adam's step, in place. `moments` has running means of the gradient and its square."""
    for i in range(len(array)):
        # The constant keeps the moments of a dead unit out of the slow denormal range.
        mean = 0.9 * moments[0, i] + 0.1 * gradient[i] + 1e-20
        square = 0.99 * moments[1, i] + 0.01 * gradient[i] ** 2 + 1e-20
        moments[0, i], moments[1, i] = mean, square
        array[i] = shrink * array[i] - rate * mean / (np.sqrt(square) + 1e-8)
