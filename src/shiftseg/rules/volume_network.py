"""A small network in 3-D, which corrects what the scene network saw in single slices.

A slice alone cannot tell an object from the blur of one above it, nor average noise in depth.
The network works on blocks of 2 x 2 x 2 voxels, with a channel for each voxel. It reuses the 3 x 3
layers for planes, by viewing one array with rows of different lengths: see `row_lengths`.
"""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from shiftseg.arrays import Array, Floats, Valid
from shiftseg.image.blur import blur
from shiftseg.networks.layers import MARGIN, Layer, aligned
from shiftseg.rules.models import bundled_layers

THIN = 1.5
"""Slices up to so many pixels apart count as thin, and are much alike."""
HIDDEN = 16  # channels of the hidden layers
_NEARBY = 4.0  # the blur, in blocks, within which brightness is compared with the odds
_LOG_THICKNESS, _IS_THICK, INPUTS = range(48, 51)  # Six maps of 8 channels come first.
BESIDE, ACROSS, ON_OBJECT = range(3)  # the planes of `odds_in_depth`


def odds_in_depth(seen: list[Floats], valid: Valid, steps: Sequence[float], normal: int) -> Floats:
    """For each voxel, the log-odds that it lies beside a boundary, that there is one between it and
    the next slice across the axis `normal`, and that it is on an object.
    """
    seen, there = [np.moveaxis(each, normal, 0) for each in seen], np.moveaxis(valid, normal, 0)
    values, keep = inputs(seen, there, [steps[normal], *np.delete(steps, normal)])
    # Only the last of the activations is kept in memory.
    (blocks,) = deque(activations(bundled_layers("voxels"), values, keep), maxlen=1)
    odds = np.empty((3, *valid.shape), np.float32)
    for voxels, channels in _corners(np.moveaxis(odds, normal + 1, 1), blocks):
        voxels[...] = channels
    return odds


def inputs(seen: Sequence[Floats], valid: Valid, steps: Sequence[float]) -> tuple[Floats, Floats]:
    """The network's inputs, which leave room for its hidden channels, and which blocks have data.

    `seen` has the brightness, and then two views' log-odds of a boundary and of an object. Each
    takes 8 channels, one for each voxel of a block, and the brightness twice as many. Two more
    channels give the thickness of the slices.
    """
    there = in_blocks(valid[None])
    keep, count = there.max(axis=0), np.maximum(there.sum(axis=0), 1)
    values = np.zeros((INPUTS + HIDDEN, *keep.shape), np.float32)
    maps = values[:_LOG_THICKNESS].reshape(6, 8, *keep.shape)
    for voxels, channels in zip(seen, maps[1:], strict=True):
        in_blocks(voxels[None], channels)
    maps[2:] = (maps[2:] / 3).clip(-2, 2)
    means = (maps[1:] * there).sum(axis=1) / count
    # The unit and sign of the brightness must not matter. So it is replaced by the two odds that a
    # local linear regression predicts from it.
    light, odds = means[:1].clip(-100, 100), np.tanh(means[1:3] + means[3:])
    nearby = blur(np.vstack([light, odds, light * light, light * odds]), keep > 0, _NEARBY, steps)
    slopes = (nearby[4:] - nearby[0] * nearby[1:3]) / (abs(nearby[3] - nearby[0] ** 2) + 0.01)
    maps[:2] = (slopes[:, None] * (maps[1] - nearby[0]) + nearby[1:3, None]).clip(-3, 3)
    maps *= there
    values[_LOG_THICKNESS], values[_IS_THICK] = np.log(steps[0]), steps[0] > THIN
    return values, keep


def activations(layers: list[Layer], values: Floats, keep: Floats) -> Iterator[Floats]:
    """The input of each layer, and then the output of the last."""
    flow = values[:INPUTS]
    for layer, row in zip(layers, row_lengths(keep), strict=True):
        if layer is layers[-2]:  # This layer sees the network's inputs again, beside `flow`.
            values[INPUTS:], flow = flow, values
        yield flow
        flow = layer.apply(flow.reshape(len(flow), -1, row), keep).reshape(-1, *keep.shape)
    yield flow


def row_lengths(keep: Floats) -> list[int]:
    """The length of a row in each layer's view of the blocks.

    The taps above and below a block are one such row away: in the next slice, in the next row of
    the same slice, or in the next but one.
    """
    row, plane = keep.shape[2], keep[0].size
    return [plane, plane, row, plane, 2 * row, plane, plane, plane]


def in_blocks(volumes: Array, out: Floats | None = None) -> Floats:
    """(C, Z, H, W) volumes as 8 C channels of blocks, amid the zeros that the layers need."""
    if out is None:
        depth, height, width = (-(-side // 2) for side in volumes.shape[1:])
        shape = depth + 2 * MARGIN, height + 2 + height % 2, aligned(width + 1)
        out = np.zeros((8 * len(volumes), *shape), np.float32)
    for voxels, channels in _corners(volumes, out):
        channels[...] = voxels
    return out


def _corners(volumes: Array, blocks: Floats) -> list[tuple[Array, Floats]]:
    """For each of a block's 8 corners, views of its voxels and of the channels that hold them."""
    parts = [volumes[:, z::2, y::2, x::2] for z, y, x in np.ndindex(2, 2, 2)]
    return [
        (part, blocks[corner::8, MARGIN:][*map(slice, part.shape)])
        for corner, part in enumerate(parts)
    ]
