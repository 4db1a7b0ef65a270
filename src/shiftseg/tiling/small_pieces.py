"""`regions.min_size` across seams: exact for any `min_size`, and with no halo.

The rule takes edges in rising order, and joins where either side is still too small. Of a piece
that reaches a seam, a tile knows only a lower bound on the size. That is enough to decide an edge
whose sides are both large already, or whose small sides lie wholly in the tile. An edge stays
undecided if a small side reaches a seam, or may do so through an earlier undecided edge. Those few
edges are decided afterwards, in the whole image's order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.edges import Edges
from shiftseg.lattice.windows import Grid, Tile, within
from shiftseg.regions.min_size import small_pairs
from shiftseg.regions.sums import region_sizes
from shiftseg.regions.union_find import find, flatten, join_small, link, singletons
from shiftseg.runtime.compiling import kernel
from shiftseg.tiling import stitching
from shiftseg.tiling.spill import Spill, Spilled
from shiftseg.tiling.stitching import Numbering, Pieces, Seams


class UndecidedEdges(NamedTuple):
    """What a tile sends to `join_across`. `stitching` says what an open piece is."""

    seams: Seams
    sizes: Array
    """The size of each open piece, before any undecided edge joins it to another."""
    pairs: Array
    """(N, 2): the open pieces on the two sides of each undecided edge."""
    weights: Array
    ends: Array
    """(2, N): the flat indices in the image of each edge's pixels."""
    min_size: int


class JoinedTile(NamedTuple):
    pieces: Spilled[Pieces]
    undecided: UndecidedEdges


def join_in_tile(
    tile: Tile,
    labels: Labels,
    edges: Edges,
    min_size: int,
    spill: Spill,
    seeds: Labels | None = None,
) -> JoinedTile:
    """Apply the rule to the pieces of a tile's span, as far as the tile can.

    `seeds` has what `Seams.seeds` needs, for each pixel of the span.
    """
    sizes = region_sizes(labels[within(tile.core, tile.span)], labels.max())
    reaches_seam = np.zeros(len(sizes), np.bool_)
    reaches_seam[np.concatenate(stitching.shared_lines(tile, labels))] = True
    keys, pairs = np.empty(0, np.uint64), np.empty((0, 2), np.int32)
    if min_size > 1:
        keys, pairs = small_pairs(labels, edges, sizes < min_size)
    parent = singletons(len(sizes))
    undecided = _join_certain(pairs, reaches_seam, parent, sizes, float(min_size))
    flatten(parent)
    roots = parent.view(np.int32)
    pairs = roots[pairs[undecided]]
    pieces, seams = stitching.cut_out(tile, roots.take(labels), pairs.ravel())
    if seeds is not None:
        seams = seams._replace(seeds=stitching.shared_lines(tile, seeds))

    *ends, weights = edges.decoded(keys[undecided])
    in_image = np.array([tile.in_image(pixels, labels.shape) for pixels in ends])
    pairs = np.searchsorted(pieces.open, pairs).astype(np.int32)
    left = UndecidedEdges(seams, sizes[pieces.open], pairs, weights, in_image, min_size)
    return JoinedTile(spill.put(pieces), left)


@kernel
def _join_certain(
    pairs: Array, reaches_seam: Array, parent: Array, sizes: Array, min_size: float
) -> Array:
    """Make the certain joins in `parent`, and return which pairs depend on other tiles."""
    # `widest` has the sets as if every undecided edge joined, and `least` their smallest sizes.
    widest, least, undecided = parent.copy(), sizes.copy(), np.zeros(len(pairs), np.bool_)
    for i in range(len(pairs)):
        piece, other_piece = pairs[i, 0], pairs[i, 1]
        one, other = find(widest, piece), find(widest, other_piece)
        if one == other or min(least[one], least[other]) >= min_size:
            continue
        if (reaches_seam[one] and least[one] < min_size) or (
            reaches_seam[other] and least[other] < min_size
        ):
            undecided[i] = True
        else:
            # An open piece keeps its size, because its undecided edges come before this join.
            root, other_root = find(parent, piece), find(parent, other_piece)
            size = 0 if reaches_seam[other] else sizes[root]
            size += 0 if reaches_seam[one] else sizes[other_root]
            sizes[link(parent, root, other_root)] = size
        union = link(widest, one, other)
        least[union] = least[one] + least[other]
        reaches_seam[union] = reaches_seam[one] or reaches_seam[other]
    return undecided


def join_across(grid: Grid, undecided: Sequence[UndecidedEdges]) -> list[Numbering]:
    """Join the pieces that share pixels, decide the undecided edges, and number the segments."""
    seams = [each.seams for each in undecided]
    offsets = stitching.offsets_of(seams)
    parent, sizes = singletons(offsets[-1]), np.concatenate([each.sizes for each in undecided])
    join_small(stitching.links(grid, seams), parent, sizes)
    pairs = np.concatenate([each.pairs + at for each, at in zip(undecided, offsets, strict=False)])
    first, second = np.hstack([each.ends for each in undecided])
    weights = np.concatenate([each.weights for each in undecided])
    join_small(pairs[np.lexsort((second, first, weights))], parent, sizes, undecided[0].min_size)
    flatten(parent)
    return stitching.number(grid, seams, parent)
