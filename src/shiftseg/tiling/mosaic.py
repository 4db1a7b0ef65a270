"""Reading any window of an image that is kept in parts."""

from collections.abc import Callable, Iterable

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Grid, Window, shape_of, within


def pasted(window: Window, parts: Iterable[tuple[Window, Array]]) -> Array:
    """Put a window together from arrays, each with its own window. What none covers is 0."""
    out = None
    for place, part in parts:
        if out is None:
            out = np.zeros((*shape_of(window), *part.shape[len(window) :]), part.dtype)
        out[within(place, window)] = part[within(window, place)]
    assert out is not None
    return out


def read_window(grid: Grid, load: Callable[[int], Array], window: Window) -> Array:
    """Put a window together from the cores that `load` gives for the tiles' indices."""
    return pasted(window, ((grid.tiles[index].core, load(index)) for index in grid.meeting(window)))
