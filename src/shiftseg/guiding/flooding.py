"""Shortest paths from seeds, on a graph of regions and on the pixels of some regions."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes
from shiftseg.runtime.compiling import inline, kernel

UNREACHED = np.float32(1e30)
_STEP_COST = 4.0  # To cross one pixel costs as much as a change of colour by so many levels.


class Neighbours(NamedTuple):
    """Region `i` touches `others[starts[i]:starts[i + 1]]`, across the boundaries `edges[...]`."""

    starts: Indices
    others: Indices
    edges: Indices

    @classmethod
    def of(cls, count: int, pairs: Indices) -> "Neighbours":
        starts = np.zeros(count + 1, np.int32)
        np.cumsum(np.bincount(pairs.ravel(), minlength=count), out=starts[1:])
        others, edges = np.empty((2, pairs.size), np.int32)
        _list_neighbours(pairs, starts.copy(), others, edges)
        return cls(starts, others, edges)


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


def flood_listed(
    planes: Planes, beside: Indices, starts: Array, seeds: Labels, steps: tuple[float, ...]
) -> Labels:
    """Give each pixel of connected regions the seed from which its colour changes least.

    The (C, n) `planes` and the `seeds` are for pixels that are listed as by `LeafPixels`.
    """
    labels, lengths = seeds.astype(np.int32), np.array((1, *steps)[-3:], np.float32)
    costs, distances = np.empty((len(labels), 3), np.int32), np.where(labels != 0, 0, 1 << 62)
    step_costs, fresh = np.float32(_STEP_COST) * lengths, np.tile(labels != 0, (2, 1))
    _sweep(planes, beside, starts, step_costs, costs, labels, distances, fresh)
    return labels


@kernel
def _list_neighbours(pairs: Indices, free: Indices, others: Indices, edges: Indices) -> None:
    for edge in range(len(pairs)):
        for side in range(2):
            region = pairs[edge, side]
            others[free[region]], edges[free[region]] = pairs[edge, 1 - side], edge
            free[region] += 1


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


@kernel
def _sweep(
    planes: Planes,
    beside: Indices,
    starts: Array,
    step_costs: Floats,
    costs: Indices,
    labels: Labels,
    distances: Array,
    fresh: Array,
) -> None:
    """Relax each region's steps along and against raster order, until nothing changes.

    `fresh` marks, for each way, the pixels whose distance has not been passed on yet.
    """
    for place in range(len(labels)):
        for axis in range(3):
            before = beside[place, axis, 0]
            if before >= 0:
                change = np.float32(0)
                for band in range(len(planes)):
                    change += (planes[band, place] - planes[band, before]) ** 2
                costs[place, axis] = min(change / np.float32(_STEP_COST) + step_costs[axis], 1e9)
    for region in range(len(starts) - 1):
        start, stop, changed = starts[region], starts[region + 1], True
        while changed:
            changed = False
            for way in (1, 0):
                for turn in range(start, stop):
                    pixel = turn if way else start + stop - 1 - turn
                    if not fresh[way, pixel]:
                        continue
                    fresh[way, pixel] = False
                    for axis in range(3):
                        other = beside[pixel, axis, way]
                        if other >= 0:
                            through = distances[pixel] + costs[max(pixel, other), axis]
                            if through < distances[other]:
                                distances[other], labels[other] = through, labels[pixel]
                                fresh[0, other] = fresh[1, other] = changed = True
