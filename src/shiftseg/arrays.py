"""Names for the arrays that pass between layers, and a few helpers that any layer may use."""

from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Planes: TypeAlias = NDArray[np.float32]
"""(C, H, W) or (C, Z, H, W), contiguous. Pixels without data hold any finite values."""
Valid: TypeAlias = NDArray[np.bool_]
"""(H, W) or (Z, H, W), True where there is data."""
Indices: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.int32]
"""(H, W) or (Z, H, W): 1 to N in raster order of first pixel, 0 where there is no data."""


def in_one_block(xp: Any, *sizes: int) -> list[Array]:
    """Uninitialised float32 arrays of these sizes, cut from one allocation by NumPy or CuPy.

    glibc keeps up to twice its largest freed block for reuse. Separate arrays would go back to the
    system after each call, and on a photo their page faults would take up to a third of the time.
    """
    if 4 * sum(sizes) >= 32 << 20:  # glibc keeps no block of 32 MiB or more, so it is split.
        return [xp.empty(size, np.float32) for size in sizes]
    block = xp.empty(sum(sizes), np.float32)
    return [block[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]


def aligned(size: int) -> Array:
    """Uninitialised float32 values that start on a cache line, where vector stores are fastest."""
    spare = np.empty(size + 15, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size]


def logistic(log_odds: Floats) -> Floats:
    """Turn log-odds into probabilities. It uses `tanh`, which cannot overflow as `exp` can."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * log_odds))
