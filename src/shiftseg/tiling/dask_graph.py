"""The passes over a Dask array's tiles, as a graph. No other module uses Dask's private API."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import Alias, convert_legacy_graph
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from shiftseg.arrays import Array
from shiftseg.image.intake import as_raster
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Grid, Halo, Shape, Window, within
from shiftseg.options import Settings
from shiftseg.runtime import threads
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.spill import Spill

_PER_LINK = 16  # how many results each task of `_in_order` waits for


class DaskGraph:
    """An `Engine` that runs nothing, and records each call as a task.

    It builds the tasks itself, because `dask.delayed` would copy the whole graph for each new one.
    """

    def __init__(self, raster: Raster, grid: Grid, given: Settings, alpha: Any) -> None:
        """`alpha` says whether the last band is alpha. It may be another graph's `delayed`."""
        self.grid, self.bands, self.spill = grid, raster.bands, Spill()
        arrays = {"image": raster.pixels, "mask": raster.valid, "within": raster.zones}
        self._arrays: dict[str, Any] = {name: a for name, a in arrays.items() if a is not None}
        self._reading = {"axes": raster.as_arranged().axes, "partial": given.get("partial")}
        self._inputs, self._alpha = [*self._arrays.values()], alpha
        if isinstance(alpha, Delayed):
            self._inputs, self._alpha = [*self._inputs, alpha], TaskRef(alpha.key)
        self._threads = given.get("threads") or 1  # Dask already runs tiles side by side.
        self._token = uuid.uuid4().hex
        self._tasks: dict[Any, Any] = {}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        order = [self._in_order(each) for each in arguments if isinstance(each, list)]
        key = self._key(function.__name__.strip("_"))
        nodes = map(_node, (self._threads, function, list(arguments), order))
        self._tasks[key] = Task(key, _run, *nodes)
        return TaskRef(key)

    def each(self, function: Callable[..., Any], calls: Sequence[Any], what: str) -> list[Any]:
        return [self.call(function, *arguments) for arguments in calls]

    def on_tiles(
        self, function: Callable[..., Any], halo: Halo, *arguments: Any, what: str
    ) -> list[Any]:
        is_later = any(isinstance(each, TaskRef) for each in arguments)  # It follows another pass.
        windows = [tile.around(*halo) for tile in self.grid.tiles]
        parts = zip(self.grid.tiles, windows, self.rasters(windows, is_later), strict=True)
        return [self.call(function, self.call(Patch, *each), *arguments) for each in parts]

    def rasters(self, windows: Sequence[Window], again: bool) -> list[Any]:
        """Tasks that each give a window as a `Raster`. With `again`, its chunks are read anew."""
        sources = [
            (array, Grid.of_chunks(array.chunks), self._copy(array) if again else {})
            for array in self._arrays.values()
        ]
        cuts = ([self._cut(window, *source) for source in sources] for window in windows)
        reading = tuple(self._arrays), self._reading, self._alpha
        return [self.call(_raster, *reading, *each) for each in cuts]

    def delayed(self, result: Any) -> Delayed:
        """A result that other graphs can use."""
        graph = HighLevelGraph.from_collections(self._token, self._tasks, self._inputs)
        return Delayed(result.key, graph, layer=self._token)

    def array(self, blocks: Sequence[Any], dtype: np.dtype[Any], chunks: Sequence[Any]) -> Any:
        """A Dask array with these chunks, from `blocks`: the task that gives each tile."""
        name = f"shiftseg-{self._token}"
        bands = [(sum(each),) for each in chunks[len(self.grid.cuts) :]]
        for index, block in enumerate(blocks):
            key = name, *self.grid.position(index), *(0 for _ in bands)
            self._tasks[key] = Alias(key, block.key)
        graph = HighLevelGraph.from_collections(name, self._tasks, self._inputs)
        sides = (tuple(np.diff(cuts).tolist()) for cuts in self.grid.cuts)
        tiled = da.Array(graph, name, (*sides, *bands), meta=np.empty((0,) * len(chunks), dtype))
        return tiled.rechunk(chunks, method="tasks")

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name}-{self._token}", len(self._tasks)

    def _in_order(self, results: list[Any]) -> Any:
        """A chain of empty tasks that makes Dask favour the results in order, but delays none.

        Dask computes the many inputs of one task in any order. Tiles scattered over the image
        would each leave their neighbours' chunks in memory.
        """
        if len(results) <= _PER_LINK:
            return None
        link = None
        for start in range(0, len(results), _PER_LINK):
            link = self.call(_wait, link, *results[start : start + _PER_LINK])
        return link

    def _cut(self, window: Window, array: Any, chunks: Grid, keys: Mapping[Any, Any]) -> list[Any]:
        """The arguments of `_joined` for one window of an array.

        Each part is cut out by a task of its own, so that no whole chunk is sent to another worker.
        `keys` has the new keys of chunks that `_copy` has copied.
        """
        window = (*window, slice(0, self.bands))[: array.ndim]
        parts = []
        for index in chunks.meeting(window):
            key, part = (array.name, *chunks.position(index)), chunks.tiles[index].core
            parts.append(self.call(_part, TaskRef(keys.get(key, key)), within(window, part)))
        return [parts, chunks.subgrid(window).counts]

    def _copy(self, array: Any) -> dict[Any, Any]:
        """Copy an array's tasks, so that its chunks are read anew, and return their new keys.

        Chunks that two passes shared would all stay in memory from one to the other.
        `dask.graph_manipulation.clone` is meant for this, but fails on a sliced array.
        """
        graph = array.__dask_graph__()
        if any(layer.annotations for layer in graph.layers.values()):
            return {}
        nodes = convert_legacy_graph(dict(array.__dask_optimize__(graph, array.__dask_keys__())))
        if any(type(node) not in (Task, Alias, DataNode, List) for node in nodes.values()):
            return {}  # Special tasks, such as a shuffle between workers, cannot be renamed.
        name, start = self._key("read")
        data = {key: node for key, node in nodes.items() if isinstance(node, DataNode)}
        keys = {key: (name, start + at) for at, key in enumerate(nodes) if key not in data}
        self._tasks |= data
        for key, new_key in keys.items():
            self._tasks[new_key] = nodes[key].substitute(keys, key=new_key)
        return keys


def _node(value: Any) -> Any:
    if isinstance(value, list):
        return List(*map(_node, value))
    return value if isinstance(value, TaskRef) else DataNode(None, value)


def _run(thread_count: int, function: Callable[..., Any], arguments: Any, order: Any) -> Any:
    """`order` is not used: it only makes this task depend on the chains of `_in_order`."""
    return threads.call_limited(thread_count, function, *arguments)


def _wait(*results: Any) -> None:
    pass


def _part(chunk: Any, part: Window) -> Any:
    return chunk[part].copy()  # A view would keep the whole chunk in memory.


def _raster(names: Sequence[str], reading: Settings, alpha: bool | None, *cuts: Any) -> Raster:
    arrays: Settings = {name: _joined(*cut) for name, cut in zip(names, cuts, strict=True)}
    return as_raster(**arrays, **reading).split_alpha(alpha)


def _joined(parts: list[Array], counts: Shape) -> Array:
    """Join parts that are listed in raster order. `counts` says how many lie along each axis."""
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
    for axis, count in reversed([*enumerate(counts)]):
        if count > 1:
            parts = [join(parts[at : at + count], axis) for at in range(0, len(parts), count)]
    return parts[0]
