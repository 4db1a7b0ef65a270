"""The passes over the tiles of a Dask array, as a graph that is computed later."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import Alias, DataNode, List, Task, TaskRef, convert_legacy_graph
from dask.highlevelgraph import HighLevelGraph

from shiftseg.base import threads
from shiftseg.base.arrays import Array
from shiftseg.base.intake import take_in
from shiftseg.files.header import Window
from shiftseg.jobs.tiles.engine import Halo, Patch
from shiftseg.jobs.tiles.grid import Grid, Tile, within
from shiftseg.jobs.tiles.shelf import Shelf


class Graph:
    """An `Engine` that runs nothing, and notes each call as a task.

    The tasks are written out, because `dask.delayed` would copy the graph so far for each one.
    """

    def __init__(self, pixels: Any, mask: Any, grid: Grid, thread_count: int | None) -> None:
        self.grid, self.bands, self.shelf = grid, pixels.shape[2], Shelf()
        self._arrays = [pixels] if mask is None else [pixels, mask[..., None]]
        self._threads = thread_count or 1  # Dask runs tiles side by side
        self._token = uuid.uuid4().hex
        self._tasks: dict[Any, Any] = {}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = self._key(function.__name__.strip("_"))
        self._tasks[key] = Task(key, _run, *map(_node, (self._threads, function, *arguments)))
        return TaskRef(key)

    def each(self, function: Callable[..., Any], calls: Sequence[Any], what: str) -> list[Any]:
        return [self.call(function, *arguments) for arguments in calls]

    def on_tiles(
        self, function: Callable[..., Any], halo: Halo, *arguments: Any, what: str
    ) -> list[Any]:
        earlier = [each for each in arguments if isinstance(each, TaskRef)]
        sources = [
            (array, Grid.of_chunks(*array.chunks[:2]), self._read_again(array, earlier))
            for array in self._arrays
        ]
        results = []
        for tile in self.grid.tiles:
            window = tile.around(*halo)
            cuts = [self._cut(window, *source) for source in sources]
            results.append(self.call(function, self.call(_patch, tile, window, *cuts), *arguments))
        return results

    def array(self, blocks: Sequence[Any], dtype: np.dtype[Any], chunks: Sequence[Any]) -> Any:
        """The array of which `blocks` are the tiles, in these chunks."""
        name, bands = f"shiftseg-{self._token}", [(sum(each),) for each in chunks[2:]]
        for place, block in enumerate(blocks):
            key = name, *divmod(place, self.grid.across), *(0 for _ in bands)
            self._tasks[key] = Alias(key, block.key)
        graph = HighLevelGraph.from_collections(name, self._tasks, self._arrays)
        sides = (
            tuple(np.diff(cuts).tolist()) for cuts in (self.grid.row_cuts, self.grid.column_cuts)
        )
        tiled = da.Array(graph, name, (*sides, *bands), meta=np.empty((0,) * len(chunks), dtype))
        return tiled.rechunk(chunks, method="tasks")

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name}-{self._token}", len(self._tasks)

    def _cut(self, window: Window, array: Any, chunks: Grid, keys: Mapping[Any, Any]) -> list[Any]:
        """A window's pieces, as rows of columns of bands. Only these leave a chunk's worker."""
        rows: dict[int, list[Any]] = {}
        for place in chunks.meeting(window):
            row, column = divmod(place, chunks.across)
            part = within(window, chunks.tiles[place].core)
            stack = ((array.name, row, column, band) for band in range(array.numblocks[2]))
            pieces = [self.call(_piece, TaskRef(keys.get(key, key)), part) for key in stack]
            rows.setdefault(row, []).append(pieces)
        return list(rows.values())

    def _read_again(self, array: Any, earlier: list[Any]) -> dict[Any, Any]:
        """Copy an array's tasks to start after `earlier`, and return their new keys.

        Chunks that two passes shared would all stay in memory from one to the other.
        `dask.graph_manipulation.bind` is meant for this, but fails on a sliced array.
        """
        graph = array.__dask_graph__()
        if not earlier or any(layer.annotations for layer in graph.layers.values()):
            return {}
        nodes = convert_legacy_graph(dict(array.__dask_optimize__(graph, array.__dask_keys__())))
        if any(type(node) not in (Task, Alias, DataNode, List) for node in nodes.values()):
            return {}  # a shuffle between workers, for one, cannot be run under another name
        gate = self.call(_first, None, earlier)
        name, start = self._key("read")
        data = {key: node for key, node in nodes.items() if isinstance(node, DataNode)}
        keys = {key: (name, start + at) for at, key in enumerate(nodes) if key not in data}
        self._tasks |= data
        for key, new_key in keys.items():
            copy = nodes[key].substitute(keys, key=new_key)
            is_source = not any(needed in keys for needed in nodes[key].dependencies)
            self._tasks[new_key] = Task(new_key, _first, copy, gate) if is_source else copy
        return keys


def _node(value: Any) -> Any:
    if isinstance(value, list):
        return List(*map(_node, value))
    return value if isinstance(value, TaskRef) else DataNode(None, value)


def _run(thread_count: int, function: Callable[..., Any], *arguments: Any) -> Any:
    with threads.limit(thread_count):
        return function(*arguments)


def _first(value: Any, waited_for: Any) -> Any:
    return value


def _piece(chunk: Any, part: Window) -> Any:
    return chunk[part].copy()  # a view would keep the whole chunk


def _patch(tile: Tile, window: Window, pixels: list[Any], mask: list[Any] | None = None) -> Patch:
    valid = None if mask is None else np.ma.filled(_joined(mask), 0)[..., 0]
    return Patch(tile, window, take_in(_joined(pixels), valid, channel_axis=2))


def _joined(pieces: Any, axis: int = 0) -> Array:
    parts = pieces if axis == 2 else [_joined(each, axis + 1) for each in pieces]
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
    joined: Array = parts[0] if len(parts) == 1 else join(parts, axis)
    return joined
