"""Outputs that appear whole or not at all, and never in place of an input."""

import json
import os
import platform
import secrets
import shutil
import sys
import threading
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from shiftseg.errors import FileError, OptionError, ShiftsegError
from shiftseg.files.stale_sidecars import owner_of, remove_sidecars, remove_sidecars_by_stem

StrPath = str | os.PathLike[str]
Update = Callable[[Path, Path], bool]
"""Puts a draft into the file that exists, or returns False to have that file replaced whole."""

LONGEST_NAME = 255

# Followed by the process id, so that a later run on this machine can tell who left a folder.
_PREFIX = f".shiftseg-partial-{zlib.crc32(platform.node().encode()):08x}-"
# Only the owner may enter. For exactly 0o700, as from `tempfile`, Windows would drop the parent's
# access list, and the outputs would keep the owner's alone when they are moved out.
_SCRATCH_MODE = 0o740
_ACCESS_LIST = "system.posix_acl_access"
_REMOVAL_TRIES = 5
_scratch: set[Path] = set()
_scratch_lock = threading.RLock()
_group: ContextVar["Drafts | None"] = ContextVar("group", default=None)
_found_free: ContextVar[Collection[Path]] = ContextVar("found_free", default=())


def check_suffix(path: StrPath, known: Collection[str], what: str) -> str:
    """Return the lower-case suffix of `path`, which must be one of `known`."""
    suffix = Path(path).suffix.lower()
    if suffix not in known:
        raise OptionError(f"cannot write {what} to {path}: end its name with {', '.join(known)}")
    return suffix


def name_length(name: str) -> int:
    """In the unit of `LONGEST_NAME`: bytes on Linux, and characters elsewhere."""
    return len(os.fsencode(name) if sys.platform == "linux" else name)


def check_outputs(
    paths: Collection[StrPath], *, inputs: Collection[StrPath] = (), overwrite: bool = False
) -> None:
    """Refuse, before any work, outputs that could not be written or would destroy something.

    Without `overwrite`, `replacing` goes on to refuse a file that takes one of the names meanwhile.
    """
    check_inputs_spared(paths, inputs)
    targets: set[Path] = set()
    for path in paths:
        target = _resolved(path)
        if target in targets:
            raise FileError(f"two outputs would be written to {path}: give each its own name")
        targets.add(target)
        if name_length(target.name) > LONGEST_NAME:
            raise FileError(f"the name of {path} is too long for a file: choose a shorter one")
        if not _identity(target):
            continue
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
    _found_free.set(() if overwrite else targets)


def check_inputs_spared(paths: Iterable[StrPath], inputs: Collection[StrPath]) -> None:
    """Refuse an output that is an input under any name, or has one among its sidecars."""
    protected = {_identity(path) for path in inputs} - {None}
    sidecars = {
        _resolved(owner): each for each in inputs if (owner := owner_of(Path(each))) != Path(each)
    }
    for path in paths:
        if _identity(path) in protected:
            raise FileError(f"{path} is an input, and is never replaced: name another output")
        if sidecars and (sidecar := sidecars.get(_resolved(path))):
            raise FileError(f"{sidecar} is an input, and would go with {path}: name another output")


def make_folder(folder: StrPath) -> None:
    """Create a folder for outputs, with its parents, unless it exists."""
    if os.path.isfile(folder):  # noqa: PTH113
        raise FileError(f"cannot write to {folder}, which is a file: name a folder")
    with _explaining(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)


class _Draft(NamedTuple):
    path: Path
    scratch: Path
    update: Update | None


class Drafts:
    """Files that are whole, and wait in scratch folders for their places."""

    def __init__(self) -> None:
        self.folders = ExitStack()
        self.waiting: dict[Path, _Draft] = {}

    def scratch_of(self, path: StrPath) -> Path:
        """Where the file that was written for `path` waits."""
        return self.waiting[_resolved(path)].scratch

    def discard(self, path: StrPath) -> None:
        """Leave what is at `path` as it is, but give it the draft's sidecar if it has none."""
        target = _resolved(path)
        sidecar = notes_of(self.waiting.pop(target).scratch)
        if sidecar.exists() and not notes_of(target).exists():
            sidecar.replace(notes_of(target))


@contextmanager
def replacing(path: StrPath, update: Update | None = None) -> Iterator[Path]:
    """Yield a scratch path with the suffix of `path`, and move it there if the block succeeds."""
    target = _resolved(path)
    with ExitStack() as alone:
        drafts = _group.get() or alone.enter_context(
            together(overwrite=target not in _found_free.get())
        )
        with _explaining(path):
            folder = drafts.folders.enter_context(scratch_folder(target.parent))
            scratch = folder / f"partial{Path(path).suffix.lower()}"
            yield scratch
        drafts.waiting[target] = _Draft(Path(path), scratch, update)


@contextmanager
def together(*, overwrite: bool = False) -> Iterator[Drafts]:
    """Hold back the files written in the block until all are whole. They appear in that order."""
    drafts = Drafts()
    with drafts.folders:
        token = _group.set(drafts)
        try:
            yield drafts
        finally:
            _group.reset(token)
        _publish(drafts.waiting, overwrite)


def _publish(drafts: dict[Path, _Draft], overwrite: bool) -> None:
    # What is most likely to be refused comes first, while nothing has changed yet.
    for target, draft in list(drafts.items()):
        with _explaining(draft.path):
            if not target.exists():
                continue
            if not overwrite:
                raise FileExistsError
            if draft.update and draft.update(draft.scratch, target):
                del drafts[target]
    for target, (path, scratch, _) in drafts.items():
        with _explaining(path):
            replaces = overwrite and target.exists()
            if replaces:
                for new in (scratch, notes_of(scratch)):
                    _copy_permissions(target, new)
                if _is_our_zarr(target):  # A folder cannot be moved onto one that holds something.
                    target.replace(scratch.with_name("replaced"))
            if overwrite:
                scratch.replace(target)
            else:
                _move_if_free(scratch, target)
            # A GIS would show the new file through the mask, overviews and place of an older one.
            for name in {target, _resolved(path.parent) / path.name}:
                remove_sidecars(name)
                if replaces:
                    remove_sidecars_by_stem(name)
            with suppress(FileNotFoundError):
                notes_of(scratch).replace(notes_of(target))


def _move_if_free(scratch: Path, target: Path) -> None:
    """Of two runs that reach for one name at once, only one succeeds."""
    if scratch.is_dir():
        try:
            scratch.rename(target)  # It replaces no folder that holds anything.
        except OSError as error:
            raise FileExistsError if target.exists() else error from None
        return
    try:
        target.hardlink_to(scratch)
    except OSError:  # Either the name is taken, or the file system has no links, as exFAT.
        target.touch(exist_ok=False)
        scratch.replace(target)


def _copy_permissions(old: Path, new: Path) -> None:
    """Open the new file to just those who could open the old, as far as we are allowed to."""
    status = old.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    with suppress(OSError):
        shutil.copymode(old, new)


@contextmanager
def scratch_folder(parent: StrPath) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, removed after the block or by `abandon_scratch`."""
    with _scratch_lock:
        folder = Path(parent, f"{_PREFIX}{os.getpid()}-{secrets.token_hex(6)}").absolute()
        folder.mkdir(_SCRATCH_MODE)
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
        renamed = Path(f"{folder}-abandoned")  # Running tasks cannot add files under this name.
        with suppress(OSError):  # Windows may refuse, and a second Ctrl-C finds it renamed.
            folder.rename(renamed)
        for each in [renamed, folder] * _REMOVAL_TRIES:  # A file being created may still appear.
            shutil.rmtree(each, ignore_errors=True)


def while_not_abandoned() -> AbstractContextManager[object]:
    """Keep `abandon_scratch` waiting during the block, and never begin the block after it."""
    return _scratch_lock


def notes_of(path: Path) -> Path:
    """Where GDAL puts what a format has no place for, such as a PNG's place on the map."""
    return Path(f"{path}.aux.xml")


def is_zarr(path: Path) -> bool:
    return any(os.path.isfile(path / name) for name in ("zarr.json", ".zarray", ".zgroup"))  # noqa: PTH113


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
    except FileExistsError:
        raise FileError(
            f"{path} exists now, most likely from another run: pass --overwrite to replace it"
        ) from None
    except OSError as error:
        raise FileError(
            f"cannot write to {path} ({error.strerror or error}): "
            "choose a writable folder with enough free space"
        ) from error


def _resolved(path: StrPath) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: StrPath) -> tuple[int, int] | None:
    """What every name and link of one file has in common; None if there is no such file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
