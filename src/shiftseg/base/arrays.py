"""Names for the arrays that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Planes: TypeAlias = NDArray[np.float32]
"""(C, H, W), contiguous. Pixels without data hold finite values that nothing may depend on."""
Valid: TypeAlias = NDArray[np.bool_]
"""(H, W), True where there is data."""
Labels: TypeAlias = NDArray[np.int32]
"""(H, W), 1 to N in raster order of first pixel, 0 where there is no data."""
