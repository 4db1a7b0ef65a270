"""The files that GDAL, a GIS and SQLite keep beside another, and that go stale with it."""

import glob
import os
from contextlib import suppress
from pathlib import Path

# After the whole name: statistics, overviews, masks, attribute tables and SQLite's journals.
_ENDINGS = (
    *(".aux.xml", ".aux", ".ovr", ".OVR", ".msk", ".MSK", ".vat.dbf", ".vat.cpg"),
    *("-wal", "-shm", "-journal"),
)
_RASTERS = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".webp")
_NO_RASTERS = (".csv", ".fgb", ".geojson", ".gpkg", ".json", ".prj", ".qml", ".tab", ".txt")
# Other programs use these suffixes too. The sidecars begin in this way, and name their raster.
_SIGNATURES = {".aux": b"EHFA_HEADER_TAG", ".tab": b"!table"}
_BYTES_BEFORE_NAME = 1 << 16


def owner_of(path: Path) -> Path:
    """The file whose sidecar `path` is by its whole name, or else `path` itself."""
    for ending in _ENDINGS:
        if path.name.endswith(ending) and path.name != ending:
            return owner_of(path.with_name(path.name.removesuffix(ending)))
    return path


def remove_sidecars(path: Path) -> None:
    """Remove those that bear the file's whole name, and theirs in turn."""
    for ending in _ENDINGS:
        sidecar = path.with_name(path.name + ending)
        with suppress(OSError):
            sidecar.unlink()
            remove_sidecars(sidecar)


def remove_sidecars_by_stem(path: Path) -> None:
    """Remove a raster's world files and the like, but none that another file may be using."""
    if path.suffix.lower() not in _RASTERS:
        return
    for suffix, signature in _SIGNATURES.items():
        for sidecar in _in_either_case(path, [suffix]):
            with suppress(OSError):
                with sidecar.open("rb") as file:
                    start = file.read(_BYTES_BEFORE_NAME)
                if start.startswith(signature) and bytes(Path(path.name)) in start:
                    sidecar.unlink()
    if placing := _placing_files(path):
        no_users = {*_NO_RASTERS, *(sidecar.suffix.lower() for sidecar in placing)}
        for other in path.parent.glob(f"{glob.escape(path.stem)}.*"):
            if other.stem == path.stem and other != path and other.suffix.lower() not in no_users:
                placing -= _placing_files(other)
        for sidecar in placing:
            sidecar.unlink(missing_ok=True)


def _placing_files(path: Path) -> set[Path]:
    """The world files and RPCs from which GDAL would put this raster on the map."""
    suffix = path.suffix.lower()
    worlds = [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"]
    return _in_either_case(path, [*worlds, ".rpb", "_rpc.txt"])


def _in_either_case(path: Path, endings: list[str]) -> set[Path]:
    names = (path.stem + case for ending in endings for case in (ending, ending.upper()))
    return {sidecar for sidecar in map(path.with_name, names) if os.path.isfile(sidecar)}  # noqa: PTH113
