"""Turning the shared source into CUDA kernels, with `cupyx.jit`."""

import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit import _cuda_types

from shiftseg.runtime.compiling import bind
from shiftseg.runtime.thread_lanes import primitives

_BLOCK = 128

# CuPy looks helpers up by their arguments' types, but left the type of tuples unhashable.
_cuda_types.Tuple.__hash__ = lambda self: hash(str(self))
# Its guard against runaway recursion: 511 bands take more helpers than it expects.
jit._n_functions_upperlimit = max(jit._n_functions_upperlimit, 500)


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
    cuda_kernel(template, **constants)[-(-count // _BLOCK), _BLOCK](*arguments)
