"""Many independent tasks, on this machine's threads or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from shiftseg.base import threads
from shiftseg.base.errors import OptionError, require

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_TASKS_PER_WORKER_THREAD = 3  # keeps workers busy while results and new tasks travel


def map_tasks(
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result]:
    """Yield `function` of each item as it finishes, taking items only as workers fall free.

    Each call gets one thread. With `scheduler`, the address of a `dask.distributed` cluster,
    the function, the items and the results must pickle. The first exception ends the work.
    """
    if scheduler is None:
        yield from _as_finished(partial(threads.submit, function), items, threads.count)
        return
    with connect(scheduler) as client:
        submit = partial(client.get_executor(pure=False).submit, threads.call_limited, 1, function)
        yield from _as_finished(
            submit, items, lambda: _TASKS_PER_WORKER_THREAD * sum(client.nthreads().values())
        )


@contextmanager
def connect(scheduler: str) -> Iterator[Any]:
    """Yield a client of the `dask.distributed` cluster at this address."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(
            f"no Dask scheduler answers at {scheduler} ({error}): start one with `dask scheduler`, "
            "or leave --scheduler out to work on this machine"
        ) from error
    with client:
        yield client


def _as_finished(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], capacity: Callable[[], int]
) -> Iterator[Result]:
    waiting = iter(items)
    running: set[Future[Result]] = set()
    finished: set[Future[Result]] = set()
    try:
        while True:
            # Refilled before yielding, so that workers don't wait for the consumer. A cluster's
            # capacity changes as workers come and go.
            room = max(0, max(1, capacity()) - len(running))
            running.update(map(submit, islice(waiting, room)))
            for future in finished:
                yield future.result()
            if not running:
                return
            # Windows delivers no Ctrl-C to a wait without a timeout.
            finished, running = wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
    finally:
        for future in running:
            future.cancel()
