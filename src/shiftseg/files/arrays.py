"""NumPy's .npy files."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError
from shiftseg.files.header import RGB, Decoded, Header
from shiftseg.image.axes import arranged, axes_of
from shiftseg.lattice.windows import Window

_WINDOW_BYTES = 64 << 20


def read_header(path: Path, channel_axis: int | None) -> Header:
    """Describe the array under the same rules as one in memory."""
    array = _mapped(path, channel_axis)
    height, width, count = array.shape
    return Header(
        decode=partial(read_window, path.absolute(), channel_axis),
        height=height,
        width=width,
        count=count,
        dtype=array.dtype,
        color_bands=RGB if count in (3, 4) else (),
        alpha="maybe" if count == 4 else "no",
        windowed=True,
    )


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, by windows of this side. The record has no place."""
    bands = (header.count,) * (header.count > 1)
    create(path, (header.height, header.width, *bands), header.dtype)
    # Each row of a window is written by itself, so windows are made as wide as memory allows.
    across = max(1, _WINDOW_BYTES // (side * side * header.count * header.dtype.itemsize))
    for window in header.windows(side, side * across):
        write_window(path, header.decode(window)[0], window)


def create(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Create an empty array's file, for `write_window` to fill."""
    np.lib.format.open_memmap(path, "w+", dtype, shape)


def write_window(path: Path, samples: Array, window: Window) -> None:
    """Write with plain calls, since through a memory map a full disk would kill the process."""
    stored = np.load(path, mmap_mode="r")
    rows = np.ascontiguousarray(samples, stored.dtype).reshape(len(samples), -1)
    start = (
        stored.offset + window[0].start * stored.strides[0] + window[1].start * stored.strides[1]
    )
    with path.open("r+b") as file:
        for place, row in enumerate(rows):
            file.seek(start + place * stored.strides[0])
            file.write(row.data)


def _mapped(path: Path, channel_axis: int | None) -> Any:
    try:
        array = np.load(path, mmap_mode="r")
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        raise ImageError(
            f"{path} holds pickled Python objects, which are never loaded as they can run code: "
            "save the array alone (of Cellpose's _seg.npy, its 'masks') with numpy.save"
        ) from error
    try:
        return arranged(array, axes_of(array.shape, None, channel_axis))
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from None


def read_window(path: Path, channel_axis: int | None, window: Window) -> Decoded:
    return np.array(_mapped(path, channel_axis)[window]), None
