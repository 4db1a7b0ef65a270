"""What each thread has of its own: context variables, and its current GPU and stream."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

Value = TypeVar("Value")

opened: list[Any] = []
"""Holds CuPy's `cuda` module once a GPU has been asked for. Until then the driver is not used."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=opened.clear)  # A forked child cannot use the GPU.


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give a context variable this value within the block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def carried(function: Callable[..., Value]) -> Callable[..., Value]:
    """Wrap a function so that it runs with this thread's state, whichever thread calls it.

    CUDA keeps a current GPU and stream for each thread. Another thread would otherwise use the
    first GPU, and would not wait for the work that makes the function's input.
    """
    context = copy_context()
    device = opened[0].Device() if opened else nullcontext()
    stream = opened[0].get_current_stream() if opened else nullcontext()

    def call(*arguments: Any) -> Value:
        with device, stream:
            return context.run(function, *arguments)

    return call
