"""Splitting the leaves that hold marks of several values, all at once.

Two strokes that touch may cross thousands of leaves, so their pixels are worked on as one list.
"""

import numpy as np

from shiftseg.arrays import Array, Indices, Labels, Planes
from shiftseg.guiding.patches import COLOUR, POSITION, SIZE, SQUARES
from shiftseg.lattice.neighbours import as_volume, strides_of
from shiftseg.runtime.compiling import kernel

# To cross one pixel costs as much as a change of colour by this many levels.
_STEP_COST = np.float32(4)


class LeafPixels:
    """The pixels of some leaves: leaf after leaf, and each in raster order."""

    def __init__(self, labels: Labels, leaves: Indices, sizes: Array, boxes: Indices) -> None:
        volume = as_volume(labels)
        self._shape = volume.shape
        self._starts = np.append(0, np.cumsum(sizes, dtype=np.int64))
        """Where each leaf begins in the list, and last the list's length."""
        self.pixels = np.empty(self._starts[-1], np.int64)
        """Their flat indices."""
        self.places = np.empty(labels.size, np.int32)
        """For each flat index that is listed, its place in the list."""
        self._beside = np.empty((len(self.pixels), 3, 2), np.int32)
        """The places of the pixels before and after each along (z, y, x), if in the same leaf.
        Otherwise it is -1 minus that pixel's label: -1 at the frame, and where there is no data."""
        _list_pixels(volume, leaves, boxes, self.pixels, self.places, self._beside)

    def flooded(self, planes: Planes, seeds: Labels, steps: tuple[float, ...]) -> Labels:
        """For each listed pixel, the seed in its leaf from which its colour changes least."""
        costs, labels = np.zeros((3, len(seeds)), np.int32), seeds.astype(np.int32)
        for axis, step in enumerate(steps, 3 - len(steps)):
            # Each pixel gets the cost of the step to the one before it. Where that step would leave
            # the leaf, the cost is meaningless and never read.
            change = planes - planes.take(self._beside[:, axis, 0], axis=1, mode="clip")
            cost = np.square(change).sum(axis=0) / _STEP_COST + _STEP_COST * np.float32(step)
            costs[axis] = cost.clip(max=1e9)
        distances, fresh = np.where(labels != 0, 0, 1 << 62), np.tile(labels != 0, (2, 1))
        _sweep(self._beside, self._starts, costs, labels, distances, fresh)
        return labels

    def sums(self, pieces: Indices, count: int, planes: Planes) -> Array:
        """The sums of the pieces, as `Patches` has them, with CONTACT left 0."""
        positions = np.unravel_index(self.pixels, self._shape)
        columns = {SIZE: None, SQUARES: np.square(planes, dtype=np.float64).sum(axis=0)}
        columns |= {POSITION + axis: each + 0.5 for axis, each in enumerate(positions)}
        columns |= {COLOUR + band: each for band, each in enumerate(planes)}
        sums = np.zeros((count, COLOUR + len(planes)))
        for column, values in columns.items():
            sums[:, column] = np.bincount(pieces, values, count)
        return sums

    def cracks(self) -> tuple[Array, Array]:
        """Where listed leaves meet others: the places on this side, and flat indices across."""
        places, axes, is_after = np.nonzero(self._beside < -1)
        return places, self.pixels[places] + strides_of(self._shape)[axes] * (2 * is_after - 1)


@kernel
def _list_pixels(
    labels: Labels, leaves: Indices, boxes: Indices, pixels: Array, places: Indices, beside: Indices
) -> None:
    depth, height, width = labels.shape
    flat, count = labels.reshape(-1), 0
    for leaf in leaves:
        first, stop = boxes[leaf, 0], boxes[leaf, 1]
        for z in range(first[0], stop[0]):
            for y in range(first[1], stop[1]):
                for x in range(first[2], stop[2]):
                    pixel = (z * height + y) * width + x
                    if flat[pixel] != leaf + 1:
                        continue
                    pixels[count], places[pixel] = pixel, count
                    lines = (z, depth, height * width), (y, height, width), (x, width, 1)
                    for axis, (at, side, stride) in enumerate(lines):
                        before = flat[pixel - stride] if at > 0 else 0
                        after = flat[pixel + stride] if at + 1 < side else 0
                        beside[count, axis, 0], beside[count, axis, 1] = -1 - before, -1 - after
                        if before == leaf + 1:
                            other = places[pixel - stride]
                            beside[count, axis, 0], beside[other, axis, 1] = other, count
                    count += 1


@kernel
def _sweep(
    beside: Indices, starts: Array, costs: Indices, labels: Labels, distances: Array, fresh: Array
) -> None:
    """Relax each leaf's steps along and against raster order, until nothing changes.

    Way 1 is forwards and way 0 backwards. `fresh[way]` marks the pixels whose distance has not yet
    been passed on that way.
    """
    for leaf in range(len(starts) - 1):
        start, stop, changed = starts[leaf], starts[leaf + 1], True
        while changed:
            changed = False
            for way in (1, 0):
                for turn in range(start, stop):
                    pixel = turn if way else start + stop - 1 - turn
                    if not fresh[way, pixel]:
                        continue
                    fresh[way, pixel] = False
                    for axis in range(3):
                        other = beside[pixel, axis, way]
                        if other >= 0:
                            through = distances[pixel] + costs[axis, max(pixel, other)]
                            if through < distances[other]:
                                distances[other], labels[other] = through, labels[pixel]
                                fresh[0, other] = fresh[1, other] = changed = True
