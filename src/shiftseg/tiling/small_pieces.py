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
from shiftseg.lattice.edges import Edges
from shiftseg.lattice.windows import Grid, Tile
from shiftseg.regions.min_size import small_pairs
from shiftseg.regions.union_find import find, flatten, join_small, link, singletons
from shiftseg.runtime.compiling import kernel
from shiftseg.tiling import stitching
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import Numbers, Pieces, Seams


class UndecidedEdges(NamedTuple):
    seams: Seams
    sizes: Array
    """Of each open piece, before any edge in doubt."""
    pairs: Array
    """(N, 2): the open pieces on the two sides of each edge in doubt."""
    weights: Array
    places: Array
    """(2, N): the flat indices in the image of each edge's pixels."""
    min_size: int


class JoinedTile(NamedTuple):
    pieces: Spilled[Pieces]
    undecided: UndecidedEdges


def join_in_tile(
    tile: Tile, labels: Labels, edges: Edges, min_size: int, spill: Spill
) -> JoinedTile:
    """Apply the rule to the pieces of a tile's span, as far as the tile can."""
    sizes = stitching.census(tile, labels)[0].astype(np.float64)
    reaches_seam = np.zeros(len(sizes), np.bool_)
    reaches_seam[np.concatenate(stitching.shared_lines(tile, labels))] = True
    keys, pairs = np.empty(0, np.uint64), np.empty((0, 2), np.int32)
    if min_size > 1:
        keys, pairs = small_pairs(labels, edges, sizes < min_size)
    parent, undecided = singletons(len(sizes)), np.zeros(len(pairs), np.bool_)
    _join_sure(pairs, reaches_seam, parent, sizes, float(min_size), undecided)
    flatten(parent)
    roots = parent.view(np.int32)
    pairs = roots[pairs[undecided]]
    pieces, seams = stitching.cut_out(tile, roots.take(labels), pairs.ravel())

    *ends, weights = edges.decoded(keys[undecided])
    places = np.array([tile.in_image(pixels, labels.shape) for pixels in ends])
    pairs = np.searchsorted(pieces.open, pairs).astype(np.int32)
    left = UndecidedEdges(seams, sizes[pieces.open], pairs, weights, places, min_size)
    return JoinedTile(spill.put(pieces), left)


@kernel
def _join_sure(
    pairs: Array,
    reaches_seam: Array,
    parent: Array,
    sizes: Array,
    min_size: float,
    undecided: Array,
) -> None:
    """Make the sure joins in `parent`, and mark the pairs whose fate rests on other tiles."""
    # What the pieces would be if every edge in doubt joined, and the least that they measure.
    flood, least = parent.copy(), sizes.copy()
    for i in range(len(pairs)):
        piece, other_piece = pairs[i, 0], pairs[i, 1]
        one, other = find(flood, piece), find(flood, other_piece)
        if one == other or min(least[one], least[other]) >= min_size:
            continue
        if (reaches_seam[one] and least[one] < min_size) or (
            reaches_seam[other] and least[other] < min_size
        ):
            undecided[i] = True
        else:
            # An open piece must not count, at its earlier edges, what joins it only now.
            root, other_root = find(parent, piece), find(parent, other_piece)
            size = 0 if reaches_seam[other] else sizes[root]
            size += 0 if reaches_seam[one] else sizes[other_root]
            sizes[link(parent, root, other_root)] = size
        union = link(flood, one, other)
        least[union] = least[one] + least[other]
        reaches_seam[union] = reaches_seam[one] or reaches_seam[other]


def join_across(grid: Grid, undecided: Sequence[UndecidedEdges]) -> list[Numbers]:
    """Join the pieces that share pixels, and then decide the edges in doubt."""
    seams = [each.seams for each in undecided]
    offsets = stitching.offsets_of(seams)
    parent, sizes = singletons(offsets[-1]), np.concatenate([each.sizes for each in undecided])
    join_small(stitching.links(grid, seams), parent, sizes)
    pairs = np.concatenate([each.pairs + at for each, at in zip(undecided, offsets, strict=False)])
    first, second = np.hstack([each.places for each in undecided])
    weights = np.concatenate([each.weights for each in undecided])
    join_small(pairs[np.lexsort((second, first, weights))], parent, sizes, undecided[0].min_size)
    flatten(parent)
    return stitching.number(grid, seams, parent)
