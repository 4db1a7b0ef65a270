"""From pixels to leaves and their tree. Images in memory and tiles on Dask share these steps.

The leaves are the small regions that merging starts from.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.grouping.regions import Regions
from shiftseg.hierarchies.hierarchy import Hierarchy
from shiftseg.image.raster import Raster
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.windows import Grid, Halo, Shape, Tile, Window, corner_of, within
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph, Rule, Sums
from shiftseg.merging.leaves import LEAF_SIZE
from shiftseg.merging.reduction import Reduction
from shiftseg.merging.seams import TileGraph, stitch
from shiftseg.merging.tree import Tree
from shiftseg.plan import Plan
from shiftseg.regions.pieces import first_pixels, pieces
from shiftseg.regions.sums import region_sums
from shiftseg.regions.union_find import as_lookup
from shiftseg.regions.zones import split_by_zones
from shiftseg.runtime import threads

TILE_SIZE, BLOCK_SIZE = 1024, 192
"""A larger scene or volume is measured in tiles even in memory, to bound the scratch space."""
_FRAGMENT = 8
"""A piece of a refined leaf that covers fewer reduced pixels than this joins a neighbour."""
_LEAF_SUM = OBJECT_SIZE + 1
"""The column of `_PieceSums` with a piece's size times the label of its leaf in the thumbnail."""


def merge(modes: Modes) -> Regions:
    """The default grouping: build the tree, and cut it as the plan says."""
    tree = build_hierarchy(modes)
    if "markers" in modes._given:
        return Regions(tree.cut(markers=modes._given["markers"], reach=modes.plan.reach), None)
    return Regions(tree.cut(), None)


def build_hierarchy(modes: Modes) -> Hierarchy:
    """Merge an image in memory."""
    raster, plan = modes._raster, modes.plan
    reduction, rule = Reduction.planned(plan), rule_of(plan)
    if not reduction:
        leaves, graph = _measure_scene(modes)
        tree = grow_tree(graph, plan)
    elif reduction.reduced == raster.shape:
        leaves, graph = _measure_whole(modes)
        tree = Tree.grow(graph, rule.cost(graph, raster.shape), plan.min_size)
    else:
        planes = rule.to_reduce(raster)
        thumbnail = Thumbnail.of(reduction.sums(planes, raster.valid), reduction, plan)
        leaves, sums = _zoned(*thumbnail.refine(planes, raster.valid), raster)
        del planes
        leaves = pieces(leaves)
        graph = RegionGraph.of(leaves, sums)
        tree = thumbnail.tree_of(graph)
    leaf_size = LEAF_SIZE * (reduction.area if reduction else 1)
    return Hierarchy(leaves, tree, graph.outline(), plan, raster, leaf_size)


def tile_side(shape: Shape) -> int:
    """The side of a plane's tiles or a volume's blocks. A thin volume has wider blocks."""
    if len(shape) == 2:
        return TILE_SIZE
    wider = math.isqrt(BLOCK_SIZE**3 // min(*shape, BLOCK_SIZE))
    return min(TILE_SIZE, max(BLOCK_SIZE, wider // 16 * 16))


def rule_of(plan: Plan) -> Rule:
    assert plan.rule
    return plan.rule


def halo_of(plan: Plan) -> Halo:
    """How many pixels around a scene's tile are read: about as far as its rule and filter look."""
    width, multiple = rule_of(plan).halo
    reach = 2 * plan.spatial_bandwidth if plan.filter_row else 0
    return Halo(max(width, multiple * math.ceil(reach / multiple)), multiple)


def measure_tile(
    raster: Raster, held: Window, tile: Tile, plan: Plan, thumbnail: "Thumbnail | None" = None
) -> tuple[Labels, TileGraph]:
    """A tile's leaves and graph. The raster holds the window `held`: the tile and its halo."""
    halo, rule = Halo(1) if plan.working_pixels else halo_of(plan), rule_of(plan)
    window = tile.grown(halo.width, halo.width, halo.multiple)
    raster = raster.part(within(window, held))
    if thumbnail:
        measured = thumbnail.refine(rule.to_reduce(raster), raster.valid, corner_of(window))
    else:
        measured = rule.measure(Modes(raster, plan), corner_of(window))
    return TileGraph.of(*_zoned(*measured, raster), within(tile.core, window))


def grow_tree(graph: RegionGraph, plan: Plan) -> Tree:
    """Merge a scene's graph."""
    return Tree.grow(graph, rule_of(plan).cost(graph, None), plan.min_size)


def _zoned(leaves: Labels, sums: Sums, raster: Raster) -> tuple[Labels, Sums]:
    """If the raster has zones, split the leaves along their edges, and let no merge cross one."""
    if raster.zones is None:
        return leaves, sums
    return split_by_zones(leaves, raster.zones), _WalledSums(sums, raster.zones.ravel())


@dataclass(frozen=True)
class _WalledSums:
    """Sums in which a boundary between two zones is all 0, so that the graph leaves it out."""

    sums: Sums
    zones: Array

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        return self.sums.of_regions(labels, count)

    def of_boundaries(self, cracks: Cracks, rows: Labels, count: int) -> Floats:
        sums = self.sums.of_boundaries(cracks, rows, count)
        sums[rows[self.zones.take(cracks.first) != self.zones.take(cracks.second)]] = 0
        return sums


@dataclass(frozen=True)
class _PieceSums:
    """The sums of full-size pieces of a thumbnail's leaves. A boundary has only its length.

    A region has the columns `SIZE`, `OBJECT_SIZE` and `_LEAF_SUM`.
    """

    leaves: Labels
    object_shares: Array
    """For each leaf, how much of it is likely to be on an object."""

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        sizes, leaves = region_sums(labels, count, self.leaves[None]).T
        shares = self.object_shares[np.rint(leaves / np.maximum(sizes, 1)).astype(np.intp) - 1]
        return np.column_stack([sizes, sizes * shares, leaves])

    def of_boundaries(self, cracks: Cracks, rows: Labels, count: int) -> Floats:
        return np.bincount(rows, minlength=count).astype(np.float32)[:, None]


@dataclass(frozen=True)
class Thumbnail:
    """A large photo, or a scene of large objects, merged at the size that its networks know."""

    reduction: Reduction
    planes: Planes
    leaves: Labels
    object_shares: Array
    tree: Tree
    min_size: int

    @classmethod
    def of(cls, sums: Array, reduction: Reduction, plan: Plan) -> "Thumbnail":
        """Merge the reduced image. `sums` is the total of `reduction.sums` over all windows."""
        planes, valid = reduction.means(sums)
        raster, rule = rule_of(plan).reduced(planes, valid)
        leaves, graph = _measure_whole(Modes(raster, replace(plan, rule=rule)))
        tree = Tree.grow(graph, rule.cost(graph, raster.shape))
        shares = graph.regions[:, OBJECT_SIZE] / graph.regions[:, SIZE] * plan.finds_objects
        return cls(reduction, planes, leaves, shares, tree, plan.min_size)

    def refine(self, planes: Planes, valid: Valid, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        """Carry the leaves to a window at full size, where one may fall into several pieces.

        The planes are from `Rule.to_reduce`, and the result is like that of `Rule.measure`.
        """
        leaves = self.reduction.refine(planes, valid, self.planes, self.leaves, origin)
        return leaves, _PieceSums(leaves, self.object_shares)

    def tree_of(self, graph: RegionGraph) -> Tree:
        """The tree over the pieces of the refined leaves."""
        area = self.reduction.area
        min_size = max(self.min_size, _FRAGMENT * area * (area > 1))
        leaves = np.rint(graph.regions[:, _LEAF_SUM] / graph.regions[:, SIZE]).astype(np.int32)
        return self.tree.carried_to(graph, leaves - 1, min_size)


def _measure_whole(modes: Modes) -> tuple[Labels, RegionGraph]:
    leaves, sums = _zoned(*rule_of(modes.plan).measure(modes), modes._raster)
    return leaves, RegionGraph.of(leaves, sums)


def _measure_scene(modes: Modes) -> tuple[Labels, RegionGraph]:
    """The leaves, in raster order, and their graph. A large scene is measured in tiles."""
    raster, grid = modes._raster, Grid.even(modes._raster.shape, tile_side(modes._raster.shape))
    if len(grid.tiles) == 1:
        return _measure_whole(modes)
    labels, whole = np.empty(raster.shape, np.int32), Tile.whole(raster.shape).core

    def measure(tile: Tile) -> tuple[TileGraph, Array]:
        """Store a tile's leaves. Return its graph, and each leaf's first pixel in the image."""
        own, graph = measure_tile(raster, whole, tile, modes.plan)
        labels[tile.core] = own
        return graph, tile.in_image(first_pixels(own), own.shape)

    graphs, firsts = zip(*threads.run_all(measure, grid.tiles, "measuring"), strict=True)
    graph, lookups = stitch(grid, graphs)
    del graphs
    earliest = np.full(len(graph.regions), labels.size)
    np.minimum.at(earliest, np.concatenate([each[1:] for each in lookups]) - 1, np.hstack(firsts))
    places = np.argsort(np.argsort(earliest)).astype(np.int32)  # each region's rank in raster order
    renumbered = as_lookup(places)

    def paint(tile: Tile, lookup: Labels) -> None:
        labels[tile.core] = renumbered[lookup].take(labels[tile.core])

    threads.run_all(lambda each: paint(*each), zip(grid.tiles, lookups, strict=True))
    return labels, graph.contracted(places)
