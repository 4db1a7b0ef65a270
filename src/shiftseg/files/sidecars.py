"""Whether the files beside an image call for GDAL, which is slow to import and may be absent.

GDAL then says which of them belong to the image, and what they mean.
"""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_LISTED = 1000  # As in GDAL: listing a huge folder for each of its files would never end.
_READ_BYTES = 1 << 20
# A GIS leaves an .aux.xml file of mere statistics beside any picture that it shows.
_NOTES = rb'<GeoTransform|<GCP |SourceGCPs|<SRS[^>]*>\s*\w|"RPC"|<NoDataValue|NODATA_VALUES'


def listing(path: Path) -> list[str] | None:
    """The names in the image's folder, or None if there are too many or they may not be listed."""
    with suppress(PermissionError), os.scandir(path.parent) as entries:
        names = [entry.name for entry in islice(entries, _MOST_LISTED)]
        return names if len(names) < _MOST_LISTED else None
    return None


def namesakes(path: Path, names: list[str]) -> list[Path]:
    """The other files among `names` that are named after this one."""
    starts = tuple(f"{path.stem.lower()}{mark}" for mark in "._")
    return [path.parent / n for n in names if n.lower().startswith(starts) and n != path.name]


def evident(path: Path, names: list[str] | None) -> list[Path]:
    """The files that, by their name and content, place the image on a map or mark its nodata."""
    suffix = path.suffix.lower()
    worlds = (".wld", f"{suffix[:2]}{suffix[-1:]}w", f"{suffix[:3]}w", f"{suffix}w")
    signs = dict.fromkeys((*worlds, ".rpb", "_rpc.txt", f"{suffix}.msk"), rb"")
    signs |= {".tab": rb"(?i)!table", ".rpc": rb"LINE_OFF", f"{suffix}.aux.xml": _NOTES}
    signs |= dict.fromkeys((".aux", f"{suffix}.aux"), rb"Map_Info")
    if names is None:
        endings = [end.replace(suffix, path.suffix, 1) for end in signs] + [*map(str.upper, signs)]
        names = [path.stem + ending for ending in (*signs, *endings)]
    found = []
    for file in namesakes(path, names):
        sign = signs.get(file.name[len(path.stem) :].lower())
        if sign is not None and os.path.isfile(file):  # noqa: PTH113
            with file.open("rb") as stream:
                found += [file] if re.search(sign, stream.read(_READ_BYTES)) else []
    return found
