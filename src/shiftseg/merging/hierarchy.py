"""An image's region hierarchy, of which every level of detail is a cut."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Labels, Planes
from shiftseg.errors import OptionError
from shiftseg.filters.modes import run_as_asked, split_alpha, take_in_with
from shiftseg.image.intake import Raster
from shiftseg.image.survey import Surveyor
from shiftseg.merging.building import LEAF_SIZE, leaves_and_tree, plain_planes, reduction_of
from shiftseg.merging.subdividing import subdivided
from shiftseg.merging.tree import Tree, as_lookup
from shiftseg.options import RunOptions, Settings, checked, names_in
from shiftseg.pipeline.merge_plan import MergePlan, detail, is_grey, plan_merge
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.painting import painted
from shiftseg.runtime import devices

_FINER = 8  # how many times smaller each tier's leaves may be than those of the last


@dataclass(frozen=True)
class Tier:
    """Leaves and their tree. A finer tier's tree ends at the finest cut of the tier before."""

    leaves: Labels
    tree: Tree

    def labels(self, merges: int) -> Labels:
        # Leaves are in raster order, and so are their groups.
        return painted(as_lookup(self.tree.cut(merges)), self.leaves)


class Hierarchy:
    """Nested segmentations of one image, as `shiftseg.hierarchy` makes them."""

    settings: Settings
    """Every option as it was used, estimates included, but for the level of detail."""

    def __init__(
        self, raster: Raster, plan: MergePlan, given: Settings, filtered: Planes | None = None
    ) -> None:
        self.raster, self._plan = raster, plan
        self._running = {name: given[name] for name in names_in(RunOptions) if name in given}
        self._tiers = {0: Tier(*leaves_and_tree(raster, plan, filtered))}
        self.settings = {
            name: value
            for name, value in plan.settings.items()
            if name not in detail(plan.settings)
        }

    def __repr__(self) -> str:
        height, width = self.raster.valid.shape
        return f"<Hierarchy of a {width}×{height} {self.settings['content']}>"

    def cut(self, *, n_segments: int | None = None, level: float | None = None) -> Labels:
        """Return one segmentation, labelled as by `segment`. Any two cuts are nested.

        Args:
            n_segments: How many segments to make. There are more only if the mask leaves more
                islands, and fewer only if `min_size` leaves no room for so many.
            level: From 0, the leaves, to 1, one segment for each island. With neither argument,
                the level is that of `segment`.
        """
        chosen = detail(checked({"n_segments": n_segments, "level": level})) or detail(
            self._plan.settings
        )
        if "level" in chosen:
            tier = self._tiers[0]
            return tier.labels(tier.tree.merges_up_to(chosen["level"]))
        tier = self.tier_for(chosen["n_segments"])
        return tier.labels(tier.tree.merges_leaving(chosen["n_segments"]))

    def contours(self) -> Array:
        """Return float32 (H, W): the level at which each boundary disappears, and 0 elsewhere.

        A boundary is marked on its upper or left side, so `contours() > level` is true where a
        pixel's lower or right neighbour is in another segment of `cut(level=level)`.
        """
        leaves, tree = self._tiers[0].leaves, self._tiers[0].tree
        pairs, cracks, rows = adjacency(leaves)
        strengths = np.zeros(leaves.shape, np.float32)
        np.maximum.at(strengths.ravel(), cracks >> 1, tree.levels[tree.joining(pairs)][rows])
        return strengths

    def tier_for(self, n_segments: int) -> Tier:
        """The coarsest tier that can be cut into so many segments, or else the finest."""
        tier = self._tiers[0]
        for depth, size in enumerate(self._leaf_sizes(), start=1):
            if not 0 < tier.tree.most_segments < n_segments:
                break
            if depth not in self._tiers:
                self._tiers[depth] = self._finer(tier, size)
            tier = self._tiers[depth]
        return tier

    def _leaf_sizes(self) -> Iterator[int]:
        reduction = reduction_of(self.raster.valid.shape, self._plan)
        first, least = (
            LEAF_SIZE * (reduction.area if reduction else 1),
            max(self.settings["min_size"], 1),
        )
        for depth in count():
            size = round(first / _FINER**depth)
            yield max(size, least)
            if size <= least:
                return

    def _finer(self, tier: Tier, size: int) -> Tier:
        def job() -> Tier:
            finest = tier.labels(tier.tree.merges_up_to(0))
            return Tier(*subdivided(finest, plain_planes(self.raster, self._plan), size))

        return run_as_asked(job, self._running, 10 * self.raster.pixels.size)


def plan_image(whole: Raster, given: Settings) -> tuple[Raster, MergePlan]:
    """An image in the CPU's memory without its alpha, and the plan for merging it."""
    raster, alpha = split_alpha(whole.on(devices.CPU), given)
    plan = plan_merge(given, Surveyor(raster), raster.pixels.shape[2], is_grey(raster))
    plan.settings.update(alpha)
    return raster, plan


def build_hierarchy(image: Any, options: Mapping[str, object]) -> Hierarchy:
    whole, given = take_in_with(image, options)
    if given.get("grouping", "merge") != "merge":
        raise OptionError(f"grouping {given['grouping']} makes no hierarchy: only merge does")
    for name in detail(given):
        raise OptionError(f"{name} would be ignored by hierarchy: pass it to the hierarchy's cut")

    def job() -> Hierarchy:
        raster, plan = plan_image(whole, given)
        # Finer leaves are made when a cut needs them, and the caller's array may change by then.
        return Hierarchy(Raster(raster.pixels.copy(), raster.valid), plan, given)

    return run_as_asked(job, given, whole.pixels.size)
