"""A merge tree over leaves, and its cuts. It knows nothing of pixels."""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Floats, Indices
from shiftseg.merging.engine import merge
from shiftseg.merging.graph import LENGTH, SIZE, Cost, RegionGraph
from shiftseg.regions.union_find import find, join_small, joined, link, singletons
from shiftseg.runtime.caching import cached_property
from shiftseg.runtime.compiling import kernel

_ISLANDS_APART = 2.0  # In a linkage, islands join at this distance, which is above every level.


@dataclass(frozen=True)
class Tree:
    """Merge `i` joins the regions that hold the two leaves `merges[i]`, at `levels[i]`.

    Levels rise, and every cut makes the merges of level 0. Islands, which a mask or zones keep
    apart, never join, so the tree may be a forest.
    """

    leaves: int
    merges: Indices
    levels: Floats

    @classmethod
    def grow(cls, graph: RegionGraph, cost: Cost, min_size: float = 0) -> "Tree":
        """Merge a graph to the end. A level is the logistic function of a merge's height."""
        merges, heights = merge(graph, cost)
        levels = (1 / (1 + np.exp(-heights.astype(np.float64)))).astype(np.float32)
        tree = cls(len(graph.regions), merges, levels)
        if graph.regions[:, SIZE].min(initial=np.inf) >= min_size:
            return tree
        return tree.carried_to(graph, np.arange(tree.leaves, dtype=np.int32), min_size)

    def carried_to(self, graph: RegionGraph, leaves: Indices, min_size: float) -> "Tree":
        """The same order of merges on another graph, whose region `i` is part of `leaves[i]`.

        By Felzenszwalb and Huttenlocher's rule, regions under `min_size` join a neighbour first.
        """
        joins = self.joining(leaves[graph.pairs])
        # Sort the boundaries by the merge that removes them, and then longest first. Floats from 0
        # up are in the same order as their bits, so one integer holds both keys.
        bits = graph.boundaries[:, LENGTH].astype(np.float32).view(np.uint32)
        order = np.argsort((joins.astype(np.int64) << 32) - bits, kind="stable")
        sizes = graph.regions[:, SIZE].copy()
        parent = singletons(len(sizes))
        forced = order[join_small(graph.pairs[order], parent, sizes, min_size)]
        edges = np.concatenate([forced, order[join_small(graph.pairs[order], parent, sizes)]])
        levels = np.concatenate([[0], self.levels, [1]], dtype=np.float32)[joins[edges] + 1]
        levels[: len(forced)] = 0
        return Tree(len(sizes), graph.pairs[edges], levels)

    @property
    def most_segments(self) -> int:
        """How many segments the finest cut has."""
        return self.leaves - self.merges_up_to(0)

    def merges_up_to(self, level: float) -> int:
        """How many merges a cut at this level makes."""
        return int(np.searchsorted(self.levels, np.float32(level), side="right"))

    def merges_leaving(self, n_segments: int) -> int:
        """How many merges leave this many segments, or as nearly as the tree allows."""
        return min(max(self.leaves - n_segments, self.merges_up_to(0)), len(self.merges))

    def cut(self, merges: int) -> Indices:
        """Each leaf's segment after that many merges, from 0 in order of first leaf."""
        return joined(self.leaves, self.merges[:merges])

    def joining(self, pairs: Indices) -> Indices:
        """Which merge first puts each pair of leaves together.

        It is -1 for a leaf with itself, and the number of merges if they never join.
        """
        parents, sizes = np.arange(self.leaves, dtype=np.int32), np.ones(self.leaves, np.int32)
        dates, out = np.full_like(parents, len(self.merges)), np.empty(len(pairs), np.int32)
        _find_joining(self.merges, pairs, parents, sizes, dates, out)
        return out

    def levels_joining(self, pairs: Indices) -> Floats:
        """The level at which each pair of different leaves is joined, and 1 if it never is."""
        return np.append(self.levels, np.float32(1))[self.joining(pairs)]

    def merges_sparing(self, leaves: Array) -> Array:
        """Which merges involve none of the leaves for which `leaves` is true."""
        holds_one = np.concatenate([leaves, np.empty(len(self.merges), np.bool_)])
        _add_up(self._children, holds_one)
        return ~holds_one[self.leaves :]

    def linkage(self) -> Array:
        """SciPy's matrix: for each merge its two nodes, its level, and how many leaves it holds."""
        islands = np.unique(self.cut(len(self.merges)), return_index=True)[1]
        bridges = np.column_stack([islands[:-1], islands[1:]])
        merges = np.concatenate([self.merges, bridges], dtype=np.int32)
        levels = np.append(self.levels, np.full(len(bridges), _ISLANDS_APART))
        children = Tree(self.leaves, merges, levels)._children
        counts = np.ones(self.leaves + len(merges))
        _add_up(children, counts)
        return np.column_stack([np.sort(children), levels, counts[self.leaves :]])

    @cached_property
    def _children(self) -> Indices:
        """The two nodes under each merge. The leaves are the first nodes, and the merges follow."""
        children = np.empty_like(self.merges)
        _find_children(self.merges, singletons(self.leaves), singletons(self.leaves), children)
        return children


@kernel
def _find_children(merges: Indices, parent: Array, nodes: Array, children: Indices) -> None:
    for i in range(len(merges)):
        one, other = find(parent, merges[i, 0]), find(parent, merges[i, 1])
        children[i, 0], children[i, 1] = nodes[one], nodes[other]
        nodes[link(parent, one, other)] = len(parent) + i


@kernel
def _add_up(children: Indices, values: Array) -> None:
    """Give each merge the sum of its children's values. The leaves' values come first."""
    leaves = len(values) - len(children)
    for i in range(len(children)):
        values[leaves + i] = values[children[i, 0]] + values[children[i, 1]]


@kernel
def _find_joining(
    merges: Indices, pairs: Indices, parents: Indices, sizes: Indices, dates: Indices, out: Indices
) -> None:
    """Replay the merges in a union-find, and note in `dates` which merge made each link.

    A pair is joined by the latest link on the path between its leaves. Path compression would
    lose those links, so paths are kept short by hanging the smaller tree under the larger.
    """
    for i in range(len(merges)):
        a, b = merges[i, 0], merges[i, 1]
        while parents[a] != a:
            a = parents[a]
        while parents[b] != b:
            b = parents[b]
        if sizes[a] < sizes[b]:
            a, b = b, a
        parents[b], sizes[a], dates[b] = a, sizes[a] + sizes[b], i
    for i in range(len(pairs)):
        a, b, date = pairs[i, 0], pairs[i, 1], -1
        while a != b and date < len(merges):
            if dates[a] > dates[b]:
                a, b = b, a
            date, a = dates[a], parents[a]
        out[i] = date
