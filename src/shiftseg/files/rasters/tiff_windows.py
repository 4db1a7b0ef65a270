"""A window of a TIFF, decoded from only the tiles or strips that it touches."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Window


def read_part(series: Any, pages: Sequence[Any], selection: Window) -> Array:
    """A selection of a tifffile series, whose file may be closed, with the series' own axes."""
    if series.dataoffset is not None:  # It is uncompressed, and may be one strip of gigabytes.
        file = series.parent
        dtype = series.dtype.newbyteorder(file.byteorder)
        mapped = np.memmap(file.filehandle.path, dtype, "r", series.dataoffset, series.shape)
        return np.array(mapped[selection])
    # The first axes count the pages, and the others lie within a page.
    outer = np.cumprod((1, *series.shape)).tolist().index(len(pages))
    wanted = np.asarray(np.arange(len(pages)).reshape(series.shape[:outer])[selection[:outer]])
    rows, columns = (selection[series.axes.index(axis)] for axis in "YX")
    parts = np.stack(
        [_page_window(pages[index], rows, columns) for index in wanted.ravel().tolist()]
    )
    inner = list(zip(series.axes, series.shape, selection, strict=True))[outer:]
    shape = (cut.stop - cut.start if axis in "YX" else length for axis, length, cut in inner)
    rest = (slice(None) if axis in "YX" else cut for axis, _, cut in inner)
    return np.asarray(parts.reshape(*wanted.shape, *shape)[(slice(None),) * outer + tuple(rest)])


def block_shape(page: Any) -> tuple[int, int]:
    """The rows and columns of a page's tiles or strips."""
    is_tiled = page.is_tiled
    return (page.tilelength, page.tilewidth) if is_tiled else (page.rowsperstrip, page.imagewidth)


def _page_window(page: Any, rows: slice, columns: slice) -> Array:
    """A window of one page, as (planes, rows, columns, samples)."""
    keyframe = page.keyframe  # It holds the tags that all pages of a series share.
    planes, _, height, width, samples = keyframe.shaped
    tall, wide = block_shape(keyframe)
    grid = planes, -(-height // tall), -(-width // wide)
    down = range(rows.start // tall, -(-rows.stop // tall))
    across = range(columns.start // wide, -(-columns.stop // wide))
    shape = planes, rows.stop - rows.start, columns.stop - columns.start, samples
    result = np.full(shape, keyframe.nodata, keyframe.dtype)
    tables = {"jpegtables": page.jpegtables, "jpegheader": keyframe.jpegheader}
    # A handle of its own lets threads read side by side.
    with Path(page.parent.filehandle.path).open("rb") as file:
        for plane, row, column in product(range(planes), down, across):
            index = int(np.ravel_multi_index((plane, row, column), grid))
            if not page.databytecounts[index]:
                continue
            file.seek(page.dataoffsets[index])
            block = keyframe.decode(file.read(page.databytecounts[index]), index, **tables)[0][0]
            top, left = row * tall - rows.start, column * wide - columns.start
            part = block[max(0, -top) : shape[1] - top, max(0, -left) : shape[2] - left]
            result[plane, max(0, top) : top + tall, max(0, left) : left + wide] = part
    return result
