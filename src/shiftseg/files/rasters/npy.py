"""NumPy's .npy files."""

import math
import operator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.array_files import mapped
from shiftseg.errors import ImageError
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.lattice.windows import Window

_WINDOW_BYTES = 64 << 20


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the array under the same rules as one in memory."""
    array = _unless_pickled(path)
    layout = naming.layout(path, array.shape)
    return Header.of_stored(layout, array.dtype, partial(read_window, path.absolute())).as_array()


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, by windows of this side. The record has no place."""
    layout = header.stored_as()
    create(path, layout.shape, header.dtype)
    # Each row of a window is written by itself, so windows are made as wide as memory allows.
    across = max(1, _WINDOW_BYTES // (side * side * header.count * header.dtype.itemsize))
    # For the same reason, if the last stored axis is i, t or z, a window covers all of it.
    depths = [
        n if axis == layout.axes[-1] else 1
        for axis, n in zip(header.stack_axes, header.stack_shape, strict=True)
    ]
    rows = max(1, side // math.prod(depths))
    for window in header.windows(*depths, rows, side * across):
        write_window(path, layout.as_stored(header.decode(window)[0]), layout.selection(window))


def read_record(path: Path) -> str:
    return ""


def create(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Create an empty array's file, for `write_window` to fill."""
    np.lib.format.open_memmap(path, "w+", dtype, shape)


def write_window(path: Path, part: Array, window: Window) -> None:
    """Write with plain calls, since through a memory map a full disk would kill the process."""
    stored = mapped(path)
    part = np.ascontiguousarray(part, stored.dtype)
    start = stored.offset + sum(a.start * b for a, b in zip(window, stored.strides, strict=False))
    # From the last axis that the window cuts onward, the part is contiguous in the file.
    cut = max(np.flatnonzero(np.not_equal(part.shape, stored.shape)), default=0)
    with path.open("r+b") as file:
        for place in np.ndindex(part.shape[:cut]):
            file.seek(start + sum(map(operator.mul, place, stored.strides)))
            file.write(part[place].data)


def _unless_pickled(path: Path) -> Any:
    try:
        return mapped(path)
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        raise ImageError(
            f"{path} holds pickled Python objects, which are never loaded as they can run code: "
            "save the array alone (of Cellpose's _seg.npy, its 'masks') with numpy.save"
        ) from error


def read_window(path: Path, window: Window) -> Array:
    return np.array(_unless_pickled(path)[window])
