"""The tables that merging works on. Pixels are no longer needed once these exist."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.image.encoding import Encoder
from shiftseg.image.raster import Raster
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.leaves import LEAF_SIZE
from shiftseg.regions.adjacency import adjacency, distinct_pairs
from shiftseg.regions.sums import pooled
from shiftseg.regions.union_find import as_lookup
from shiftseg.runtime.threads import run_all

One = TypeVar("One")
Other = TypeVar("Other")

Totals: TypeAlias = NDArray[np.float64]
"""A table with a row of sums for each region."""
LENGTH = 0
"""The first column of a boundary's sums."""
SIZE, OBJECT_SIZE = range(2)
"""The first columns of a region's sums. Only the scene rule has the second: how many of the
region's pixels are likely to be on an object, and not on the background."""
_OBJECT_SHARE, _SPARE_PIXELS = 0.45, 6
"""A region is an object if its `OBJECT_SIZE` is above this share of its size plus the spare pixels.
The spare pixels keep out tiny regions, which are often chips off a larger object.
A low `min_size` asks for small objects, so then fewer spare pixels are needed."""


def side_by_side(one: Callable[[], One], other: Callable[[], Other]) -> tuple[One, Other]:
    """The results of two serial jobs, run at once if there are threads to spare."""
    results: list[Any] = run_all(lambda job: job(), (one, other))
    return results[0], results[1]


class Sums(Protocol):
    """What a rule measures in one image, or in one window of it."""

    def of_regions(self, labels: Labels, count: int) -> Totals:
        """A row for each of the labels 1 to `count`, with its size first."""

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        """`count` rows, each with its length first. Crack `i` adds to row `rows[i]`."""


@dataclass(frozen=True)
class RegionGraph:
    """Regions and their shared boundaries, each with a row of sums that add on merging.

    Only the first columns have a fixed meaning. The others belong to the rule that made them.
    """

    regions: Totals  # (N, 1 + ...): size first
    pairs: Indices  # (E, 2): the regions on the two sides of each boundary
    boundaries: Floats  # (E, 1 + ...): length first

    @classmethod
    def of(cls, labels: Labels, sums: Sums) -> "RegionGraph":
        """The graph in which region `i` is label `i + 1`."""

        def of_regions() -> Totals:
            return sums.of_regions(labels, int(labels.max()))

        def of_boundaries() -> tuple[Indices, Floats]:
            pairs, cracks, rows = adjacency(labels)
            return pairs, sums.of_boundaries(cracks, rows, len(pairs))

        regions, between = side_by_side(of_regions, of_boundaries)
        pairs, boundaries = between
        # A boundary between two of the user's zones has length 0, and nothing merges across it.
        kept = boundaries[:, LENGTH] > 0
        if not kept.all():
            pairs, boundaries = pairs[kept], boundaries[kept]
        return cls(regions, pairs, boundaries)

    def outline(self) -> "RegionGraph":
        """The same graph with nothing but its first columns: sizes and lengths."""
        return RegionGraph(self.regions[:, :2].copy(), self.pairs, self.boundaries[:, :1].copy())

    def objects_among(self, groups: Indices, min_size: int, leeway: Array | float = 0.0) -> Labels:
        """A table from each region's label to that of its object, or to 0 for the background.

        Region `i` is in group `groups[i]`, and each group is judged as a whole.
        `leeway` lowers, for each group, the share of its pixels that must be on an object.
        """
        sizes, on_objects = (np.bincount(groups, self.regions[:, n]) for n in (SIZE, OBJECT_SIZE))
        spare = _SPARE_PIXELS * min(min_size / LEAF_SIZE, 1) ** 2
        is_object = on_objects > (_OBJECT_SHARE - leeway) * sizes + spare
        return as_lookup((np.cumsum(is_object) * is_object)[groups] - 1)

    def contracted(self, groups: Indices) -> "RegionGraph":
        """The graph in which region `i` has become part of region `groups[i]`."""
        pairs, rows = distinct_pairs(groups[self.pairs])
        regions = pooled(self.regions, groups, int(groups.max(initial=-1)) + 1)
        return RegionGraph(regions, pairs, pooled(self.boundaries, rows, len(pairs)))


Cost: TypeAlias = Callable[[RegionGraph, Indices], Floats]
"""Gives each boundary of a graph its cost, as the log-odds that the two sides should stay apart.

The indices are the regions that have changed since the last call. The graph has all the regions,
but only the boundaries of the changed ones."""


class Rule(Protocol):
    """How one image is merged: where the leaves are, what is summed, and what a merge costs."""

    @property
    def halo(self) -> Halo:
        """How far around a tile the rule must see."""

    def plain(self) -> Encoder:
        """The encoder of planes of about 0 to 255, which serve to split leaves and guide cuts."""

    def to_reduce(self, raster: Raster) -> Planes:
        """The planes of an image or a window that a `Reduction` averages, in `plain` units."""

    def reduced(self, planes: Planes, valid: Valid) -> tuple[Raster, "Rule"]:
        """Turn the averaged planes of `to_reduce` into an image, and the rule that merges it."""

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        """The leaves of an image, or of a window whose first pixel is at `origin`, and its sums."""

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        """The cost for one merging of `graph`.

        `shape` is that of the reduced image, or None if the plan has no `Reduction`.
        """
