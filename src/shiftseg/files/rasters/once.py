"""What a decoder looks up in its file just once, however many windows it reads."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Once(Generic[Value]):
    """Calls a function on first use, and keeps its result. The result is not pickled.

    Threads begin their tiles at the same moment, so with a cached property each would do the work.
    """

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute, self._lock = compute, threading.Lock()
        self._result: Value | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Once, (self._compute,)

    def __call__(self) -> Value:
        with self._lock:
            if self._result is None:
                self._result = self._compute()
            return self._result
