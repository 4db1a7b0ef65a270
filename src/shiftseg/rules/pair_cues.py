"""What a pair network is told of two neighbouring regions, and how that becomes a merge's cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Floats, Indices
from shiftseg.merging.graph import SIZE, RegionGraph, Totals
from shiftseg.networks.layers import aligned
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.threads import run_all

LEANING = -1
"""The row after the cues. What a rule writes there is added to the network's log-odds."""
# The cues of so many pairs fit the cache. With a power of 2, their rows would evict each other.
_PAIRS_AT_ONCE = 1008


@dataclass
class Cues:
    """The cues of one graph, kept up to date as it is merged. A rule supplies the two kernels.

    A region's *rim* is its whole outline. Its *profile* is a row of what depends on that region
    alone, and is worked out only when the region changes.
    """

    count: int
    """How many cues a pair has."""
    rim_columns: Array
    """The columns of the boundaries that are summed over each rim."""
    profiles: Array
    profile: Callable[[Totals, Indices, Totals, Array], None]
    """`profile(regions, changed, rims, profiles)` fills in the changed regions' profiles."""
    compare: Callable[[Totals, Indices, Floats, Array, Floats], None]
    """`compare(regions, pairs, boundaries, profiles, out)` fills in a column for each pair."""

    def __post_init__(self) -> None:
        self._rims = np.zeros((len(self.profiles), len(self.rim_columns)))

    def update(self, graph: RegionGraph, changed: Indices) -> None:
        """Take note of changed regions; `graph` has all their boundaries."""
        _sum_rims(graph.pairs, graph.boundaries, self.rim_columns, changed, self._rims)
        self.profile(graph.regions, changed, self._rims, self.profiles)

    def of(self, graph: RegionGraph, some: slice = np.s_[:]) -> Floats:
        """(count + 1, aligned(pairs)): the cues and the `LEANING` of some pairs, padded with 0."""
        out = np.zeros((self.count + 1, aligned(len(graph.pairs[some]))), np.float32)
        self.compare(graph.regions, graph.pairs[some], graph.boundaries[some], self.profiles, out)
        return out

    def price(self, network: PairNetwork, graph: RegionGraph, changed: Indices) -> Floats:
        """The pairs' costs. `partial(cues.price, network)` is a `Cost`."""

        def price_some(start: int) -> Floats:
            cues = self.of(graph, slice(start, start + _PAIRS_AT_ONCE))
            return np.asarray(network.costs(cues[:LEANING]) + cues[LEANING])

        self.update(graph, changed)
        starts = range(0, len(graph.pairs), _PAIRS_AT_ONCE)
        costs = price_some(0) if len(starts) == 1 else np.concatenate(run_all(price_some, starts))
        return costs[: len(graph.pairs)]


@inline
def smaller_first(regions: Totals, pairs: Indices, edge: int) -> tuple[int, int]:
    """The two regions of a boundary, in the order in which the networks know them."""
    one, other = pairs[edge, 0], pairs[edge, 1]
    return (other, one) if regions[one, SIZE] > regions[other, SIZE] else (one, other)


@kernel
def _sum_rims(
    pairs: Indices, boundaries: Floats, columns: Array, changed: Indices, rims: Totals
) -> None:
    """Sum the changed regions' rims. Other rows of `rims` are spoilt, but are not read."""
    for region in changed:
        for index in range(len(columns)):
            rims[region, index] = 0
    for edge in range(len(pairs)):
        for index in range(len(columns)):
            rims[pairs[edge, 0], index] += boundaries[edge, columns[index]]
            rims[pairs[edge, 1], index] += boundaries[edge, columns[index]]
