"""Reports the outermost loop's progress, if that is asked for: as a bar, or to a watcher."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from shiftseg.runtime.thread_state import setting

Item = TypeVar("Item")

_showing = ContextVar("showing", default=False)
_one_bar = threading.Lock()  # The loop that holds this draws the only bar.

Watcher = Callable[[str, float | None], object]


class _Watch:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._outermost = watcher, threading.Lock()
        self._state: tuple[str, float | None] = "", None

    @contextmanager
    def loop(self, total: int | None, what: str | None) -> Iterator[Callable[[], object]]:
        if not (what and self._outermost.acquire(blocking=False)):
            # Inner loops repeat the last report, so that the watcher can stop the work sooner.
            yield lambda: self._watcher(*self._state)
            return
        done = itertools.count(1)

        def advance() -> None:
            self._state = what, (next(done) / total if total else None)
            self._watcher(*self._state)

        try:
            self._state = what, 0.0 if total else None
            yield advance
        finally:
            self._state = "", None
            self._outermost.release()


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


def watching(watcher: Watcher) -> AbstractContextManager[None]:
    """Within the block, report progress to a function, which may raise an error to stop the work.

    Args:
        watcher: Is called often, from any thread, with the stage's name and the share of it that is
            done. Between stages those are "" and None.

    Example:
        >>> import numpy as np, shiftseg
        >>> seen = []
        >>> with watching(lambda stage, share: seen.append((stage, share))):
        ...     labels = shiftseg.segment(np.zeros((2, 9, 9)), axes="iyx")
        >>> seen[-1]
        ('frames', 1.0)
    """
    return setting(_watch, _Watch(watcher))


def showing(show: bool | None = True) -> AbstractContextManager[None]:
    """Show or hide bars within the block. None leaves things as they are."""
    return setting(_showing, _showing.get() if show is None else show)


@contextmanager
def bar(total: int | None, what: str | None) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each of `total` pieces of work. `what` names the stage."""
    if watch := _watch.get():
        with watch.loop(total, what) as advance:
            yield advance
        return
    if not (what and _showing.get() and _one_bar.acquire(blocking=False)):
        yield lambda: None
        return
    try:
        from tqdm import tqdm

        with tqdm(total=total, desc=what, leave=False, delay=0.5) as shown:
            yield shown.update
    finally:
        _one_bar.release()


def track(items: Iterable[Item], total: int | None, what: str) -> Iterator[Item]:
    with bar(total, what) as advance:
        for item in items:
            yield item
            advance()
