"""The small regions that merging starts from."""

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid
from shiftseg.grouping.adaptive import small_regions
from shiftseg.lattice.neighbours import as_volume
from shiftseg.plan import Plan
from shiftseg.regions.union_find import find, link, singletons, to_labels
from shiftseg.runtime.compiling import kernel

LEAF_SIZE = 20
"""The fewest pixels in a leaf that follows the filtered colours. A photo's heed `min_size`."""
_LEAF_K = {"luv": 12.0, "lab": 12.0, "rgb": 30.0, "native": 30.0}
_FLOOR = -3.5  # Below these log-odds of a boundary, all neighbours are in one basin.
_CREST = 0.0  # Above these, a pixel is surely beside a boundary, and its colour tells the side.
_CLIFF = 16.0  # A squared step above this is a boundary, even beside one that is far stronger.
# On a crest, log-odds are added to a neighbour of another colour. Draining uphill would leave many
# flakes there, so it costs more than any step but a cliff.
_STEP_WEIGHT, _HALF_STEP, _UPHILL, _CLIFF_WEIGHT = map(np.float32, (3, 0.1, 6, 8))


def even_patches(filtered: Planes, valid: Valid, plan: Plan) -> Labels:
    """Leaves of even colour in the filtered image."""
    k = _LEAF_K[plan.encoding.color_space]
    # A scene has no bound on its size, and noise would make a leaf of each of its pixels.
    least = min(plan.min_size, LEAF_SIZE) if plan.content == "photo" else LEAF_SIZE
    return small_regions(filtered, valid, k, least)


def basins(height: Floats, planes: Planes, valid: Valid, not_along: int | None = None) -> Labels:
    """The watershed of the log-odds of a boundary: each pixel joins its lowest neighbour.

    In a volume, no basin reaches along the axis `not_along`.
    """
    parent, volume = singletons(valid.size), as_volume(valid)
    reach = np.array([axis != not_along for axis in range(3)]) * volume.shape
    _drain(height.ravel(), planes.reshape(len(planes), -1), volume, reach, parent)
    return to_labels(parent, valid)


@kernel
def _drain(height: Floats, planes: Floats, volume: Valid, reach: Array, parent: Array) -> None:
    (depth, rows, columns), valid = volume.shape, volume.ravel()
    for line in range(depth * rows):
        z, y = divmod(line, rows)
        # A step of 0 stands for a neighbour that is not there.
        below, above = rows * columns * (0 < z < reach[0]), rows * columns * (z + 1 < reach[0])
        up, down = columns * (0 < y < reach[1]), columns * (y + 1 < reach[1])
        for x in range(columns):
            pixel = np.uint32(line * columns + x)
            if not valid[pixel]:
                continue
            own, lowest, drain = height[pixel], np.float32(np.inf), pixel
            equals, equal = 0, pixel
            left, right = np.int64(0 < x < reach[2]), np.int64(x + 1 < reach[2])
            for stride in (-below, -up, -left, right, down, above):
                other = np.uint32(pixel + stride)
                if stride == 0 or not valid[other]:
                    continue
                there = height[other]
                if max(own, there) < _FLOOR and stride < 0:
                    link(parent, find(parent, pixel), find(parent, other))
                step = np.float32(0)
                for channel in range(len(planes) * (own > _FLOOR)):
                    step += (planes[channel, pixel] - planes[channel, other]) ** 2
                if own > _CREST or step > _CLIFF:
                    if step == 0:
                        equals += 1
                        equal = other if equals == 1 or there < height[equal] else equal
                    there += _UPHILL * (there >= own)
                    there += _STEP_WEIGHT * step / (step + _HALF_STEP)
                    there += _CLIFF_WEIGHT * step / (step + np.float32(4 * _CLIFF))
                if there < lowest:
                    lowest, drain = there, other
            if equals >= 2 + (depth > 1):  # The corner of a flat shape stays with that shape.
                drain = equal
            link(parent, find(parent, pixel), find(parent, drain))
