"""A window of a TIFF, decoded from only the tiles or strips that it touches."""

from itertools import product
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Window


def read_window(series: Any, window: Window) -> Array:
    """Part of a tifffile series, with its own axes. `window` cuts those named Y and X."""
    cuts = dict(zip("YX", window, strict=True))
    if series.dataoffset is not None:  # It is uncompressed, and may be one strip of gigabytes.
        file = series.parent
        dtype = series.dtype.newbyteorder(file.byteorder)
        mapped = np.memmap(file.filehandle.path, dtype, "r", series.dataoffset, series.shape)
        return np.array(mapped[tuple(cuts.get(axis, slice(None)) for axis in series.axes)])
    shape = [
        cuts[axis].stop - cuts[axis].start if axis in cuts else length
        for axis, length in zip(series.axes, series.shape, strict=True)
    ]
    return np.stack([_page_window(page, *window) for page in series.pages]).reshape(shape)


def block_shape(page: Any) -> tuple[int, int]:
    """The rows and columns of a page's tiles or strips."""
    is_tiled = page.is_tiled
    return (page.tilelength, page.tilewidth) if is_tiled else (page.rowsperstrip, page.imagewidth)


def _page_window(page: Any, rows: slice, columns: slice) -> Array:
    layout = page.keyframe
    planes, _, height, width, samples = layout.shaped
    tall, wide = block_shape(layout)
    grid = planes, -(-height // tall), -(-width // wide)
    down = range(rows.start // tall, -(-rows.stop // tall))
    across = range(columns.start // wide, -(-columns.stop // wide))
    shape = planes, rows.stop - rows.start, columns.stop - columns.start, samples
    result = np.full(shape, layout.nodata, layout.dtype)
    handle = page.parent.filehandle
    was_closed = handle.closed  # tifffile keeps an OME-TIFF's other files closed.
    handle.open()
    for plane, row, column in product(range(planes), down, across):
        index = int(np.ravel_multi_index((plane, row, column), grid))
        if not page.databytecounts[index]:
            continue
        handle.seek(page.dataoffsets[index])
        data = handle.read(page.databytecounts[index])
        tables = {"jpegtables": page.jpegtables, "jpegheader": layout.jpegheader}
        block = layout.decode(data, index, **tables)[0][0]
        top, left = row * tall - rows.start, column * wide - columns.start
        part = block[max(0, -top) : shape[1] - top, max(0, -left) : shape[2] - left]
        result[plane, max(0, top) : top + tall, max(0, left) : left + wide] = part
    if was_closed:
        handle.close()
    return result
