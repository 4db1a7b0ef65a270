"""Train the pair network on the pairs of regions that come up while examples are merged."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Valid, logistic
from shiftseg.errors import ImageError
from shiftseg.merging.engine import merge
from shiftseg.merging.graph import SIZE, RegionGraph, Sums, Totals
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.rules.pair_cues import LEANING, Cues
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.progress import track
from shiftseg.runtime.threads import run_all
from shiftseg.training.optimisers import Adam, randomise

_BATCH = 496
# A pair's *stake* is how much its merge would change the variation of information. Its chance of
# being sampled is this factor times that power of it, which gives about 1,000 pairs of a photo.
_SAMPLING, _STAKE_POWER = 1.6, 0.4
_LOSS_OF_OBJECT = 3.0  # the extra weight of a pair in which an object would join the background
_CUE_NOISE = 0.1  # in standard deviations; without it, a few hundred images are learnt by heart
_WEIGHT, _ON_OBJECT = -2, -1  # the last columns of a `Case`'s regions


class Case:
    """The graph of one variation of an example, whose regions also count what the truths say.

    The counts are further columns of the regions, so they add on merging like the other sums.
    Those from `columns[t]` to `columns[t + 1]` count a region's pixels in each segment of truth
    `t`, in which 0 marks unlabelled pixels. The last two are the sum of its pixels' `weights`, and
    the number of its pixels on an object.
    """

    def __init__(
        self,
        leaves: Labels,
        sums: Sums,
        cues: Callable[[RegionGraph], Cues],
        truths: Array,
        is_object: Valid | None = None,
        weights: Floats | None = None,
    ) -> None:
        graph = RegionGraph.of(leaves, sums)
        rows = len(graph.regions) + 1
        tables: list[Array] = [graph.regions]
        for truth in truths:
            present = np.bincount(truth.ravel()) > 0  # A window has few of its image's labels.
            present[0] = True
            ranks, width = np.cumsum(present) - 1, present.sum()
            counts = np.bincount((leaves * width + ranks[truth]).ravel(), minlength=rows * width)
            counts = counts.reshape(rows, width)[1:, 1:]
            tables.append(counts[:, counts.any(axis=0)])
        self.cues, self.columns = cues, np.cumsum([table.shape[1] for table in tables])
        flat_weights = None if weights is None else weights.ravel()
        tables.append(np.bincount(leaves.ravel(), flat_weights)[1:])
        on_objects = np.empty(0, np.int32) if is_object is None else leaves[is_object]
        tables.append(np.bincount(on_objects, minlength=rows)[1:])
        self.graph = RegionGraph(np.column_stack(tables), graph.pairs, graph.boundaries)


class _Samples(NamedTuple):
    cues: Floats  # (pairs, cues)
    targets: Floats  # from 0 for a pair that should merge to 1 for one that should not
    weights: Floats


def train_pair_network(
    vary: Callable[[int, np.random.Generator], Case],
    simple_cost: Callable[[RegionGraph], Floats],
    cases: int,
    steps: int,
    rng: np.random.Generator,
    start: PairNetwork | None = None,
) -> PairNetwork:
    """Fit a network on a few cases, then another also on the pairs that the first leads to.

    `vary` makes a case from its number and a generator. Both networks begin as `start`, if that is
    given. Until there is a network, the cases are merged by `simple_cost`.
    """

    def sample(network: PairNetwork | None, job: tuple[int, np.random.Generator]) -> list[_Samples]:
        """Merge a case, and sample the pairs that are priced."""
        number, own_rng = job
        case = vary(number, own_rng)
        cues, pixels = case.cues(case.graph), case.graph.regions[:, SIZE].sum()
        found = []

        def price(graph: RegionGraph, changed: Indices) -> Floats:
            cues.update(graph, changed)
            values = cues.of(graph)[:LEANING]
            found.append(_sampled(graph, values, case.columns, pixels, own_rng))
            return network.costs(values)[: len(graph.pairs)] if network else simple_cost(graph)

        merge(case.graph, price)
        return found

    jobs = list(enumerate(rng.spawn(cases)))
    network, gathered = start, []
    for some, effort in ((jobs[: cases // 5], steps // 3), (jobs[cases // 5 :], steps)):
        for found in run_all(partial(sample, network), some, "sampling merges"):
            gathered += found
        # The first few cases may all be blank windows, which teach nothing.
        if any(part.weights.any() for part in gathered):
            gathered = [_Samples(*map(np.concatenate, zip(*gathered, strict=True)))]
            network = _descend(gathered[0], effort, rng, start)
    if network is None or network is start:
        raise ImageError(
            "the images have no labelled regions that touch, so there is nothing to learn"
        )
    return network


def _sampled(
    graph: RegionGraph, cues: Floats, columns: Array, pixels: float, rng: np.random.Generator
) -> _Samples:
    """Some of the graph's pairs, drawn by what is at stake in each."""
    a, b = graph.regions[graph.pairs, SIZE].T
    stakes = (a * np.log1p(b / a) + b * np.log1p(a / b)) / max(pixels, 1e5)
    wanted = _SAMPLING * stakes**_STAKE_POWER
    kept = np.flatnonzero(rng.random(len(wanted)) < wanted)
    targets, known = _judge(graph.regions, graph.pairs[kept], columns)
    sides, sizes = graph.pairs[kept].T, np.array([a[kept], b[kept]])
    weights = known * np.maximum(wanted[kept], 1).astype(np.float32)
    weights *= (graph.regions[sides, _WEIGHT] / sizes).max(axis=0)
    # An object that joins the background is lost, but a stray piece of background does little
    # harm. So the loss for wrongly merging an object is multiplied by `stress`.
    one, other = graph.regions[sides, _ON_OBJECT] / sizes
    stress = 1 + _LOSS_OF_OBJECT * np.where(sizes[0] < sizes[1], one, other) * abs(one - other)
    total = (stress * targets + 1 - targets).astype(np.float32)
    return _Samples(cues.T[kept], (stress * targets / total).astype(np.float32), weights * total)


def _descend(
    samples: _Samples, steps: int, rng: np.random.Generator, start: PairNetwork | None
) -> PairNetwork:
    """Fit a network to the samples. It learns on standardised cues, but then reads raw ones."""
    count = samples.cues.shape[1]
    network = deepcopy(start) if start else PairNetwork.blank(count)
    some = samples.cues[:: len(samples.cues) // 100_000 + 1].astype(np.float64)
    spreads = some.std(axis=0)
    # A cue that never varies in training must not matter later.
    scales = np.where(spreads > 1e-3, 1 / np.maximum(spreads, 1e-3), 0).astype(np.float32)[:, None]
    means = some.mean(axis=0).astype(np.float32)[:, None]
    first = network.layers[0]
    if start:  # It reads the cues as they are, and must now read them standardised.
        first.bias += (first.weights * means).sum(axis=(1, 2))
        first.weights *= spreads.astype(np.float32)[:, None]
    else:
        randomise(network.layers, rng)

    # Each sample is drawn in proportion to its weight.
    totals = np.cumsum(samples.weights, dtype=np.float64)
    drawn = steps * _BATCH
    draws = np.searchsorted(totals, (np.arange(drawn) + 0.5) * totals[-1] / drawn)
    noise = _CUE_NOISE * rng.standard_normal((count, 16 * _BATCH), np.float32)
    optimiser = Adam(network.layers, steps, rate=6e-4 if start else 3e-3, decay=0 if start else 0.3)
    for batch in track(rng.permutation(draws).reshape(steps, _BATCH), steps, "learning merges"):
        cues = samples.cues[batch].T.copy()
        cues -= means
        cues *= scales
        at = rng.integers(15 * _BATCH)
        cues += noise[:, at : at + _BATCH]
        activations = network.activations(cues)
        error = np.zeros_like(activations[-1])
        error[0] = (logistic(activations[-1][0]) - samples.targets[batch]) / _BATCH
        optimiser.update(network.gradients(activations, error))

    # The first layer takes over the standardising.
    first.weights *= scales
    first.bias -= (first.weights * means).sum(axis=(1, 2))
    return network


@kernel
def _judge(regions: Totals, pairs: Indices, columns: Array) -> tuple[Floats, Floats]:
    """Each pair's target, from 0 to 1, and the share of the truths that label both of its regions.

    Most of a target is the information that a pixel's true segment gives about which of the two
    regions it is in, as a share of the most possible. Merging lowers the variation of information
    exactly when that share is under a half. The rest of the target is whether the two regions'
    commonest segments differ.
    """
    targets, known = np.empty(len(pairs), np.float32), np.empty(len(pairs), np.float32)
    for pair in range(len(pairs)):
        one, other = regions[pairs[pair, 0]], regions[pairs[pair, 1]]
        apart, truths = 0.0, 0
        for truth in range(len(columns) - 1):
            size = other_size = confusion = 0.0
            commonest = other_commonest = columns[truth]
            for column in range(columns[truth], columns[truth + 1]):
                a, b = one[column], other[column]
                size, other_size = size + a, other_size + b
                commonest = column if a > one[commonest] else commonest
                other_commonest = column if b > other[other_commonest] else other_commonest
                if a > 0 and b > 0:
                    confusion += a * np.log1p(b / a) + b * np.log1p(a / b)
            if size > 0 and other_size > 0:
                most = size * np.log1p(other_size / size) + other_size * np.log1p(size / other_size)
                apart += 0.7 * (1 - confusion / most) + 0.3 * (commonest != other_commonest)
                truths += 1
        targets[pair], known[pair] = apart / max(truths, 1), truths / (len(columns) - 1)
    return targets, known
