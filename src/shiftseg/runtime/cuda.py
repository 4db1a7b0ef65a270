"""Turning the shared source into CUDA kernels. No other module uses CuPy's private API."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit import _cuda_types

from shiftseg.runtime.compiling import bind
from shiftseg.runtime.thread_lanes import primitives

_BLOCK = 128
_patch_lock = threading.Lock()


@contextmanager
def patched_translator() -> Iterator[None]:
    """Lift two limits of `cupyx.jit` within the block, and then leave CuPy as it was."""
    with _patch_lock:
        before = _cuda_types.Tuple.__hash__, jit._n_functions_upperlimit
        # CuPy looks helpers up by their arguments' types, but its type of tuples has no hash.
        _cuda_types.Tuple.__hash__ = lambda self: hash(str(self))
        # 511 bands take more helpers than its guard against runaway recursion allows.
        jit._n_functions_upperlimit = max(before[1], 500)
        try:
            yield
        finally:
            _cuda_types.Tuple.__hash__, jit._n_functions_upperlimit = before


def _first_thread() -> Any:
    return np.int32(jit.grid(1))


def _thread_count() -> Any:
    return np.int32(jit.gridsize(1))


@cache
def cuda_kernel(template: Any, **constants: int) -> Any:
    names = primitives(constants.get("CHANNELS", 1)) | constants
    names |= {"math": cupy, "first_thread": _first_thread, "thread_count": _thread_count}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # "is experimental"
        return bind(template, names, jit.rawkernel(), jit.rawkernel(device=True))


def launch(template: Any, constants: Mapping[str, int], count: int, *arguments: Any) -> None:
    with patched_translator():  # CuPy translates a kernel at its first launch.
        cuda_kernel(template, **constants)[-(-count // _BLOCK), _BLOCK](*arguments)
