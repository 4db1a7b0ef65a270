"""Shortest paths from seeds on a graph of regions."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels
from shiftseg.runtime.compiling import inline, kernel

UNREACHED = np.float32(1e30)


class Neighbours(NamedTuple):
    """Region `i` touches `others[starts[i]:starts[i + 1]]`, across the boundaries `edges[...]`."""

    starts: Indices
    others: Indices
    edges: Indices

    @classmethod
    def of(cls, count: int, pairs: Indices) -> "Neighbours":
        starts = np.zeros(count + 1, np.int32)
        np.cumsum(np.bincount(pairs.ravel(), minlength=count), out=starts[1:])
        # This is a stable `argsort`, but much faster: each region carries its index in 32 low bits.
        keys = pairs.ravel().astype(np.int64) << 32 | np.arange(pairs.size)
        ends = np.sort(keys).astype(np.int32)
        return cls(starts, others=pairs.take(ends ^ 1), edges=ends // 2)


class Flood(NamedTuple):
    distances: Floats
    """The cost of each region's cheapest path, or UNREACHED."""
    labels: Labels
    """The seed at which that path starts, or 0."""


def flood(
    neighbours: Neighbours,
    costs: Floats,
    seeds: Array,
    *,
    by_highest: bool = False,
    tolls: tuple[Floats, Indices] | None = None,
) -> Flood:
    """Dijkstra's algorithm from the regions whose `seeds` are not 0.

    A path costs the sum of its boundaries' `costs`, or `by_highest` the highest of them. With
    `tolls` = (table, rows), a path from seed `s` also pays `table[rows[s], i]` to enter region `i`.
    """
    labels = seeds.astype(np.int32)
    distances = np.where(labels != 0, np.float32(0), UNREACHED)
    table, rows = tolls or (np.empty((0, 0), np.float32), np.empty(0, np.int32))
    heap = np.empty(len(neighbours.others) + len(labels) + 2, np.int64)
    bits = distances.view(np.int32)  # Floats that are not negative sort as their bits do.
    _flood(*neighbours, costs, by_highest, table, rows, labels, distances, bits, heap)
    return Flood(distances, labels)


@inline
def _push(heap: Array, size: int, key: int) -> None:
    """Add a key to a binary heap that holds `size` of them, from index 1 on."""
    at = size + 1
    while at > 1 and heap[at >> 1] > key:
        heap[at], at = heap[at >> 1], at >> 1
    heap[at] = key


@inline
def _pop(heap: Array, size: int) -> int:
    least, at = heap[1], 1
    while 2 * at < size:  # The hole sinks to the bottom, which takes no unpredictable branch.
        child = 2 * at + (heap[2 * at + 1] < heap[2 * at])
        heap[at], at = heap[child], child
    if at < size:
        _push(heap, at - 1, heap[size])
    return int(least)


@kernel
def _flood(
    starts: Indices,
    others: Indices,
    edges: Indices,
    costs: Floats,
    by_highest: bool,
    tolls: Floats,
    toll_rows: Indices,
    labels: Labels,
    distances: Floats,
    bits: Indices,
    heap: Array,
) -> None:
    """A key of the heap holds the bits of a distance, and below them a region."""
    size = 0
    for region in range(len(labels)):
        if labels[region]:
            size += 1
            heap[size] = region
    while size:
        key, size = _pop(heap, size), size - 1
        region = key & 0xFFFFFFFF
        if key >> 32 != bits[region]:  # A cheaper path has been found since.
            continue
        own, label = distances[region], labels[region]
        for place in range(starts[region], starts[region + 1]):
            other, cost = others[place], costs[edges[place]]
            through = max(own, cost) if by_highest else own + cost
            if len(tolls):
                through += tolls[toll_rows[label], other]
            if through < distances[other]:
                distances[other], labels[other] = through, label
                _push(heap, size, np.int64(bits[other]) << 32 | other)
                size += 1
