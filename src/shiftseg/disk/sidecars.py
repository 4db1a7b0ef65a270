"""The files that GDAL, a GIS and SQLite keep beside another file.

When reading, we look for them to learn whether an image needs GDAL, which is slow to import and may
be absent. GDAL then says which belong to the image. When replacing a file, we remove its old ones.
"""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

# These follow a file's whole name: statistics, overviews, masks, attribute tables and journals.
_ATTACHED = (
    *(".aux.xml", ".aux", ".ovr", ".OVR", ".msk", ".MSK", ".vat.dbf", ".vat.cpg"),
    *("-wal", "-shm", "-journal"),
)
_RASTERS = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".webp")
# Files with these suffixes never use a world file.
_NO_RASTERS = (".csv", ".fgb", ".geojson", ".gpkg", ".json", ".prj", ".qml", ".tab", ".txt")
_MOST_LISTED = 1000  # As in GDAL: listing a huge folder once for each image takes too long.
_READ_BYTES = 1 << 20
# An .aux.xml file counts only if it holds one of these, as a GIS also leaves mere statistics there.
_DECLARATIONS = rb'<GeoTransform|<GCP |SourceGCPs|<SRS[^>]*>\s*\w|"RPC"|<NoDataValue|NODATA_VALUES'


def aux_xml(path: Path) -> Path:
    """Where GDAL puts what a format has no place for, such as a PNG's place on the map."""
    return Path(f"{path}.aux.xml")


def listing(path: Path) -> list[str] | None:
    """The names in the image's folder, or None if there are too many or they may not be listed."""
    with suppress(PermissionError), os.scandir(path.parent) as entries:
        names = [entry.name for entry in islice(entries, _MOST_LISTED)]
        return names if len(names) < _MOST_LISTED else None
    return None


def namesakes(path: Path, names: list[str]) -> list[Path]:
    """The other files among `names` that begin with the stem of this one."""
    starts = tuple(f"{path.stem.lower()}{mark}" for mark in "._")
    return [path.parent / n for n in names if n.lower().startswith(starts) and n != path.name]


def declaring(path: Path, names: list[str] | None) -> list[Path]:
    """The sidecars that place an image on a map or mark its nodata. `names` is its `listing`."""
    # For each ending after the stem, a pattern that such a sidecar holds.
    patterns = dict.fromkeys([*_placing_endings(path), f"{path.suffix}.msk"], rb"")
    patterns |= {".tab": rb"(?i)!table", ".rpc": rb"LINE_OFF"}
    patterns |= dict.fromkeys((".aux", f"{path.suffix}.aux"), rb"Map_Info")
    patterns[f"{path.suffix}.aux.xml"] = _DECLARATIONS
    found = _beside(path, patterns) if names is None else namesakes(path, names)
    patterns = {ending.lower(): pattern for ending, pattern in patterns.items()}
    endings = {file: file.name[len(path.stem) :].lower() for file in sorted(found)}
    return [
        file for file, end in endings.items() if end in patterns and _holds(file, patterns[end])
    ]


def owner_of(path: Path) -> Path:
    """The file that a sidecar belongs to: a.tif for a.tif.ovr. Any other file owns itself."""
    for ending in _ATTACHED:
        if path.name.endswith(ending) and path.name != ending:
            return owner_of(path.with_name(path.name.removesuffix(ending)))
    return path


def remove_attached(path: Path) -> None:
    """Remove the sidecars that extend the file's whole name, such as a.tif.ovr, and their own."""
    for ending in _ATTACHED:
        sidecar = path.with_name(path.name + ending)
        with suppress(OSError):
            sidecar.unlink()
            remove_attached(sidecar)


def remove_namesakes(path: Path) -> None:
    """Remove sidecars that share a raster's stem, such as a.tfw, if no other file may use them."""
    if path.suffix.lower() not in _RASTERS:
        return
    # Other programs use these two suffixes too. A sidecar has a signature, and names its raster.
    names_raster = rb"(?s)\A(EHFA_HEADER_TAG|!table).*" + re.escape(os.fsencode(path.name))
    for sidecar in _beside(path, (".aux", ".tab")):
        with suppress(OSError):
            if _holds(sidecar, names_raster):
                sidecar.unlink()
    if stale := _beside(path, _placing_endings(path)):
        not_images = {*_NO_RASTERS, *(sidecar.suffix.lower() for sidecar in stale)}
        for other in path.parent.glob(f"{glob.escape(path.stem)}.*"):
            if other.stem == path.stem and other != path and other.suffix.lower() not in not_images:
                stale -= _beside(other, _placing_endings(other))
        for sidecar in stale:
            sidecar.unlink(missing_ok=True)


def _placing_endings(path: Path) -> list[str]:
    """The endings of the world files and RPCs from which GDAL would put a raster on the map."""
    suffix = path.suffix.lower()
    worlds = f"{suffix[:2]}{suffix[-1:]}w", f"{suffix[:3]}w", f"{suffix}w", ".wld"
    return [*worlds, ".rpb", "_rpc.txt"]


def _beside(path: Path, endings: Iterable[str]) -> set[Path]:
    """The files with this stem and one of these endings, in lower or upper case."""
    names = (path.stem + case for end in endings for case in (end, end.lower(), end.upper()))
    return set(filter(os.path.isfile, map(path.with_name, names)))


def _holds(path: Path, pattern: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(pattern, file.read(_READ_BYTES)))
