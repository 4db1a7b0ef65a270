"""Planes at another size."""

import numpy as np

from shiftseg.arrays import Array, Floats, Planes
from shiftseg.lattice.windows import Shape
from shiftseg.runtime.compiling import kernel


def resized(planes: Planes, zoom: tuple[float, float], shape: Shape) -> Planes:
    """Zoom (C, H, W) planes about their top left corner, and crop the result to `shape`.

    Each pixel is a mean with triangular weights: that interpolates linearly when enlarging, and
    leaves no aliasing when reducing.
    """
    for factor, length in zip(zoom, shape, strict=True):  # Each pass mixes rows, and transposes.
        reach = max(1 / factor, 1)
        centres = (np.arange(length)[:, None] + 0.5) / factor - 0.5
        rows = np.ceil(centres - reach).astype(np.intp) + np.arange(int(2 * reach) + 1)
        weights = (1 - abs(rows - centres) / reach).clip(0)
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        out = np.zeros((len(planes), length, planes.shape[2]), np.float32)
        _mix_rows(np.ascontiguousarray(planes), rows.clip(0, planes.shape[1] - 1), weights, out)
        planes = out.swapaxes(1, 2)
    return np.ascontiguousarray(planes)


@kernel
def _mix_rows(planes: Planes, rows: Array, weights: Floats, out: Planes) -> None:
    for channel in range(len(planes)):
        for y in range(len(rows)):
            line = out[channel, y]
            for tap in range(rows.shape[1]):
                source, weight = planes[channel, rows[y, tap]], weights[y, tap]
                for x in range(len(line)):
                    line[x] += weight * source[x]
