"""The weighted edges between neighbouring pixels.

An edge's *key* is a uint64. From the top, it has 32 bits for the squared weight, 30 for the first
pixel and 2 for the direction. So sorting keys orders edges by weight, with ties in raster order.
"""

import math
from collections.abc import Sequence

import numpy as np

from shiftseg.arrays import Array, Planes, Valid, in_one_block
from shiftseg.lattice.neighbours import forward_offsets, strides_of
from shiftseg.lattice.windows import Shape, Window, shape_of
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.lanes import WIDTH, fma, load_some, splat, store

_SHORTEST_SHARED_SORT = 60_000  # Fewer keys are sorted by one thread.
_BLOCK = 2048  # `_select` tests this many pixels before it collects their keys.


@inline
def ends(key: int, strides: Array) -> tuple[int, int]:
    """The flat indices of the two pixels of the edge that has this key."""
    place = np.uint32(key)
    pixel = place >> np.uint32(2)
    return np.uint32(pixel), np.uint32(pixel + strides[place & np.uint32(3)])  # type: ignore[return-value]


@inline
def squared_weight(key: int) -> float:
    return np.uint32(key >> np.uint64(32)).view(np.float32)  # type: ignore[return-value]


@kernel
def _weigh(
    planes: Planes,
    spatial: tuple[Planes, Array, Array, float],
    strides: Array,
    weights: Array,
    start: int,
    stop: int,
) -> None:
    """Weigh the edges of flat planes, even those that wrap around the frame into another row."""
    shift, offsets, steps, pixel_weight = spatial
    size = planes.shape[1]
    for pixel in range(start, stop, WIDTH):
        for direction in range(len(strides)):
            stride = strides[direction]
            count, weight = min(stop, size - stride) - pixel, splat(0)
            for axis in range(len(shift) - 1, -1, -1):
                at = axis * size + pixel
                apart = load_some(shift, at + stride, count) - load_some(shift, at, count)
                apart = (apart + offsets[direction, axis]) * steps[axis]
                weight = fma(apart, apart, weight)
            weight *= pixel_weight
            for channel in range(len(planes)):
                at = channel * size + pixel
                change = load_some(planes, at + stride, count) - load_some(planes, at, count)
                weight = fma(change, change, weight)
            store(weights, direction * size + pixel, weight, count)


@kernel
def _select(
    arrays: tuple[Array, ...],
    low: int,
    high: int,
    keys: Array,
    chosen: Array,
    start: int,
    stop: int,
) -> int:
    """Write the keys for `Edges.between` of the pixels from start to stop, and return how many.

    `chosen` is scratch for a block of pixels. It holds first a flag for each, and then the offsets
    of those that were flagged.
    """
    bits, strides, roots, wanted = arrays
    count = np.uint64(0)
    for block in range(start, stop, len(chosen)):
        for direction in range(len(strides)):
            first, stride = np.uint64(block), np.uint64(strides[direction])
            end = min(block + len(chosen), stop, len(roots) - strides[direction])
            size = np.uint64(max(0, end - block))
            # Testing and collecting are separate loops, so that the test is vectorised.
            for offset in range(size):
                pixel = first + offset
                weight = bits[direction, pixel]
                apart = roots[pixel] != roots[pixel + stride]
                matters = wanted[pixel] | wanted[pixel + stride]
                in_range = (np.uint32(low) <= weight) & (weight < np.uint32(high))
                chosen[offset] = in_range & apart & matters
            found = np.uint64(0)
            for offset in range(size):
                keep = chosen[offset]
                chosen[found] = offset
                found += keep
            for place in range(found):
                pixel = first + chosen[place]
                weight = np.uint64(bits[direction, pixel]) << np.uint64(32)
                keys[count + place] = weight | pixel << np.uint64(2) | np.uint64(direction)
            count += found
    return count  # type: ignore[return-value]


def _sort(keys: Array) -> None:
    """Sort in place. The keys are split at medians, and each thread sorts one of the parts."""
    parts = [keys]
    while 2 * len(parts) <= threads.count() and len(parts[0]) >= _SHORTEST_SHARED_SORT:
        threads.run_all(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    threads.run_all(np.ndarray.sort, parts)


class Edges:
    def __init__(self, offsets: Array, shape: Shape) -> None:
        """Allocate an image's edges. `offsets` is (directions, axes): the way to each neighbour."""
        assert len(offsets) <= 4  # A key has two bits for the direction.
        self.offsets, self.shape = offsets, shape
        count = len(offsets) * math.prod(shape)
        keys, weights = in_one_block(np, 2 * count, count)
        self.weights = weights.reshape(len(offsets), -1)
        """(directions, pixels): the squared distance to each neighbour, or infinity for no edge."""
        self.strides: Array = (offsets @ strides_of(shape)).astype(np.uint32)
        """For each direction, how far ahead the neighbour is in raster order."""
        self._keys = keys.view(np.uint64).reshape(-1, len(offsets))

    @classmethod
    def of(
        cls,
        planes: Planes,
        valid: Valid,
        connectivity: int,
        shift: Planes | None = None,
        pixel_weight: float = 0.0,
        steps: Sequence[float] = (),
    ) -> "Edges":
        """Weigh edges by colour. A volume takes only a `connectivity` of 1.

        `shift` is how far a filter has moved each pixel's point. With it, `pixel_weight` times the
        squared distance of the two points is added. `steps` is a pixel's length along each axis.
        """
        edges = cls(forward_offsets(valid.ndim, connectivity), valid.shape)
        planes = planes.reshape(len(planes), -1)
        shift = planes[:0] if shift is None else np.require(shift, requirements=["C", "W"])
        shift = shift.reshape(len(steps), valid.size)
        spatial = shift, edges.offsets, np.array(steps, np.float32), float(pixel_weight)
        cost = 4 * len(edges.offsets) * len(planes)
        threads.over_rows(_weigh, valid.size, cost, planes, spatial, edges.strides, edges.weights)
        has_data = valid.ravel()
        if not has_data.all():
            for weights, stride in zip(edges.weights, edges.strides.tolist(), strict=True):
                weights[~(has_data & np.roll(has_data, -stride))] = np.inf
        return edges._cut_at_frame()

    def inside(self, window: Window) -> "Edges":
        """The edges that have both pixels in a window."""
        inside = Edges(self.offsets, shape_of(window))
        inside._images[...] = self._images[:, *window]
        return inside._cut_at_frame()

    @property
    def _images(self) -> Array:
        """The weights as an image for each direction."""
        return self.weights.reshape(-1, *self.shape)

    def _cut_at_frame(self) -> "Edges":
        """Remove the edges that would leave the image."""
        for direction, axis in np.argwhere(self.offsets):
            leaving = -1 if self.offsets[direction, axis] > 0 else 0
            self._images[direction].swapaxes(0, axis)[leaving] = np.inf
        return self

    def decoded(self, keys: Array) -> tuple[Array, Array, Array]:
        """Each key's first pixel, its second, and a number that orders edges by their weight."""
        low, high = keys.view(np.uint32).reshape(-1, 2).T
        return low >> 2, (low >> 2) + self.strides.take(low & 3), high

    def between(self, roots: Array, wanted: Array, low: float = 0, high: float = np.inf) -> Array:
        """The sorted keys of the edges that join two regions and touch a wanted pixel.

        `roots` is each pixel's region, and both arrays are flat. Only squared weights from `low` up
        to, but not including, `high` are taken. The next call overwrites the keys.
        """
        bits = self.weights.view(np.uint32)  # Floats from 0 up are in the same order as their bits.
        least, past = np.array([low, high], np.float32).view(np.uint32).tolist()
        arrays = bits, self.strides, roots, wanted

        def select(start: int, stop: int) -> Array:
            keys, chosen = self._keys[start:stop].ravel(), np.empty(_BLOCK, np.uint32)
            return keys[: _select(arrays, least, past, keys, chosen, start, stop)]

        first, *others = threads.over_rows(select, len(roots), 10 * len(self.strides))
        keys, count = self._keys.ravel(), len(first)
        for part in others:
            keys[count : count + len(part)] = part
            count += len(part)
        _sort(keys[:count])
        return keys[:count]
