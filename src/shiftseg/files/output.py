"""Outputs that appear whole or not at all, and never in place of an input."""

import json
import os
import platform
import shutil
import tempfile
import threading
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from shiftseg.base.errors import FileError, OptionError, ShiftsegError

StrPath = str | os.PathLike[str]

# Followed by the process id, so that a later run on this machine can tell who left a folder.
_PREFIX = f".shiftseg-partial-{zlib.crc32(platform.node().encode()):08x}-"
_REMOVAL_TRIES = 5
_scratch: set[Path] = set()
_scratch_lock = threading.RLock()
_group: ContextVar[ExitStack | None] = ContextVar("group", default=None)


def check_suffix(path: StrPath, known: Collection[str], what: str) -> str:
    """Return the lower-case suffix of `path`, which must be one of `known`."""
    suffix = Path(path).suffix.lower()
    if suffix not in known:
        raise OptionError(f"cannot write {what} to {path}: end its name with {', '.join(known)}")
    return suffix


def check_outputs(
    paths: Iterable[StrPath], *, inputs: Iterable[StrPath] = (), overwrite: bool = False
) -> None:
    """Refuse, before any work, outputs that could not be written or would destroy something."""
    protected = {_identity(path) for path in inputs} - {None}
    targets: set[Path] = set()
    for path in paths:
        target = Path(os.path.realpath(path))
        if target in targets:
            raise FileError(f"two outputs would be written to {path}: give each its own name")
        targets.add(target)
        if not _identity(target):
            continue
        if _identity(target) in protected:
            raise FileError(f"{path} is an input, and is never replaced: name another output")
        if not (target.is_file() or _is_our_zarr(target)):
            raise FileError(f"{path} is a folder or a device: name a file to write")
        if not overwrite:
            raise FileError(f"{path} exists: pass --overwrite to replace it")
    for folder in {target.parent for target in targets}:
        if not _identity(folder):
            raise FileError(f"the folder {folder} does not exist: create it, or name another")
        # Only trying tells: permission bits know nothing of read-only mounts and quotas.
        with _explaining(folder), scratch_folder(folder):
            _remove_leftovers(folder)


def make_folder(folder: StrPath) -> None:
    """Create a folder for outputs, with its parents, unless it exists."""
    with _explaining(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path with the suffix of `path`, and move it there if the block succeeds."""
    with ExitStack() as staging:
        yield staging.enter_context(_staged(path))
        if group := _group.get():
            group.enter_context(staging.pop_all())


@contextmanager
def together() -> Iterator[None]:
    """Hold back the files written in the block until all are whole. The last one appears first."""
    with ExitStack() as group:
        token = _group.set(group)
        try:
            yield
        finally:
            _group.reset(token)


@contextmanager
def _staged(path: StrPath) -> Iterator[Path]:
    target = Path(os.path.realpath(path))
    with _explaining(path), scratch_folder(target.parent) as folder:
        scratch = folder / f"partial{Path(path).suffix.lower()}"
        yield scratch
        if _is_our_zarr(target):  # A folder cannot be moved onto one that holds something.
            target.replace(folder / "replaced")
        scratch.replace(target)
        # A GIS would go on showing the overviews and statistics that it kept of an older file.
        for cache in (".ovr", ".aux.xml"):
            with suppress(OSError):
                Path(f"{target}{cache}").unlink()
        # GDAL puts what the format has no place for, such as a rare CRS, beside the file.
        with suppress(FileNotFoundError):
            Path(f"{scratch}.aux.xml").replace(f"{target}.aux.xml")


@contextmanager
def scratch_folder(parent: StrPath) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, removed after the block or by `abandon_scratch`."""
    with _scratch_lock:
        folder = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-", dir=parent))
        _scratch.add(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with _scratch_lock:
            _scratch.discard(folder)


def abandon_scratch() -> None:
    """Remove every scratch folder of a process that is about to exit, its threads still running."""
    _scratch_lock.acquire()  # Never released, so that no other thread makes a new one.
    for folder in _scratch:
        for _ in range(_REMOVAL_TRIES):  # A task may add a file while the folder is emptied.
            shutil.rmtree(folder, ignore_errors=True)


def while_not_abandoned() -> AbstractContextManager[object]:
    """Keep `abandon_scratch` waiting during the block, and never begin the block after it."""
    return _scratch_lock


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def _is_our_zarr(path: Path) -> bool:
    """Any other store may hold more than an image, and so is never replaced."""
    try:
        about = json.loads((path / "zarr.json").read_bytes())
        return about["node_type"] == "array" and "shiftseg" in about["attributes"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _remove_leftovers(folder: Path) -> None:
    """Remove the scratch folders of runs that were killed outright."""
    if os.name != "posix":  # Elsewhere, signal 0 is no harmless question.
        return
    for leftover in folder.glob(f"{_PREFIX}*"):
        try:
            os.kill(int(leftover.name.removeprefix(_PREFIX).partition("-")[0]), 0)
        except ProcessLookupError:
            shutil.rmtree(leftover, ignore_errors=True)
        except (PermissionError, ValueError):
            continue


@contextmanager
def _explaining(path: StrPath) -> Iterator[None]:
    try:
        yield
    except ShiftsegError:
        raise
    except OSError as error:
        raise FileError(
            f"cannot write to {path} ({error.strerror or error}): "
            "choose a writable folder with enough free space"
        ) from error


def _identity(path: StrPath) -> tuple[int, int] | None:
    """What every name and link of one file has in common; None if there is no such file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
