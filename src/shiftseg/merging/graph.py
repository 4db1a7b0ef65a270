"""The tables that merging works on. Pixels are no longer needed once these exist."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Floats, Indices, Labels, Planes, Valid
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.windows import Shape
from shiftseg.regions.adjacency import adjacency, distinct_pairs
from shiftseg.regions.sums import pooled
from shiftseg.runtime.threads import run_all

One = TypeVar("One")
Other = TypeVar("Other")

PHOTO_LEVEL, SCENE_LEVEL = 0.45, 0.25
"""Where to cut by default: at objects in a photo, and at even patches in a scene."""


def side_by_side(one: Callable[[], One], other: Callable[[], Other]) -> tuple[One, Other]:
    """The results of two serial jobs, run at once if there are threads to spare."""
    results: list[Any] = run_all(lambda job: job(), (one, other))
    return results[0], results[1]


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

        regions, boundaries = side_by_side(
            lambda: sums.of_regions(labels, int(labels.max())), between
        )
        return cls(regions, *boundaries)

    def outline(self) -> "RegionGraph":
        """The same graph with nothing but sizes and lengths."""
        return RegionGraph(self.regions[:, :1].copy(), self.pairs, self.boundaries[:, :1].copy())

    def contracted(self, groups: Indices) -> "RegionGraph":
        """The graph in which region `i` has become part of region `groups[i]`."""
        pairs, rows = distinct_pairs(groups[self.pairs])
        regions = pooled(self.regions, groups, int(groups.max(initial=-1)) + 1)
        return RegionGraph(regions, pairs, pooled(self.boundaries, rows, len(pairs)))


Cost: TypeAlias = Callable[[RegionGraph, Indices], Floats]
"""Prices boundaries in log-odds. It gets the regions that have changed since its last call,
and a graph with all regions but only the boundaries of those."""


class Rule(Protocol):
    """What to measure, and what a merge then costs."""

    def sums(self, planes: Planes, valid: Valid, origin: Shape = (0, 0)) -> Sums:
        """Prepare to measure an image, or a window of it whose first pixel is at `origin`."""

    def default_level(self, is_photo: bool) -> float:
        """Where to cut when neither a level nor a count is given."""

    def cost(self, graph: RegionGraph, frame: Shape | None) -> Cost:
        """The cost for one merging of `graph`. `frame` is a photo's shape, or None in a scene."""
