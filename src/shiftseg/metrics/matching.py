"""One-to-one matching of true boundary pixels to computed ones within a radius.

True pixels bid for computed ones, as in Bertsekas's auction. A fixed amount of bidding in small
steps favours near pairs. Large steps, which make it the push-relabel method, then complete the
matching. The exact least total distance would take far more than linear time.

Each kernel makes about one pass over the pairs, so that Ctrl-C takes effect between them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftseg.errors import LimitError
from shiftseg.metrics.label_maps import Indices, Mask
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import kernel

MAX_PAIRS = 25_000_000  # The most pairs within the radius for one truth. Each takes 9 bytes.

_FREE = -1
_RADIUS_COST = 255  # A pair's cost is its distance, scaled so that the radius fills a byte.
_FINE_STEP = 8  # A step is the least amount by which a bid raises a price.
_FINE_PASSES = 8  # On photos, more passes bring precision no nearer to the exact matching's.
_COARSE_STEP = 1 << 20  # This is so large that distance only breaks ties.
# A pair is given up if 1000 others must change for it. That loses under 0.1%, and bounds the work.
_PRICE_LIMIT = 1000 * _COARSE_STEP

Numbers = NDArray[np.int32]
Costs = NDArray[np.uint8]


class Disc(NamedTuple):
    """Tables to find the computed pixels near any point. Those are numbered in reading order."""

    before: Numbers
    """(H, W + 1): how many computed pixels come before each place."""
    columns: Indices
    """The column of each computed pixel."""
    costs: Costs
    """The cost of a pair, by how many rows and columns apart its pixels are."""
    half_widths: Indices
    """How far the disc reaches along a row, by that row's distance from the centre."""


def disc_search(edges: Mask, radius: float) -> Disc:
    """Prepare the computed boundaries for matching against any number of truths."""
    before = np.cumsum(np.pad(edges, ((0, 0), (1, 0))), dtype=np.int32)
    down, right = (np.arange(min(int(radius) + 1, side)) for side in edges.shape)
    distances = np.hypot(down[:, None], right)
    return Disc(
        before.reshape(len(edges), -1),
        np.flatnonzero(edges) % edges.shape[1],
        np.rint(np.minimum(distances / radius, 1) * _RADIUS_COST).astype(np.uint8),
        (distances <= radius).sum(axis=1) - 1,
    )


def match(points: Indices, disc: Disc) -> Numbers:
    """For each computed pixel in reading order, its partner among the true `points`, or -1.

    There are as many pairs as possible, and their total distance is close to the least.
    """
    starts, wanted, costs = _pairs(points, disc)
    owners = np.full(disc.columns.size, _FREE, np.int32)
    prices = np.zeros(owners.size, np.int64)
    bidders = np.flatnonzero(np.diff(starts))

    waiting = bidders
    for _ in range(_FINE_PASSES):
        waiting = _bid(waiting, starts, wanted, costs, owners, prices, _FINE_STEP)
    if waiting.size:
        in_reach = _transpose(starts, wanted, owners.size)
        prices[:] = 0
        while waiting.size:
            _reprice(*in_reach, owners, prices, len(points))
            waiting = _bid(waiting, starts, wanted, costs, owners, prices, _COARSE_STEP)
    return owners


def _pairs(points: Indices, disc: Disc) -> tuple[Indices, Numbers, Costs]:
    """List the computed pixels in reach of each true one.

    Those of point `i` are `wanted[starts[i] : starts[i + 1]]`, and `costs` is laid out alike.
    """
    starts = np.zeros(len(points) + 1, np.intp)
    # A first pass, with no room for the lists, only counts the pairs.
    wanted, costs = np.empty(0, np.int32), np.empty(0, np.uint8)
    cost_per_point = 200 * disc.half_widths.size
    for first, end in threads.row_bands(len(points), cost_per_point):
        _list_pairs(points, disc, starts, wanted, costs, first, end)
        if starts[end] > MAX_PAIRS:
            raise LimitError(
                f"boundary F would weigh more pairs of pixels than the limit of {MAX_PAIRS:,}: "
                "score a smaller image, or use the other measures"
            )
    wanted, costs = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8)
    threads.over_rows(_list_pairs, len(points), cost_per_point, points, disc, starts, wanted, costs)
    return starts, wanted, costs


@kernel
def _list_pairs(
    points: Indices,
    disc: Disc,
    starts: Indices,
    wanted: Numbers,
    costs: Costs,
    first: int,
    end: int,
) -> None:
    """Find where each point's pairs start and, if `wanted` and `costs` have room, list them."""
    before, columns, cost_apart, half_widths = disc
    for point in range(first, end):
        y, x = points[point, 0], points[point, 1]
        pair = starts[point]
        for row in range(max(y - half_widths.size + 1, 0), min(y + half_widths.size, len(before))):
            reach = half_widths[abs(row - y)]
            leftmost = before[row, max(x - reach, 0)]
            count = before[row, min(x + reach + 1, before.shape[1] - 1)] - leftmost
            if wanted.size:
                for step in range(count):
                    pixel = leftmost + step
                    wanted[pair + step] = pixel
                    costs[pair + step] = cost_apart[abs(row - y), abs(columns[pixel] - x)]
            pair += count
        starts[point + 1] = pair


@kernel
def _transpose(starts: Indices, wanted: Numbers, n_pixels: int) -> tuple[Indices, Numbers]:
    """List the true pixels in reach of each computed one: where each list starts, and the lists."""
    cursor = np.zeros(n_pixels + 2, np.intp)
    for pixel in wanted:
        cursor[pixel + 2] += 1
    for pixel in range(n_pixels):
        cursor[pixel + 2] += cursor[pixel + 1]
    in_reach = np.empty(wanted.size, np.int32)
    for point in range(starts.size - 1):
        for pixel in wanted[starts[point] : starts[point + 1]]:
            in_reach[cursor[pixel + 1]] = point
            cursor[pixel + 1] += 1
    return cursor, in_reach


@kernel
def _bid(
    waiting: Indices,
    starts: Indices,
    wanted: Numbers,
    costs: Costs,
    owners: Numbers,
    prices: NDArray[np.int64],
    step: int,
) -> Indices:
    """Let waiting true pixels take their cheapest computed one; return those then waiting."""
    queue, head, length = waiting.copy(), 0, waiting.size
    work = 0
    while length and work < wanted.size:
        bidder = queue[head % queue.size]
        head, length = head + 1, length - 1
        # Unsigned indices spare Numba's test for negative ones, in the loop that takes the time.
        begin, end = np.uintp(starts[bidder]), np.uintp(starts[bidder + 1])
        work += starts[bidder + 1] - starts[bidder]
        best = second = _PRICE_LIMIT << 32
        for pair in range(begin, end):
            pixel = np.uint32(wanted[pair])
            # With the pixel in the low bits, one `min` finds the least price and its pixel.
            offer = (costs[pair] + prices[pixel]) << 32 | pixel
            best, second = min(best, offer), min(second, max(best, offer))
        choice, best, second = best & 0xFFFFFFFF, best >> 32, second >> 32
        if best == _PRICE_LIMIT:
            continue
        prices[choice] += second - best + step
        if owners[choice] != _FREE:
            queue[(head + length) % queue.size] = owners[choice]
            length += 1
        owners[choice] = bidder
    for place in range(length):
        waiting[place] = queue[(head + place) % queue.size]
    return waiting[:length]


@kernel
def _reprice(
    starts: Indices, in_reach: Numbers, owners: Numbers, prices: NDArray[np.int64], n_points: int
) -> None:
    """Price each computed pixel by how many owners must move to free it, breadth first.

    Bidding alone would reach the same prices, but only one step at a time.
    """
    holding = np.full(n_points, _FREE, np.int32)
    queue = np.empty(owners.size, np.int32)
    least = np.full(owners.size, _PRICE_LIMIT, np.int64)
    head = tail = 0
    for pixel in range(owners.size):
        if owners[pixel] == _FREE:
            least[pixel], queue[tail] = 0, pixel
            tail += 1
        else:
            holding[owners[pixel]] = pixel
    while head < tail:
        pixel = queue[head]
        head += 1
        for point in in_reach[starts[pixel] : starts[pixel + 1]]:
            held = holding[point]
            if held != _FREE:
                least[held], queue[tail] = least[pixel] + _COARSE_STEP, held
                holding[point] = _FREE
                tail += 1
    for pixel in range(owners.size):
        prices[pixel] = max(prices[pixel], least[pixel])
