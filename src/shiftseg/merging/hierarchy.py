"""An image's region hierarchy, of which every level of detail is a cut."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels
from shiftseg.image.raster import Raster
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.subdividing import subdivided
from shiftseg.merging.tree import Tree
from shiftseg.options import Settings, check_background, checked, detail
from shiftseg.plan import Plan
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.painting import painted
from shiftseg.regions.union_find import as_lookup
from shiftseg.runtime import threads

_FINER = 8  # how many times smaller the leaves may become each time that they are split


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy:
    """Nested segmentations of one image, as `shiftseg.hierarchy` makes them."""

    leaves: Labels
    """(H, W): the small regions that merging starts from. Leaf `i` has the label `i + 1`."""
    tree: Tree
    graph: RegionGraph
    """The leaves' sizes, which of them touch, and the lengths of those boundaries."""
    plan: Plan
    raster: Raster
    """The image, along whose edges the leaves are split if a cut needs more of them."""
    split_size: float | None
    """The size of the leaves that such a split makes; None if they can be no smaller."""

    def __repr__(self) -> str:
        height, width = self.leaves.shape
        return f"<Hierarchy of a {width}×{height} {self.plan.content}>"

    @property
    def merges(self) -> Indices:
        """(M, 2): merge `i` joins the two regions that hold these leaves."""
        return self.tree.merges

    @property
    def levels(self) -> Floats:
        """(M,): the level of each merge, rising from 0 to 1."""
        return self.tree.levels

    @property
    def settings(self) -> Settings:
        """Every option as it was used, estimates included, but for the level of detail."""
        return replace(self.plan, level=None, n_segments=None).settings

    def cut(
        self,
        *,
        n_segments: int | None = None,
        level: float | None = None,
        background: bool | None = None,
    ) -> Labels:
        """Return one segmentation, labelled as by `segment`. Any two cuts are nested.

        Args:
            n_segments: How many segments to make. There are more only if the mask leaves more
                islands, and fewer only if `min_size` leaves no room for so many.
            level: From 0, the leaves, to 1, one segment for each island. With neither argument,
                the level is that of `segment`.
            background: Give the ground the label 0, and number only the objects on it. The default
                is what was passed to `shiftseg.hierarchy`.
        """
        given = checked({"n_segments": n_segments, "level": level, "background": background})
        chosen = detail(given) or detail(self.plan.settings)
        if given.get("background", self.plan.background):
            check_background(chosen, self.plan.finds_objects)
            groups = self.tree.cut(self.tree.merges_up_to(chosen["level"]))
            return painted(self.graph.objects_among(groups), self.leaves)
        if "level" in chosen:
            return self._after(self.tree.merges_up_to(chosen["level"]))
        fine = self.fine_enough_for(chosen["n_segments"])
        return fine._after(fine.tree.merges_leaving(chosen["n_segments"]))

    def contours(self) -> Array:
        """Return float32 (H, W): the level at which each boundary disappears, and 0 elsewhere.

        A boundary is marked on its upper or left side, so `contours() > level` is true where a
        pixel's lower or right neighbour is in another segment of `cut(level=level)`.
        """
        pairs, cracks, rows = adjacency(self.leaves)
        strengths = np.zeros(self.leaves.shape, np.float32)
        np.maximum.at(strengths.ravel(), cracks.first, self.levels[self.tree.joining(pairs)][rows])
        return strengths

    def fine_enough_for(self, n_segments: int) -> "Hierarchy":
        """This hierarchy or, if it has too few leaves, one that ends at this one's finest cut."""
        if self.split_size is None or not 0 < self.tree.most_segments < n_segments:
            return self
        return self._split.fine_enough_for(n_segments)

    @cached_property
    def _split(self) -> "Hierarchy":
        assert self.split_size is not None
        least, rule = max(self.plan.min_size, 1), self.plan.rule
        size = max(round(self.split_size), least)

        def split() -> tuple[Labels, RegionGraph, Tree]:
            assert rule
            finest = self._after(self.tree.merges_up_to(0))
            return subdivided(finest, rule.plain().encode(self.raster), size)

        leaves, graph, tree = threads.interruptible_if_large(split, 10 * self.raster.pixels.size)
        next_size = self.split_size / _FINER if size > least else None
        return Hierarchy(leaves, tree, graph.outline(), self.plan, self.raster, next_size)

    def _after(self, merges: int) -> Labels:
        # Leaves are in raster order, and so are their groups.
        return painted(as_lookup(self.tree.cut(merges)), self.leaves)
