"""Outputs that appear whole or not at all, and never in place of an input.

Call `check_outputs` before the work. Then write one file within `replacing`, or several within
`together`. Each is written as a *draft* in a scratch folder, and moved to its place when whole.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shiftseg.disk import sidecars
from shiftseg.disk.paths import companions, suffix_of
from shiftseg.disk.scratch import remove_leftovers, scratch_folder
from shiftseg.errors import FileError, OptionError, ShiftsegError

StrPath = str | os.PathLike[str]
Update = Callable[[Path, Path], bool]
"""Adds a draft to a file that exists, or returns False if that file has to be replaced."""

LONGEST_NAME = 255
_ACCESS_LIST = "system.posix_acl_access"  # The extended attribute that holds a file's ACL.


def check_suffix(path: StrPath, known: Collection[str], what: str) -> str:
    """Return the lower-case suffix of `path`, which must be one of `known`."""
    suffix = suffix_of(path)
    if suffix not in known:
        raise OptionError(f"cannot write {what} to {path}: end its name with {', '.join(known)}")
    return suffix


def name_length(name: str) -> int:
    """A file name's length as `LONGEST_NAME` counts it: in bytes on Linux, else in characters."""
    return len(os.fsencode(name) if sys.platform == "linux" else name)


def check_outputs(
    paths: Collection[StrPath], *, inputs: Collection[StrPath] = (), overwrite: bool = False
) -> None:
    """Refuse, before any work, outputs that could not be written or would destroy something."""
    check_inputs_spared(paths, inputs)
    paths = _with_companions(paths)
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
        # Permission bits show neither read-only mounts nor quotas, so a folder is made as a test.
        with explaining_writes(folder), scratch_folder(folder):
            remove_leftovers(folder)


def check_inputs_spared(paths: Iterable[StrPath], inputs: Collection[StrPath]) -> None:
    """Refuse an output that is an input under any name, or whose sidecar is an input."""
    protected = {_identity(path) for path in inputs} - {None}
    owners = {each: sidecars.owner_of(Path(each)) for each in inputs}
    by_owner = {_resolved(owner): each for each, owner in owners.items() if owner != Path(each)}
    for path in _with_companions(paths):
        if _identity(path) in protected:
            raise FileError(f"{path} is an input, and is never replaced: name another output")
        if by_owner and (sidecar := by_owner.get(_resolved(path))):
            raise FileError(f"{sidecar} is an input, and would go with {path}: name another output")


def make_folder(folder: Path) -> None:
    """Create a folder for outputs, with its parents, unless it exists."""
    if os.path.isfile(folder):  # noqa: PTH113
        raise FileError(f"cannot write to {folder}, which is a file: name a folder")
    with explaining_writes(folder):
        folder.mkdir(parents=True, exist_ok=True)


class Drafts:
    """Outputs that wait in scratch folders until all of them are whole."""

    def __init__(self, folders: ExitStack) -> None:
        self._folders = folders
        self.waiting: dict[Path, Path] = {}
        """The draft of each output, in the order in which they will appear."""
        self.updates: dict[Path, Update | None] = {}

    @contextmanager
    def writing(self, path: Path, update: Update | None = None) -> Iterator[Path]:
        """Yield the path for the draft of `path`, which has the same suffix in lower case."""
        with explaining_writes(path):
            folder = self._folders.enter_context(scratch_folder(_resolved(path).parent))
            ome = ".ome" * path.stem.lower().endswith(".ome")  # This asks for an OME-TIFF.
            yield (draft := folder / f"partial{ome}{suffix_of(path)}")
        self.waiting[path], self.updates[path] = draft, update

    def discard(self, path: Path) -> None:
        """Drop the draft of `path`. The file there gets the draft's .aux.xml if it has none."""
        new, old = map(sidecars.aux_xml, (self.waiting.pop(path), _resolved(path)))
        if new.exists() and not old.exists():
            new.replace(old)


@contextmanager
def together(*, overwrite: bool) -> Iterator[Drafts]:
    """Yield a set of drafts, and move them all to their places if the block succeeds.

    Without `overwrite`, all are refused if another program has taken one of the names meanwhile.
    """
    with ExitStack() as folders:
        yield (drafts := Drafts(folders))
        # Taken names and updates fail most often, so they come before any draft is moved.
        for path in filter(os.path.exists, _with_companions(drafts.waiting)):
            with explaining_writes(path):
                if not overwrite:
                    raise FileExistsError
                update = drafts.updates.get(path) if path in drafts.waiting else None
                if update and update(drafts.waiting[path], _resolved(path)):
                    del drafts.waiting[path]
        for path, draft in drafts.waiting.items():
            with explaining_writes(path):
                _put_in_place(draft, path, overwrite)


@contextmanager
def replacing(path: StrPath, *, overwrite: bool, update: Update | None = None) -> Iterator[Path]:
    """Yield the place to write the draft of one file, which appears if the block succeeds."""
    with together(overwrite=overwrite) as drafts, drafts.writing(Path(path), update) as draft:
        yield draft


@contextmanager
def explaining_writes(path: StrPath) -> Iterator[None]:
    """Turn the system's errors into ours, with the path that the user knows."""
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


def _with_companions(paths: Iterable[StrPath]) -> list[Path]:
    """The paths, and the other files of any Shapefile among them."""
    return [each for path in map(Path, paths) for each in (path, *companions(path))]


def _put_in_place(draft: Path, path: Path, overwrite: bool) -> None:
    target = _resolved(path)
    parts = list(zip(companions(draft), companions(target), strict=False))
    # A Shapefile's old parts go first, so a run that is killed never leaves them with new shapes.
    for new, old in parts if overwrite else ():
        if old.exists():
            _copy_permissions(old, new)
            old.unlink()
    if replaces := overwrite and target.exists():
        for new in (draft, sidecars.aux_xml(draft)):
            _copy_permissions(target, new)
        if _is_our_zarr(target):  # A folder cannot be moved onto one that holds something.
            target.replace(draft.with_name("replaced"))
    if overwrite:
        draft.replace(target)
    else:
        _move_if_free(draft, target)
    for new, old in parts:
        if new.exists():
            new.replace(old)
    # A GIS would show the new file through the mask, overviews and place of an older one.
    for name in {target, _resolved(path.parent) / path.name}:
        sidecars.remove_attached(name)
        if replaces:
            sidecars.remove_namesakes(name)
    with suppress(FileNotFoundError):
        sidecars.aux_xml(draft).replace(sidecars.aux_xml(target))


def _move_if_free(draft: Path, target: Path) -> None:
    """Move a draft in such a way that, of two runs that take one name at once, one is refused."""
    if draft.is_dir():
        try:
            draft.rename(target)  # This fails if the target is a folder that holds anything.
        except OSError as error:
            raise FileExistsError if target.exists() else error from None
        return
    try:
        target.hardlink_to(draft)
    except OSError:  # Either the name is taken, or the file system (exFAT) has no links.
        target.touch(exist_ok=False)
        draft.replace(target)


def _copy_permissions(old: Path, new: Path) -> None:
    """Give the new file the old one's owner, group and permissions, where we are allowed to."""
    status = old.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):  # -1 changes nothing.
            with suppress(OSError):
                os.chown(new, owner, group)
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    with suppress(OSError):
        shutil.copymode(old, new)


def _is_our_zarr(path: Path) -> bool:
    """Whether shiftseg wrote this store. Any other may hold more than an image, and is kept."""
    try:
        if (path / ".zgroup").exists():
            # Users add their own arrays to a group, such as labels to an OME-Zarr image.
            about = json.loads((path / ".zattrs").read_bytes())
            members = {each.name for each in path.iterdir() if each.is_dir()}
            return "shiftseg" in about and members <= set(about["shiftseg:members"])
        about = json.loads((path / "zarr.json").read_bytes())
        return about["node_type"] == "array" and "shiftseg" in about["attributes"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _resolved(path: StrPath) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: StrPath) -> tuple[int, int] | None:
    """The device and inode, which all names of one file share. None if there is no such file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
