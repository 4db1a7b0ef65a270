"""Hidden folders for unfinished files, which are removed however the process ends."""

import os
import platform
import secrets
import shutil
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The process id follows this, so that a later run on this machine can tell who left a folder.
_PREFIX = f".shiftseg-partial-{zlib.crc32(platform.node().encode()):08x}-"
# Only the owner may enter. The mode is not 0o700, as in `tempfile`, because Windows then drops the
# parent's access list, and the finished outputs would stay closed to everyone else.
_MODE = 0o740
_REMOVAL_TRIES = 5
_folders: set[Path] = set()

scratch_lock = threading.RLock()
"""Hold this around a call that may create a scratch folder, so that an exit leaves none behind."""


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, removed after the block or by `abandon_scratch`."""
    with scratch_lock:
        folder = parent.absolute() / f"{_PREFIX}{os.getpid()}-{secrets.token_hex(6)}"
        folder.mkdir(_MODE)
        _folders.add(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with scratch_lock:
            _folders.discard(folder)


def abandon_scratch() -> None:
    """Remove every scratch folder just before an exit, while other threads may still write."""
    scratch_lock.acquire()  # It is never released, so that no other thread makes a new folder.
    for folder in _folders:
        renamed = Path(f"{folder}-abandoned")  # Running tasks cannot add files under this name.
        with suppress(OSError):  # Windows may refuse, and a second Ctrl-C finds it renamed.
            folder.rename(renamed)
        for each in [renamed, folder] * _REMOVAL_TRIES:  # A file being created may still appear.
            shutil.rmtree(each, ignore_errors=True)


def remove_leftovers(parent: Path) -> None:
    """Remove the scratch folders of runs that were killed outright."""
    if os.name != "posix":  # Only there does signal 0 just ask whether a process exists.
        return
    for leftover in parent.glob(f"{_PREFIX}*"):
        try:
            os.kill(int(leftover.name.removeprefix(_PREFIX).partition("-")[0]), 0)
        except ProcessLookupError:
            shutil.rmtree(leftover, ignore_errors=True)
        except (PermissionError, ValueError):
            continue
