"""Progress bars on stderr: silent unless asked for, and only the outermost one shows."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_showing = ContextVar("showing", default=False)
_line = threading.Lock()


@contextmanager
def showing(show: bool | None = True) -> Iterator[None]:
    """Show or hide bars within the block. None leaves things as they are."""
    token = _showing.set(_showing.get() if show is None else show)
    try:
        yield
    finally:
        _showing.reset(token)


@contextmanager
def bar(total: int | None, what: str | None) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each of `total` pieces of work."""
    if not (what and _showing.get() and _line.acquire(blocking=False)):
        yield lambda: None
        return
    try:
        from tqdm import tqdm

        with tqdm(total=total, desc=what, leave=False, delay=0.5) as shown:
            yield shown.update
    finally:
        _line.release()


def track(items: Iterable[Item], total: int | None, what: str) -> Iterator[Item]:
    with bar(total, what) as advance:
        for item in items:
            yield item
            advance()
