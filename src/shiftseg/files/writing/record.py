"""The record in an output file, which says which version and parameters made it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import shiftseg
from shiftseg.disk.gdal_names import parse
from shiftseg.errors import OptionError

FORMAT = 1
FILE_OPTIONS = ("mask", "model", "within", "markers")
SUFFIXES_WITHOUT_RECORD = (".npy", ".npz", ".csv", ".shp")


def describe(record: Mapping[str, Any] | None = None) -> str:
    """One line of ASCII JSON: the software, its version, the record's format, and `record`."""
    stamp = {"software": "shiftseg", "version": shiftseg.__version__, "format": FORMAT}
    return json.dumps(stamp | without_folders(record or {}), default=_as_json)


def without_folders(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with each file by its name alone. Outputs must not reveal users' folders."""

    def shown(name: str, value: Any) -> Any:
        if isinstance(value, os.PathLike) or (name in FILE_OPTIONS and isinstance(value, str)):
            return parse(Path(value)).as_path.name
        return without_folders(value) if isinstance(value, Mapping) else value

    return {name: shown(name, value) for name, value in options.items()}


def _as_json(value: Any) -> Any:
    """Convert what `json` cannot write: a path in a list, or NumPy's number or row of numbers."""
    if isinstance(value, os.PathLike):
        return parse(Path(value)).as_path.name
    if hasattr(value, "tolist") and value.ndim <= 1:
        return value.tolist()
    raise OptionError(
        f"settings may hold numbers, text, paths and lists, not this {type(value).__name__}: "
        "leave it out"
    )
