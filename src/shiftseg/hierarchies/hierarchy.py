"""An image's region hierarchy, of which every level of detail is a cut."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes
from shiftseg.errors import OptionError
from shiftseg.guiding.growing import grown
from shiftseg.guiding.marked_objects import grown_objects, within_reach
from shiftseg.guiding.marks import (
    Marks,
    check_markers,
    marks_of_markers,
    places_of_clicks,
    window_of_box,
)
from shiftseg.guiding.matting import soft_edged
from shiftseg.guiding.seeding import Leaves
from shiftseg.guiding.selecting import selected
from shiftseg.hierarchies import tree_file
from shiftseg.hierarchies.subdividing import subdivided
from shiftseg.hierarchies.tree_file import Saved, SavedPlan
from shiftseg.image.axes import label_axes
from shiftseg.image.raster import Raster
from shiftseg.image.wrapper import Wrapper
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph
from shiftseg.merging.tree import Tree
from shiftseg.option_types import cleaned
from shiftseg.options import OPTIONS, Settings, check_background, checked, detail, refuse_units
from shiftseg.plan import Plan
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.painting import painted
from shiftseg.regions.union_find import as_lookup
from shiftseg.runtime import devices, threads
from shiftseg.runtime.caching import cached_property

_FINER = 8  # how many times smaller the leaves may become each time that they are split


class NestedCut(NamedTuple):
    """One of `Hierarchy.nested_cuts`."""

    labels: Labels
    parents: Labels
    """`parents[label]` is the segment that holds it in the next coarser cut; 0 in the coarsest."""


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy:
    """Nested segmentations of one image, as `shiftseg.hierarchy` makes them."""

    leaves: Labels
    """(H, W) or (Z, H, W): the regions that merging starts from. Leaf `i` is label `i + 1`."""
    _tree: Tree
    _graph: RegionGraph
    """The leaves' sizes, which of them touch, and the lengths of those boundaries."""
    _plan: Plan | SavedPlan
    _raster: Raster
    """The image. Splitting the leaves, markers and clicks all need its colours."""
    _split_size: float | None
    """The pixels in each new leaf if a cut needs finer ones; None if leaves can be no smaller."""
    _on_gpu: bool = False
    """Whether the user's image was on a GPU, where the results then go."""
    _wrapper: Wrapper = Wrapper()  # noqa: RUF009

    def __repr__(self) -> str:
        size = "×".join(map(str, self.leaves.shape[::-1]))
        return f"<Hierarchy of a {size} {self._plan.content}>"

    @property
    def merges(self) -> Indices:
        """(M, 2): merge `i` joins the two regions that hold these leaves."""
        return self._tree.merges

    @property
    def levels(self) -> Floats:
        """(M,): the level of each merge, rising from 0 to 1."""
        return self._tree.levels

    @property
    def settings(self) -> Settings:
        """Every option as it was used, estimates included, but for the level of detail."""
        settings = self._plan.settings
        return {name: value for name, value in settings.items() if name not in detail(settings)}

    def cut(
        self,
        *,
        n_segments: int | None = None,
        level: float | None = None,
        background: bool | None = None,
        markers: Any = None,
        reach: float | None = None,
    ) -> Labels:
        """Return one segmentation, labelled as by `segment`. Any two without markers are nested.

        Args:
            n_segments: How many segments to make. There are more only if the mask leaves more
                islands, and fewer only if `min_size` leaves no room for so many.
            level: From 0, the leaves, to 1, one segment for each island. With no argument, the
                level is that of `segment`.
            background: Give the background the label 0, and number only the objects on it. The
                default is what was passed to `shiftseg.hierarchy`.
            markers: An integer image of strokes or seeds, with 0 for unmarked pixels. They grow
                until they meet or, with `background`, until they fill their objects. The result
                holds their values. Pixels without data stay 0, and so do islands without a marker.
            reach: How far a marker may grow, in pixels of the finest axis.

        Example:
            >>> import numpy as np, shiftseg
            >>> image = np.repeat([[20] * 9 + [200] * 11], 20, axis=0)
            >>> strokes = np.zeros((20, 20), int)
            >>> strokes[5, 0], strokes[5, 10] = 7, 3
            >>> shiftseg.hierarchy(image).cut(markers=strokes)[0, 7:11].tolist()
            [7, 7, 3, 3]
        """
        given = checked(
            {"n_segments": n_segments, "level": level, "background": background, "reach": reach}
        )
        refuse_units(given)
        check_markers(given, markers is not None)
        if markers is None:
            return self._outward(self._cut(given))
        markers = self._wrapper.plain_markers(markers)
        marks = marks_of_markers(markers, self._addressed_leaves, self._axes)
        background = given.get("background", self._plan.background)
        return self._outward(self._grown(marks, background, given.get("reach")))

    def select(
        self, inside: Any = (), outside: Any = (), box: Any = None, *, soft: bool = False
    ) -> Array:
        """Return a boolean mask of one object. To correct it, call again with one more click.

        Args:
            inside: Points on the object, each (row, column). In a volume, a point has a
                coordinate for each axis of space, in the image's order.
            outside: Points that are not on it.
            box: (top, left, bottom, right) around it, where bottom and right are excluded, as in
                a slice. In a volume, three starts and then three stops.
            soft: Return the object's opacity, as float32 from 0 to 1, for fur and blurred edges.

        Example:
            >>> import numpy as np, shiftseg
            >>> image = np.pad(np.full((20, 30), 200), 15)
            >>> int(shiftseg.hierarchy(image).select(inside=[(25, 30)]).sum())
            600
        """
        leaves, axes, ndim = self._addressed_leaves, self._axes, self.leaves.ndim
        window = None if box is None else window_of_box(box, leaves, axes)
        ins, outs = places_of_clicks(inside, outside, window, leaves, axes)
        # A volume of one slice loses its z coordinate here.
        ins, outs, window = ins[:, -ndim:], outs[:, -ndim:], window and window[-ndim:]
        mask = selected(self._measured_leaves, ins, outs, window)
        if not soft:
            return self._outward(mask, "selected")
        valid, part = np.zeros_like(mask), window or ...
        valid[part] = self.leaves[part] != 0
        return self._outward(soft_edged(mask, valid, self._planes), "selected")

    def nested_cuts(
        self, *, n_segments: Iterable[int] | None = None, level: Iterable[float] | None = None
    ) -> list[NestedCut]:
        """Return a cut for each of these counts or levels, finest first, with each one's parents.

        Example:
            >>> import numpy as np, shiftseg
            >>> image = np.repeat([[0] * 20 + [30] * 20 + [250] * 20], 20, axis=0)
            >>> fine, coarse = shiftseg.hierarchy(image).nested_cuts(n_segments=[2, 3])
            >>> fine.parents.tolist()
            [0, 1, 1, 2]
        """
        if (n_segments is None) == (level is None):
            raise OptionError("nested_cuts needs a list of n_segments or one of level")
        name, values = ("level", level) if n_segments is None else ("n_segments", n_segments)
        listed = values if np.iterable(values) else [values]
        details = [cleaned(name, OPTIONS[name].kind, each) for each in listed]
        details.sort(reverse=name == "n_segments")
        cuts = [self._cut({name: each}) for each in details]
        tables = [np.zeros(labels.max() + 1, np.int32) for labels in cuts]
        for parents, (fine, coarse) in zip(tables, pairwise(cuts), strict=False):
            parents[fine] = coarse
            parents[0] = 0  # With `background`, a coarser object may take in some background.
        return list(map(NestedCut, map(self._outward, cuts), tables))

    def contours(self) -> Array:
        """Return a float32 image: the level at which each boundary disappears, and 0 elsewhere.

        A boundary is marked on its upper or left side, so `contours() > level` is true where a
        pixel's next neighbour along any axis is in another segment of `cut(level=level)`.
        """
        pairs, cracks, rows = adjacency(self.leaves)
        strengths = np.zeros(self.leaves.shape, np.float32)
        np.maximum.at(strengths.ravel(), cracks.first, self._tree.levels_joining(pairs)[rows])
        return self._outward(strengths, "contours")

    def linkage(self) -> Array:
        """Return the tree as a linkage matrix for `scipy.cluster.hierarchy`.

        Observation `i` is leaf `i`, which has the label `i + 1` in `leaves`, and a distance is a
        level. SciPy needs a single root, so islands are joined last, at a distance of 2.
        """
        return self._tree.linkage()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one .npz file, from which `load_hierarchy` makes the same cuts and selections.

        It holds a compressed copy of the image, which guided and very fine cuts read, and no path.
        """
        plan = self._plan
        kept = SavedPlan(
            settings={name: value for name, value in plan.settings.items() if name != "model"},
            content=plan.content,
            min_size=plan.min_size,
            background=plan.background,
            finds_objects=plan.finds_objects,
            steps=plan.steps,
            axes=self._axes,
            split_size=self._split_size,
        )
        saved = Saved(self.leaves, self._tree, self._graph, kept, self._planes())
        tree_file.write(saved, path, overwrite)

    def _fine_enough_for(self, n_segments: int) -> "Hierarchy":
        """This hierarchy or, if it has too few segments, one that subdivides its finest cut."""
        if self._split_size is None or not 0 < self._tree.most_segments < n_segments:
            return self
        return self._split._fine_enough_for(n_segments)

    def _cut(self, given: Settings) -> Labels:
        chosen = detail(given) or detail(self._plan.settings)
        if given.get("background", self._plan.background):
            check_background(chosen, self._plan.finds_objects)
            chosen["background"] = True
        fine = self._fine_enough_for(chosen.get("n_segments", 0))
        return painted(fine._lookup(chosen), fine.leaves)

    def _lookup(self, chosen: Settings) -> Labels:
        return cut_lookup(self._tree, self._graph, self._plan.min_size, chosen)

    def _grown(self, marks: Marks, background: bool | None, reach: float | None) -> Labels:
        """The cut for markers, in which each segment has its marker's value."""
        if not (background or len(marks.pixels)):
            raise OptionError(
                "markers marks no pixel that has data: give some a value other than 0"
            )
        if not (background or reach):
            return grown(self._measured_leaves, marks)
        # The steps below need markers from 1 to N. Their own values are restored at the end.
        values, numbers = np.unique(marks.values, return_inverse=True)
        markers, steps = np.zeros_like(self.leaves), self._plan.steps
        markers.put(marks.pixels, numbers + 1)
        if background:
            sums = self._graph.regions.T
            shares = sums[OBJECT_SIZE] / sums[SIZE] if self._plan.finds_objects else 0 * sums[SIZE]
            labels = grown_objects(self.leaves, self._tree, shares, self._planes(), markers, steps)
        else:
            labels = grown(self._measured_leaves, Marks(marks.pixels, markers.take(marks.pixels)))
        labels = within_reach(labels, markers, reach, steps) if reach else labels
        return painted(np.insert(values, 0, 0), labels)

    @property
    def _axes(self) -> str:
        return label_axes(self._raster.axes)

    @property
    def _addressed_leaves(self) -> Labels:
        """The leaves with the axis z put back, if a volume of one slice was merged as a plane."""
        return self.leaves.reshape((1, *self.leaves.shape)[-len(self._axes) :])

    def _outward(self, image: Array, name: str | None = None) -> Array:
        """Give an array of the leaves' shape the axes, device and type of the user's image."""
        image = np.ascontiguousarray(self._raster.labels_as_given(image))
        image = devices.cuda().take(image) if self._on_gpu else image
        return self._wrapper.wrapped(image, name)  # type: ignore[no-any-return]

    def _planes(self, where: Any = ...) -> Planes:
        return _planes_in(self._plan, self._raster, where)

    @cached_property
    def _measured_leaves(self) -> Leaves:
        plan = self._plan
        # Passing `self._planes` would make a reference cycle, which keeps the image in memory.
        planes_in = partial(_planes_in, plan, self._raster)
        is_photo = plan.content == "photo"
        return Leaves(self.leaves, self._tree, self._graph, planes_in, plan.steps, is_photo)

    @cached_property
    def _split(self) -> "Hierarchy":
        """A hierarchy of smaller leaves, whose coarsest cut is the finest cut of this one."""
        assert self._split_size is not None
        least = max(self._plan.min_size, 1)
        size = max(round(self._split_size), least)

        def split() -> tuple[Labels, RegionGraph, Tree]:
            return subdivided(self._cut({"level": 0, "background": False}), self._planes(), size)

        leaves, graph, tree = threads.interruptible(split, 10 * self._raster.pixels.size)
        next_size = self._split_size / _FINER if size > least else None
        return replace(
            self, leaves=leaves, _tree=tree, _graph=graph.outline(), _split_size=next_size
        )


def load_hierarchy(path: str | os.PathLike[str]) -> Hierarchy:
    """Read a file that `Hierarchy.save` wrote. It needs neither the image nor a model."""
    leaves, tree, graph, plan, planes = tree_file.read(path)
    raster = Raster(np.moveaxis(planes, 0, -1), leaves != 0, plan.axes + "c")
    return Hierarchy(leaves, tree, graph, plan, raster, plan.split_size)


def cut_lookup(tree: Tree, graph: RegionGraph, min_size: int, chosen: Settings) -> Labels:
    """A table from each leaf's label to its segment's. Both are numbered in raster order.

    `chosen` has the cut's `level` or `n_segments`, and any `background`.
    """
    if "level" in chosen:
        groups = tree.cut(tree.merges_up_to(chosen["level"]))
    else:
        groups = tree.cut(tree.merges_leaving(chosen["n_segments"]))
    return graph.objects_among(groups, min_size) if chosen.get("background") else as_lookup(groups)


def _planes_in(plan: Plan | SavedPlan, raster: Raster, where: Any) -> Planes:
    """The pixels at an index, as whole levels from about 0 to 255. A saved tree stores these."""
    if isinstance(plan, SavedPlan):
        return np.ascontiguousarray(np.moveaxis(raster.pixels[where], -1, 0))
    assert plan.rule
    part = Raster(raster.pixels[where], np.ascontiguousarray(raster.valid[where]))
    planes = plan.rule.plain().encode(part)
    return np.rint(planes, out=planes)
