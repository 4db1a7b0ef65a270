"""The disk cache of compiled kernels. It is never stale, and a read-only folder does no harm.

Numba's own cache checks only the kernel's file, not the helpers compiled into it; shares one index
between processes that may race; and raises where nothing is writable. Here each kernel is one
file, named by a hash of everything that went into it, and starting with a checksum.
"""

import hashlib
import re
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(r"^from (shiftseg[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """The hash of a module's source, and the names of what it imports from this package."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text("utf-8") if path.is_file() else ""
    imported = []
    for parent, names in _IMPORT.findall(source):
        imported += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return hashlib.sha256(source.encode()).hexdigest(), imported


@cache
def source_hashes(module: str) -> list[str]:
    """The hashes of a module and of all that it imports from this package, directly or not."""
    seen, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += _read(name)[1]
    return sorted({_read(name)[0] for name in seen})


def _checksum(path: Path, stored: bytes) -> bytes:
    # The file's name counts too, so that one kernel cannot pass for another.
    return hashlib.sha256(path.name.encode() + stored).digest()


def load(path: Path) -> bytes | None:
    """What the file holds, or None if it is missing or damaged. Damaged code would crash."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, stored = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return stored if checksum == _checksum(path, stored) else None


def save(path: Path, stored: bytes) -> None:
    with suppress(OSError):  # Without a cache, the next run merely compiles again.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(_checksum(path, stored) + stored)
            draft.replace(path)
