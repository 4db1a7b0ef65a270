"""From pixels to leaves and their tree. Images in memory and tiles on Dask share these steps."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.grouping.adaptive import small_regions
from shiftseg.grouping.regions import Regions
from shiftseg.image.encoding import Encoding
from shiftseg.image.raster import Raster
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.windows import Grid, Halo, Shape, Tile, Window, corner_of, within
from shiftseg.merging.graph import RegionGraph, Rule, Sums, side_by_side
from shiftseg.merging.hierarchy import LEAF_SIZE, Hierarchy
from shiftseg.merging.reduction import Reduction
from shiftseg.merging.scattered import keep_scattered
from shiftseg.merging.seams import TileGraph, stitch
from shiftseg.merging.tree import Tree
from shiftseg.plan import Plan
from shiftseg.regions.pieces import pieces
from shiftseg.regions.sums import region_sums
from shiftseg.runtime import threads

TILE_SIZE = 1024
"""A larger scene is measured in tiles even in memory, which bounds the scratch space."""
_NETWORK_STRIDE = 16
_LEAF_K = {"luv": 12.0, "lab": 12.0, "rgb": 30.0, "native": 30.0}
_FRAGMENT = 8
"""A piece of a refined leaf that covers fewer reduced pixels than this joins a neighbour."""


def merge(modes: Modes) -> Regions:
    """The default grouping: build the tree, and cut it as the plan says."""
    return Regions(build_hierarchy(modes).cut(), None)


def build_hierarchy(modes: Modes) -> Hierarchy:
    """Merge an image in memory."""
    raster, plan = modes.raster, modes.plan
    reduction = Reduction.planned(raster.shape, plan)
    if reduction:
        planes = plain_encoding(plan).encode(raster)
        thumbnail = Thumbnail.of(reduction.sums(planes, raster.valid), reduction, plan)
        leaves, sums = thumbnail.refine(planes, raster.valid)
        del planes
        leaves = pieces(leaves)
        graph = RegionGraph.of(leaves, sums)
        tree = thumbnail.tree_of(graph)
    elif plan.working_pixels:
        leaves, graph, tree = _merge_photo(modes, plan.min_size)
    else:
        leaves, graph = _measure_scene(modes)
        tree = grow_tree(graph, plan)
    leaf_size = LEAF_SIZE * (reduction.area if reduction else 1)
    return Hierarchy(leaves, tree, graph.outline(), plan, raster, leaf_size)


def rule_of(plan: Plan) -> Rule:
    assert plan.rule
    return plan.rule


def plain_encoding(plan: Plan) -> Encoding:
    """The planes in which a photo is reduced and refined."""
    assert plan.view
    return plan.view.unconverted


def halo_of(plan: Plan) -> Halo:
    """How far a scene's windows reach beyond their tiles: about as far as any cue looks."""
    reach = plan.spatial_bandwidth if plan.filter_row else 0
    return Halo(_NETWORK_STRIDE * max(4, math.ceil(reach / 8)), _NETWORK_STRIDE)


def find_leaves(filtered: Planes, valid: Valid, plan: Plan) -> Labels:
    """The small regions that merging starts from."""
    k = _LEAF_K[plan.encoding.color_space]
    return small_regions(filtered, valid, k, min(plan.min_size, LEAF_SIZE))


def measure(modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
    """The leaves of an image, or of a window whose first pixel is at `origin`, and its sums."""
    plan, filtered, view = modes.plan, modes.planes, modes.plan.view
    assert view
    # Finding leaves is mostly serial, so the rule looks at the pixels meanwhile.
    return side_by_side(
        lambda: find_leaves(filtered, modes.mask, plan),
        lambda: rule_of(plan).sums(view.encode(modes.raster), modes.mask, origin),
    )


def measure_tile(raster: Raster, held: Window, tile: Tile, plan: Plan) -> tuple[Labels, TileGraph]:
    """A tile's leaves and graph. The raster is the window `held`, which covers its halo."""
    halo = halo_of(plan)
    window = tile.grown(halo.width, halo.width, halo.multiple)
    measured = measure(Modes(raster.part(within(window, held)), plan), corner_of(window))
    return TileGraph.of(*measured, within(tile.core, window))


def grow_tree(graph: RegionGraph, plan: Plan) -> Tree:
    """Merge a scene's graph."""
    return Tree.grow(graph, rule_of(plan).cost(graph, None), plan.min_size)


@dataclass(frozen=True)
class PieceSums:
    """Sizes and lengths, and for each region the sum of the `leaves` that it is a piece of."""

    leaves: Labels

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        return region_sums(labels, count, self.leaves[None])

    def of_boundaries(self, cracks: Cracks, rows: Labels, count: int) -> Floats:
        return np.bincount(rows, minlength=count).astype(np.float32)[:, None]

    @staticmethod
    def leaves_in(graph: RegionGraph) -> Labels:
        """The leaf, from 0, of each region of a graph that these sums made."""
        return np.rint(graph.regions[:, 1] / graph.regions[:, 0]).astype(np.int32) - 1


@dataclass(frozen=True)
class Thumbnail:
    """A large photo, merged at the size for which the cues are made."""

    reduction: Reduction
    planes: Planes
    leaves: Labels
    tree: Tree
    min_size: int

    @classmethod
    def of(cls, sums: Array, reduction: Reduction, plan: Plan) -> "Thumbnail":
        """`sums` is the total of `reduction.sums` over all windows, in the `plain_encoding`."""
        (planes, valid), plain = reduction.means(sums), plain_encoding(plan)
        pixels = planes.transpose(1, 2, 0) / np.array(plain.scale) + np.array(plain.offset)
        leaves, _, tree = _merge_photo(Modes(Raster(pixels, valid), plan), min_size=0)
        return cls(reduction, planes, leaves, tree, plan.min_size)

    def refine(self, planes: Planes, valid: Valid, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        """Like `measure`, for a window's plain planes. A leaf may come in several pieces."""
        leaves = self.reduction.refine(planes, valid, self.planes, self.leaves, origin)
        return leaves, PieceSums(leaves)

    def tree_of(self, graph: RegionGraph) -> Tree:
        """The tree over the pieces of the refined leaves."""
        min_size = max(self.min_size, _FRAGMENT * self.reduction.area)
        return self.tree.carried_to(graph, PieceSums.leaves_in(graph), min_size)


def _merge_photo(modes: Modes, min_size: int) -> tuple[Labels, RegionGraph, Tree]:
    (leaves, sums), rule, view = measure(modes), rule_of(modes.plan), modes.plan.view
    assert view
    graph = RegionGraph.of(leaves, sums)
    tree = Tree.grow(graph, rule.cost(graph, leaves.shape), min_size)
    colors, usual = partial(view.encode, modes.raster), rule.default_level(is_photo=True)
    return leaves, graph, keep_scattered(tree, graph.regions[:, 0], leaves, colors, usual)


def _measure_scene(modes: Modes) -> tuple[Labels, RegionGraph]:
    raster, grid = modes.raster, Grid.regular(modes.raster.shape, TILE_SIZE)
    if len(grid.tiles) == 1:
        leaves, sums = measure(modes)
        return leaves, RegionGraph.of(leaves, sums)
    labels, whole = np.empty(raster.shape, np.int32), Tile.whole(raster.shape).core

    def graph_of(tile: Tile) -> TileGraph:
        labels[tile.core], graph = measure_tile(raster, whole, tile, modes.plan)
        return graph

    graph, lookups = stitch(grid, threads.run_all(graph_of, grid.tiles, "measuring"))
    for tile, lookup in zip(grid.tiles, lookups, strict=True):
        labels[tile.core] = lookup.take(labels[tile.core])
    leaves = pieces(labels)  # the same regions, in raster order
    places = np.zeros(len(graph.regions) + 1, np.int32)
    places[labels] = leaves
    return leaves, graph.contracted(places[1:] - 1)
