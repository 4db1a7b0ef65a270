"""From pixels to leaves and their tree. Images in memory and tiles on Dask share these steps."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from shiftseg.arrays import Array, Labels, Planes, Valid
from shiftseg.filters.modes import filter_raster
from shiftseg.grouping.adaptive import adaptive
from shiftseg.image.intake import Raster
from shiftseg.merging.graph import RegionGraph, Shape, Sums, side_by_side
from shiftseg.merging.reduction import Reduction, working_shape
from shiftseg.merging.scattered import keep_scattered
from shiftseg.merging.seams import TileGraph, stitch
from shiftseg.merging.subdividing import PieceSums, pieces
from shiftseg.merging.tree import Tree
from shiftseg.options import Settings
from shiftseg.pipeline.merge_plan import MergePlan
from shiftseg.runtime import threads

LEAF_SIZE = 20
"""The fewest pixels in a leaf, unless `min_size` is lower."""
TILE_SIZE = 1024
"""A larger scene is measured in tiles even in memory, which bounds the scratch space."""
_LEAF_K = {"luv": 12.0, "lab": 12.0, "rgb": 30.0, "native": 30.0}
_FRAGMENT = 8
"""A piece of a refined leaf that covers fewer reduced pixels than this joins a neighbour."""


def halo(given: Settings) -> int:
    """How far a scene's windows reach beyond their tiles: about as far as any cue looks."""
    return 16 * max(4, math.ceil(given.get("spatial_bandwidth", 0) / 8))


def find_leaves(
    filtered: Planes, valid: Valid, color_space: str, min_size: int = LEAF_SIZE
) -> Labels:
    """The small regions that merging starts from."""
    return adaptive(filtered, valid, _LEAF_K[color_space], min(min_size, LEAF_SIZE), 1)


def measure(
    raster: Raster, plan: MergePlan, origin: Shape = (0, 0), filtered: Planes | None = None
) -> tuple[Labels, Sums]:
    """The leaves of an image, or of a window whose first pixel is at `origin`, and its sums."""
    raster = plan.bands_of(raster)
    if filtered is None:
        filtered = filter_raster(raster, plan.first_stage).planes
    space = plan.first_stage.encoding.color_space
    # Finding leaves is mostly serial, so the rule looks at the pixels meanwhile.
    return side_by_side(
        lambda: find_leaves(filtered, raster.valid, space, plan.settings["min_size"]),
        lambda: plan.rule.sums(plan.view.encode(raster), raster.valid, origin),
    )


def grow_tree(graph: RegionGraph, plan: MergePlan) -> Tree:
    """Merge a scene's graph."""
    return Tree.grow(graph, plan.rule.cost(graph, None), plan.settings["min_size"])


def reduction_of(shape: tuple[int, ...], plan: MergePlan) -> Reduction | None:
    """How a photo of this shape is reduced, or None if the image is merged as it is."""
    full = shape[0], shape[1]
    reduced = working_shape(full) if plan.is_photo else full
    return None if reduced == full else Reduction(full, reduced)


def plain_planes(raster: Raster, plan: MergePlan) -> Planes:
    """The planes in which a photo is reduced and refined."""
    return plan.view.unconverted.encode(plan.bands_of(raster))


@dataclass(frozen=True)
class Thumbnail:
    """A large photo, merged at the size for which the cues are made."""

    reduction: Reduction
    planes: Planes
    leaves: Labels
    tree: Tree
    min_size: int

    @classmethod
    def of(
        cls, sums: Array, reduction: Reduction, plan: MergePlan, filtered: Planes | None = None
    ) -> "Thumbnail":
        """`sums` is the total of `reduction.sums` over the `plain_planes` of all windows."""
        planes, valid = reduction.means(sums)
        pixels = planes.transpose(1, 2, 0) / np.array(plan.view.scale) + np.array(plan.view.offset)
        leaves, tree = _merge_photo(Raster(pixels, valid), plan, filtered, min_size=0)
        return cls(reduction, planes, leaves, tree, plan.settings["min_size"])

    def refine(self, planes: Planes, valid: Valid, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        """Like `measure`, for a window's `plain_planes`. A leaf may come in several pieces."""
        leaves = self.reduction.refine(planes, valid, self.planes, self.leaves, origin)
        return leaves, PieceSums(leaves)

    def tree_of(self, graph: RegionGraph) -> Tree:
        """The tree over the pieces of the refined leaves."""
        leaves = PieceSums.leaves_in(graph)
        return self.tree.carried_to(
            graph, leaves, max(self.min_size, _FRAGMENT * self.reduction.area)
        )


def leaves_and_tree(
    raster: Raster, plan: MergePlan, filtered: Planes | None
) -> tuple[Labels, Tree]:
    """Merge an image in memory. `filtered` stands in for the plan's filter."""
    shape = raster.valid.shape
    if reduction := reduction_of(shape, plan):
        planes = plain_planes(raster, plan)
        if filtered is not None:
            filtered, _ = reduction.means(reduction.sums(filtered, raster.valid))
        thumbnail = Thumbnail.of(reduction.sums(planes, raster.valid), reduction, plan, filtered)
        leaves, sums = thumbnail.refine(planes, raster.valid)
        del planes
        leaves = pieces(leaves)
        return leaves, thumbnail.tree_of(RegionGraph.of(leaves, sums))
    if plan.is_photo:
        return _merge_photo(raster, plan, filtered, plan.settings["min_size"])
    if max(shape) <= TILE_SIZE:
        leaves, sums = measure(raster, plan, filtered=filtered)
        graph = RegionGraph.of(leaves, sums)
    else:
        leaves, graph = _measure_in_tiles(raster, plan, filtered)
    return leaves, grow_tree(graph, plan)


def _merge_photo(
    raster: Raster, plan: MergePlan, filtered: Planes | None, min_size: int
) -> tuple[Labels, Tree]:
    leaves, sums = measure(raster, plan, filtered=filtered)
    graph = RegionGraph.of(leaves, sums)
    tree = Tree.grow(graph, plan.rule.cost(graph, (len(leaves), leaves.shape[1])), min_size)
    usual = plan.rule.default_level(is_photo=True)
    colors = partial(plan.view.encode, plan.bands_of(raster))
    return leaves, keep_scattered(tree, graph.regions[:, 0], leaves, colors, usual)


def _measure_in_tiles(
    raster: Raster, plan: MergePlan, filtered: Planes | None
) -> tuple[Labels, RegionGraph]:
    reach = halo(plan.settings)
    tops, lefts = (range(0, side, TILE_SIZE) for side in raster.valid.shape)
    cores = [np.s_[y : y + TILE_SIZE, x : x + TILE_SIZE] for y, x in product(tops, lefts)]
    labels = np.empty(raster.valid.shape, np.int32)

    def measure_tile(core: tuple[slice, slice]) -> TileGraph:
        y, x = (slice(max(0, side.start - reach), side.stop + reach) for side in core)
        window = raster.part((y, x))
        planes = None if filtered is None else filtered[:, y, x].copy()
        top, left = core[0].start - y.start, core[1].start - x.start
        inside = np.s_[top : top + TILE_SIZE, left : left + TILE_SIZE]
        labels[core], tile = TileGraph.of(
            *measure(window, plan, (y.start, x.start), planes), inside
        )
        return tile

    tiles = threads.run_all(measure_tile, cores, "measuring")
    graph, lookups = stitch(
        [tiles[first : first + len(lefts)] for first in range(0, len(tiles), len(lefts))]
    )
    del tiles
    for core, lookup in zip(cores, (lookup for row in lookups for lookup in row), strict=True):
        labels[core] = lookup.take(labels[core])
    leaves = pieces(labels)  # the same regions, in raster order
    places = np.zeros(len(graph.regions) + 1, np.int32)
    places[labels] = leaves
    return leaves, graph.contracted(places[1:] - 1)
