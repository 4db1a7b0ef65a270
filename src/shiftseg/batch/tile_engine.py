"""The passes over the tiles of a file, run at once on Dask's threads or on a cluster."""

import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from shiftseg.errors import require
from shiftseg.files.reading.source import Source
from shiftseg.lattice.windows import Grid, Halo, Tile
from shiftseg.runtime import progress, threads
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.spill import Spill


@dataclass
class Runner:
    """An `Engine` for a file. Each task reads its own window; steps between passes run here."""

    source: Source
    grid: Grid
    folder: Path
    """For scratch files."""
    client: Any
    """A Dask cluster's client, or None to run `at_once` tasks on this machine's threads."""
    at_once: int

    def __post_init__(self) -> None:
        self.spill, self.bands = Spill(self.folder), len(self.source.picks)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def on_tiles(
        self, function: Callable[..., Any], halo: Halo, *arguments: Any, what: str
    ) -> list[Any]:
        job = partial(_on_tile, self.source, function, halo, arguments)
        return self.map(job, self.grid.tiles, what)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any], what: str) -> list[Any]:
        return self.each(function, [(item,) for item in items], what)

    def each(self, function: Callable[..., Any], calls: Sequence[Any], what: str) -> list[Any]:
        """A task whose worker dies is run again on another."""
        spec = require("dask.task_spec", "dask")
        name = f"{what or 'shiftseg'}-{uuid.uuid4().hex}"
        keys = [(name, index) for index in range(len(calls))]
        running = min(self.at_once, len(keys) or 1)
        share = 1 if self.client else max(1, threads.count() // running)
        # The function is a node of its own, so that it is sent to each worker only once.
        shared = spec.DataNode(f"shared-{name}", partial(threads.call_limited, share, function))
        graph = {shared.key: shared}
        for key, call in zip(keys, calls, strict=True):
            arguments = (spec.DataNode(None, each) for each in call)
            graph[key] = spec.Task(key, operator.call, spec.TaskRef(shared.key), *arguments)
        with progress.bar(len(keys), what) as advance:
            compute = self._on_cluster if self.client else self._on_threads
            return compute(graph, keys, advance)

    def stream(
        self, function: Callable[..., Any], calls: Sequence[Any], what: str
    ) -> Iterator[Any]:
        """Like `each`, for results too large to hold. The next few are made while some are used."""
        size = 2 * (max(1, sum(self.client.nthreads().values())) if self.client else self.at_once)
        batches = [calls[start : start + size] for start in range(0, len(calls), size)]
        ready: list[Any] = []
        with ThreadPoolExecutor(1) as background:
            for batch in progress.track(batches, len(batches), what):
                coming = background.submit(threads.call_limited, 1, self.each, function, batch, "")
                yield from ready
                ready = coming.result()
        yield from ready

    def _on_threads(self, graph: Any, keys: list[Any], advance: Callable[[], object]) -> list[Any]:
        get = require("dask.threaded", "dask").get
        # Dask's callbacks are start, start_state, pretask, posttask and finish.
        after_each = (None, None, None, lambda *_: advance(), None)
        # Leaving the block waits for running tasks, so none outlives the scratch folder.
        with ThreadPoolExecutor(self.at_once) as pool:
            return list(get(graph, keys, pool=pool, callbacks=[after_each]))

    def _on_cluster(self, graph: Any, keys: list[Any], advance: Callable[[], object]) -> list[Any]:
        distributed = require("distributed", "dask")
        futures = self.client.get(graph, keys, sync=False)
        results = {}
        try:
            finished = distributed.as_completed(futures, with_results=True, loop=self.client.loop)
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


def _on_tile(
    source: Source, function: Callable[..., Any], halo: Halo, arguments: Sequence[Any], tile: Tile
) -> Any:
    window = tile.around(*halo)
    return function(Patch(tile, window, source.read(window)._raster), *arguments)
