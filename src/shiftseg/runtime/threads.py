"""One thread pool for all kernels.

Kernels are serial and release the GIL, so callers may come from any thread. Numba's own
`parallel=True` would not allow that, and could neither report progress nor be stopped by Ctrl-C.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from shiftseg.runtime import progress
from shiftseg.runtime.thread_state import carried, setting

Item = TypeVar("Item")
Result = TypeVar("Result")

# Costs are rough counts of float operations, about 20 to the nanosecond.
_SMALLEST_TASK = 2e6  # Less work is not worth waking a thread for.
LARGEST_TASK = 1e9  # More work would delay Ctrl-C and the progress bar.
_QUICK_VALUES = 2_000_000  # On fewer values, no single kernel or sort takes a second.
_TASKS_PER_THREAD = 4  # Several tasks for each thread even out rows that take longer than others.

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
"""This event is set once the caller of `interruptible` has stopped waiting for its job."""


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1024, "shiftseg")  # A thread starts only when all others are busy.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A forked child inherits no threads.


def count() -> int:
    """How many threads the current work may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or cores or 1


def limit(threads: int | None) -> AbstractContextManager[None]:
    """Use this many threads within the block. None leaves things as they are."""
    return setting(_limit, threads or _limit.get())


def call_limited(threads: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function within `limit`. Unlike a `with` block, this can go to another process."""
    with limit(threads):
        return function(*arguments)


def submit(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Start a call on the pool. It is limited to one thread, so nested work takes no more."""
    return _pool().submit(carried(call_limited), 1, function, *arguments)


def run_all(
    function: Callable[[Item], Result], items: Iterable[Item], what: str | None = None
) -> list[Result]:
    """Map a function over items on all threads, keeping the order. `what` names a progress bar."""
    waiting = deque(enumerate(items))
    results: list[Any] = [None] * len(waiting)
    abandoned = _abandoned.get()

    def work() -> None:
        try:
            while True:
                if abandoned and abandoned.is_set():
                    raise CancelledError
                try:
                    place, item = waiting.popleft()
                except IndexError:
                    return
                results[place] = function(item)
                advance()
        finally:
            waiting.clear()  # After a failure, this stops the other threads too.

    with progress.bar(len(waiting), what) as advance:
        helpers = [submit(work) for _ in range(min(count(), len(waiting)) - 1)]
        with limit(1 if helpers else None):
            work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def row_bands(height: int, cost_per_row: float, even: bool = False) -> list[tuple[int, int]]:
    """Split rows into (top, bottom) tasks of a useful size.

    `even` says that all rows take equally long, so that one task for each thread is enough.
    """
    cost = height * cost_per_row
    per_thread = 1 if even or count() == 1 else _TASKS_PER_THREAD
    for_threads = min(per_thread * count(), cost // _SMALLEST_TASK)
    tasks = int(min(height, max(1, for_threads, cost // LARGEST_TASK)))
    return [(height * task // tasks, height * (task + 1) // tasks) for task in range(tasks)]


def over_rows(
    kernel: Callable[..., Result], height: int, cost_per_row: float, *arguments: Any
) -> list[Result]:
    """Call `kernel(*arguments, top, bottom)` for bands that cover all rows."""
    return run_all(lambda band: kernel(*arguments, *band), row_bands(height, cost_per_row))


def interruptible(job: Callable[[], Result], values: float = float("inf")) -> Result:
    """Run a long job so that Ctrl-C returns at once, even in the middle of a kernel or a sort.

    The job runs on another thread, where after Ctrl-C it goes on until its next `run_all`.
    `values` is the size of its data. A small job ends soon anyway, and runs on this thread.
    """
    if values <= _QUICK_VALUES or threading.current_thread() is not threading.main_thread():
        return job()
    abandoned = threading.Event()
    with setting(_abandoned, abandoned):
        running = _pool().submit(carried(job))
    try:
        while not wait([running], timeout=0.2).done:  # On Windows, Ctrl-C needs the timeout.
            pass
        return running.result()
    finally:
        abandoned.set()
