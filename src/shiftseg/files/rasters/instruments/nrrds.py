"""NRRD, as 3D Slicer and ITK save it, through pynrrd."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.errors import require
from shiftseg.files.metadata import units
from shiftseg.files.metadata.header import Header, Orientation
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.lattice.windows import Window

nrrd = require("nrrd", "medical")

# These kinds of axis count as x, y and z.
_IN_SPACE = ("domain", "space", "???", "none")


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the array, which is decoded whole. Its pixels may be in a file beside it."""
    about = nrrd.read_header(str(path))
    shape = about["sizes"].tolist()
    steps, kinds = np.full(len(shape), np.nan), ["domain"] * len(shape)
    if "space directions" in about:  # An axis that has no direction is one of bands.
        steps = np.linalg.norm(about["space directions"], axis=1)
        kinds = ["list" if np.isnan(step) else "domain" for step in steps]
    steps = np.where(np.isnan(steps), about.get("spacings", np.nan), steps)
    length = units.spelled(about.get("space units", [""])[0])
    space, dimensions = iter("xyzt"), []
    for axis, kind in enumerate(about.get("kinds", kinds)):
        letter = next(space, "i") if kind in _IN_SPACE else "t" if kind == "time" else "c"
        unit = units.spelled(about["units"][axis]) if "units" in about else ""
        dimensions.append(Dimension(letter, shape[axis], abs(float(steps[axis])), unit or length))
    dtype, read = nrrd.reader._determine_datatype(about), partial(_read, path.absolute())
    is_color = any(kind.startswith("RGB") for kind in about.get("kinds", ()))
    header = scan_header(path, naming, dimensions, dtype, read, is_color=is_color)
    beside = tuple(path.parent / about[key] for key in ("data file", "datafile") if key in about)
    orientation = None if naming.axes else _orientation(about, length)
    return replace(header, windowed=False, files=beside, orientation=orientation)


def _orientation(about: Any, unit: str) -> Orientation | None:
    """The orientation, if the space is anatomical, such as left-posterior-superior or RAS."""
    name = about.get("space", "").upper()
    initials = "".join(word[:1] for word in name.split("-")) if "-" in name else name
    directions = [row for row in about.get("space directions", ()) if not np.isnan(row).any()]
    if initials not in ("RAS", "LAS", "LPS") or len(directions) != 3:
        return None
    return Orientation.in_body(initials, directions, about.get("space origin", (0, 0, 0)), unit)


def _read(path: Path, selection: Window) -> Any:
    return nrrd.read(str(path))[0][selection]
