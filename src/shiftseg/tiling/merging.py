"""`merge` in tiles: each tile makes its leaves and their sums, and `blocks` merges those."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.edges import Edges
from shiftseg.lattice.windows import Tile, corner_of, shape_of, within
from shiftseg.merging import building as merging
from shiftseg.merging.building import Thumbnail
from shiftseg.merging.reduction import Reduction
from shiftseg.merging.seams import TileGraph
from shiftseg.merging.subdividing import pieces
from shiftseg.options import Settings
from shiftseg.pipeline.merge_plan import MergePlan, plan_merge
from shiftseg.tiling.blocks import Verdict, blocks_of, merge_blocks
from shiftseg.tiling.engine import Engine, Halo, Patch, unzipped
from shiftseg.tiling.small_pieces import Joined, join_in_tile
from shiftseg.tiling.spill import Kept, Shelf
from shiftseg.tiling.surveying import Findings, opaque, sketch

_ONE_GRAPH_PIXELS = 1 << 24
"""A scene up to this size is merged from all its leaves at once, as in memory."""
_MOST_IN_TILES = 0.25
_LEVELS = 1 / (1 + np.exp(-np.arange(-5, 5, 0.1)))
# For n_segments, tiles leave this many regions for each segment, and at least so many each.
_SPARE_REGIONS, _REGIONS_PER_TILE = 4, 64
_NETWORK_STRIDE = 16


class _Leaves(NamedTuple):
    labels: Kept[Labels]
    lookup: Labels | None = None
    """From those labels to the regions of the tile's graph, once it has been coarsened."""


def plan(given: Settings, findings: Findings) -> MergePlan:
    made = plan_merge(given, findings.survey, findings.bands, findings.grey)
    made.settings.update(findings.alpha)
    return made


def halo_for(given: Settings, bands: int) -> Halo:
    sketched = plan(*sketch(given, bands))
    return Halo() if sketched.is_photo else Halo(merging.halo(sketched.settings), _NETWORK_STRIDE)


def is_merged_whole(given: Settings, shape: tuple[int, int, int]) -> bool:
    """Whether this is a photo so small that it is its own thumbnail."""
    sketched = plan(*sketch(given, shape[2]))
    return sketched.is_photo and merging.reduction_of(shape, sketched) is None


def merge_tiles(
    engine: Engine, given: Settings, findings: Any, halo: Halo
) -> tuple[list[Any], Any]:
    """Each tile's `Joined`, and the plan."""
    grid, shelf = engine.grid, engine.shelf
    sketched = plan(*sketch(given, engine.bands))
    planned = engine.call(plan, given, findings)
    is_large = grid.shape[0] * grid.shape[1] > _ONE_GRAPH_PIXELS
    blocks, thumbnail = [Tile(grid.whole, grid.shape)], None
    if reduction := merging.reduction_of(grid.shape, sketched):
        shares = engine.on_tiles(_reduce, halo, planned, reduction, what="reducing")
        thumbnail = engine.call(_thumbnail, shares, reduction, planned)
        measured = engine.on_tiles(_refine, halo, planned, thumbnail, shelf, what="segmenting")
    else:
        measured = engine.on_tiles(_measure, halo, planned, halo, shelf, what="segmenting")
        if is_large and "n_segments" in given:
            measured = _coarsen_to_count(engine, measured, planned)
        elif is_large:
            level = engine.call(_level_in_tiles, planned)
            calls = [(each, planned, level, shelf) for each in measured]
            measured = engine.each(_coarsen, calls, what="merging in tiles")
            blocks = blocks_of(grid)
    leaves, graphs = unzipped(engine, measured)
    verdicts = merge_blocks(engine, blocks, graphs, planned, thumbnail)
    paints = [(*each, planned, shelf) for each in zip(grid.tiles, leaves, verdicts, strict=True)]
    return engine.each(_paint, paints, what="labelling"), planned


def _measure(
    patch: Patch, plan: MergePlan, halo: Halo, shelf: Shelf
) -> tuple[_Leaves, Kept[TileGraph]]:
    window = patch.tile.grown(halo.width, halo.width, halo.multiple)
    raster = opaque(patch, plan.settings).part(within(window, patch.window))
    measured = merging.measure(raster, plan, corner_of(window))
    labels, graph = TileGraph.of(*measured, within(patch.tile.core, window))
    return _Leaves(shelf.put(labels)), shelf.put(graph)


def _reduce(patch: Patch, plan: MergePlan, reduction: Reduction) -> tuple[Any, Array]:
    """The part of the thumbnail that a tile adds to, and what it adds."""
    raster = opaque(patch, plan.settings).part(within(patch.tile.core, patch.window))
    sums = reduction.sums(merging.plain_planes(raster, plan), raster.valid, corner_of(patch.window))
    reached = np.ix_(range(len(sums)), sums[-1].any(axis=1), sums[-1].any(axis=0))
    return reached, sums[reached]


def _thumbnail(
    shares: Sequence[tuple[Any, Array]], reduction: Reduction, plan: MergePlan
) -> Thumbnail:
    sums = np.zeros((len(shares[0][1]), *reduction.reduced))
    for reached, share in shares:
        sums[reached] += share
    return Thumbnail.of(sums, reduction, plan)


def _refine(
    patch: Patch, plan: MergePlan, thumbnail: Thumbnail, shelf: Shelf
) -> tuple[_Leaves, Kept[TileGraph]]:
    raster = opaque(patch, plan.settings)
    planes = merging.plain_planes(raster, plan)
    refined = thumbnail.refine(planes, raster.valid, corner_of(patch.window))
    labels, graph = TileGraph.of(*refined, within(patch.tile.core, patch.window))
    return _Leaves(shelf.put(labels)), shelf.put(graph)


def _level_in_tiles(plan: MergePlan) -> float:
    """Past a point segments are too large beside a tile, and are left to the blocks."""
    return float(min(plan.settings["level"], _MOST_IN_TILES))


def _coarsen(
    measured: tuple[_Leaves, Kept[TileGraph]], plan: MergePlan, level: float, shelf: Shelf
) -> tuple[_Leaves, Kept[TileGraph]]:
    lookup, graph = measured[1].load().coarsened(plan.rule, level)
    return measured[0]._replace(lookup=lookup), shelf.put(graph)


def _coarsen_to_count(engine: Engine, measured: list[Any], planned: Any) -> list[Any]:
    """Merge within the tiles up to a level that leaves more than enough regions."""
    counts = engine.each(_count_by_level, [(each, planned) for each in measured], what="counting")
    level = engine.call(_safe_level, counts, planned)
    calls = [(each, planned, level, engine.shelf) for each in measured]
    return engine.each(_coarsen, calls, what="merging in tiles")


def _count_by_level(measured: tuple[_Leaves, Kept[TileGraph]], plan: MergePlan) -> list[int]:
    tree = merging.grow_tree(measured[1].load().graph, plan)
    return [tree.leaves - tree.merges_up_to(level) for level in _LEVELS]


def _safe_level(counts: Sequence[list[int]], plan: MergePlan) -> float:
    least = max(_SPARE_REGIONS * plan.settings["n_segments"], _REGIONS_PER_TILE * len(counts))
    return float(_LEVELS[np.sum(counts, axis=0) >= least].max(initial=0))


def _paint(tile: Tile, leaves: _Leaves, verdict: Verdict, plan: MergePlan, shelf: Shelf) -> Joined:
    """A tile's span under its block's verdict. Where two blocks differ, a join prevails."""
    height, width = shape_of(tile.core)
    segments = verdict.regions if leaves.lookup is None else verdict.regions[leaves.lookup]
    span = np.zeros(shape_of(tile.span), np.int32)
    span[:height, :width] = segments.take(leaves.labels.load())
    span[height:, :width] = verdict.below.reshape(-1, width)
    span[:height, width:] = verdict.beside.reshape(height, -1)
    edges = Edges.of(np.zeros((1, *span.shape), np.float32), span != 0, connectivity=1)
    return join_in_tile(tile, pieces(span), edges, plan.settings["min_size"], shelf)
