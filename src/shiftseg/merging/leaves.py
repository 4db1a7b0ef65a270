"""The small regions that merging starts from."""

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid
from shiftseg.grouping.adaptive import small_regions
from shiftseg.plan import Plan
from shiftseg.regions.union_find import find, link, singletons, to_labels
from shiftseg.runtime.compiling import kernel

LEAF_SIZE = 20
"""The fewest pixels in a leaf that follows the filtered colours, unless `min_size` is lower."""
_LEAF_K = {"luv": 12.0, "lab": 12.0, "rgb": 30.0, "native": 30.0}
_FLOOR = -3.5  # Below these log-odds of a boundary, all neighbours are in one basin.
_CREST = 0.0  # Above these, a pixel is surely beside a boundary, and its colour tells the side.
_STEP_WEIGHT, _HALF_STEP = 3.0, 0.1


def even_patches(filtered: Planes, valid: Valid, plan: Plan) -> Labels:
    """Leaves of even colour in the filtered image."""
    k = _LEAF_K[plan.encoding.color_space]
    return small_regions(filtered, valid, k, min(plan.min_size, LEAF_SIZE))


def basins(height: Floats, planes: Planes, valid: Valid) -> Labels:
    """The watershed of the log-odds of a boundary: each pixel joins its lowest neighbour."""
    parent = singletons(valid.size)
    _drain(height, planes, valid, parent)
    return to_labels(parent, valid)


@kernel
def _drain(height: Floats, planes: Planes, valid: Valid, parent: Array) -> None:
    rows, columns = height.shape
    for y in range(rows):
        for x in range(columns):
            if not valid[y, x]:
                continue
            pixel, own = y * columns + x, height[y, x]
            lowest, drain = np.float32(np.inf), pixel
            for j, i in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                if not (0 <= j < rows and 0 <= i < columns and valid[j, i]):
                    continue
                there, other = height[j, i], j * columns + i
                if max(own, there) < _FLOOR and other < pixel:
                    link(parent, find(parent, pixel), find(parent, other))
                if own > _CREST:
                    step = np.float32(0)
                    for channel in range(len(planes)):
                        step += (planes[channel, y, x] - planes[channel, j, i]) ** 2
                    there += np.float32(_STEP_WEIGHT) * step / (step + np.float32(_HALF_STEP))
                if there < lowest:
                    lowest, drain = there, other
            link(parent, find(parent, pixel), find(parent, drain))
