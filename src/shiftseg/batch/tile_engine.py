"""The passes over the tiles of a file, run at once on Dask's threads or on a cluster."""

import operator
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import Any

from shiftseg.errors import require
from shiftseg.files.reading.source import Source
from shiftseg.lattice.windows import Grid, Halo, Tile
from shiftseg.runtime import progress, threads
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.spill import Spill


class Runner:
    """An `Engine` for a file. Each task reads its own window; steps between passes run here."""

    def __init__(self, source: Source, grid: Grid, spill: Spill, client: Any, at_once: int) -> None:
        """`client` is a cluster's, or None to run `at_once` tasks on this machine's threads."""
        self.source, self.grid, self.spill = source, grid, spill
        self.bands = len(source.picks)
        self._client, self._at_once = client, at_once

    @property
    def capacity(self) -> int:
        """How many tasks run at a time."""
        return max(1, sum(self._client.nthreads().values())) if self._client else self._at_once

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def each(self, function: Callable[..., Any], calls: Sequence[Any], what: str) -> list[Any]:
        return self.map(partial(_unpacked, function), calls, what)

    def on_tiles(
        self, function: Callable[..., Any], halo: Halo, *arguments: Any, what: str
    ) -> list[Any]:
        job = partial(_on_tile, self.source, function, halo, arguments)
        return self.map(job, self.grid.tiles, what)

    def map(
        self, function: Callable[[Any], Any], items: Sequence[Any], what: str | None
    ) -> list[Any]:
        """Call `function` on each item. A task whose worker dies is run again on another."""
        spec = require("dask.task_spec", "dask")
        name = f"{what or 'shiftseg'}-{uuid.uuid4().hex}"
        keys = [(name, index) for index in range(len(items))]
        share = 1 if self._client else max(1, threads.count() // min(self._at_once, len(keys) or 1))
        # The function is a node of its own, so that it is sent to each worker only once.
        shared = f"shared-{name}"
        graph: dict[Any, Any] = {
            shared: spec.DataNode(shared, partial(threads.call_limited, share, function))
        }
        for key, item in zip(keys, items, strict=True):
            argument = spec.DataNode(None, item)
            graph[key] = spec.Task(key, operator.call, spec.TaskRef(shared), argument)
        with progress.bar(len(keys), what) as advance:
            compute = self._on_cluster if self._client else self._on_threads
            return compute(graph, keys, advance)

    def stream(
        self, function: Callable[[Any], Any], items: Sequence[Any], what: str
    ) -> Iterator[Any]:
        """Like `map`, for results too large to hold: a batch is made while the last is used."""
        size = 2 * self.capacity
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        ready: list[Any] = []
        with ThreadPoolExecutor(1) as background:
            for batch in progress.track(batches, len(batches), what):
                coming = background.submit(
                    threads.call_limited, 1, partial(self.map, function, what=None), batch
                )
                yield from ready
                ready = coming.result()
        yield from ready

    def _on_threads(self, graph: Any, keys: list[Any], advance: Callable[[], object]) -> list[Any]:
        get = require("dask.threaded", "dask").get
        after_each = (None, None, None, lambda *_: advance(), None)
        # Leaving the block waits for running tasks, so none outlives the scratch folder.
        with ThreadPoolExecutor(self._at_once) as pool:
            return list(get(graph, keys, pool=pool, callbacks=[after_each]))

    def _on_cluster(self, graph: Any, keys: list[Any], advance: Callable[[], object]) -> list[Any]:
        distributed = require("distributed", "dask")
        futures = self._client.get(graph, keys, sync=False)
        results = {}
        try:
            finished = distributed.as_completed(futures, with_results=True, loop=self._client.loop)
            for future, result in finished:
                if future.cancelled():
                    raise CancelledError
                results[future.key] = result
                future.release()
                advance()
        finally:
            for future in futures:  # The cluster drops the tasks that nobody waits for.
                future.release()
        return [results[key] for key in keys]


def _unpacked(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return function(*arguments)


def _on_tile(
    source: Source, function: Callable[..., Any], halo: Halo, arguments: Sequence[Any], tile: Tile
) -> Any:
    window = tile.around(*halo)
    return function(Patch(tile, window, source.read(window)._raster), *arguments)
