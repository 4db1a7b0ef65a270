"""NumPy's files, opened safely from any thread.

NumPy parses an array's header with `ast`, which in Python 3.11.7 can fail if two threads use it.
"""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array

parsing = threading.Lock()
"""Hold this while NumPy reads a header."""
if hasattr(os, "register_at_fork"):  # A child must not inherit it from a thread that it lacks.
    os.register_at_fork(
        before=parsing.acquire, after_in_parent=parsing.release, after_in_child=parsing.release
    )


def mapped(path: Path) -> Any:
    """A .npy file's array, as a read-only map."""
    with parsing:
        return np.load(path, mmap_mode="r")


def arrays_in(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file that comes with shiftseg."""
    with parsing, np.load(path) as stored:
        return dict(stored)
