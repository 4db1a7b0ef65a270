"""Where arrays live and kernels run: the CPU, or an NVIDIA GPU through CuPy."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import DeviceError, require

Result = TypeVar("Result")


@dataclass(frozen=True)
class Device:
    xp: Any
    """The module that makes arrays on this device: NumPy or CuPy."""
    launch: Callable[..., None] | None = None
    """On a GPU, `launch(template, constants, count, *arguments)` runs `count` threads."""

    def take(self, array: Any) -> Array:
        """Copy an array to this device, unless it is there already."""
        if self.xp is np:
            return np.asarray(cuda().xp.asnumpy(array) if is_on_gpu(array) else array)
        if not is_on_gpu(array):  # CuPy takes neither a foreign byte order nor long doubles.
            array = np.asarray(array)
            array = array.astype(f"{array.dtype.kind}{min(array.itemsize, 8)}", copy=False)
        taken: Array = self.xp.asarray(array)
        return taken


CPU = Device(np)

_opened: list[Any] = []
"""CuPy's `cuda` module, once a GPU has been asked for. Until then, no job touches the driver."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_opened.clear)  # A forked child cannot use the GPU.


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__")


@cache
def cuda() -> Device:
    cupy = require("cupy", "gpu")
    try:
        cupy.cuda.runtime.getDeviceCount()  # This raises if there is no GPU.
    except RuntimeError as error:
        raise DeviceError(f"device cuda found no usable NVIDIA GPU ({error}): use cpu") from None
    from shiftseg.runtime.cuda import launch

    _opened.append(cupy.cuda)
    return Device(cupy, launch)


def on_this_stream(function: Callable[..., Result]) -> Callable[..., Result]:
    """Let another thread call a function on this thread's current GPU and stream.

    CUDA keeps both for each thread, so that thread would otherwise use the first GPU, and would
    not wait for the work that makes its input.
    """
    if not _opened:
        return function
    device, stream = _opened[0].Device(), _opened[0].get_current_stream()

    def call(*arguments: Any) -> Result:
        with device, stream:
            return function(*arguments)

    return call


def holding(array: Any) -> Device:
    return cuda() if is_on_gpu(array) else CPU


def first_thread() -> int:
    """This thread's number in a GPU kernel. When that runs on a CPU, thread 0 does all the work."""
    return 0


def thread_count() -> int:
    return 1
