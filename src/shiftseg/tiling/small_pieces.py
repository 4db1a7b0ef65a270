"""`regions.min_size` across seams: exact for any `min_size`, and with no halo.

The rule takes edges in rising order, and joins where either side is still too small. A tile
sees only part of a piece that reaches a seam, and so knows only the least that it measures. That
settles an edge between two sides that are large already, and one whose small sides lie wholly in
the tile. It leaves in doubt an edge of a small side that reaches a seam, or that such an edge
may have joined to one. Those few edges are decided afterwards, in the whole image's order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.edges import Edges, ends
from shiftseg.lattice.windows import Grid, Tile, corner_of
from shiftseg.regions.union_find import find, flatten, link, singletons
from shiftseg.runtime.compiling import kernel
from shiftseg.tiling import stitching
from shiftseg.tiling.spill import Kept, Shelf
from shiftseg.tiling.stitching import Numbers, Pieces, Seams

_ANY_SIZE = 2**62


class Doubts(NamedTuple):
    seams: Seams
    sizes: Array
    """Of each open piece, before any edge in doubt."""
    pairs: Array
    """(N, 2): the open pieces on the two sides of each edge in doubt."""
    weights: Array
    places: Array
    """The edges' raster order in the image."""
    min_size: int


class Joined(NamedTuple):
    pieces: Kept[Pieces]
    doubts: Doubts


def join_in_tile(tile: Tile, labels: Labels, edges: Edges, min_size: int, shelf: Shelf) -> Joined:
    """Apply the rule to the pieces of a tile's span, as far as the tile can."""
    min_size = min(min_size, _ANY_SIZE)
    sizes, _ = stitching.census(tile, labels)
    reaches_seam = np.zeros(len(sizes), np.bool_)
    reaches_seam[np.concatenate(stitching.shared_lines(tile, labels))] = True
    flat, parent = labels.ravel(), singletons(len(sizes))
    keys = np.empty(0, np.uint64)
    if min_size > 1:
        keys = edges.between(flat.view(np.uint32), (sizes < min_size).take(flat))
    pairs = np.empty((min(len(keys), len(sizes)), 2), np.int32)
    count = _join_sure(keys, edges.steps, flat, reaches_seam, parent, sizes, min_size, pairs)
    flatten(parent)
    roots, keys = parent.view(np.int32), keys[:count]
    pairs = roots[pairs[:count]]
    pieces, seams = stitching.cut_out(tile, roots.take(labels), pairs.ravel())

    pixels, directions = np.divmod(keys.astype(np.uint32).astype(np.int64), 4)
    rows, columns = np.divmod(pixels, labels.shape[1])
    top, left = corner_of(tile.core)
    places = 4 * ((top + rows) * tile.image_shape[1] + left + columns) + directions
    weights = (keys >> np.uint64(32)).astype(np.uint32)
    pairs = np.searchsorted(pieces.open, pairs).astype(np.int32)
    doubts = Doubts(seams, sizes[pieces.open], pairs, weights, places, min_size)
    return Joined(shelf.put(pieces), doubts)


@kernel
def _join_sure(
    keys: Array,
    steps: Array,
    labels: Array,
    reaches_seam: Array,
    parent: Array,
    sizes: Array,
    min_size: int,
    pairs: Array,
) -> int:
    """Make the sure joins in `parent`. Move the other edges to the front, and return how many."""
    # What the pieces would be if every edge in doubt joined, and the least that they measure.
    flood, least = parent.copy(), sizes.copy()
    count = 0
    for key in keys:
        pixel, neighbour = ends(key, steps)
        piece, other_piece = labels[pixel], labels[neighbour]
        one, other = find(flood, piece), find(flood, other_piece)
        if one == other or min(least[one], least[other]) >= min_size:
            continue
        if (reaches_seam[one] and least[one] < min_size) or (
            reaches_seam[other] and least[other] < min_size
        ):
            keys[count], pairs[count, 0], pairs[count, 1] = key, piece, other_piece
            count += 1
        else:
            # An open piece must not count, at its earlier edges, what joins it only now.
            root, other_root = find(parent, piece), find(parent, other_piece)
            size = 0 if reaches_seam[other] else sizes[root]
            size += 0 if reaches_seam[one] else sizes[other_root]
            sizes[link(parent, root, other_root)] = size
        union = link(flood, one, other)
        least[union] = least[one] + least[other]
        reaches_seam[union] = reaches_seam[one] or reaches_seam[other]
    return count


def join_across(grid: Grid, doubts: Sequence[Doubts]) -> list[Numbers]:
    """Join the pieces that share pixels, and then decide the edges in doubt."""
    seams = [each.seams for each in doubts]
    offsets = stitching.offsets_of(seams)
    parent, sizes = singletons(offsets[-1]), np.concatenate([each.sizes for each in doubts])
    _join_pairs(stitching.links(grid, seams), parent, sizes, _ANY_SIZE)
    pairs = np.concatenate([each.pairs + at for each, at in zip(doubts, offsets, strict=False)])
    places = np.concatenate([each.places for each in doubts])
    weights = np.concatenate([each.weights for each in doubts])
    _join_pairs(pairs[np.lexsort((places, weights))], parent, sizes, doubts[0].min_size)
    flatten(parent)
    return stitching.number(grid, seams, parent)


@kernel
def _join_pairs(pairs: Array, parent: Array, sizes: Array, min_size: int) -> None:
    for place in range(len(pairs)):
        one, other = find(parent, pairs[place, 0]), find(parent, pairs[place, 1])
        if one != other and min(sizes[one], sizes[other]) < min_size:
            sizes[link(parent, one, other)] = sizes[one] + sizes[other]
