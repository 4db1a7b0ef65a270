"""A `Step` holds the constants and scales with which the functions of `window` are run."""

import math
from functools import lru_cache

import numpy as np

from shiftseg.filters.window import BALL, DEEP, EPANECHNIKOV, LIKELIHOOD, PIXEL, Geometry, Taps
from shiftseg.plan import Plan


class Step:
    def __init__(
        self,
        plan: Plan,
        kernel: int,
        moves_position: bool,
        moves_color: bool = True,
        paired: bool = False,
        decay: float = 0.5,
        log_clutter: float = 0.0,
    ) -> None:
        """A Gaussian is exp(-decay × d²) at d bandwidths. `log_clutter` is paper B's ln λ.

        With `paired`, two pixels on the grid share the weight that they give each other.
        """
        self.kernel, self.moves_position, self.paired = kernel, moves_position, paired
        self.constants = {
            "KERNEL": kernel,
            "MOVES_POSITION": moves_position,
            "MOVES_COLOR": moves_color,
            "OFF_GRID": moves_position or kernel == LIKELIHOOD,
        }
        # Past these bounds nothing changes any more, and the squares would leave float32.
        spatial = max(plan.spatial_bandwidth, 1e-3)
        color = min(max(plan.plane_bandwidth, 1e-9), 1e9)
        scales = (  # `window` names these, from PIXEL to WIDE.
            (color / spatial) ** 2,
            color**2 * (1 + 1e-6),  # A reference at exactly one bandwidth must count.
            decay / math.log(2) / color**2,
            (min(plan.tol, 1e6) * color) ** 2,
            log_clutter / math.log(2),
            *(min(size, max(1, 1e3 * spatial)) ** 2 for size in (1, *plan.steps)[-3:]),
        )
        self.scales = tuple(map(np.float32, scales))


@lru_cache(4)
def taps(kernel: int, paired: bool, geometry: Geometry, scales: tuple[np.float32, ...]) -> Taps:
    """List a window's pixels. With `paired`, list only those after its middle, right to left."""
    _, stride, slices, rows, columns, _, height, _ = geometry
    radii = np.array([slices, rows, columns])
    offsets = np.indices(2 * radii + 1).reshape(3, -1).T - radii
    if paired:  # In this order, a pixel's sums do not depend on which lane it is in.
        offsets = offsets[: len(offsets) // 2 : -1]
        offsets = offsets[np.argsort(-offsets[:, 2], kind="stable")]
    lengths = (offsets**2 @ scales[DEEP:] * scales[PIXEL]).astype(np.float32)
    table = np.column_stack([offsets, lengths]).astype(np.float32)
    # Epanechnikov's kernel gives the window's corners no weight, so they are left out.
    inside = (lengths <= scales[BALL]) | (kernel != EPANECHNIKOV)
    offsets = offsets[inside]
    starts = np.searchsorted(offsets[:, 0], np.arange(-slices, slices + 2))
    return offsets @ ((height + rows) * stride, stride, 1), table[inside], starts
