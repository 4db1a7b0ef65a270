"""Whether an output on disk is whole, and whether it holds the result that was just made."""

import filecmp
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from shiftseg.disk.paths import explaining
from shiftseg.disk.sidecars import aux_xml
from shiftseg.errors import ShiftsegError, require
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.readers import open_labels
from shiftseg.files.vectors import tables
from shiftseg.files.vectors.drivers import POLYGON_DRIVERS, module_for
from shiftseg.files.writing.record import SUFFIXES_WITHOUT_RECORD


def is_whole(path: Path) -> bool:
    """Whether an output can be read to its end. One that is cut short may still have its record."""
    with suppress(ShiftsegError), explaining(path):
        if path.suffix.lower() in POLYGON_DRIVERS:
            module_for(path).check_whole(path)
        elif path.suffix.lower() not in SUFFIXES_WITHOUT_RECORD:
            stored = open_labels(path)
            for window in stored.header.blocks():
                stored.decode(window)
        return True
    return False


def holds_same(path: Path, fresh: Path) -> bool:
    """Whether `path` holds the result in `fresh`, apart from its record and what users added."""
    with suppress(ShiftsegError), explaining(path):
        if fresh.suffix in (".npy", ".npz"):
            return filecmp.cmp(path, fresh, shallow=False)
        if fresh.suffix == ".csv":
            return tables.agrees(tables.read_columns(path), tables.read_columns(fresh))
        if fresh.suffix in POLYGON_DRIVERS:
            (crs, old), (fresh_crs, new) = map(_layer, (path, fresh))
            return crs == fresh_crs and tables.agrees(old, new)
        return _same_image(path, fresh)
    return False


def _layer(path: Path) -> tuple[str | None, tables.Columns]:
    """A layer's CRS and attributes, with the outlines' lengths, which tell if they are the same."""
    crs, shapes, columns = module_for(path).read_layer(path)
    shapely = require("shapely", "geo")
    return crs, columns | {
        "geometry": shapely.length(shapely.from_wkb(shapes, on_invalid="ignore"))
    }


def _same_image(path: Path, fresh: Path) -> bool:
    if aux_xml(fresh).exists() and not aux_xml(path).exists():
        # Earlier versions wrote no sidecar, so the fresh file is compared without its own.
        fresh = Path(shutil.copyfile(fresh, fresh.with_stem("bare")))
    stored, made = open_labels(path), open_labels(fresh)
    return _declared(stored.header) == _declared(made.header) and all(
        old is new or np.array_equal(np.asarray(old), np.asarray(new), equal_nan=True)
        for window in made.header.blocks()
        for old, new in zip(stored.decode(window), made.decode(window), strict=True)
    )


def _declared(header: Header) -> str:
    """What a header declares, as text, since neither NaN nor a control point equals its copy."""
    layout = header.shape, header.count, header.dtype
    bands = header.nodata, header.band_names, header.band_scaling, header.stores_mask
    return repr((layout, bands, header.georeference, header.pixel_size, header.spacing))
