"""The grouping `merge` in tiles.

Each tile finds its smallest regions (the leaves) and sums them up in a graph, and `blocks` merges
those graphs. In a large scene, each tile first merges a little by itself, to shrink its graph.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.hierarchies import building
from shiftseg.hierarchies.building import Thumbnail
from shiftseg.lattice.edges import Edges
from shiftseg.lattice.windows import Halo, Tile, corner_of, shape_of, within
from shiftseg.merging.reduction import Reduction
from shiftseg.merging.seams import TileGraph
from shiftseg.options import Settings
from shiftseg.pipeline.planning import may_be_reduced
from shiftseg.plan import Plan
from shiftseg.regions.pieces import pieces
from shiftseg.regions.zones import within_zones
from shiftseg.tiling.blocks import TileSegments, blocks_of, merge_blocks
from shiftseg.tiling.passes import Engine, Patch, unzipped
from shiftseg.tiling.small_pieces import JoinedTile, join_in_tile
from shiftseg.tiling.spill import Spill, Spilled

_ONE_GRAPH_PIXELS = 1 << 24
"""A scene up to this size is merged from all its leaves at once, as in memory."""
_HIGHEST_LEVEL_IN_TILES = 0.25  # Segments of a higher level would often outgrow a tile.
# For n_segments, the tiles merge up to the highest of these levels that leaves enough regions:
# so many for each segment that is wanted, and so many for each tile.
_LEVELS = 1 / (1 + np.exp(-np.arange(-5, 5, 0.1)))
_REGIONS_PER_SEGMENT, _REGIONS_PER_TILE = 4, 64


class _Leaves(NamedTuple):
    labels: Spilled[Labels]
    """The leaf of each pixel of the tile's core."""
    zones: Spilled[Array] | None
    """The zone of each pixel of the tile's span."""
    lookup: Labels | None = None
    """The region of each leaf in the tile's graph, once that has been coarsened."""


class _Measured(NamedTuple):
    leaves: _Leaves
    graph: Spilled[TileGraph]


def merging_halo(sketch: Plan) -> Halo:
    return Halo(1) if sketch.working_pixels else building.halo_of(sketch)


def merge_tiles(engine: Engine, given: Settings, sketch: Plan, plan: Any) -> list[Any]:
    """Each tile's `JoinedTile`.

    For a Dask array, `plan` is a placeholder, so it may be unknown whether the image will be merged
    on a thumbnail. The passes for both cases are then added, and each does nothing in the other.
    """
    grid, spill, halo = engine.grid, engine.spill, merging_halo(sketch)
    known = plan if isinstance(plan, Plan) else sketch
    blocks, thumbnail, is_plane = [Tile.whole(grid.shape)], None, len(grid.shape) == 2
    if known.working_pixels or (known is sketch and is_plane and may_be_reduced(given)):
        shares = engine.on_tiles(_reduce, Halo(1), plan, what="reducing")
        thumbnail = engine.call(_thumbnail, shares, plan)
    measured = engine.on_tiles(_measure, halo, plan, thumbnail, spill, what="segmenting")
    if math.prod(grid.shape) > _ONE_GRAPH_PIXELS and not known.working_pixels:
        counts = None
        if sketch.n_segments:
            counts = engine.each(_count_by_level, [(each, plan) for each in measured], "counting")
        else:
            blocks = blocks_of(grid)
        level = engine.call(_level_in_tiles, plan, counts)
        calls = [(each, plan, level, spill) for each in measured]
        measured = engine.each(_coarsen, calls, what="merging in tiles")
    leaves, graphs = unzipped(engine, measured)
    merged = merge_blocks(engine, blocks, graphs, plan, thumbnail)
    paints = [(*each, plan, spill) for each in zip(grid.tiles, leaves, merged, strict=True)]
    return engine.each(_paint, paints, what="labelling")


def _reduce(patch: Patch, plan: Plan) -> tuple[Any, Array] | None:
    """The part of the thumbnail that a tile adds to, and what it adds."""
    if not (reduction := Reduction.planned(plan)):
        return None
    raster, core = patch.prepared(plan), within(patch.tile.core, patch.window)
    planes = building.rule_of(plan).to_reduce(raster)[:, *core]  # It looks at pixels' neighbours.
    sums = reduction.sums(planes, raster.valid[core], corner_of(patch.tile.core))
    reached = np.ix_(range(len(sums)), sums[-1].any(axis=1), sums[-1].any(axis=0))
    return reached, sums[reached]


def _thumbnail(shares: Sequence[tuple[Any, Array]], plan: Plan) -> Thumbnail | None:
    if not (reduction := Reduction.planned(plan)):
        return None
    sums = np.zeros((len(shares[0][1]), *reduction.reduced))
    for reached, share in shares:
        sums[reached] += share
    return Thumbnail.of(sums, reduction, plan)


def _measure(patch: Patch, plan: Plan, thumbnail: Thumbnail | None, spill: Spill) -> _Measured:
    tile, window, raster = patch.tile, patch.window, patch.prepared(plan)
    zones = None if raster.zones is None else spill.put(raster.zones[within(tile.span, window)])
    labels, graph = building.measure_tile(raster, window, tile, plan, thumbnail)
    return _Measured(_Leaves(spill.put(labels), zones), spill.put(graph))


def _count_by_level(measured: _Measured, plan: Plan) -> list[int]:
    """How many regions a tile would have at each of the `_LEVELS`."""
    if plan.working_pixels:
        return [0] * len(_LEVELS)
    tree = building.grow_tree(measured.graph.load().graph, plan)
    return [tree.leaves - tree.merges_up_to(level) for level in _LEVELS]


def _level_in_tiles(plan: Plan, counts: Sequence[list[int]] | None) -> float:
    """The level up to which each tile merges by itself. `counts` are given for `n_segments`."""
    if counts is None:
        return float(min(plan.settings["level"], _HIGHEST_LEVEL_IN_TILES))
    least = max(_REGIONS_PER_SEGMENT * plan.settings["n_segments"], _REGIONS_PER_TILE * len(counts))
    return float(_LEVELS[np.sum(counts, axis=0) >= least].max(initial=0))


def _coarsen(measured: _Measured, plan: Plan, level: float, spill: Spill) -> _Measured:
    if plan.working_pixels:
        return measured
    lookup, graph = measured.graph.load().coarsened(building.rule_of(plan), level)
    return _Measured(measured.leaves._replace(lookup=lookup), spill.put(graph))


def _paint(
    tile: Tile, leaves: _Leaves, merged: TileSegments, plan: Plan, spill: Spill
) -> JoinedTile:
    """Label a tile's span. Segments on two sides of a seam join if either block joins them."""
    segments = merged.regions if leaves.lookup is None else merged.regions[leaves.lookup]
    span, core = np.zeros(shape_of(tile.span), np.int32), within(tile.core, tile.span)
    span[core] = segments.take(leaves.labels.load())
    for axis, beyond in enumerate(merged.beyond):
        line = span[*core[:axis], core[axis].stop :, *core[axis + 1 :]]
        line[...] = beyond.reshape(line.shape)
    edges = Edges.of(np.zeros((1, *span.shape), np.float32), span != 0, connectivity=1)
    edges = within_zones(edges, leaves.zones.load() if leaves.zones else None)
    return join_in_tile(tile, pieces(span), edges, plan.min_size, spill)
