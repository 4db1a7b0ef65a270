"""Merge neighbouring regions, cheapest first, in rounds.

Each round raises a threshold by a fixed step and merges pairs that cost less. A heap would
price all of a region's boundaries again after every merge, which is quadratic for a lake
with a million islands; a round prices each boundary at most once. And as the thresholds do
not depend on the image, what happens to a region depends only on its surroundings.
"""

import math

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Floats, Indices
from shiftseg.merging.graph import SIZE, Cost, RegionGraph, Totals
from shiftseg.regions.adjacency import distinct_pairs
from shiftseg.regions.sums import pooled
from shiftseg.runtime.compiling import kernel

Flags = NDArray[np.bool_]

# Thresholds and costs are log-odds.
FIRST_THRESHOLD = -4.4
STEP = 0.2
LIMIT = 15.0  # Costs are clipped here, where float32 still tells their levels from 0 and 1.
_GROWTH = 0.25  # A host takes more than one guest in a round only within this share of its size.


def merge(
    graph: RegionGraph, cost: Cost, *, frozen: Flags | None = None, ceiling: float = math.inf
) -> tuple[Indices, Floats]:
    """Return the merged pairs (M, 2) and their heights, in rising order.

    Each pair is a *host* and the smaller *guest* that joins it. Their union has the host's index.
    A merge's height is its cost, or the height of an earlier merge of either part if that is
    higher. `frozen` regions never merge, and a region whose best partner is frozen waits.
    Merging then ends only when the threshold passes `ceiling`.
    """
    count = len(graph.regions)
    regions, pairs, boundaries = graph.regions.copy(), graph.pairs.copy(), graph.boundaries.copy()
    frozen = np.zeros(count, bool) if frozen is None else frozen
    costs = np.empty(len(pairs), np.float32)
    hosts, changed = np.arange(count, dtype=np.int32), np.arange(count, dtype=np.int32)
    # How much more a region may take in during this round, or NaN if the round has not touched it.
    room = np.full(count, np.nan, np.float32)
    heights = np.full(count, -LIMIT, np.float32)  # of each region's last merge
    guests_by_round = [np.empty(0, np.int32)]
    priced = 0  # So many of the first boundaries have a cost that is up to date.
    threshold = FIRST_THRESHOLD
    while len(pairs):
        if priced < len(pairs):
            fresh = cost(RegionGraph(regions, pairs[priced:], boundaries[priced:]), changed)
            np.maximum(np.fmin(fresh, LIMIT), -LIMIT, out=costs[priced:])
        threshold = max(threshold, math.ceil(float(costs.min()) / STEP) * STEP + 1e-4)
        if threshold > ceiling:
            break
        order = np.flatnonzero(costs <= threshold)
        order = order[np.argsort(costs[order], kind="stable")]
        guests, changed = _choose(regions, pairs, costs, order, frozen, hosts, room, heights)
        guests_by_round.append(guests)
        priced, moved_pairs, moved = _take_out_changed(pairs, boundaries, costs, hosts, room)
        room[changed] = np.nan
        distinct, rows = distinct_pairs(moved_pairs)
        end = priced + len(distinct)
        pairs, boundaries, costs = pairs[:end], boundaries[:end], costs[:end]
        pairs[priced:], boundaries[priced:] = distinct, pooled(moved, rows, len(distinct))
        threshold += STEP
    guests = np.concatenate(guests_by_round)
    guests = guests[np.argsort(heights[guests], kind="stable")]
    return np.column_stack([hosts[guests], guests]), heights[guests]


@kernel
def _choose(
    regions: Totals,
    pairs: Indices,
    costs: Floats,
    order: NDArray[np.intp],
    frozen: Flags,
    hosts: Indices,
    room: Floats,
    heights: Floats,
) -> tuple[Indices, Indices]:
    """Make one round's merges across the boundaries in `order`, which has the cheapest first.

    Return the guests, which are gone, and the hosts that have grown.
    """
    cheapest = np.empty(len(regions), np.float32)
    for edge in order[::-1]:
        cheapest[pairs[edge, 0]] = cheapest[pairs[edge, 1]] = costs[edge]
    guests, grown = np.empty(len(order), np.int32), np.empty(len(order), np.int32)
    done = count = 0
    for edge in order:
        host, guest = pairs[edge, 0], pairs[edge, 1]
        if regions[host, SIZE] < regions[guest, SIZE]:
            host, guest = guest, host
        size = regions[guest, SIZE]
        if frozen[host] or frozen[guest] or not np.isnan(room[guest]) or room[host] < size:
            continue
        if costs[edge] > cheapest[guest] + STEP:
            continue  # The guest's best partner is busy, and waiting beats a worse merge.
        if np.isnan(room[host]):
            room[host] = _GROWTH * regions[host, SIZE]
            grown[count], count = host, count + 1
        room[host] -= size
        room[guest], hosts[guest] = 0, host
        for column in range(regions.shape[1]):
            regions[host, column] += regions[guest, column]
        heights[host] = heights[guest] = max(costs[edge], heights[host], heights[guest])
        guests[done], done = guest, done + 1
    return guests[:done], grown[:count]


@kernel
def _take_out_changed(
    pairs: Indices, boundaries: Floats, costs: Floats, hosts: Indices, room: Floats
) -> tuple[int, Indices, Floats]:
    """Remove the boundaries of this round's hosts and guests, and close the gaps in place.

    Return how many are left, and the removed pairs and sums, with guests replaced by their hosts.
    """
    moved_pairs, moved = np.empty_like(pairs), np.empty_like(boundaries)
    edge, end, count = 0, len(pairs), 0
    while edge < end:
        a, b = pairs[edge, 0], pairs[edge, 1]
        if np.isnan(room[a]) and np.isnan(room[b]):
            edge += 1
            continue
        end -= 1
        moved_pairs[count, 0], moved_pairs[count, 1] = hosts[a], hosts[b]
        pairs[edge, 0], pairs[edge, 1], costs[edge] = pairs[end, 0], pairs[end, 1], costs[end]
        for column in range(boundaries.shape[1]):
            moved[count, column] = boundaries[edge, column]
            boundaries[edge, column] = boundaries[end, column]
        count += 1
    return end, moved_pairs[:count], moved[:count]
