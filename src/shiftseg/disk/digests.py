"""Digests of data and of files, by which a result is matched with what it came from."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shiftseg.disk.paths import explaining
from shiftseg.runtime import threads


def digest(content: Any) -> str:
    """Return a digest of plain data."""
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """Return a digest of every byte of a file, or of a folder such as a Zarr store."""
    with explaining(path):
        if path.is_dir():
            parts = list(path.iterdir())
            digests = threads.run_all(file_digest, parts)
            return digest({part.name: each for part, each in zip(parts, digests, strict=True)})
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Sequence[Path], most_bytes: int) -> str:
    """A digest of the files' bytes in order or, past `most_bytes`, of their sizes and times."""
    ordered = list(dict.fromkeys(path.absolute() for path in paths))
    found = [status for path in ordered for status in _statuses(path)]
    if sum(status.st_size for status in found) <= most_bytes:
        return digest(threads.run_all(file_digest, ordered))
    return digest([(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found])


def _statuses(path: Path) -> list[os.stat_result]:
    if path.is_dir():
        return [status for part in sorted(path.iterdir()) for status in _statuses(part)]
    return [path.stat()]
