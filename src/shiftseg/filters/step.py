"""A `Step` holds the constants and scales with which the functions of `window` are run."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from shiftseg.filters.window import EPANECHNIKOV, LIKELIHOOD, Geometry, Scales, Taps


@dataclass(frozen=True)
class Step:
    kernel: int
    spatial_bandwidth: float
    range_bandwidth: float
    tol: float
    spacing: tuple[float, ...]
    """For each axis, the distance between neighbours in the unit of `spatial_bandwidth`."""
    moves_position: bool
    moves_color: bool = True
    decay: float = 0.5
    """A Gaussian weight is exp(-decay × d²), where d is the distance in bandwidths."""
    log_clutter: float = 0.0
    """Paper B's ln λ."""

    def constants(self, channels: int) -> dict[str, int]:
        return {
            "NDIM": len(self.spacing),
            "CHANNELS": channels,
            "KERNEL": self.kernel,
            "MOVES_POSITION": self.moves_position,
            "MOVES_COLOR": self.moves_color,
            "OFF_GRID": self.moves_position or self.kernel == LIKELIHOOD,
        }

    @cached_property
    def scales(self) -> Scales:
        # Past these bounds nothing changes any more, and the squares would leave float32.
        spatial = max(self.spatial_bandwidth, 1e-3)
        color = min(max(self.range_bandwidth, 1e-9), 1e9)
        scales = (
            (color / spatial) ** 2,
            color**2 * (1 + 1e-6),  # A reference at exactly one bandwidth must count.
            self.decay / math.log(2) / color**2,
            (min(self.tol, 1e6) * color) ** 2,
            self.log_clutter / math.log(2),
            *(min(size, max(1, 1e3 * spatial)) ** 2 for size in (1, *self.spacing)[-3:]),
        )
        return tuple(map(np.float32, scales))

    @lru_cache(4)  # noqa: B019
    def taps(self, geometry: Geometry, paired: bool) -> Taps:
        """With `paired`, only those that come after the window's middle, from right to left."""
        _, stride, slices, rows, columns, _, height = geometry
        pixel, ball = self.scales[:2]
        radii = np.array([slices, rows, columns])
        offsets = np.indices(2 * radii + 1).reshape(3, -1).T - radii
        if paired:  # In this order, a pixel's sums do not depend on which lane it is in.
            offsets = offsets[: len(offsets) // 2 : -1]
            offsets = offsets[np.argsort(-offsets[:, 2], kind="stable")]
        table = np.column_stack([offsets, offsets**2 @ self.scales[5:] * pixel]).astype(np.float32)
        inside = (table[:, 3] <= ball) | (self.kernel != EPANECHNIKOV)  # It skips the corners.
        offsets = offsets[inside]
        starts = np.searchsorted(offsets[:, 0], np.arange(-slices, slices + 2))
        return offsets @ ((height + rows) * stride, stride, 1), table[inside], starts
