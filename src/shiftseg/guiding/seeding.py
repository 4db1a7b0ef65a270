"""From marked pixels to seeds on a graph that is fine around them, and back to pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Indices, Labels, Planes
from shiftseg.guiding.cues import Cues
from shiftseg.guiding.marks import Marks
from shiftseg.guiding.patches import CONTACT, SIZE, Patches, measured
from shiftseg.guiding.splitting import LeafPixels
from shiftseg.lattice.windows import Tile
from shiftseg.merging.graph import LENGTH, RegionGraph
from shiftseg.merging.tree import Tree
from shiftseg.regions.painting import painted
from shiftseg.regions.union_find import as_lookup, joined

MOST_PATCHES = 5000
"""Away from the marks, a tree with more leaves than this is cut to this many segments."""


@dataclass(frozen=True)
class Seeded:
    """Patches of which none holds marks of two values."""

    cues: Cues
    seeds: Labels
    """The value that each patch is marked with, or 0."""
    groups: Indices
    """Each leaf's patch."""
    leaves: Labels
    split: tuple[Array, Indices] | None = None
    """The flat indices of the pixels of the leaves that were split, and each one's patch."""

    def painted(self, values: Array) -> Array:
        """An image in which each pixel has its patch's value, and 0 where there is no data."""
        image = painted(np.insert(values[self.groups], 0, 0), self.leaves)
        if self.split:
            image.put(self.split[0], values[self.split[1]])
        return image


class Leaves:
    """What guided cuts need to know of a hierarchy's leaves. It is measured once."""

    def __init__(
        self,
        labels: Labels,
        tree: Tree,
        graph: RegionGraph,
        planes_in: Callable[[Any], Planes],
        steps: tuple[float, ...],
        is_photo: bool,
    ) -> None:
        """`planes_in` gives the colours of the pixels in a window, or at arrays of coordinates."""
        if is_photo and (forced := tree.merges_up_to(0)):
            # Most leaves of a large photo are specks, which every cut joins to a neighbour.
            groups = tree.cut(forced)
            labels, graph = painted(as_lookup(groups), labels), graph.contracted(groups)
            tree = Tree(tree.most_segments, groups[tree.merges[forced:]], tree.levels[forced:])
        self.labels, self.tree, self._planes_in, self.steps = labels, tree, planes_in, steps
        sums, boxes = measured(labels, tree.leaves, planes_in(Tile.whole(labels.shape).core))
        frame = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
        sums[:, CONTACT] = (boxes == frame)[..., -labels.ndim :].any(axis=(1, 2))
        # The unit of distance is the image's side. In a large scene, it is the side of a part that
        # has as many leaves as a photo.
        size = math.prod(steps) * sums[:, SIZE].sum() * min(1, MOST_PATCHES / tree.leaves)
        scale = np.array((0, *steps)[-3:]) / size ** (1 / labels.ndim)
        lengths, levels = graph.boundaries[:, LENGTH].copy(), tree.levels_joining(graph.pairs)
        self.cues = Cues(Patches(sums, graph.pairs, lengths, levels, scale, is_photo))
        self._boxes = boxes

    def focused(self, apart: Array) -> tuple[Cues, Indices]:
        """The patches' cues, and each leaf's patch. A leaf marked in `apart` is its own patch."""
        count = self.tree.leaves
        if count <= MOST_PATCHES:
            return self.cues, np.arange(count, dtype=np.int32)
        made = np.flatnonzero(self.tree.merges_sparing(apart)[: count - MOST_PATCHES])
        groups = joined(count, self.tree.merges.take(made, axis=0))
        return Cues(self.cues.patches.contracted(groups)), groups

    def pixels_of(self, leaves: Indices) -> tuple[LeafPixels, Planes]:
        """The pixels of these leaves, and their (C, n) colours."""
        sizes = self.cues.patches.sums[leaves, SIZE]
        listed = LeafPixels(self.labels, leaves.astype(np.int32), sizes, self._boxes)
        planes = self._planes_in(np.unravel_index(listed.pixels[None], self.labels.shape))
        return listed, planes[:, 0]

    def seeded(self, marks: Marks) -> Seeded:
        """Make each marked leaf a patch, or several patches if its marks have several values."""
        marked, apart = self.labels.take(marks.pixels) - 1, np.zeros(self.tree.leaves, np.bool_)
        apart[marked] = True
        cues, groups = self.focused(apart)
        seeds = np.zeros(len(cues.patches), np.int32)
        seeds[groups[marked]] = marks.values
        seeded = Seeded(cues, seeds, groups, self.labels)
        disputed = np.unique(marked[seeds[groups[marked]] != marks.values])
        if not len(disputed):
            return seeded
        among = np.isin(marked, disputed)
        return self._split(seeded, disputed, Marks(marks.pixels[among], marks.values[among]))

    def _split(self, seeded: Seeded, disputed: Indices, marks: Marks) -> Seeded:
        """Replace each leaf that has marks of several values by a patch for each value."""
        patches, groups = seeded.cues.patches, seeded.groups
        values, ranks = np.unique(marks.values, return_inverse=True)
        keys = (self.labels.take(marks.pixels) - 1) * np.int64(len(values)) + ranks
        keys, marked = np.unique(keys, return_inverse=True)
        leaves, ranks = np.divmod(keys, len(values))  # These have an item for each piece.
        listed, planes = self.pixels_of(disputed)
        pieces = np.zeros(len(listed.pixels), np.int32)
        pieces[listed.places[marks.pixels]] = marked + 1
        pieces = listed.flooded(planes, pieces, self.steps) - 1

        # A leaf's first piece keeps the number of the leaf's patch, and the others are appended.
        numbers, is_later = groups[leaves], np.diff(leaves, prepend=-1) == 0
        added = int(is_later.sum())
        numbers[is_later] = len(patches) + np.arange(added)
        sums, seeds = np.pad(patches.sums, ((0, added), (0, 0))), np.pad(seeded.seeds, (0, added))
        sums[numbers], seeds[numbers] = listed.sums(pieces, len(keys), planes), values[ranks]
        sums[numbers, CONTACT] = patches.sums[groups[leaves], CONTACT]
        is_split = np.zeros(len(patches), np.bool_)
        is_split[groups[disputed]] = True

        # The boundaries around split leaves are counted anew, crack by crack.
        places, across = listed.cracks()
        own, other = leaves[pieces[places]], self.labels.take(across) - 1
        sides = np.column_stack([numbers[pieces[places]], groups[other]])
        both = is_split[sides[:, 1]]
        sides[both, 1] = numbers[pieces[listed.places[across[both]]]]
        dates = self.tree.joining(np.column_stack([own, other]).astype(np.int32))
        # A crack between two split leaves is listed by both, and counts once. Leaves of two zones
        # may touch, but the tree never joins them, so they get no boundary.
        counted = (~both | (own < other)) & (dates < len(self.tree.merges))
        kept = ~is_split[patches.pairs].any(axis=1)
        patches = patches.rebuilt(
            sums,
            np.concatenate([patches.pairs[kept], sides[counted]]),
            np.concatenate([patches.lengths[kept], np.ones(counted.sum())]),
            np.concatenate([patches.levels[kept], self.tree.levels[dates[counted]]]),
        )
        return Seeded(Cues(patches), seeds, groups, self.labels, (listed.pixels, numbers[pieces]))
