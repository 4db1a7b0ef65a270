"""A disk cache for compiled kernels that cannot be stale and needs no writable folder.

Numba's own cache checks only the kernel's file, not the helpers compiled into it; shares one index
between processes that may race; and raises where nothing is writable. Here each kernel is one
file, named by a hash of everything that went into it, and sealed with a hash of what it holds.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, runtime, serialize
from numba.misc import appdirs

_ROOT = Path(__file__).parents[2]
_SEAL_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(r"^from (shiftseg[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    return Path(os.environ.get("SHIFTSEG_CACHE") or appdirs.user_cache_dir("shiftseg", False))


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
def _source_hashes(module: str) -> list[str]:
    seen, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += _read(name)[1]
    return sorted({_read(name)[0] for name in seen})


@cache
def _say_compiling() -> None:
    logging.getLogger("shiftseg").info("Compiling for this processor. Later runs skip this step.")


def _seal(path: Path, stored: bytes) -> bytes:
    """It covers the file's name too, so that one kernel cannot pass for another."""
    return hashlib.sha256(path.name.encode() + stored).digest()


def _unsealed(path: Path) -> bytes | None:
    """What the file holds, or None if it is missing or damaged. Damaged code would crash."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    seal, stored = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
    return stored if seal == _seal(path, stored) else None


class KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Hashed now: an upgrade may replace the files before this process compiles anything.
        self._sources = _source_hashes(function.__module__)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        key = self._name, self._sources, str(signature), codegen.magic_tuple(), versions
        return cache_folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:40]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = _unsealed(self._path(signature, context.codegen()))
        if stored is None:
            _say_compiling()
            return None
        # Numba would load its whole compiler here, which takes longer than segmenting a photo.
        runtime.rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        path = self._path(signature, compiled.codegen)
        with suppress(OSError):  # without a cache the next run merely compiles again
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                stored = serialize.dumps(compiled._reduce())
                draft.write_bytes(_seal(path, stored) + stored)
                draft.replace(path)
