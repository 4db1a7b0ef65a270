"""The network's inputs for each patch: how far it is from the marks, and how much like them."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Valid
from shiftseg.guiding.clusters import cluster_means, clustered, nearest_centres
from shiftseg.guiding.flooding import flood
from shiftseg.guiding.network import Pool
from shiftseg.guiding.patches import CONTACT, Patches
from shiftseg.regions.union_find import joined
from shiftseg.runtime.caching import cached_property

# The rows of `Cues.reach`. Four are distances from the marked patches: by the highest level on the
# way, by the sum of the barriers, in space, and in looks. The last two say whether the patch is
# marked, and how many patches are.
_BY_LEVEL, _BY_BARRIERS, _IN_SPACE, _IN_LOOKS, _IS_MARKED, _MARK_COUNT = range(6)
_DISTANCES = slice(_BY_LEVEL, _IS_MARKED)
# The columns of `Cues.of`. The first three groups are each a `reach`: of the marks inside, of those
# outside, and of the frame or what lies outside the box.
_INSIDE, _OUTSIDE, _FRAME, _NEARER_SIDE = slice(0, 6), slice(6, 12), slice(12, 18), slice(18, 22)
_OWN_TRAITS = slice(22, 27)
_BOX_ELLIPSE, _BOX_RECTANGLE, _IS_SELECTION, _HAS_BOX, _BOX_SHARE = range(27, 32)
_CORRECTION, CUE_COUNT = slice(32, 38), 38
_FARTHEST = np.float32(30)  # Distances are capped here, as is that of a patch with no path.
_MOSTLY = 0.7  # A patch with less of its pixels in a box is taken as a sample of the background.


@dataclass(frozen=True)
class Box:
    """A user's box around an object."""

    shares: Floats
    """The share of each patch that is in it."""
    corners: Array
    """(2, axes of space): its start and its stop."""


@dataclass(frozen=True, eq=False)
class Cues:
    """Makes the cues of some patches. What does not depend on the marks is computed only once."""

    patches: Patches
    answers: dict[Hashable, Floats] = field(default_factory=dict)
    """The network's log-odds after each click of the last selection, which the next may repeat."""

    @cached_property
    def pools(self) -> list[Pool]:
        """For each round of the network, the other patches whose mean state a patch is shown."""
        patches = self.patches
        pairs, lengths, levels = patches.pairs, patches.lengths, patches.levels
        outlines = np.bincount(pairs.ravel(), lengths.repeat(2), len(patches)) + 1e-3
        around = Pool.of_neighbours(pairs, lengths, 0.01 * outlines)
        near = Pool.of_neighbours(pairs, lengths * np.exp(-6 * levels), 0.01 * outlines)
        fine, middle, coarse = (
            Pool.of_groups(joined(len(patches), pairs[levels <= level]), patches.sizes)
            for level in (0.12, 0.3, 0.55)
        )
        alike = Pool.of_groups(self._clusters, patches.sizes)
        similar = Pool.of_groups(clustered(patches.looks, 12), patches.sizes)
        return [around, fine, alike, coarse, around, middle, similar, near, alike, around]

    def of(
        self,
        inside: Floats,
        outside: Floats,
        of_object: bool,
        box: Box | None = None,
        correction: Floats | None = None,
    ) -> Floats:
        """(N, CUE_COUNT), from the `reach` of each side. `of_object` is true for `select`."""
        cues = np.zeros((CUE_COUNT, len(self.patches)), np.float32)
        cues[_INSIDE], cues[_OUTSIDE], cues[_FRAME] = inside, outside, self._from_frame
        cues[_NEARER_SIDE] = np.tanh(inside[_DISTANCES] - outside[_DISTANCES])
        cues[_OWN_TRAITS], cues[_IS_SELECTION] = self._own_traits, of_object
        if box:
            starts, stops = box.corners[..., None]
            offsets = (2 * self.patches.centres[-len(starts) :] - starts - stops) / (stops - starts)
            offsets = abs(offsets).clip(max=2)
            cues[_FRAME] = self.reach(box.shares < _MOSTLY)
            cues[_BOX_ELLIPSE] = np.square(offsets).mean(axis=0) - 0.5
            cues[_BOX_RECTANGLE] = offsets.max(axis=0) - 1
            cues[_HAS_BOX], cues[_BOX_SHARE] = 1, 2 * box.shares - 1
        if correction is not None:
            cues[_CORRECTION] = correction
        return np.ascontiguousarray(cues.T)

    def reach(self, marked: Valid) -> Floats:
        """(6, N): how far each patch is from the marked ones, scaled to about -1 to 1."""
        patches, rows = self.patches, np.full((6, len(marked)), _FARTHEST)
        rows[_IS_MARKED], rows[_MARK_COUNT] = marked, np.log1p(np.count_nonzero(marked)) / 3 - 0.5
        if marked.any():
            graph = patches.neighbours
            rows[_BY_LEVEL] = flood(graph, patches.levels, marked, by_highest=True).distances
            rows[_BY_BARRIERS] = flood(graph, patches.barriers, marked).distances
            rows[_IN_SPACE] = flood(graph, patches.spans, marked).distances
            typical = cluster_means(patches.looks[:, marked], self._clusters[marked])
            rows[_IN_LOOKS] = np.sqrt(nearest_centres(patches.looks, typical)[1])
        rows[_BY_LEVEL] = 3 * np.minimum(rows[_BY_LEVEL], 1) - 1
        unbounded = [_BY_BARRIERS, _IN_SPACE, _IN_LOOKS]
        capped = np.minimum(rows[unbounded], _FARTHEST)
        rows[unbounded] = 0.6 * np.log(capped + np.float32(0.02)) + 0.7
        return rows

    @property
    def frame_distances(self) -> Floats:
        """A measure that rises with the boundaries between a patch and a photo's frame."""
        depths: Floats = self._from_frame[_BY_BARRIERS]
        return depths

    @cached_property
    def _clusters(self) -> Indices:
        return clustered(self.patches.looks, 56)

    @cached_property
    def _from_frame(self) -> Floats:
        """The `reach` of a photo's frame, which is mostly background. A scene has no such hint."""
        return self.reach((self.patches.sums[:, CONTACT] > 0) & self.patches.is_photo)

    @cached_property
    def _own_traits(self) -> Floats:
        patches, rows = self.patches, np.empty((5, len(self.patches)), np.float32)
        bias, is_photo, size, roughness, outline_level = rows
        outlines, strengths = (
            np.bincount(patches.pairs.ravel(), each.repeat(2), len(patches))
            for each in (patches.lengths, patches.lengths * patches.levels)
        )
        bias[:], is_photo[:] = 1, patches.is_photo
        size[:] = 0.5 * np.log(patches.sizes / patches.sizes.mean())
        roughness[:] = 5 * patches.looks[-1] - 2
        outline_level[:] = 4 * strengths / (outlines + 1e-3) - 1
        return rows
