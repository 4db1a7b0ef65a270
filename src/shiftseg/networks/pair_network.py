"""The dense network that prices a merge from its cues."""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Floats
from shiftseg.networks.layers import BLOCK, Layer

_HIDDEN = 128  # A few hundred images do not support a second hidden layer.


@dataclass
class PairNetwork:
    """Maps the cues of n pairs, (cues, n), to the log-odds that each lies in two segments.

    The last layer has `BLOCK` outputs, the fewest possible, and `costs` reads only the first.
    """

    layers: list[Layer]

    @classmethod
    def blank(cls, cues: int) -> "PairNetwork":
        """A network whose parameters are all 0."""
        return cls([Layer.blank(cues, _HIDDEN), Layer.blank(_HIDDEN, BLOCK, rectified=False)])

    def costs(self, cues: Floats) -> Floats:
        return np.asarray(self.activations(cues)[-1][0])

    def activations(self, cues: Floats) -> list[Floats]:
        """The cues, the hidden layer and the outputs."""
        first, last = self.layers
        keep = np.ones(cues.shape[1], np.float32)
        hidden = first.apply(cues, keep)
        return [cues, hidden, last.apply(hidden, keep)]

    def gradients(self, activations: list[Floats], error: Floats) -> list[Floats]:
        """Differentiate by every layer's weights and bias, given the gradient by the outputs."""
        first, last = self.layers
        cues, hidden, _ = activations
        by_hidden = last.send_back(error, np.ones(error.shape[1], np.float32))
        by_hidden *= hidden > 0
        return first.gradients(cues, by_hidden) + last.gradients(hidden, error)
