"""Many independent tasks, on this machine's threads or on a Dask cluster."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from shiftseg.errors import FileError, LimitError, OptionError, require
from shiftseg.runtime import threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 1
_TASKS_PER_WORKER_THREAD = 3  # Spare tasks keep workers busy while results and new tasks travel.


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
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(client, done), daemon=True)
    with client:
        watcher.start()
        try:
            yield client
        except distributed.KilledWorker as error:
            raise LimitError(
                "one image or tile killed each worker that tried it, most likely for want of "
                "memory: give the workers more memory or fewer threads, or lower --tile-size"
            ) from error
        except CancelledError as error:
            raise FileError(
                "the cluster's scheduler went away or cancelled the work: run it again"
            ) from error
        finally:
            done.set()
            watcher.join(_WATCH_SECONDS)


def _watch(client: Any, done: threading.Event) -> None:
    """Warn each time the cluster has no workers. That is no error, because more may join."""
    had_workers = True
    with suppress(Exception):  # If the scheduler has gone, `connect` reports that.
        while not done.is_set():
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                logging.getLogger("shiftseg").warning(
                    "The cluster has no workers. Waiting for one: start it with `dask worker`."
                )
            had_workers = has_workers
            done.wait(_WATCH_SECONDS)


def _as_finished(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], capacity: Callable[[], int]
) -> Iterator[Result]:
    waiting = iter(items)
    running: set[Future[Result]] = set()
    finished: set[Future[Result]] = set()
    try:
        while True:
            # New tasks start before results are yielded, so that workers don't wait for the caller.
            # The capacity is asked each time, because a cluster's workers come and go.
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
