"""Whether an output on disk is whole, and whether it holds the result that was just made."""

import filecmp
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shiftseg.errors import ShiftsegError
from shiftseg.files import tables, vectors
from shiftseg.files.formats import explaining
from shiftseg.files.header import Header
from shiftseg.files.output import notes_of
from shiftseg.files.reading import open_labels
from shiftseg.files.record import SUFFIXES_WITHOUT_RECORD
from shiftseg.lattice.windows import Window

_WINDOW_SIDE = 1024


def check_whole(path: Path) -> None:
    """Raise an error if a file that still has its record is cut short or damaged."""
    if path.suffix.lower() in vectors.DRIVERS:
        with explaining(path):
            vectors.check_whole(path)
    elif path.suffix.lower() not in SUFFIXES_WITHOUT_RECORD:
        stored = open_labels(path)
        for window in _windows(stored.header):
            stored.decode(window)


def holds_same(path: Path, fresh: Path) -> bool:
    """Whether `path` holds the result in `fresh`, apart from its record and what users added."""
    suffix = path.suffix.lower()
    try:
        with explaining(path):
            if suffix == ".npy":
                return filecmp.cmp(path, fresh, shallow=False)
            if suffix == ".csv":
                return tables.agrees(tables.read_columns(path), tables.read_columns(fresh))
            if suffix in vectors.DRIVERS:
                (crs, table), (fresh_crs, fresh_table) = map(vectors.read_layer, (path, fresh))
                return crs == fresh_crs and tables.agrees(table, fresh_table)
            return _same_image(path, fresh)
    except ShiftsegError:
        return False


def _same_image(path: Path, fresh: Path) -> bool:
    if notes_of(fresh).exists() and not notes_of(path).exists():
        # The file may lack no more than its sidecar, which it gets if it is kept.
        fresh = Path(shutil.copyfile(fresh, fresh.with_stem("bare")))
    stored, made = open_labels(path), open_labels(fresh)
    if _declared(stored.header) != _declared(made.header):
        return False
    for window in _windows(made.header):
        (samples, valid), (made_samples, made_valid) = stored.decode(window), made.decode(window)
        if not np.array_equal(samples, made_samples, equal_nan=True):
            return False
        if not np.array_equal(np.asarray(valid), np.asarray(made_valid)):
            return False
    return True


def _declared(header: Header) -> str:
    """As text, since neither NaN nor a control point is equal to its like."""
    layout = header.height, header.width, header.count, header.dtype
    bands = header.nodata, header.band_names, header.band_scaling
    return repr((layout, bands, header.georeference, header.pixel_size))


def _windows(header: Header) -> Iterator[Window]:
    blocks = header.block if header.windowed else (header.height, header.width)
    rows, columns = (block * max(1, _WINDOW_SIDE // block) for block in blocks)
    return header.windows(rows, columns)
