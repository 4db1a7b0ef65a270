"""NIfTI volumes, through nibabel."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.errors import ImageError, require
from shiftseg.files.metadata import units
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.header import MICROMETER, RECORD_START, Axis, Header, Orientation
from shiftseg.files.metadata.stored_axes import Layout, Naming
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.lattice.windows import Window

nibabel = require("nibabel", "nifti")

_AXES = "xyztccc"
# NIfTI's own name for each unit that it has.
_OWN_UNITS = {units.spelled(own): own for own in ("meter", "mm", "micron", "sec", "msec", "usec")}
_ALIGNED = 2  # The code of an affine that leads to no particular space.
_LONGEST_SIDE = 2**15 - 1  # A longer one takes NIfTI-2.


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the volume. Its values are scaled as the file says, as viewers show them."""
    file = nibabel.load(path)
    stored, about = file.dataobj, file.header
    if stored.dtype.kind not in "biuf":
        raise ImageError(f"{path} holds no real numbers, but {stored.dtype}: save one channel")
    is_packed = path.suffix.lower() == ".gz"
    end = stored.offset + math.prod(stored.shape) * stored.dtype.itemsize
    if not is_packed and path.stat().st_size < end:
        raise EOFError("the last pixels are missing")
    length, time = map(units.spelled, about.get_xyzt_units())
    # The sizes are float32, whose shortest text is the number that was meant.
    steps = (float(str(step)) for step in about.get_zooms())
    dimensions = [*map(Dimension, _AXES, file.shape, steps, (*[length] * 3, time, "", "", ""))]
    dtype = np.asarray(stored[(slice(0, 1),) * file.ndim]).dtype
    header = scan_header(path, naming, dimensions, dtype, partial(_read, path.absolute()))
    header = calibrated(header, header.calibration, is_ours=RECORD_START in str(about.extensions))
    axes = naming.layout(path, file.shape, _AXES[: file.ndim]).axes[:3]
    return replace(header, windowed=not is_packed, orientation=_orientation(about, axes, length))


def _orientation(about: Any, axes: str, unit: str) -> Orientation:
    """The file's orientation. `axes` may differ from xyz, the order in which we write."""
    columns = [*map(axes.index, "xyz"), 3] if set(axes) == set("xyz") else [0, 1, 2, 3]
    unset = np.diag([*about["pixdim"][1:4], 1])  # An unset form still holds the voxel's size.
    forms = about.get_qform(coded=True), about.get_sform(coded=True)
    ordered = [((form if code else unset)[:, columns], code) for form, code in forms]
    return Orientation(about.get_best_affine()[:, columns], unit, ordered, has_z="z" in axes)


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    return "".join(each.get_content().decode() for each in nibabel.load(path).header.extensions)


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, a plane at a time."""
    has_z = "z" in header.axes or bool(header.orientation and header.orientation.has_z)
    order = "xyzt"[: 4 if "t" in header.axes or header.count > 1 else 2 + has_z]
    layout = header.stored_as(order)
    about = (nibabel.Nifti2Header if max(layout.shape) > _LONGEST_SIDE else nibabel.Nifti1Header)()
    about.set_data_shape(layout.shape)
    about.set_data_dtype(header.dtype)
    _set_geometry(about, header, layout)
    about.set_intent("label" if header.holds_labels else "none")
    about.extensions.append(nibabel.nifti1.Nifti1Extension("comment", record.encode()))
    # nibabel's own writer takes the whole array. The file's first axis runs fastest.
    with nibabel.openers.ImageOpener(path, "wb") as file:
        about.write_to(file)
        nibabel.volumeutils.seek_tell(file, about.get_data_offset(), write0=True)
        for band in range(header.count):
            for window in header.windows(side, header.width):
                file.write(header.decode(window)[0][..., band].tobytes())


def _set_geometry(about: Any, header: Header, layout: Layout) -> None:
    orientation = header.orientation or _from_spacing(header)
    qform, sform = orientation.forms
    about.set_qform(*qform)
    about.set_sform(*sform)
    time = header.axis("t")
    if header.frame_interval and time.unit not in _OWN_UNITS:
        time = Axis("t", header.frame_interval, "second")
    if "t" in layout.axes:
        about["pixdim"][4] = time.step
    about.set_xyzt_units(_OWN_UNITS.get(orientation.unit), _OWN_UNITS.get(time.unit))


def _from_spacing(header: Header) -> Orientation:
    """An orientation made from the spacing alone. It has a unit only if all axes have one."""
    steps, unit = [header.axis(letter).step for letter in "xyz"], ""
    if header.pixel_size and (header.slice_size or "z" not in header.axes):
        unit = own if (own := header.axis("x").unit) in _OWN_UNITS else MICROMETER
        microns = *header.pixel_size[::-1], header.slice_size or units.microns(unit)
        steps = [size / units.microns(unit) for size in microns]
    affine = np.diag([*steps, 1])
    return Orientation(affine, unit, [(affine, _ALIGNED)] * 2)


def _read(path: Path, selection: Window) -> Any:
    return nibabel.load(path, mmap=False).dataobj[selection]
