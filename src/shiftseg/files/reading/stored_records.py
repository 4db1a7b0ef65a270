"""Finding the record of what made an output: inside the file, or attached to it."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from shiftseg.disk.digests import file_digest
from shiftseg.disk.paths import explaining, suffix_of
from shiftseg.errors import ShiftsegError
from shiftseg.files.metadata.header import RECORD_START
from shiftseg.files.rasters.formats import WRITTEN
from shiftseg.files.vectors.drivers import POLYGON_DRIVERS, module_for

_ATTRIBUTE = "user.shiftseg"


def attach_record(path: Path, record: str) -> None:
    """Put a record in a file's extended attributes, if it has them, without changing its bytes.

    That record holds only for as long as those bytes stay the same.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, f"{file_digest(path)} {record}".encode())


def read_record(path: Path) -> dict[str, Any]:
    """The record that is attached to a file or else stored in it. Empty if none can be read."""
    with suppress(ShiftsegError), explaining(path):
        text = _attached(path) or _stored(path)
        if text.startswith(RECORD_START):
            return dict(json.loads(text))
    return {}


def _stored(path: Path) -> str:
    suffix = suffix_of(path)
    if suffix in POLYGON_DRIVERS:
        return str(module_for(path).read_record(path))
    return WRITTEN[suffix].module.read_record(path) if suffix in WRITTEN else ""


def _attached(path: Path) -> str:
    if sys.platform == "linux":
        with suppress(OSError):
            digest, _, record = os.getxattr(path, _ATTRIBUTE).decode().partition(" ")
            return record if digest == file_digest(path) else ""
    return ""
