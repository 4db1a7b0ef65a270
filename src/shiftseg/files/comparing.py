"""Whether an output on disk is whole, and whether it holds the result that was just made."""

import filecmp
import shutil
from pathlib import Path

import numpy as np

from shiftseg.errors import ShiftsegError
from shiftseg.files import tables
from shiftseg.files.formats import POLYGON_DRIVERS, explaining, module_for
from shiftseg.files.header import Header
from shiftseg.files.reading import open_labels
from shiftseg.files.record import SUFFIXES_WITHOUT_RECORD
from shiftseg.files.sidecars import aux_xml


def check_whole(path: Path) -> None:
    """Raise an error if an output is cut short or damaged, which its record would not show."""
    if path.suffix.lower() in POLYGON_DRIVERS:
        with explaining(path):
            module_for(path).check_whole(path)
    elif path.suffix.lower() not in SUFFIXES_WITHOUT_RECORD:
        stored = open_labels(path)
        for window in stored.header.blocks():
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
            if suffix in POLYGON_DRIVERS:
                (crs, old), (fresh_crs, new) = map(module_for(path).read_layer, (path, fresh))
                return crs == fresh_crs and tables.agrees(old, new)
            return _same_image(path, fresh)
    except ShiftsegError:
        return False


def _same_image(path: Path, fresh: Path) -> bool:
    if aux_xml(fresh).exists() and not aux_xml(path).exists():
        # Earlier versions wrote no sidecar, and a file that is kept gets it. So compare without it.
        fresh = Path(shutil.copyfile(fresh, fresh.with_stem("bare")))
    stored, made = open_labels(path), open_labels(fresh)
    if _declared(stored.header) != _declared(made.header):
        return False
    for window in made.header.blocks():
        (samples, valid), (made_samples, made_valid) = stored.decode(window), made.decode(window)
        if not np.array_equal(samples, made_samples, equal_nan=True):
            return False
        if not np.array_equal(np.asarray(valid), np.asarray(made_valid)):
            return False
    return True


def _declared(header: Header) -> str:
    """What a header declares, as text, since neither NaN nor a control point equals its copy."""
    layout = header.height, header.width, header.count, header.dtype
    bands = header.nodata, header.band_names, header.band_scaling
    return repr((layout, bands, header.georeference, header.pixel_size))
