"""Shortest paths from seeds, on a graph of regions and on the pixels of one region."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes, Valid
from shiftseg.lattice.neighbours import as_volume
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


def flood_pixels(planes: Planes, region: Valid, seeds: Labels, steps: tuple[float, ...]) -> Labels:
    """Give each pixel of a connected `region` the seed from which its colour changes least."""
    costs = np.zeros((3, *region.shape), np.int32)  # Each is for the step to the next pixel.
    for axis, step in enumerate(steps):
        values, inside, out = (
            np.moveaxis(each, axis - region.ndim, 0)
            for each in (planes, region, costs[axis - region.ndim])
        )
        change = np.square(values[1:] - values[:-1]).sum(axis=1) / np.float32(_STEP_COST)
        out[:-1] = (
            np.minimum(change + np.float32(_STEP_COST * step), 1e9) * inside[1:] * inside[:-1]
        )
    labels = as_volume(seeds).copy()
    distances = np.where(labels != 0, 0, 1 << 62)
    while sum(_sweep(costs.reshape(3, -1), labels, distances, way) for way in (1, -1)):
        pass
    return labels.reshape(region.shape)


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
def _sweep(costs: Indices, labels: Labels, distances: Array, way: int) -> int:
    """Relax each step once, along or against raster order. A cost of 0 stands for no step."""
    _, height, width = labels.shape
    flat_labels, flat, changes = labels.reshape(-1), distances.reshape(-1), 0
    for turn in range(len(flat)):
        pixel = turn if way > 0 else len(flat) - 1 - turn
        for axis, stride in enumerate((height * width, width, 1)):
            other = pixel - way * stride
            cost = costs[axis, min(pixel, other)] if 0 <= other < len(flat) else 0
            if cost and flat[other] + cost < flat[pixel]:
                flat[pixel], flat_labels[pixel] = flat[other] + cost, flat_labels[other]
                changes += 1
    return changes
