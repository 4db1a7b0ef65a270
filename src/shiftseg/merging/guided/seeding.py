"""From marked pixels to seeds on a graph that is fine around them, and back to pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shiftseg.arrays import Array, Indices, Labels, Planes, Valid
from shiftseg.lattice.windows import Window, corner_of
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.guided.cues import Cues
from shiftseg.merging.guided.flooding import flood_pixels
from shiftseg.merging.guided.marks import Marks
from shiftseg.merging.guided.patches import CONTACT, Patches, measured
from shiftseg.merging.tree import Tree
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.painting import painted
from shiftseg.regions.union_find import as_lookup, joined

MOST_PATCHES = 5000
"""Away from the marks, a tree with more leaves than this is cut to so many segments."""


@dataclass(frozen=True)
class Seeded:
    """Patches of which none holds marks of two values."""

    cues: Cues
    seeds: Labels
    """The value that each patch is marked with, or 0."""
    groups: Indices
    """Each leaf's patch."""
    leaves: Labels
    parts: list[tuple[Window, Labels]]
    """For each leaf that was split, its window, and there each pixel's patch + 1, or 0."""

    def painted(self, values: Array) -> Array:
        """An image in which each pixel has its patch's value, and 0 where there is no data."""
        image = painted(np.insert(values[self.groups], 0, 0), self.leaves)
        for window, parts in self.parts:
            np.copyto(image[window], values[parts - 1], where=parts != 0)
        return image


@dataclass(frozen=True)
class Leaves:
    """What guided cuts need to know of a hierarchy's leaves. It is measured once."""

    labels: Labels
    tree: Tree
    cues: Cues
    boxes: Indices
    """(N, 2, 3): each leaf's first (z, y, x), and the one past its last."""
    planes_in: Callable[[Window], Planes]
    steps: tuple[float, ...]

    @classmethod
    def of(
        cls,
        labels: Labels,
        tree: Tree,
        graph: RegionGraph,
        planes_in: Callable[[Window], Planes],
        steps: tuple[float, ...],
        is_photo: bool,
    ) -> "Leaves":
        if is_photo and (forced := tree.merges_up_to(0)):
            # Most leaves of a large photo are specks, which every cut joins to a neighbour.
            groups = tree.cut(forced)
            labels, graph = painted(as_lookup(groups), labels), graph.contracted(groups)
            tree = Tree(tree.most_segments, groups[tree.merges[forced:]], tree.levels[forced:])
        whole = tuple(slice(0, side) for side in labels.shape)
        sums, boxes = measured(labels, tree.leaves, planes_in(whole), corner_of(whole))
        frame = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
        sums[:, CONTACT] = (boxes == frame)[..., -labels.ndim :].any(axis=(1, 2))
        # A large scene is measured against the part of it that has as many leaves as a photo.
        size = math.prod(steps) * sums[:, 0].sum() * min(1, MOST_PATCHES / tree.leaves)
        scale = np.array((0, *steps)[-3:]) / size ** (1 / labels.ndim)
        lengths, levels = graph.boundaries[:, 0].copy(), tree.levels_joining(graph.pairs)
        patches = Patches(sums, graph.pairs, lengths, levels, scale, is_photo)
        return cls(labels, tree, Cues(patches), boxes, planes_in, steps)

    def focused(self, apart: Array) -> tuple[Cues, Indices]:
        """The patches and each leaf's patch. A leaf that must stay `apart` is one by itself."""
        count = self.tree.leaves
        if count <= MOST_PATCHES:
            return self.cues, np.arange(count, dtype=np.int32)
        made = np.flatnonzero(self.tree.merges_sparing(apart)[: count - MOST_PATCHES])
        groups = joined(count, self.tree.merges.take(made, axis=0))
        return Cues(self.cues.patches.contracted(groups)), groups

    def around(self, leaf: int) -> tuple[Window, Valid]:
        """A window that holds a leaf and the pixels beside it, and the leaf's mask there."""
        starts, stops = self.boxes[leaf, :, -self.labels.ndim :]
        stops = np.minimum(stops + 1, self.labels.shape)
        window = tuple(map(slice, (starts - 1).clip(0).tolist(), stops.tolist()))
        return window, self.labels[window] == leaf + 1

    def seeded(self, marks: Marks) -> Seeded:
        marked, apart = self.labels.take(marks.pixels) - 1, np.zeros(self.tree.leaves, np.bool_)
        apart[marked] = True
        cues, groups = self.focused(apart)
        seeds = np.zeros(len(cues.patches), np.int32)
        seeds[groups[marked]] = marks.values
        seeded = Seeded(cues, seeds, groups, self.labels, [])
        disputed = np.unique(marked[seeds[groups[marked]] != marks.values])
        if not len(disputed):
            return seeded
        order = np.flatnonzero(np.isin(marked, disputed))
        order = order[np.argsort(marked[order], kind="stable")]
        shares = np.split(order, np.searchsorted(marked[order], disputed[1:]))
        return self._split(seeded, [Marks(marks.pixels[i], marks.values[i]) for i in shares])

    def _split(self, seeded: Seeded, disputes: list[Marks]) -> Seeded:
        """Replace each leaf that has marks of several values by a patch for each value."""
        patches, groups = seeded.cues.patches, seeded.groups
        sums, seeds, parts = patches.sums.copy(), seeded.seeds.copy(), []
        new_sums, new_seeds, pairs, lengths, leaf_pairs = [], [], [], [], []
        is_split, count = np.zeros(len(patches), np.bool_), len(patches)
        for marks in disputes:
            leaf = self.labels.take(marks.pixels[0]) - 1
            values, window, pieces, rows = self._pieces_of(leaf, marks)
            # The first piece takes the leaf's place, and the others are appended.
            own, appended = groups[leaf], np.arange(count, count + len(values) - 1)
            numbers, count = (
                np.concatenate([[own], appended], dtype=np.int32),
                count + len(appended),
            )
            rows[:, CONTACT] = sums[own, CONTACT]
            sums[own], seeds[own], is_split[own] = rows[0], values[0], True
            new_sums.append(rows[1:])
            new_seeds.append(values[1:])
            parts.append((window, np.insert(numbers + 1, 0, 0)[pieces]))

            around = self.labels[window]
            sides, _, cracks = adjacency(np.where(pieces, pieces + self.tree.leaves, around))
            leads_out = (sides[:, 0] < self.tree.leaves) & (sides[:, 1] >= self.tree.leaves)
            other, piece = sides[leads_out].T
            pairs.append(np.column_stack([groups[other], numbers[piece - self.tree.leaves]]))
            lengths.append(np.bincount(cracks)[leads_out])
            leaf_pairs.append(np.column_stack([other, np.full_like(other, leaf)]))
        dates = self.tree.joining(np.concatenate(leaf_pairs))
        joinable = dates < len(self.tree.merges)  # Leaves of two zones may touch, and never join.
        kept = ~is_split[patches.pairs].any(axis=1)
        patches = replace(
            patches,
            sums=np.concatenate([sums, *new_sums]),
            pairs=np.concatenate([patches.pairs[kept], np.concatenate(pairs)[joinable]]),
            lengths=np.concatenate(
                [patches.lengths[kept], np.concatenate(lengths)[joinable]], dtype=np.float32
            ),
            levels=np.concatenate([patches.levels[kept], self.tree.levels[dates[joinable]]]),
        )
        seeds = np.concatenate([seeds, *new_seeds])
        return Seeded(Cues(patches), seeds, groups, self.labels, parts)

    def _pieces_of(self, leaf: int, marks: Marks) -> tuple[Array, Window, Labels, Array]:
        """The marks' values, a window around the leaf, its pieces there from 1, and their sums."""
        window, region = self.around(leaf)
        corner = corner_of(window)
        values, numbers = np.unique(marks.values, return_inverse=True)
        seeds = np.zeros(region.shape, np.int32)
        places = np.transpose(np.unravel_index(marks.pixels, self.labels.shape)) - corner
        seeds[tuple(places.T)] = numbers + 1
        planes = self.planes_in(window)
        pieces = flood_pixels(planes, region, seeds, self.steps)
        return values, window, pieces, measured(pieces, len(values), planes, corner)[0]
