"""DICOM images, and the slices of one series as a volume, through pydicom.

Only pixels and their geometry are read, so no output can hold anything about the patient.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.paths import explaining
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.header import Header, Orientation
from shiftseg.files.metadata.stored_axes import UNKNOWN, Naming
from shiftseg.files.rasters import cut_short
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.lattice.windows import Window
from shiftseg.limits import check_shape

pydicom = require("pydicom", "medical")

_UNIT = "millimeter"
_EVEN = 0.1  # A slice may lie this share of a step away from an evenly spaced one.
_END_OF_FRAMES = b"\xfe\xff\xdd\xe0"  # The tag that follows the last compressed frame.
_MOST_PADDING = 1 << 16
# pydicom's own decoders for these need further packages, some of them under the GPL.
_CODECS = dict.fromkeys(pydicom.uid.JPEGLSTransferSyntaxes, "jpegls") | dict.fromkeys(
    (pydicom.uid.JPEGLossless, pydicom.uid.JPEGLosslessSV1, pydicom.uid.JPEGExtended12Bit), "jpeg8"
)


class _Frame(NamedTuple):
    path: Path
    number: int
    slope: float
    intercept: float


def read_header(path: Path, naming: Naming) -> Header:
    return read_slices([path], naming)


def is_one_volume(paths: Sequence[Path]) -> bool:
    """Whether the files are parallel slices of one series. A damaged file is passed over."""
    tags, kinds = ["SeriesInstanceUID", "ImageOrientationPatient"], set()
    for path in paths:
        with suppress(ImageError), explaining(path):
            about = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=tags)
            kinds.add((about.SeriesInstanceUID, *np.round(_numbers([about], tags[1]), 2)))
    return len(kinds) == 1 and len(kinds.pop()) > 1  # An orientation must follow the series' ID.


def read_slices(paths: Sequence[Path], naming: Naming) -> Header:
    """Describe the files' frames, sorted by position. Values get their slope and intercept."""
    files = sorted(map(_tags, paths), key=lambda about: int(about.get("InstanceNumber") or 0))
    first = files[0]
    if len({(each.get("SeriesInstanceUID"), each.Rows, each.Columns) for each in files}) > 1:
        raise ImageError(f"{paths[0]} and the files with it are of several series: part them")
    described = [pair for about in files for pair in _frames(about)]
    groups = described[0][1]
    pixel_size = _numbers(groups, "PixelSpacing") or _numbers(groups, "ImagerPixelSpacing")
    down, across = pixel_size or (0, 0)
    order, between, orientation = _placed(paths[0], [each for _, each in described], across, down)
    frames = [described[index][0] for index in order]
    check_shape((first.Rows, first.Columns, 1))
    with explaining(frames[0].path):
        sample = _stored(frames[0])
    is_rescaled = any((frame.slope, frame.intercept) != (1, 0) for frame in frames)
    dtype = np.dtype(np.float32) if is_rescaled else sample.dtype
    dimensions = [
        between._replace(length=len(frames)),
        Dimension("y", first.Rows, down, _UNIT),
        Dimension("x", first.Columns, across, _UNIT),
        Dimension("c", sample.shape[2]),
    ]
    read = partial(_read, frames, dtype)
    header = scan_header(paths[0], naming, dimensions, dtype, read, is_color=True)
    return replace(
        header,
        block=header.shape[-2:],
        orientation=orientation,
        of_patient=True,
        files=tuple(dict.fromkeys(frame.path for frame in frames)),
    )


def _tags(path: Path) -> Any:
    with explaining(path):
        about = pydicom.dcmread(path.absolute(), stop_before_pixels=True)
        if "Rows" not in about:
            raise ImageError(f"{path} is a DICOM file without an image, or is cut short")
        if about.file_meta.TransferSyntaxUID.is_encapsulated:  # Some codecs would invent the rest.
            cut_short.check_ending(path, _END_OF_FRAMES, _MOST_PADDING)
        return about


def _frames(about: Any) -> list[tuple[_Frame, list[Any]]]:
    """Each frame of a file, with the sets of tags that describe it: its own come first."""
    frames, shared = [], about.get("SharedFunctionalGroupsSequence", [])
    for number in range(int(about.get("NumberOfFrames") or 1)):
        own = about.get("PerFrameFunctionalGroupsSequence", [])[number : number + 1]
        nested = (tag.value for holder in (*own, *shared) for tag in holder if tag.VR == "SQ")
        groups = [*(group for each in nested for group in each), about]
        (slope,) = _numbers(groups, "RescaleSlope") or [1]
        (intercept,) = _numbers(groups, "RescaleIntercept") or [0]
        frames.append((_Frame(Path(about.filename), number, slope, intercept), groups))
    return frames


def _numbers(groups: Sequence[Any], name: str) -> list[float]:
    """The numbers of a tag, from the first of the groups that has it."""
    for group in groups:
        if group.get(name) not in (None, ""):
            return [float(each) for each in np.atleast_1d(group.get(name))]
    return []


def _placed(
    path: Path, frames: list[list[Any]], across: float, down: float
) -> tuple[Sequence[int], Dimension, Orientation | None]:
    """The order of the frames, the axis along which they lie, and their place in the scanner."""
    places = [_numbers(groups, "ImagePositionPatient") for groups in frames]
    cosines, as_given = _numbers(frames[0], "ImageOrientationPatient"), range(len(frames))
    (apart,) = _numbers(frames[0], "SpacingBetweenSlices") or [0]
    if not (cosines and all(places) and len({*map(tuple, places)}) == len(frames)):
        if interval := _numbers(frames[0], "FrameTime"):
            return as_given, Dimension("t", 0, interval[0], "millisecond"), None
        is_volume = apart and not any(places)
        return as_given, Dimension("z" if is_volume else UNKNOWN, 0, abs(apart), _UNIT), None
    rows, columns = np.reshape(cosines, (2, 3))
    normal = np.cross(rows, columns)
    order = np.argsort(places @ normal)
    corners = np.array(places)[order]
    step = (corners[-1] - corners[0]) / (len(frames) - 1) if places[1:] else normal * (apart or 1)
    even = corners[0] + np.outer(as_given, step)
    if np.abs(corners - even).max() > _EVEN * np.linalg.norm(step):
        raise ImageError(f"the slices of {path.parent} are unevenly spaced: some may be missing")
    steps = rows * (across or 1), columns * (down or 1), step
    orientation = Orientation.in_body("LPS", steps, corners[0], _UNIT * bool(across))
    return order.tolist(), Dimension("z", 0, float(step @ normal), _UNIT), orientation


def _read(frames: Sequence[_Frame], dtype: np.dtype[Any], selection: Window) -> Array:
    planes = []
    for frame in frames[selection[0]]:
        with explaining(frame.path):
            plane = _stored(frame)[selection[1:]]
        if (frame.slope, frame.intercept) != (1, 0):
            plane = plane * frame.slope + frame.intercept
        planes.append(plane.astype(dtype))
    return np.stack(planes)


def _stored(frame: _Frame) -> Array:
    """A frame as (H, W, C), in grey or RGB."""
    about = pydicom.dcmread(frame.path, defer_size=_MOST_PADDING)  # Long pixel data stays on disk.
    syntax, count = about.file_meta.TransferSyntaxUID, int(about.get("NumberOfFrames") or 1)
    if codec := _CODECS.get(syntax):
        packed = pydicom.encaps.get_frame(about.PixelData, frame.number, number_of_frames=count)
        pixels = getattr(imagecodecs, f"{codec}_decode")(packed)
        spare = 8 * pixels.itemsize - about.BitsStored
        if about.PixelRepresentation:  # The values are signed, and the codecs return no sign.
            pixels = (pixels << spare).view(f"i{pixels.itemsize}") >> spare
    else:
        pixels = pydicom.pixels.pixel_array(frame.path if count > 1 else about, index=frame.number)
    if about.PhotometricInterpretation == "PALETTE COLOR":
        pixels = pydicom.pixels.apply_color_lut(pixels, about)
    return np.atleast_3d(pixels)
