"""A window of a TIFF, decoded from only the tiles or strips that it touches."""

from itertools import product
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Window


def read_window(series: Any, window: Window) -> Array:
    """Part of a tifffile series, with its own axes. `window` cuts those named Y and X."""
    cuts = dict(zip("YX", window, strict=True))
    if series.dataoffset is not None:  # Uncompressed, and perhaps one strip of gigabytes.
        file = series.parent
        dtype = series.dtype.newbyteorder(file.byteorder)
        mapped = np.memmap(file.filehandle.path, dtype, "r", series.dataoffset, series.shape)
        return np.array(mapped[tuple(cuts.get(axis, slice(None)) for axis in series.axes)])
    shape = [
        cuts[axis].stop - cuts[axis].start if axis in cuts else length
        for axis, length in zip(series.axes, series.shape, strict=True)
    ]
    return np.stack([_page_window(page, *window) for page in series.pages]).reshape(shape)


def _page_window(page: Any, rows: slice, columns: slice) -> Array:
    key = page.keyframe
    planes, _, height, width, samples = key.shaped
    tall, wide = (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, width)
    grid = planes, -(-height // tall), -(-width // wide)
    down = range(rows.start // tall, -(-rows.stop // tall))
    across = range(columns.start // wide, -(-columns.stop // wide))
    shape = planes, rows.stop - rows.start, columns.stop - columns.start, samples
    result = np.full(shape, key.nodata, key.dtype)
    handle = page.parent.filehandle
    was_closed = handle.closed  # A multi-file OME-TIFF's other files are.
    handle.open()
    for plane, row, column in product(range(planes), down, across):
        index = int(np.ravel_multi_index((plane, row, column), grid))
        if not page.databytecounts[index]:
            continue
        handle.seek(page.dataoffsets[index])
        data = handle.read(page.databytecounts[index])
        block = key.decode(data, index, jpegtables=page.jpegtables, jpegheader=key.jpegheader)[0][0]
        top, left = row * tall - rows.start, column * wide - columns.start
        part = block[max(0, -top) : shape[1] - top, max(0, -left) : shape[2] - left]
        result[plane, max(0, top) : top + tall, max(0, left) : left + wide] = part
    if was_closed:
        handle.close()
    return result
