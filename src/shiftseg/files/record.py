"""The note in an output file that says which version and parameters made it."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import shiftseg
from shiftseg.errors import ShiftsegError
from shiftseg.files.digests import file_digest
from shiftseg.files.gdal_names import parse

FORMAT = 1
FILE_OPTIONS = ("mask", "model")
SUFFIXES_WITHOUT_RECORD = (".npy", ".csv")

_SOFTWARE = "shiftseg"
_ATTRIBUTE = "user.shiftseg"


def describe(record: Mapping[str, Any] | None = None) -> str:
    """One line of ASCII JSON: the software, its version, the note's format, and `record`."""
    stamp = {"software": _SOFTWARE, "version": shiftseg.__version__, "format": FORMAT}
    return json.dumps(stamp | without_folders(record or {}))


def without_folders(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with each file by its name alone. Users' folders stay out of what travels."""

    def shown(name: str, value: Any) -> Any:
        if isinstance(value, os.PathLike) or (name in FILE_OPTIONS and isinstance(value, str)):
            return parse(Path(value)).as_path.name
        return without_folders(value) if isinstance(value, Mapping) else value

    return {name: shown(name, value) for name, value in options.items()}


def attach_record(path: Path, description: str) -> None:
    """Note how a file was made without changing its bytes, if its file system has attributes.

    The note holds only for as long as those bytes stay the same.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, f"{file_digest(path)} {description}".encode())


def read_record(path: Path) -> dict[str, Any]:
    """The note that is attached to an output or else in it. Empty if shiftseg left none."""
    from shiftseg.files import formats

    with formats.explaining(path):
        text = _attached(path) or _description(path)
        return dict(json.loads(text)) if text.startswith(f'{{"software": "{_SOFTWARE}"') else {}


def _attached(path: Path) -> str:
    if sys.platform == "linux":
        with suppress(OSError):
            digest, _, description = os.getxattr(path, _ATTRIBUTE).decode().partition(" ")
            return description if digest == file_digest(path) else ""
    return ""


def _description(path: Path) -> str:
    match path.suffix.lower():
        case ".zarr":
            from shiftseg.files import zarrs

            return zarrs.read_description(path)
        case ".tif" | ".tiff":
            from shiftseg.files import tiffs

            return tiffs.read_description(path)
        case ".png":
            from shiftseg.files import photos

            return photos.read_description(path)
        case ".jpg" | ".jpeg" | ".webp":
            from PIL import ExifTags, JpegImagePlugin, WebPImagePlugin

            # Not PIL.Image.open, which has a size limit of its own.
            is_webp = path.suffix.lower() == ".webp"
            opened = WebPImagePlugin.WebPImageFile if is_webp else JpegImagePlugin.JpegImageFile
            with opened(path) as picture:
                return str(picture.getexif().get(ExifTags.Base.ImageDescription, ""))
        case ".gpkg" | ".fgb" | ".geojson" | ".json":
            from shiftseg.files import vectors

            return vectors.read_description(path)
    return ""


def has_record(path: Path) -> bool:
    """Whether shiftseg wrote this file."""
    try:
        return bool(read_record(path))
    except ShiftsegError:
        return False
