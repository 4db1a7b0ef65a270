"""NumPy's files, opened safely from any thread.

NumPy parses an array's header with `ast`, which in Python 3.11.7 can fail if two threads use it.
"""

import io
import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array

_parsing = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit it from a thread that it lacks.
    os.register_at_fork(
        before=_parsing.acquire, after_in_parent=_parsing.release, after_in_child=_parsing.release
    )


def mapped(path: Path) -> Any:
    """A .npy file's array, as a read-only map."""
    with _parsing:
        return np.load(path, mmap_mode="r")


def array_from(content: bytes) -> Array:
    """The array in the bytes of a .npy file."""
    with _parsing:
        return np.lib.format.read_array(io.BytesIO(content))


def arrays_in(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file that comes with shiftseg."""
    with _parsing, np.load(path) as stored:
        return dict(stored)
