"""The scene rule in a volume: slices along each axis are merged in 2-D, and then vote.

The leaves are basins of the odds of a boundary. Each slice merges the leaves' cross-sections as it
would in a plane, and says at which level each pair was joined. A network prices a merge from those
levels, and from how well the segments of one slice overlap those of the next.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.lattice.sheets import Sheet
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.graph import Cost, RegionGraph
from shiftseg.merging.leaves import basins
from shiftseg.merging.tree import Tree
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.overlaps import Overlaps
from shiftseg.regions.pieces import pieces
from shiftseg.regions.union_find import as_lookup
from shiftseg.rules.models import read_network
from shiftseg.rules.scene import SCENE_LEVEL, SceneModel, SceneRule, split_by_filter
from shiftseg.rules.scene_sums import SceneSums
from shiftseg.rules.volume_cues import CUE_COUNT, VolumeCues, VolumeSums
from shiftseg.runtime.threads import run_all

_MOST_STRETCH = 3  # From the side, thicker slices are shown squashed, as stretching adds nothing.
_THIN = 1.5  # Slices this close, in pixels, are so alike that every second one is enough.


@dataclass(frozen=True)
class VolumeRule(SceneRule):
    halo: Halo = Halo(16, 16)  # noqa: RUF009
    steps: tuple[float, ...] = (1.0, 1.0, 1.0)

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, VolumeSums]:
        planes, valid = self.planes(modes.raster), modes.mask
        normal, is_thick = int(np.argmax(self.steps)), max(self.steps) > _THIN
        views = [_View.of(self, planes, valid, axis) for axis in range(3)]
        # A view counts for less the coarser its pixels are.
        weights = [step / sum(self.steps) for step in self.steps]
        objects = sum(w * view.odds("objects") for w, view in zip(weights, views, strict=True))
        seen = np.array([view.odds("boundary") for view in views])
        # A boundary that runs along one view's slices shows only in the other two.
        boundary = 0.5 * (seen.sum(axis=0) - seen.min(axis=0))
        # An object may begin and end between two thick slices, so no leaf reaches across those.
        height, along = (seen[normal], {0, 1, 2} - {normal}) if is_thick else (boundary, range(3))
        for axis in along:
            height = _averaged(height[None], valid, axis, 1)[0]
        del seen
        leaves = basins(height, planes, valid, normal if is_thick else None)
        leaves, brightness = split_by_filter(leaves, modes), planes[0].copy()
        del planes, height

        votes = np.zeros((3, *valid.shape), np.float32)
        counts, apartness = np.zeros(votes.shape, np.uint8), np.zeros(valid.shape, np.float32)
        while views:
            view = views.pop()
            view.vote(
                self.model, leaves, votes, counts, apartness if view.normal == normal else None
            )
        maps = brightness, boundary, np.asarray(objects), votes, counts, apartness
        return leaves, VolumeSums(*maps, self.steps, normal)

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        return partial(_network().price, VolumeCues(graph, self.steps))


@cache
def _network() -> PairNetwork:
    return read_network(Path(__file__).with_name("volumes.npz"), CUE_COUNT)


def _averaged(values: Floats, valid: Valid, axis: int, stride: int) -> Floats:
    """Every `stride`-th slice of (C, ...) values, averaged with the two beside it."""
    weights = valid[None].astype(np.float32)
    both = np.concatenate([values * weights, weights]).swapaxes(0, axis + 1)
    sums = 2 * both[::stride]
    before, after = both[stride - 1 : -1 : stride], both[1::stride]
    sums[1:] += before
    sums[: len(after)] += after
    sums = sums.swapaxes(0, axis + 1)
    return np.asarray(sums[:-1] / np.maximum(sums[-1], 1))


@dataclass(frozen=True)
class _View:
    """What the network sees in every `stride`-th slice across the axis `normal`."""

    shape: Shape
    normal: int
    stride: int
    sheets: list[tuple[Sheet, SceneSums]]

    @classmethod
    def of(cls, rule: VolumeRule, planes: Planes, valid: Valid, normal: int) -> "_View":
        sides = np.delete(rule.steps, normal)
        stretch = tuple(np.rint(sides / sides.min()).clip(max=_MOST_STRETCH).astype(int).tolist())
        # A stretched view has fewer slices, so that it takes no longer.
        stride = 1 if rule.steps[normal] > _THIN else 2 * max(stretch)
        if stride > 1:  # This halves the noise, and blurs nothing in a slice.
            planes = _averaged(planes, valid, normal, stride)
        stack, kept = np.moveaxis(planes, normal + 1, 1), np.moveaxis(valid, normal, 0)[::stride]

        def look(sheet: Sheet) -> tuple[Sheet, SceneSums]:
            there = sheet.laid_out(kept)
            values = sheet.laid_out(stack) * there
            for axis in np.flatnonzero(np.array(stretch) > 1).tolist():
                # Repeated lines would look like stairs.
                values = _averaged(values, there, axis, 1) * there
            return sheet, rule.model.sums(np.ascontiguousarray(values), there, rule.zoom)

        return cls(valid.shape, normal, stride, run_all(look, Sheet.for_stack(kept.shape, stretch)))

    def _stack(self, volume: Array, first: int = 0) -> Array:
        return np.moveaxis(volume, self.normal, 0)[first :: self.stride]

    def odds(self, name: str) -> Floats:
        """One of the network's maps as a volume, with the slices that were skipped filled in."""
        volume = np.empty(self.shape, np.float32)
        seen = self._stack(volume)
        for sheet, sums in self.sheets:
            sheet.put_back(getattr(sums, name), seen)
        for first in range(1, self.stride):
            between, share = self._stack(volume, first), np.float32(first / self.stride)
            between[: len(seen) - 1] = (1 - share) * seen[:-1] + share * seen[1:]
            between[len(seen) - 1 :] = seen[-1]
        return volume

    def vote(
        self, model: SceneModel, leaves: Labels, votes: Floats, counts: Array, apart: Floats | None
    ) -> None:
        """Add to `votes[axis]` the level of the crack after each voxel, and count that.

        If `apart` is given, it is filled with `VolumeSums.apartness`.
        """
        stack, in_plane = self._stack(leaves), [axis for axis in range(3) if axis != self.normal]
        levels, segments = np.empty((2, *stack.shape), np.float32), np.empty_like(stack)

        def merge(sheet: Sheet, sums: SceneSums) -> None:
            sections = pieces(sheet.laid_out(stack))
            pairs, cracks, rows = adjacency(sections)
            regions = sums.of_regions(sections, int(sections.max()))
            graph = RegionGraph(regions, pairs, sums.of_boundaries(cracks, rows, len(pairs)))
            tree, found = Tree.grow(graph, model.cost(graph)), np.zeros((2, sections.size), "f4")
            found[cracks.axes, cracks.first] = tree.levels_joining(pairs)[rows]
            sheet.put_back(found.reshape(2, *sections.shape), levels, last=True)
            if apart is not None:
                groups = as_lookup(tree.cut(tree.merges_up_to(SCENE_LEVEL)))
                sheet.put_back(groups.take(sections), segments)

        run_all(lambda each: merge(*each), self.sheets)
        for axis, found in zip(in_plane, levels, strict=True):
            self._stack(votes[axis])[...] += found
            self._stack(counts[axis])[...] += 1
        if apart is not None:
            slices = np.moveaxis(apart, self.normal, 0)
            for index, pair in enumerate(pairwise(segments)):
                slices[index * self.stride : (index + 1) * self.stride] = _apartness(*pair)


def _apartness(one: Labels, other: Labels) -> Floats:
    """For each pixel, from 0 to 1, how little its segments in two slices overlap."""
    found = Overlaps.of(one.ravel(), other.ravel())
    sizes = found.sizes[found.pairs[:, 0]], found.other_sizes[found.pairs[:, 1]]
    shares = (found.counts / np.sqrt(sizes[0] * sizes[1])).astype(np.float32)
    return np.asarray(1 - shares.take(found.rows).reshape(one.shape))
