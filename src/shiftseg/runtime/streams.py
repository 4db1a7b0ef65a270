"""Keeping a thread's current GPU and stream for the work that it hands to other threads."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

opened: list[Any] = []
"""CuPy's `cuda` module, once a GPU has been asked for. Until then, no job touches the driver."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=opened.clear)  # A forked child cannot use the GPU.


def on_this_stream(function: Callable[..., Result]) -> Callable[..., Result]:
    """Let another thread call a function on this thread's current GPU and stream.

    CUDA keeps both for each thread, so that thread would otherwise use the first GPU, and would
    not wait for the work that makes its input.
    """
    if not opened:
        return function
    device, stream = opened[0].Device(), opened[0].get_current_stream()

    def call(*arguments: Any) -> Result:
        with device, stream:
            return function(*arguments)

    return call
