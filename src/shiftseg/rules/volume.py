"""The scene rule in a volume: slices along each axis are merged in 2-D, and then vote.

The leaves are basins in 3-D. Each slice merges the leaves' cross-sections as it would in a plane,
and says at which level each pair was joined. A boundary costs the mean of those levels. Slices too
thick to be seen from the side say instead how well the segments of one overlap those of the next.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.sheets import Sheet
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, Cost, RegionGraph
from shiftseg.merging.leaves import basins
from shiftseg.merging.tree import Tree
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.overlaps import Overlaps
from shiftseg.regions.pieces import pieces
from shiftseg.regions.sums import region_sums
from shiftseg.regions.union_find import as_lookup
from shiftseg.rules.arithmetic import chance
from shiftseg.rules.scene import SCENE_LEVEL, SceneModel, SceneRule, split_by_filter
from shiftseg.rules.scene_sums import SceneSums
from shiftseg.runtime.compiling import kernel
from shiftseg.runtime.threads import run_all

_MOST_SQUASHED = 3.0  # A slice whose pixels are longer than this, over their width, is not viewed.
_THIN = 1.5  # Slices this close, in pixels, are so alike that every second one is enough.
_PRIOR = 0.05  # The weight of the network's own odds at a crack, beside 1 for a slice's vote.
_EVEN_OVERLAP = 0.55  # Segments in two thick slices that overlap so much are as likely one as two.
_FLAKE, _OBJECT_WEIGHT = 50, 1.5  # in voxels, and in log-odds
_NECK, _NECK_WEIGHT = 1.3, 3.0  # A neck is under so many times the smaller side's volume ** (2/3).
LENGTH, WEIGHT, VOTES = range(3)


@dataclass(frozen=True)
class VolumeRule(SceneRule):
    halo: Halo = Halo(16, 16)  # noqa: RUF009
    voxel: float = 1.0

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, "VolumeSums"]:
        planes, valid, steps = self.projection.encode(modes.raster), modes.mask, modes.plan.steps
        views = [_View.of(self.model, planes, valid, axis, steps) for axis in _normals(steps)]
        is_thick = len(views) == 1
        objects = np.mean([view.odds("objects", valid.shape) for view in views], axis=0)
        seen = np.array([view.odds("boundary", valid.shape) for view in views])
        # A boundary that runs along one view's slices shows only in the other two.
        boundary = seen[0] if is_thick else 0.5 * (seen.sum(axis=0) - seen.min(axis=0))
        del seen
        height = boundary
        for axis in np.flatnonzero(np.array(steps) <= _MOST_SQUASHED).tolist():
            height = _averaged(height[None], valid, axis, 1)[0]
        leaves = basins(height, planes, valid, views[0].normal if is_thick else None)
        leaves = split_by_filter(leaves, modes)
        del planes, height
        votes, counts = (
            np.zeros((3, *valid.shape), np.float32),
            np.zeros((3, *valid.shape), np.uint8),
        )
        while views:
            views.pop().vote(self.model, leaves, votes, counts, is_thick)
        return leaves, VolumeSums(boundary, objects, votes, counts, steps)

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        return partial(_mean_level, self.voxel)


def _mean_level(voxel: float, graph: RegionGraph, _changed: Indices) -> Floats:
    """The slices' mean level in log-odds. `voxel` is a voxel's volume, in units of the finest axis.

    It is less for a flake, and more between an object and the ground or at a narrow neck.
    """
    level = (graph.boundaries[:, VOTES] / graph.boundaries[:, WEIGHT]).clip(1e-6, 1 - 1e-6)
    sizes = graph.regions[graph.pairs, SIZE]
    least, (one, other) = sizes.min(axis=1), (graph.regions[graph.pairs, OBJECT_SIZE] / sizes).T
    narrowness = np.log(_NECK * (least * voxel) ** (2 / 3) / graph.boundaries[:, LENGTH]).clip(0, 1)
    are_objects = (2 * np.minimum(one, other) - 1).clip(0) * least / (least + 2 * _FLAKE)
    cost = np.log(level / (1 - level)) - np.log1p(_FLAKE / least)
    cost += _OBJECT_WEIGHT * abs(one - other) + _NECK_WEIGHT * are_objects * narrowness
    return np.asarray(cost, np.float32)


def _normals(steps: tuple[float, ...]) -> list[int]:
    """The axes across which slices are viewed: all three, or only that of the thickest."""
    return [int(np.argmax(steps))] if max(steps) > _MOST_SQUASHED else [0, 1, 2]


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
    """What the network sees in the slices across one axis."""

    normal: int
    stride: int
    sheets: list[tuple[Sheet, SceneSums]]

    @classmethod
    def of(
        cls, model: SceneModel, planes: Planes, valid: Valid, normal: int, steps: tuple[float, ...]
    ) -> "_View":
        stride = 1 + (steps[normal] <= _THIN)
        if stride == 2:  # This halves the noise, and blurs nothing in a slice.
            planes = _averaged(planes, valid, normal, stride)
        stack, kept = np.moveaxis(planes, normal + 1, 1), np.moveaxis(valid, normal, 0)[::stride]

        sides = np.delete(steps, normal)
        stretch = tuple(np.rint(sides / sides.min()).clip(max=_MOST_SQUASHED).astype(int).tolist())

        def look(sheet: Sheet) -> tuple[Sheet, SceneSums]:
            there = sheet.laid_out(kept)
            values = sheet.laid_out(stack) * there
            if max(stretch) > 1:  # Repeated lines would look like stairs.
                for axis in np.flatnonzero(np.array(stretch) > 1).tolist():
                    values = _averaged(values, there, axis, 1) * there
            return sheet, model.sums(np.ascontiguousarray(values), there)

        return cls(normal, stride, run_all(look, Sheet.for_stack(kept.shape, stretch)))

    def _stack(self, volume: Array) -> Array:
        return np.moveaxis(volume, self.normal, 0)[:: self.stride]

    def odds(self, name: str, shape: Shape) -> Floats:
        """One of the network's maps as a volume, with the slices that were skipped filled in."""
        volume = np.empty(shape, np.float32)
        seen = self._stack(volume)
        for sheet, sums in self.sheets:
            sheet.put_back(getattr(sums, name), seen)
        if self.stride == 2:
            between = np.moveaxis(volume, self.normal, 0)[1::2]
            between[: len(seen) - 1] = 0.5 * (seen[:-1] + seen[1:])
            between[len(seen) - 1 :] = seen[-1]
        return volume

    def vote(
        self, model: SceneModel, leaves: Labels, votes: Floats, counts: Array, is_thick: bool
    ) -> None:
        """Add to `votes[axis]` the level of the crack after each voxel, and count that."""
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
            if is_thick:
                groups = tree.cut(tree.merges_up_to(SCENE_LEVEL))
                objects = graph.objects_among(groups) > 0
                sheet.put_back((as_lookup(groups) * (2 * objects - 1)).take(sections), segments)

        run_all(lambda each: merge(*each), self.sheets)
        for axis, found in zip(in_plane, levels, strict=True):
            self._stack(votes[axis])[...] += found
            self._stack(counts[axis])[...] += 1
        if is_thick:
            for index in range(len(segments) - 1):
                self._stack(votes[self.normal])[index] = _apartness(*segments[index : index + 2])
            counts[self.normal] = 1


def _apartness(one: Array, other: Array) -> Floats:
    """For each pixel, a level from how little its segments in two slices overlap.

    The labels of the ground are negative. It is never one with an object.
    """
    found = Overlaps.of(abs(one).ravel(), abs(other).ravel())
    sizes = found.sizes[found.pairs[:, 0]], found.other_sizes[found.pairs[:, 1]]
    levels = 1 / (1 + (found.counts / np.sqrt(sizes[0] * sizes[1]) / _EVEN_OVERLAP) ** 3)
    return np.where(
        (one > 0) == (other > 0),
        levels.astype(np.float32).take(found.rows).reshape(one.shape),
        0.95,
    )


@dataclass(frozen=True)
class VolumeSums:
    boundary: Floats
    """(Z, H, W): the log-odds that a voxel lies beside a boundary."""
    objects: Floats
    votes: Floats
    """(3, Z, H, W): for the crack after each voxel along each axis, the sum of slices' levels."""
    counts: Array
    steps: tuple[float, ...]

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        width = labels.shape[-1]
        on_object = 0.5 + 0.5 * np.tanh(0.5 * self.objects.reshape(1, -1, width))
        return region_sums(labels.reshape(-1, width), count, on_object)

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        sums, areas = np.zeros((count, 3), np.float32), np.prod(self.steps) / np.array(self.steps)
        maps = self.boundary.ravel(), self.votes.reshape(3, -1), self.counts.reshape(3, -1)
        _add_votes(*maps, areas, cracks.first, cracks.second, cracks.axes, rows, sums)
        return sums


@kernel
def _add_votes(
    boundary: Floats,
    votes: Floats,
    counts: Array,
    areas: Array,
    first: Indices,
    second: Indices,
    axes: Array,
    rows: Indices,
    sums: Floats,
) -> None:
    for index in range(len(rows)):
        voxel, axis, out = first[index], axes[index], sums[rows[index]]
        own = chance(np.float32(0.5) * (boundary[voxel] + boundary[second[index]]))
        out[LENGTH] += areas[axis]
        out[WEIGHT] += areas[axis] * (counts[axis, voxel] + _PRIOR)
        out[VOTES] += areas[axis] * (votes[axis, voxel] + _PRIOR * own)
