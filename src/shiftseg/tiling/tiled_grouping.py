"""The groupings that build no tree, in tiles. Each tile is grouped together with a halo."""

from pkgutil import resolve_name

import numpy as np

from shiftseg.arrays import Labels
from shiftseg.filters.modes import filter_window
from shiftseg.filters.run import reach
from shiftseg.image.blur import blur_radius
from shiftseg.lattice.edges import Edges
from shiftseg.lattice.windows import Halo, Tile, within
from shiftseg.plan import Plan
from shiftseg.regions.pieces import pieces
from shiftseg.regions.zones import split_by_zones, within_zones
from shiftseg.superpixels import superpixel_grouping as seeded
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.small_pieces import JoinedTile, join_in_tile
from shiftseg.tiling.spill import Spill


def grouping_halo(sketch: Plan) -> Halo:
    return Halo(max(reach(sketch) + _blur_reach(sketch), _context(sketch)))


def _context(plan: Plan) -> int:
    """The grouping's own halo. A volume gets a narrower one, or it would be most of the work."""
    if plan.grouping_row.seeded:
        return seeded.halo(plan)
    return plan.grouping_row.halo // (1 if len(plan.steps) == 2 else 4)


def _blur_reach(plan: Plan) -> int:
    return blur_radius(plan.sigma) if "sigma" in plan.reported else 0


def group_tile(patch: Patch, plan: Plan, spill: Spill) -> JoinedTile:
    """Filter and group a tile, and join those of its small pieces that it can."""
    row, tile = plan.grouping_row, patch.tile
    seen = tile.around(max(_context(plan), _blur_reach(plan)))
    modes = filter_window(patch.prepared(plan), plan, within(seen, patch.window))
    grown, edges = (seeded.by_seed if row.seeded else resolve_name(row.function))(modes)
    assert edges
    labels = split_by_zones(grown, modes._raster.zones, 1 if row.seeded else plan.connectivity)
    edges, span = within_zones(edges, modes._raster.zones), within(tile.span, seen)
    if row.seeded:
        least = max(plan.min_size, seeded.fragment_size(plan))
        edges = edges.inside(span)
        labels, seeds = _apart_at_seams(tile, labels[span], grown[span], edges)
        return join_in_tile(tile, labels, edges, least, spill, seeds)
    if seen != tile.span:
        # Pieces that are connected only through the halo are left for the tiles there to join.
        labels, edges = pieces(labels[span], plan.connectivity), edges.inside(span)
    return join_in_tile(tile, labels, edges, plan.min_size, spill)


def _apart_at_seams(
    tile: Tile, labels: Labels, grown: Labels, edges: Edges
) -> tuple[Labels, Labels]:
    """A span's pieces and seeds, such that two tiles join only pieces of the same seed.

    Two tiles may place a boundary one pixel apart, and one shared pixel would then join its two
    sides. So the pixels beyond the core are treated apart. One that continues the piece before it
    keeps its seed, and joins the next tile's piece only if that has the same. Any other becomes a
    piece by itself with the seed 0, which joins whatever the next tile has there. The edges that
    start at these pixels are removed.
    """
    core, found, seeds = within(tile.core, tile.span), np.zeros_like(labels), grown.copy()
    found[core] = pieces(labels[core])
    is_beyond = np.ones(labels.shape, np.bool_)
    is_beyond[core] = False
    edges.weights[:, is_beyond.ravel()] = np.inf
    for axis, side in enumerate(core):
        if side.stop < labels.shape[axis]:
            last, beyond = ((*core[:axis], side.stop + by, *core[axis + 1 :]) for by in (-1, 0))
            continues = labels[beyond] == labels[last]
            alone = ~continues & (labels[beyond] != 0)
            fresh = found.max() + np.cumsum(alone).reshape(alone.shape)
            found[beyond] = np.where(alone, fresh, found[last] * continues)
            seeds[beyond] *= continues
    return found, seeds
