"""What each thread has of its own: context variables, and its current GPU and stream."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

Value = TypeVar("Value")

opened: list[Any] = []
"""CuPy's `cuda` module, once a GPU has been asked for. Until then, no job touches the driver."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=opened.clear)  # A forked child cannot use the GPU.


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def carried(function: Callable[..., Value]) -> Callable[..., Value]:
    """Let another thread call a function with this thread's state.

    It would otherwise use the first GPU, and would not wait for the work that makes its input.
    """
    context = copy_context()
    device = opened[0].Device() if opened else nullcontext()
    stream = opened[0].get_current_stream() if opened else nullcontext()

    def call(*arguments: Any) -> Value:
        with device, stream:
            return context.run(function, *arguments)

    return call
