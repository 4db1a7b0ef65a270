"""NIfTI volumes, through nibabel."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.header import MICROMETER, Axis, Decoded, Header, Orientation
from shiftseg.files.metadata.layout import Layout, Naming
from shiftseg.lattice.windows import Window

nibabel = require("nibabel", "nifti")

_AXES = "xyztccc"
_UNITS = {
    "meter": "meter",
    "mm": "millimeter",
    "micron": MICROMETER,
    "sec": "second",
    "msec": "millisecond",
    "usec": "microsecond",
}
_OWN_UNITS = {name: own for own, name in _UNITS.items()}
_ALIGNED = 2  # The code of an affine that leads to no particular space.
_LONGEST_SIDE = 2**15 - 1  # A longer one takes NIfTI-2.


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the volume. Its values are scaled as the file says, as viewers show them."""
    file = nibabel.load(path)
    stored, about = file.dataobj, file.header
    if stored.dtype.kind not in "biuf":
        raise ImageError(f"{path} holds no real numbers, but {stored.dtype}: save one channel")
    is_packed = path.suffix.lower() == ".gz"
    if not is_packed and path.stat().st_size < stored.offset + _bytes(stored):
        raise EOFError("the last pixels are missing")
    layout = naming.layout(path, file.shape, _AXES[: file.ndim])
    code = int(about["sform_code"] or about["qform_code"])
    header = Header(
        decode=partial(_decode, path.absolute(), layout),
        **layout.fields,
        dtype=np.asarray(stored[(slice(0, 1),) * file.ndim]).dtype,
        scene=True,
        microscopy=True,
        windowed=not is_packed,
        orientation=Orientation(tuple(map(tuple, file.affine.tolist())), code, layout.axes[:3]),
    )
    length, time = (_UNITS.get(unit, "") for unit in about.get_xyzt_units())
    # The sizes are float32, whose shortest text is the number that was meant.
    steps = (float(str(step)) for step in about.get_zooms())
    axes = map(Axis, layout.axes, steps, (length, length, length, time))
    return calibrated(header, axes)


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    return "".join(each.get_content().decode() for each in nibabel.load(path).header.extensions)


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, a plane at a time."""
    order = "xyzt"[: 4 if "t" in header.axes or header.count > 1 else 2 + ("z" in header.axes)]
    layout = header.stored_as(order)
    about = (nibabel.Nifti2Header if max(layout.shape) > _LONGEST_SIDE else nibabel.Nifti1Header)()
    about.set_data_shape(layout.shape)
    about.set_data_dtype(header.dtype)
    _place(about, header, layout)
    about.set_intent("label" if header.holds_labels else "none")
    about.extensions.append(nibabel.nifti1.Nifti1Extension("comment", record.encode()))
    # nibabel's own writer takes the whole array. The file's first axis runs fastest.
    with nibabel.openers.ImageOpener(path, "wb") as file:
        about.write_to(file)
        nibabel.volumeutils.seek_tell(file, about.get_data_offset(), write0=True)
        for band in range(header.count):
            for window in header.windows(side, header.width):
                file.write(header.decode(window)[0][..., band].tobytes())


def _place(about: Any, header: Header, layout: Layout) -> None:
    *space, time = map(header.axis, "xyzt")
    affine, code = np.diag([*(axis.step for axis in space), 1]), _ALIGNED
    if header.orientation:
        affine, code = np.array(header.orientation.affine), header.orientation.code or code
    about.set_qform(affine, code)
    about.set_sform(affine, code)
    if "t" in layout.axes:
        about["pixdim"][4] = time.step
    about.set_xyzt_units(_OWN_UNITS.get(space[0].unit), _OWN_UNITS.get(time.unit))


def _bytes(stored: Any) -> int:
    return int(math.prod(stored.shape) * stored.dtype.itemsize)


def _decode(path: Path, layout: Layout, window: Window) -> Decoded:
    stored = nibabel.load(path, mmap=False).dataobj[layout.selection(window)]
    return np.require(layout.as_samples(stored), requirements=["C", "W"]), None
