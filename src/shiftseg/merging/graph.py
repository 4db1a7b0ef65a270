"""The tables that merging works on. Pixels are no longer needed once these exist."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, Protocol, TypeAlias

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

LENGTH = 0
"""The first column of a boundary's sums."""
SIZE, OBJECT_SIZE = range(2)
"""The first columns of a region's sums. Only the scene rule has the second: how many of the
region's pixels are likely to be on an object, and not on the ground."""
_OBJECT_SHARE, _SPARE_PIXELS = 0.45, 6
"""A region is an object if this share of its pixels, and so many more, are likely to be on one.
The extra pixels keep out tiny regions, which are often chips off a larger object.
A low `min_size` asks for small objects, so then fewer extra pixels are needed."""


class Sums(Protocol):
    """What a rule measures in one image, or in one window of it."""

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        """A row for each of the labels 1 to `count`, with its size first."""

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        """`count` rows, each with its length first. Crack `i` adds to row `rows[i]`."""


@dataclass(frozen=True)
class RegionGraph:
    """Regions and their shared boundaries, each with a row of sums that add on merging.

    Only the first columns have a fixed meaning; the rule that made the rest reads them.
    """

    regions: NDArray[np.float64]  # (N, 1 + ...): size first
    pairs: Indices  # (E, 2): the regions on the two sides of each boundary
    boundaries: Floats  # (E, 1 + ...): length first

    @classmethod
    def of(cls, labels: Labels, sums: Sums) -> "RegionGraph":
        """The graph in which region `i` is label `i + 1`."""

        def between() -> tuple[Indices, Floats]:
            pairs, cracks, rows = adjacency(labels)
            return pairs, sums.of_boundaries(cracks, rows, len(pairs))

        jobs: list[Any] = [partial(sums.of_regions, labels, int(labels.max())), between]
        regions, (pairs, boundaries) = run_all(call, jobs)
        # Boundaries of no length lie between zones, and nothing merges across them.
        if not (kept := boundaries[:, LENGTH] > 0).all():
            pairs, boundaries = pairs[kept], boundaries[kept]
        return cls(regions, pairs, boundaries)

    def outline(self) -> "RegionGraph":
        """The same graph with nothing but its first columns: sizes and lengths."""
        return RegionGraph(self.regions[:, :2].copy(), self.pairs, self.boundaries[:, :1].copy())

    def objects_among(self, groups: Indices, min_size: int, leeway: Array | float = 0.0) -> Labels:
        """A table from label to label that numbers the groups that are objects; the ground is 0.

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
"""Prices boundaries in log-odds. It gets the regions that have changed since its last call,
and a graph with all regions but only the boundaries of those."""


class Rule(Protocol):
    """How one image is merged: where the leaves are, what is summed, and what a merge costs."""

    @property
    def halo(self) -> Halo:
        """How far around a tile the rule must see."""

    def plain(self) -> Encoder:
        """How to get planes of about 0 to 255, in which leaves are split and cuts are guided."""

    def to_reduce(self, raster: Raster) -> Planes:
        """Such planes of an image, or of a window, for a `Reduction`."""

    def reduced(self, planes: Planes, valid: Valid) -> tuple[Raster, "Rule"]:
        """Those planes, once they are reduced, as an image and the rule that merges it."""

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        """The leaves of an image, or of a window whose first pixel is at `origin`, and its sums."""

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        """The cost for one merging of `graph`. `shape` is that of an image that is merged whole."""
