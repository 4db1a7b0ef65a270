"""Splitting the leaves that hold marks of several values, all at once.

Two strokes that touch may cross thousands of leaves, so their pixels are worked on as one list.
"""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Indices, Labels, Planes
from shiftseg.guiding.flooding import flood_listed
from shiftseg.guiding.patches import COLOUR, POSITION, SIZE, SQUARES
from shiftseg.lattice.neighbours import as_volume
from shiftseg.runtime.compiling import kernel


@dataclass(frozen=True)
class LeafPixels:
    """The pixels of some leaves: leaf after leaf, and each in raster order."""

    labels: Labels
    pixels: Array
    """Their flat indices."""
    starts: Array
    """Where each leaf begins in the list, and then its length."""
    places: Indices
    """For each flat index that is listed, its place in the list."""
    beside: Indices
    """(n, 3, 2): the place of the pixel before and after along (z, y, x), if it is in the same
    leaf. Otherwise it is -1 minus that pixel's label, so -1 at the frame or where no data is."""

    @classmethod
    def of(cls, labels: Labels, leaves: Indices, sizes: Array, boxes: Indices) -> "LeafPixels":
        starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
        pixels, places = np.empty(starts[-1], np.int64), np.empty(labels.size, np.int32)
        beside = np.empty((len(pixels), 3, 2), np.int32)
        _list_pixels(as_volume(labels), leaves, boxes, pixels, places, beside)
        return cls(labels, pixels, starts, places, beside)

    def flooded(self, planes: Planes, seeds: Labels, steps: tuple[float, ...]) -> Labels:
        """For each listed pixel, the seed in its leaf from which its colour changes least."""
        return flood_listed(planes, self.beside, self.starts, seeds, steps)

    def sums(self, pieces: Indices, count: int, planes: Planes) -> Array:
        """The sums of the pieces, as `Patches` has them, but for contact."""
        positions = np.unravel_index(self.pixels, as_volume(self.labels).shape)
        columns = {SIZE: None, SQUARES: np.square(planes, dtype=np.float64).sum(axis=0)}
        columns |= {POSITION + axis: each + 0.5 for axis, each in enumerate(positions)}
        columns |= {COLOUR + band: each for band, each in enumerate(planes)}
        sums = np.zeros((count, COLOUR + len(planes)))
        for column, values in columns.items():
            sums[:, column] = np.bincount(pieces, values, count)
        return sums

    def cracks(self) -> tuple[Array, Array]:
        """Where a leaf meets another: the places on this side, and the pixels on the other."""
        places, axes, is_after = np.nonzero(self.beside < -1)
        _, height, width = as_volume(self.labels).shape
        strides = np.array([height * width, width, 1])
        return places, self.pixels[places] + strides[axes] * (2 * is_after - 1)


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
