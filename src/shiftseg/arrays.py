"""Names for the arrays that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Planes: TypeAlias = NDArray[np.float32]
"""(C, H, W), contiguous. Pixels without data hold finite values that nothing may depend on."""
Valid: TypeAlias = NDArray[np.bool_]
"""(H, W), True where there is data."""
Indices: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.int32]
"""(H, W), 1 to N in raster order of first pixel, 0 where there is no data."""

# glibc returns freed memory to the system, to fault it in again on the next call, until it has seen
# a block this large freed. On a photo those faults take a fifth of a filter's time.
np.empty(30 << 20, np.uint8)


def aligned(size: int) -> Array:
    """Uninitialised float32 values that start on a cache line, where vector stores are fastest."""
    spare = np.empty(size + 15, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size]
