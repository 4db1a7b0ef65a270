"""Reading ground truth: label images, BSDS500's MATLAB files and Weizmann's painted pictures."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.paths import explaining
from shiftseg.errors import FileError, ImageError, require
from shiftseg.files.rasters.formats import format_of
from shiftseg.files.reading.readers import labels_in, open_labels, read_image

_RED, _GREEN, _BLUE = range(3)


def read_segmentations(path: Path) -> list[Array]:
    """Return the label images in a file, masked where the file declares no data."""
    if path.suffix.lower() == ".mat":
        return _read_matlab(path)
    with explaining(path):
        if kind := _lossy_encoding(path):
            raise ImageError(
                f"{path} is encoded as {kind}, which blurs labels into new ones: "
                "export the labels again as a PNG or a lossless TIFF"
            )
    image = open_labels(path).read()
    if "i" in image.header.axes:
        raise ImageError(
            f"{path} holds unrelated planes, which reuse labels: score a file for each"
        )
    labels = labels_in(image, declared_nodata=True)
    if image.samples.dtype.kind == "f":  # Its gaps were read as 0, and would pass for a background.
        np.ma.getdata(labels)[np.ma.getmask(labels) & image.samples.any(axis=-1)] = -1
    return [labels]


def read_painted_object(paths: Sequence[Path]) -> Array:
    """Return what at least two people painted red, as the Weizmann benchmark defines the object."""
    pictures = [np.atleast_3d(read_image(path).pixels) for path in paths]
    folder = paths[0].parent
    if len({picture.shape[:2] for picture in pictures}) > 1:
        raise ImageError(f"the pictures in {folder} differ in size")

    def agreed(paint: int, absent: int) -> Array:
        """Where two or more pictures have one channel at its fullest and another at 0."""
        painted = [
            (picture[..., paint] == 255) & (picture[..., absent] == 0)
            for picture in pictures
            if picture.shape[2] >= 3
        ]
        return np.asarray(np.sum(painted, axis=0) >= 2)

    if agreed(paint=_BLUE, absent=_RED).any():
        raise ImageError(f"{folder} has a second object, in blue: use the single-object set, 1obj")
    red = agreed(paint=_RED, absent=_GREEN)
    if not red.any():
        raise ImageError(f"in {folder}, no pixel was painted red by two people")
    return red


def _lossy_encoding(path: Path) -> str | None:
    """The name of the file's encoding if that is lossy, going by its content."""
    match (row := format_of(path)) and row.name:
        case "Jpeg" | "Avif" as kind:
            return kind.upper()
        case "WebP":
            with path.open("rb") as file:
                file.seek(12)  # Chunks follow the RIFF header. "VP8 " is the lossy kind.
                while (chunk := file.read(8)) and not chunk.startswith(b"VP8 "):
                    size = int.from_bytes(chunk[4:], "little")
                    file.seek(size + size % 2, os.SEEK_CUR)
            return "lossy WebP" if chunk else None
        case "Tiff":
            from tifffile import COMPRESSION, TiffFile

            with TiffFile(path) as tiff:
                if tiff.pages.first.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
                    return "JPEG"
    return None


def _read_matlab(path: Path) -> list[Array]:
    io = require("scipy.io", "eval")
    try:
        with path.open("rb") as file:
            content = io.loadmat(file)
    except Exception as error:  # SciPy raises many types of error for a damaged file.
        raise FileError(f"cannot read {path} as a MATLAB file up to version 7: {error}") from error
    try:
        if "segs" in content:
            found = [np.asarray(labels) for labels in content["segs"].flat]
        else:
            found = [person["Segmentation"].item() for person in content["groundTruth"].flat]
    except (KeyError, IndexError, ValueError):
        found = []
    if not found:
        raise FileError(
            f"{path} is not laid out as in BSDS500: it needs a cell array 'segs', or a cell array "
            "'groundTruth' of structs with the field 'Segmentation'"
        )
    return found
