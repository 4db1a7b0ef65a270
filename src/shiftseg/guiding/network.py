"""A small graph network, which gives each patch the log-odds that it is inside the marked region.

Each round shows a patch the mean state of some others: its neighbours, its segment in a cut of the
tree, or the patches that look like it. `weights/guide.py` fits it.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Floats, Indices
from shiftseg.disk.array_files import arrays_in
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import WIDTH, add_weighted, load_color, splat, store_color, zero_color

STATE = 32
"""How many numbers each patch has between rounds. It is a whole number of vectors."""
_VECTORS = STATE // WIDTH  # The kernels treat a state as a colour with this many channels.


class Pool(NamedTuple):
    """Weighted means of patches: `means[rows[i]] += weights[i] * states[columns[i]]`."""

    rows: Indices
    columns: Indices
    weights: Floats
    shown: Indices
    """For each patch, the row of the mean that it is shown."""

    @classmethod
    def of_groups(cls, groups: Indices, weights: Floats) -> "Pool":
        shares = weights / np.bincount(groups, weights).astype(np.float32)[groups]
        return cls(groups, np.arange(len(groups), dtype=np.int32), shares, groups)

    @classmethod
    def of_neighbours(cls, pairs: Indices, weights: Floats, floors: Floats) -> "Pool":
        """A patch's weights are divided by their sum plus its floor."""
        rows, columns, both = pairs.ravel(), pairs[:, ::-1].ravel(), weights.repeat(2)
        totals = (np.bincount(rows, both, len(floors)) + floors).astype(np.float32)
        return cls(rows, columns, both / totals[rows], np.arange(len(floors), dtype=np.int32))

    def means(self, states: Floats) -> Floats:
        return sparse_product(self.rows, self.columns, self.weights, states, self.shown.max() + 1)


class Network(NamedTuple):
    first: Floats
    """(cues, STATE)"""
    own: Floats
    """(rounds, STATE, STATE): the weights of a patch's own state."""
    pooled: Floats
    """The same for the mean that it is shown."""
    bias: Floats
    """(rounds, STATE)"""
    last: Floats
    """(STATE,)"""

    def log_odds(self, cues: Floats, pools: Sequence[Pool]) -> Floats:
        """`cues` is (N, cues), and there is a pool for each round."""
        states = product(cues, self.first)
        np.maximum(states, 0, out=states)
        for pool, own, pooled, bias in zip(pools, self.own, self.pooled, self.bias, strict=True):
            told = product(pool.means(states), pooled)
            _advance(states, product(states, own), told, pool.shown, bias)
        odds: Floats = np.einsum("ns,s->n", states, self.last)
        return odds


@cache
def bundled_network() -> Network:
    return Network(**arrays_in(Path(__file__).with_name("guide.npz")))


def product(values: Floats, weights: Floats) -> Floats:
    """`values @ weights`. BLAS would start its own threads, and its sums would vary with them."""
    out = np.empty((len(values), STATE), np.float32)
    _multiply(values, weights.ravel(), out.ravel())
    return out


def sparse_product(
    rows: Indices, columns: Indices, weights: Floats, values: Floats, count: int
) -> Floats:
    """The product of a sparse matrix that has `count` rows with (N, STATE) values."""
    out = np.zeros((count, STATE), np.float32)
    _add_weighted(rows, columns, weights, values.ravel(), out.ravel())
    return out


@kernel
def _multiply(values: Floats, weights: Floats, out: Floats) -> None:
    for one in range(0, len(values), 2):  # Two rows at once hide the latency of each one's sums.
        other = min(one + 1, len(values) - 1)
        for_one = for_other = zero_color(_VECTORS)
        for cue in range(values.shape[1]):
            row = load_color(weights, cue * STATE, WIDTH, _VECTORS)
            for_one = add_weighted(for_one, splat(values[np.uint64(one), cue]), row)
            for_other = add_weighted(for_other, splat(values[np.uint64(other), cue]), row)
        store_color(out, one * STATE, WIDTH, for_one, WIDTH)
        store_color(out, other * STATE, WIDTH, for_other, WIDTH)


@kernel
def _add_weighted(
    rows: Indices, columns: Indices, weights: Floats, values: Floats, out: Floats
) -> None:
    for i in range(len(rows)):
        value, at = load_color(values, columns[i] * STATE, WIDTH, _VECTORS), rows[i] * STATE
        mean = add_weighted(load_color(out, at, WIDTH, _VECTORS), splat(weights[i]), value)
        store_color(out, at, WIDTH, mean, WIDTH)


@kernel
def _advance(states: Floats, own: Floats, told: Floats, shown: Indices, bias: Floats) -> None:
    """End a round: states += relu(own + told[shown] + bias)."""
    for patch in range(len(states)):
        mean = np.uint64(shown[patch])
        for at in range(states.shape[1]):
            states[patch, at] += max(own[patch, at] + told[mean, at] + bias[at], np.float32(0))
