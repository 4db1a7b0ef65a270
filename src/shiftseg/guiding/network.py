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
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.lanes import WIDTH, fma, load, splat, store

STATE = 32
"""How many numbers each patch has between rounds. It is a whole number of vectors."""


class Pool(NamedTuple):
    """Weighted means of patches: `means[rows[i]] += weights[i] * states[columns[i]]`."""

    rows: Indices
    columns: Indices
    weights: Floats
    shown: Indices
    """The mean that each patch is shown."""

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
    with np.load(Path(__file__).with_name("guide.npz"), allow_pickle=False) as stored:
        return Network(**stored)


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
    last = len(values) - 1
    for a in range(0, len(values), 4):  # Four sums at once hide the latency of each.
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for at in range(0, STATE, WIDTH):
            for_a = for_b = for_c = for_d = splat(0.0)
            for cue in range(values.shape[1]):
                weight = load(weights, cue * STATE + at)
                for_a = fma(splat(values[np.uint64(a), cue]), weight, for_a)
                for_b = fma(splat(values[np.uint64(b), cue]), weight, for_b)
                for_c = fma(splat(values[np.uint64(c), cue]), weight, for_c)
                for_d = fma(splat(values[np.uint64(d), cue]), weight, for_d)
            store(out, a * STATE + at, for_a, WIDTH)
            store(out, b * STATE + at, for_b, WIDTH)
            store(out, c * STATE + at, for_c, WIDTH)
            store(out, d * STATE + at, for_d, WIDTH)


@kernel
def _add_weighted(
    rows: Indices, columns: Indices, weights: Floats, values: Floats, out: Floats
) -> None:
    for i in range(len(rows)):
        for at in range(0, STATE, WIDTH):
            value, place = load(values, columns[i] * STATE + at), rows[i] * STATE + at
            store(out, place, fma(splat(weights[i]), value, load(out, place)), WIDTH)


@kernel
def _advance(states: Floats, own: Floats, told: Floats, shown: Indices, bias: Floats) -> None:
    for patch in range(len(states)):
        mean = np.uint64(shown[patch])
        for at in range(states.shape[1]):
            states[patch, at] += max(own[patch, at] + told[mean, at] + bias[at], np.float32(0))
