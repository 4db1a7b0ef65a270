"""Any window of an image that is kept as tiles."""

from collections.abc import Callable

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Grid, Window, shape_of, within


def read_window(grid: Grid, load: Callable[[int], Array], window: Window) -> Array:
    """`load` gives the core of a tile, by its place in the grid."""
    out = None
    for place in grid.meeting(window):
        core = grid.tiles[place].core
        part = load(place)[within(window, core)]
        if part.shape[:2] == shape_of(window):
            return part
        if out is None:
            out = np.empty((*shape_of(window), *part.shape[2:]), part.dtype)
        out[within(core, window)] = part
    assert out is not None
    return out
