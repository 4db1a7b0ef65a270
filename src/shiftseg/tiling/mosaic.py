"""Reading any window of an image that is kept as tiles."""

from collections.abc import Callable

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Grid, Window, shape_of, within


def read_window(grid: Grid, load: Callable[[int], Array], window: Window) -> Array:
    """Put a window together from the cores that `load` gives for the tiles' indices."""
    out = None
    for index in grid.meeting(window):
        core = grid.tiles[index].core
        part = load(index)[within(window, core)]
        if out is None:
            out = np.empty((*shape_of(window), *part.shape[len(window) :]), part.dtype)
        out[within(core, window)] = part
    assert out is not None
    return out
