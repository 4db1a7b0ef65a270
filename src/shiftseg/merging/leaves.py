"""The small regions that merging starts from."""

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid
from shiftseg.grouping.adaptive import small_regions
from shiftseg.lattice.neighbours import as_volume
from shiftseg.plan import Plan
from shiftseg.regions.union_find import find, link, singletons, to_labels
from shiftseg.runtime.compiling import inline, kernel

LEAF_SIZE = 20
"""The fewest pixels in a leaf of `even_patches`. In a photo, a lower `min_size` replaces it."""
_LEAF_K = {"luv": 12.0, "lab": 12.0, "rgb": 30.0, "native": 30.0}  # the `k` of `small_regions`
# In `basins`, a pixel's height is the log-odds that it lies beside a boundary.
_FLOOR = -3.5  # Neighbours that are both below this height are in one basin.
_CREST = 0.0  # A higher pixel is beside a boundary, and its colour tells on which side it belongs.
_CLIFF = 16.0  # A squared step in colour above this is a boundary, even beside a far stronger one.
# Where colour decides, a neighbour costs its height plus penalties for the step in colour and for
# going uphill. Going uphill would leave many tiny leaves, so it costs more than all but a cliff.
_STEP_WEIGHT, _HALF_STEP, _UPHILL, _CLIFF_WEIGHT = map(np.float32, (3, 0.1, 6, 8))
_NEVER = np.float32(np.inf)
# The rows of `lines`. For each pixel of the image's row at hand, they hold the cost of its best
# neighbour, the height of its lowest neighbour of the same colour, how many neighbours have that
# colour, and a squared step in colour. `moves` has the offsets to the neighbours of the first two.
_LOWEST, _LOWEST_EQUAL, _EQUALS, _STEP = range(4)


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
    parent, shape = singletons(valid.size), as_volume(valid).shape
    reach = np.array([axis != not_along for axis in range(3)]) * shape
    height = np.where(valid, height, np.float32(np.inf)).reshape(shape)
    lines, moves = np.empty((4, shape[2]), np.float32), np.empty((2, shape[2]), np.int32)
    _drain(height, planes.reshape(len(planes), -1), reach, lines, moves, parent)
    return to_labels(parent, valid)


@kernel
def _drain(
    volume: Floats, planes: Floats, reach: Array, lines: Floats, moves: Array, parent: Array
) -> None:
    """Link each pixel to its best neighbour. A pixel without data has an infinite height.

    `reach` is the volume's shape, with 0 for an axis along which nothing drains. The neighbours
    are chosen a row at a time, in loops that the compiler can vectorise.
    """
    depth, rows, columns = volume.shape
    height = volume.ravel()
    for line in range(depth * rows):
        (z, y), start = divmod(line, rows), line * columns
        # A stride of 0 stands for a neighbour that is not there.
        below, above = rows * columns * (0 < z < reach[0]), rows * columns * (z + 1 < reach[0])
        up, down = columns * (0 < y < reach[1]), columns * (y + 1 < reach[1])
        aside = int(reach[2] > 0)
        for x in range(columns):
            lines[_LOWEST, x] = lines[_LOWEST_EQUAL, x] = np.inf
            lines[_EQUALS, x] = moves[_LOWEST, x] = 0
        for side, stride in enumerate((-below, -up, -aside, aside, down, above)):
            if stride:
                first, last = int(side == 2), columns - (side == 3)
                _look_at(height, planes, start, stride, first, last, lines, moves)
        for x in range(columns):
            pixel = np.uint32(start + x)
            if height[pixel] == np.inf:
                continue
            # A pixel with enough neighbours of its own colour, such as the corner of a flat shape,
            # joins one of those.
            is_in_flat_shape = lines[_EQUALS, x] >= 2 + (depth > 1)
            move = moves[np.uint32(is_in_flat_shape), x]
            root = link(parent, find(parent, pixel), find(parent, np.uint32(pixel + move)))
            if height[pixel] < _FLOOR:
                for stride in (below, up, aside * (x > 0)):
                    other = np.uint32(pixel - stride)
                    if stride and height[other] < _FLOOR:
                        root = link(parent, root, find(parent, other))


@inline
def _look_at(
    height: Floats,
    planes: Floats,
    start: int,
    stride: int,
    first: int,
    last: int,
    lines: Floats,
    moves: Array,
) -> None:
    """For the row at `start`, weigh each pixel's neighbour at `stride` against its best so far."""
    columns = range(np.uint64(first), np.uint64(last))
    here, beside, zero = np.uint64(start), np.uint64(start + stride), np.float32(0)
    for x in columns:
        lines[_STEP, x] = 0
    for channel in range(len(planes)):
        for x in columns:
            lines[_STEP, x] += (planes[channel, here + x] - planes[channel, beside + x]) ** 2
    for x in columns:
        own, there, step = height[here + x], height[beside + x], lines[_STEP, x]
        by_colour = (own > _CREST) | (step > _CLIFF) & (own > _FLOOR)
        is_equal = by_colour & (step == 0) & (there < np.inf)
        cost = there + (_UPHILL if there >= own else zero)
        cost += _STEP_WEIGHT * step / (step + _HALF_STEP)
        cost += _CLIFF_WEIGHT * step / (step + np.float32(4 * _CLIFF))
        lines[_EQUALS, x] += np.float32(is_equal)
        _keep_lower(lines, moves, _LOWEST, x, cost if by_colour else there, stride)
        _keep_lower(lines, moves, _LOWEST_EQUAL, x, there if is_equal else _NEVER, stride)


@inline
def _keep_lower(
    lines: Floats, moves: Array, kind: int, x: int, value: float | np.float32, stride: int
) -> None:
    lowest, move = lines[kind, x], moves[kind, x]
    lines[kind, x] = value if value < lowest else lowest
    moves[kind, x] = np.int32(stride) if value < lowest else move
