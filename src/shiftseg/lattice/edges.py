"""The weighted edges between neighbouring pixels.

An edge's *key* is a uint64 of 32 bits of squared weight, 30 of first pixel and 2 of direction.
Sorting keys thus puts edges in order of rising weight, with ties in raster order.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Planes, Valid, in_one_block
from shiftseg.lattice.neighbours import forward_offsets, strides_of
from shiftseg.lattice.windows import Shape, Window, shape_of
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.runtime.lanes import WIDTH, fma, load_some, splat, store

_SHORTEST_SHARED_SORT = 60_000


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
    shift: Planes,
    steps: Array,
    pixel_weight: float,
    valid: Valid,
    neighbours: Array,
    weights: Planes,
    top: int,
    bottom: int,
) -> None:
    """Rows are counted through all slices. A plane is a volume of one slice here."""
    _, depth, height, width = weights.shape
    plane = depth * height * width
    for row in range(top, bottom):
        z, y = row // height, row % height
        for direction in range(len(neighbours)):
            deeper, down = neighbours[direction, 0], neighbours[direction, 1]
            across, below = neighbours[direction, 2], deeper * height + down
            stride = below * width + across
            left = max(0, -across)
            right = width - max(0, across) if z + deeper < depth and y + down < height else left
            for column in range(left, right, WIDTH):
                pixel, count = row * width + column, right - column
                weight = splat(0)
                if len(shift):
                    for back in range(len(shift)):
                        axis = len(shift) - 1 - back
                        at = axis * plane + pixel
                        apart = load_some(shift, at + stride, count) - load_some(shift, at, count)
                        apart = (apart + neighbours[direction, 2 - back]) * steps[axis]
                        weight = fma(apart, apart, weight)
                    weight *= pixel_weight
                for channel in range(len(planes)):
                    at = channel * plane + pixel
                    change = load_some(planes, at + stride, count) - load_some(planes, at, count)
                    weight = fma(change, change, weight)
                store(weights, direction * plane + pixel, weight, count)
            for column in range(left):
                weights[direction, z, y, column] = np.inf
            for column in range(right, width):
                weights[direction, z, y, column] = np.inf
            if len(valid):  # It is empty if every pixel has data.
                for column in range(left, right):
                    if not (valid[row, column] and valid[row + below, column + across]):
                        weights[direction, z, y, column] = np.inf


@kernel
def _select(
    arrays: Any, low: int, high: int, keys: Array, chosen: Array, start: int, stop: int
) -> int:
    """Write the keys for `Edges.between` of the pixels from start to stop, and return how many."""
    bits, strides, roots, wanted = arrays
    count = np.uint64(0)
    for block in range(start, stop, len(chosen)):
        for direction in range(len(strides)):
            first, stride = np.uint64(block), np.uint64(strides[direction])
            size = np.uint64(
                max(0, min(len(chosen), stop - block, len(roots) - block - strides[direction]))
            )
            # Testing and collecting are separate loops, so that the test is vectorised.
            for offset in range(size):
                pixel = first + offset
                weight = bits[direction, pixel]
                apart = roots[pixel] != roots[pixel + stride]
                matters = wanted[pixel] | wanted[pixel + stride]
                chosen[offset] = (
                    (np.uint32(low) <= weight) & (weight < np.uint32(high)) & apart & matters
                )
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
    if threads.count() == 1 or len(keys) < _SHORTEST_SHARED_SORT:
        keys.sort()
        return
    parts = [keys]
    while 2 * len(parts) <= threads.count():
        threads.run_all(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2]) if len(half)]
        if len(parts[0]) < _SHORTEST_SHARED_SORT:
            break
    threads.run_all(np.ndarray.sort, parts)


@dataclass(frozen=True)
class Edges:
    weights: Array
    """(directions, pixels): the squared distance to each neighbour, or infinity for no edge."""
    strides: Array
    """For each direction, how far ahead the neighbour is in raster order."""
    offsets: Array
    """For each direction, how far ahead the neighbour is along each axis."""
    shape: Shape
    scratch: Array
    """(pixels, directions) room for the keys that `between` selects, reused by each call."""

    @classmethod
    def _allocated(cls, offsets: Array, shape: Shape) -> "Edges":
        count = len(offsets) * math.prod(shape)
        keys, weights = in_one_block(np, 2 * count, count)
        strides = (offsets @ strides_of(shape)).astype(np.uint32)
        scratch = keys.view(np.uint64).reshape(-1, len(offsets))
        return cls(weights.reshape(len(offsets), -1), strides, offsets, shape, scratch)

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

        With `shift`, add `pixel_weight` × the points' distance², in which a pixel along each axis
        counts as much as `steps` says.
        """
        edges = cls._allocated(forward_offsets(valid.ndim, connectivity), valid.shape)
        directions, width = len(edges.offsets), valid.shape[-1]
        assert directions <= 4  # A key has two bits for them.
        neighbours = np.zeros((directions, 3), np.int64)
        neighbours[:, -valid.ndim :] = edges.offsets
        weights = edges.weights.reshape(directions, -1, *valid.shape[-2:])
        planes, valid = planes.reshape(len(planes), -1), valid.reshape(-1, width)
        if shift is None:
            shift = planes[:0]
        else:
            shift = np.require(shift, requirements=["C", "W"]).reshape(len(steps), -1)
        mask = valid[:0] if valid.all() else valid
        spatial = shift, np.array(steps, np.float32), float(pixel_weight)
        cost = 4 * directions * len(planes) * width
        threads.over_rows(_weigh, len(valid), cost, planes, *spatial, mask, neighbours, weights)
        return edges

    def inside(self, window: Window) -> "Edges":
        """The edges that have both pixels in a window."""
        inside = self._allocated(self.offsets, shape_of(window))
        weights = inside.weights.reshape(-1, *inside.shape)
        weights[...] = self.weights.reshape(-1, *self.shape)[:, *window]
        for direction, axis in np.argwhere(self.offsets):
            leaving = -1 if self.offsets[direction, axis] > 0 else 0
            weights[direction].swapaxes(0, axis)[leaving] = np.inf
        return inside

    def decoded(self, keys: Array) -> tuple[Array, Array, Array]:
        """Each key's first pixel, its second, and a number that orders edges by their weight."""
        low, high = keys.view(np.uint32).reshape(-1, 2).T
        return low >> 2, (low >> 2) + self.strides.take(low & 3), high

    def between(self, roots: Array, wanted: Array, low: float = 0, high: float = np.inf) -> Array:
        """The sorted keys of the edges between different roots that touch a wanted pixel.

        Only squared weights from `low` up to, but not including, `high` are taken. The keys lie
        in `scratch`, so they last only until the next call.
        """
        bits = self.weights.view(np.uint32)  # Floats from 0 up are in the same order as their bits.
        least, past = np.array([low, high], np.float32).view(np.uint32).tolist()
        arrays = bits, self.strides, roots, wanted

        def select(start: int, stop: int) -> Array:
            keys, chosen = self.scratch[start:stop].ravel(), np.empty(2048, np.uint32)
            return keys[: _select(arrays, least, past, keys, chosen, start, stop)]

        first, *others = threads.over_rows(select, len(roots), 10 * len(self.strides))
        keys, count = self.scratch.ravel(), len(first)
        for part in others:
            keys[count : count + len(part)] = part
            count += len(part)
        _sort(keys[:count])
        return keys[:count]
