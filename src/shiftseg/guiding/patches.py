"""The graph on which a guided cut is decided. Its regions, the patches, start as the leaves."""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes
from shiftseg.guiding.flooding import Neighbours
from shiftseg.lattice.neighbours import as_volume
from shiftseg.regions.adjacency import distinct_pairs
from shiftseg.regions.sums import pooled
from shiftseg.runtime.caching import cached_property
from shiftseg.runtime.compiling import kernel

# The columns of a patch's sums: its pixels, its leaves that touch the frame, (z, y, x), the squares
# of all its colours, and one column for each colour.
SIZE, CONTACT, POSITION, SQUARES, COLOUR = 0, 1, 2, 5, 6
_COMPRESSED_BEYOND = 128.0  # Farther from the median, a colour counts as its logarithm.
_NOISE = 4.0  # Colours that spread over fewer levels than this are not told apart.


@dataclass(frozen=True, eq=False)
class Patches:
    sums: Array
    pairs: Indices
    """(boundaries, 2): the patches that touch."""
    lengths: Floats
    """For each boundary, its length."""
    levels: Floats
    """For each boundary, the level at which the tree removes it."""
    scale: Array
    """A pixel's length along (z, y, x) in the unit of all distances, which is a photo's side."""
    is_photo: bool

    def __len__(self) -> int:
        return len(self.sums)

    def contracted(self, groups: Indices) -> "Patches":
        """The graph in which patch `i` has become part of the tree's node `groups[i]`."""
        sides = groups.take(self.pairs)
        between = np.flatnonzero(sides[:, 0] != sides[:, 1])
        sums = pooled(self.sums, groups, int(groups.max()) + 1)
        return self.rebuilt(sums, sides[between], self.lengths[between], self.levels[between])

    def rebuilt(self, sums: Array, sides: Indices, lengths: Array, levels: Floats) -> "Patches":
        """Other patches of the same image. Boundaries that have the same two `sides` become one."""
        pairs, rows = distinct_pairs(sides)
        joint_levels = np.empty(len(pairs), np.float32)
        joint_levels[rows] = levels
        lengths = np.bincount(rows, lengths, len(pairs)).astype(np.float32)
        return Patches(sums, pairs, lengths, joint_levels, self.scale, self.is_photo)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours.of(len(self), self.pairs)

    @cached_property
    def sizes(self) -> Floats:
        return self.sums[:, SIZE].astype(np.float32)

    @cached_property
    def centres(self) -> Floats:
        """(3, N), in pixels."""
        return (self.sums[:, POSITION:SQUARES].T / self.sizes).astype(np.float32, order="C")

    @cached_property
    def looks(self) -> Floats:
        """(C + 1, N): the mean colours and then the roughness, in units that suit this image.

        The colours are whitened halfway, so that shading does not drown the differences of hue.
        """
        means = self.sums[:, COLOUR:].T / self.sizes
        variances = self.sums[:, SQUARES] / self.sizes - np.square(means).sum(axis=0)
        means -= np.median(means[:, :: len(self) // 500 + 1], axis=1, keepdims=True)
        means = _COMPRESSED_BEYOND * np.arcsinh(means / _COMPRESSED_BEYOND)
        means -= means.mean(axis=1, keepdims=True)
        spreads, axes = np.linalg.eigh(np.einsum("an,bn->ab", means, means) / len(self))
        spreads = np.sqrt(spreads.clip(0) + _NOISE**2)
        colours = np.einsum("ab,an->bn", axes / np.sqrt(spreads * spreads[-1]), means)
        roughness = 0.1 * np.log(variances.clip(0) + _NOISE**2)
        return np.vstack([colours, roughness]).astype(np.float32)

    @cached_property
    def spans(self) -> Floats:
        """For each boundary, the distance between its patches' centres."""
        return self._differences(self.centres * self.scale[:, None].astype(np.float32))

    @cached_property
    def barriers(self) -> Floats:
        """For each boundary, what it costs a growing label to cross it."""
        unlikeness = self.levels * self._differences(self.looks) + self.spans
        return np.asarray(strength_of(self.levels) + np.float32(0.3) * unlikeness)

    def _differences(self, rows: Floats) -> Floats:
        """For each boundary, the distance between its patches' columns."""
        one, other = (rows.take(side, axis=1) for side in self.pairs.T)
        differences: Floats = np.sqrt(np.square(one - other).sum(axis=0))
        return differences


def strength_of(levels: Floats) -> Floats:
    """The cost of crossing boundaries of these levels. A strong one outweighs many weak ones."""
    return np.square(levels / (np.float32(1.2) - levels))


def measured(labels: Labels, count: int, planes: Planes) -> tuple[Array, Indices]:
    """The sums of labels 1 to `count`, with CONTACT left 0, and their boxes.

    The boxes are (count, 2, 3): each label's first (z, y, x), and the one past its last.
    """
    sums, boxes = np.zeros((count, COLOUR + len(planes))), np.zeros((count, 2, 3), np.int32)
    boxes[:, 0] = np.iinfo(np.int32).max
    volume = as_volume(labels)
    _add_runs(volume, planes.reshape(-1, *volume.shape), sums, boxes)
    return sums, boxes


@kernel
def _add_runs(labels: Labels, planes: Planes, sums: Array, boxes: Indices) -> None:
    depth, height, width = labels.shape
    # A run is a stretch of one label in a row. Running totals along the row, of the values and of
    # their squares, give each run's sums with no branch for each pixel.
    totals, ends = np.zeros((len(planes), width + 1, 2)), np.empty(width, np.uint32)
    for line in range(depth * height):
        z, y = divmod(line, height)
        for band in range(len(planes)):
            total = squares = 0.0
            for x in range(width):
                value = np.float64(planes[band, z, y, x])
                total, squares = total + value, squares + value * value
                totals[band, x + 1, 0], totals[band, x + 1, 1] = total, squares
        row, runs, start = labels[z, y], 0, 0
        for x in range(1, width):
            ends[runs] = x
            runs += row[x] != row[x - 1]
        ends[runs] = width
        for run in range(runs + 1):
            end, patch = np.int64(ends[run]), row[start] - 1
            if patch >= 0:
                sums[patch, SIZE] += end - start
                for axis, (first, last) in enumerate(((z, z), (y, y), (start, end - 1))):
                    sums[patch, POSITION + axis] += (end - start) * (first + last + 1) / 2
                    boxes[patch, 0, axis] = min(boxes[patch, 0, axis], first)
                    boxes[patch, 1, axis] = max(boxes[patch, 1, axis], last + 1)
                for band in range(len(planes)):
                    sums[patch, COLOUR + band] += totals[band, end, 0] - totals[band, start, 0]
                    sums[patch, SQUARES] += totals[band, end, 1] - totals[band, start, 1]
            start = int(end)
