"""Changing a GeoPackage that exists. It may hold other layers, and a GIS may have it open."""

import sqlite3
from contextlib import closing
from pathlib import Path

from shiftseg.errors import FileError
from shiftseg.files.vectors.drivers import LAYER

_WAIT_SECONDS = 5
_GDALS_OWN = ("gpkg_", "rtree_")  # The names of GDAL's indexes and catalogues begin with these.


def update(draft: Path, target: Path) -> bool:
    """Put the layer of `draft` into `target`. Return False if `target` is to be replaced whole.

    GDAL may leave a file half changed, so it changes only a copy. SQLite then writes that back in
    one transaction, which every program that has the file open sees whole.
    """
    if draft.suffix != ".gpkg":
        return False
    from shiftseg.files.vectors import gdal_layers

    try:
        with closing(_connect(target)) as live:
            # Other programs' edits must wait, or they would be lost.
            live.execute("BEGIN IMMEDIATE")
            if others := _tables(target) - _tables(draft):
                for name in (name for name in others if name.casefold() == LAYER):
                    raise FileError(
                        f"{target} has a layer '{name}', which a GeoPackage cannot tell from "
                        f"'{LAYER}': rename that layer, or name another file"
                    )
                merged = draft.with_stem("merged")
                _copy(target, merged)
                gdal_layers.check_whole(merged, gdal_layers.copy_layer(draft, merged))
                # pyogrio starts a new file in place of one that it cannot open.
                if any(not name.startswith(_GDALS_OWN) for name in others - _tables(merged)):
                    raise FileError(f"{target} is a database but no GeoPackage: name another file")
                draft = merged
            live.rollback()
            _copy(draft, target)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return False
        _refuse_if_locked(error.sqlite_errorcode, target)
        if error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT:
            raise FileError(f"{target} is damaged: delete it, or name another file") from error
        raise OSError(str(error)) from error
    return True


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, _WAIT_SECONDS, isolation_level=None)


def _tables(path: Path) -> set[str]:
    with closing(_connect(path)) as database:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        return {name for (name,) in database.execute(query)}


def _copy(source: Path, target: Path) -> None:
    with closing(_connect(source)) as reader, closing(_connect(target)) as writer:
        # Left alone, Python would wait for a lock for ever.
        reader.backup(writer, progress=lambda status, *_: _refuse_if_locked(status, target))


def _refuse_if_locked(status: int, path: Path) -> None:
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise FileError(f"{path} is locked: save your edits and close it in other programs")
