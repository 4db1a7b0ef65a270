"""The dense network that prices a merge from its cues."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from shiftseg.arrays import Array, Floats, Indices
from shiftseg.merging.graph import RegionGraph
from shiftseg.networks.layers import BLOCK, Layer
from shiftseg.runtime.threads import run_all

WIDTHS = (128,)  # a few hundred images do not support a deeper network
_PAIRS_AT_ONCE = 1008  # Their cues stay in the cache, and no two planes share its sets.

Lean = Callable[[Array, Indices, Floats], Floats]
"""Like `Cues.of`, but gives what is to be added to each pair's log-odds."""


class Cues(Protocol):
    """What the network is told of each pair of regions in one graph, as that is merged."""

    def update(self, graph: RegionGraph, changed: Indices) -> None:
        """Take note of changed regions; `graph` has all their boundaries."""

    def of(self, regions: Array, pairs: Indices, boundaries: Floats) -> Floats:
        """The cues as (count, aligned(len(pairs))), 0 in the padding."""


@dataclass
class PairNetwork:
    """Maps cues (F, n) to log-odds that the two regions belong to different segments.

    The last layer has as few outputs as a layer can, and only the first is read.
    """

    layers: list[Layer]

    @classmethod
    def blank(cls, cues: int) -> "PairNetwork":
        """A network whose parameters are all 0."""
        hidden = [Layer.blank(*sizes) for sizes in pairwise((cues, *WIDTHS))]
        return cls([*hidden, Layer.blank(WIDTHS[-1], BLOCK, rectified=False)])

    def costs(self, cues: Floats) -> Floats:
        """The cost of each pair."""
        costs: Floats = self.activations(cues)[-1][0]
        return costs

    def price(
        self, cues: "Cues", graph: RegionGraph, changed: Indices, lean: Lean | None = None
    ) -> Floats:
        """With `cues` and `lean` bound, a `Cost`."""
        cues.update(graph, changed)

        def price_some(start: int) -> Floats:
            some = slice(start, start + _PAIRS_AT_ONCE)
            pairs, boundaries = graph.pairs[some], graph.boundaries[some]
            costs = self.costs(cues.of(graph.regions, pairs, boundaries))[: len(pairs)]
            return costs + lean(graph.regions, pairs, boundaries) if lean else costs

        if len(graph.pairs) <= _PAIRS_AT_ONCE:
            return price_some(0)
        return np.concatenate(run_all(price_some, range(0, len(graph.pairs), _PAIRS_AT_ONCE)))

    def activations(self, cues: Floats) -> list[Floats]:
        """The input of each layer, and then the output of the last."""
        values, keep = [cues], np.ones(cues.shape[1], np.float32)
        for layer in self.layers:
            values.append(layer.apply(values[-1], keep))
        return values

    def gradients(self, activations: list[Floats], error: Floats) -> list[Floats]:
        """Differentiate by every layer's weights and bias, given the gradient by the outputs."""
        gradients: list[Floats] = []
        keep = np.ones(error.shape[1], np.float32)
        for layer, values in zip(self.layers[::-1], activations[-2::-1], strict=True):
            gradients[:0] = layer.gradients(values, error)
            if layer is not self.layers[0]:
                error = layer.send_back(error, keep)
                error *= values > 0
        return gradients
