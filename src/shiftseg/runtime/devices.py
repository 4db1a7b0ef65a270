"""Where arrays live and kernels run: the CPU, or an NVIDIA GPU through CuPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import DeviceError, require
from shiftseg.runtime import thread_state

Arguments = ParamSpec("Arguments")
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

    thread_state.opened.append(cupy.cuda)
    return Device(cupy, launch)


def on_host(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function for NumPy arrays take GPU arrays too, by copying them to main memory."""

    def taken(given: Any) -> Any:
        return CPU.take(given) if is_on_gpu(given) else given

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Result:
        options = {name: taken(value) for name, value in options.items()}
        return function(*map(taken, arguments), **options)

    return call


def holding(array: Any) -> Device:
    """The device in whose memory the array lies."""
    return cuda() if is_on_gpu(array) else CPU


def first_thread() -> int:
    """This thread's number in a GPU kernel. If the kernel runs on a CPU, there is only thread 0."""
    return 0


def thread_count() -> int:
    return 1
