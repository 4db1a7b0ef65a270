"""The note in an output file that says which version and parameters made it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shiftseg import __version__

FORMAT = 1
_SOFTWARE = "shiftseg"


def describe(record: Mapping[str, Any] | None = None) -> str:
    """One line of ASCII JSON: the software, its version, the note's format, and `record`."""
    stamp = {"software": _SOFTWARE, "version": __version__, "format": FORMAT}
    return json.dumps(stamp | dict(record or {}))


def read_record(path: Path) -> dict[str, Any]:
    """The note in a TIFF, PNG or Zarr file, or an empty one if shiftseg left none."""
    from shiftseg.files import formats, photos, tiffs

    with formats.explaining(path):
        if path.is_dir():
            from shiftseg.files import zarrs

            text = zarrs.read_description(path)
        else:
            text = (photos if path.suffix.lower() == ".png" else tiffs).read_description(path)
        return dict(json.loads(text)) if text.startswith(f'{{"software": "{_SOFTWARE}"') else {}
