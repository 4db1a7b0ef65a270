"""Dask arrays in, Dask arrays out. Nothing is read until the result is computed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from shiftseg.errors import OptionError
from shiftseg.image.alpha import may_have_alpha
from shiftseg.image.intake import take_in
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Grid
from shiftseg.limits import check_shape
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.planning import sketch_plan
from shiftseg.pipeline.segmenting import refuse_zones
from shiftseg.pipeline.series import run_series
from shiftseg.tiling import smoothing
from shiftseg.tiling.dask_graph import DaskGraph
from shiftseg.tiling.dropping import thinned
from shiftseg.tiling.segmenting import lay_out, segment_tiles
from shiftseg.tiling.sizes import choose_grid
from shiftseg.tiling.surveying import plan_tiles


def segment_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    raster, given = _taken_in(image, options, tiling)

    def segment(raster: Raster) -> Any:
        pixels: Any = raster.pixels
        dropping, others = Dropping.taken_from(given)
        graph = DaskGraph(raster, lay_out(others, pixels.shape, tiling)[0], others)
        tiles = thinned(graph, segment_tiles(graph, others)[0], dropping)
        blocks = [graph.call(_load, tile) for tile in tiles]
        return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:-1])

    grouping = given.get("grouping", DEFAULT_GROUPING)
    return raster.labels_as_given(_over_planes(raster, segment, given, grouping))


def smooth_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    raster, given = _taken_in(image, options, tiling)
    refuse_zones(raster)

    def smooth(raster: Raster) -> Any:
        pixels: Any = raster.pixels
        halo = smoothing.halo_for(given, raster.bands, len(raster.shape))
        graph = DaskGraph(raster, choose_grid(pixels.shape, halo, tiling), given)
        plan = plan_tiles(graph, given, None)
        blocks = graph.on_tiles(smoothing.smooth_tile, halo, plan, what="smoothing")
        return graph.array(blocks, pixels.dtype, pixels.chunks)

    smoothed = raster.as_given(_over_planes(raster, smooth, given, None))
    if np.ma.isMaskedArray(da.utils.meta_from_array(array := da.asanyarray(image))):
        smoothed = da.ma.masked_array(smoothed, da.ma.getmaskarray(array))
    return smoothed


def _over_planes(
    raster: Raster, in_tiles: Callable[[Raster], Any], given: Settings, grouping: str | None
) -> Any:
    """Work on each unrelated plane or volume `in_tiles`. A frame in time is one task."""
    if not raster.series_axes:
        return in_tiles(raster)
    count, *space = raster.shape
    if raster.series_axes != "t":
        planes = map(raster.item, range(count))
        return da.stack([_over_planes(each, in_tiles, given, grouping) for each in planes])
    check_shape((*space, raster.bands))
    may_have_alpha(raster.bands, given)  # These two refuse bad options before any frame is read.
    sketch_plan(
        Dropping.taken_from(given)[1] if grouping else given, raster.bands, grouping, tuple(space)
    )
    graph, blocks = DaskGraph(raster, Grid.regular(raster.shape, (1, *space)), given), list[Any]()
    windows = [tile.core for tile in graph.grid.tiles]

    def readers_of(indices: list[int]) -> Any:
        return graph.call(_readers, graph.patches([windows[at] for at in indices], again=False))

    frames = [graph.call(Raster.item, each, 0) for each in graph.patches(windows, again=True)]
    read = frames.__getitem__
    run_series(
        read, blocks.append, (count,), True, given, grouping, call=graph.call, readers_of=readers_of
    )
    blocks = [graph.call(np.expand_dims, each, 0) for each in blocks]
    pixels: Any = raster.pixels
    if grouping:
        return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:-1])
    return graph.array(blocks, pixels.dtype, pixels.chunks)


def _load(tile: Any) -> Any:
    return tile.load()


def _readers(rasters: Sequence[Raster]) -> list[Callable[[], Raster]]:
    return [partial(raster.item, 0) for raster in rasters]


def _taken_in(
    image: Any, options: Mapping[str, object], tiling: int | Grid | None
) -> tuple[Raster, Settings]:
    raster, given = take_in(image, options)
    if tiling is not None and "t" in raster.axes:
        raise OptionError("tile_size would be ignored: each frame in time is worked on whole")
    if "markers" in given:
        raise OptionError("markers need the whole image in memory: pass image.compute()")
    if given.get("progress"):
        raise OptionError(
            "progress would be ignored for a Dask array, which is computed later: "
            "use dask.diagnostics.ProgressBar or the cluster's dashboard"
        )
    if "model" in given:  # Workers have other working folders.
        given["model"] = str(Path(given["model"]).absolute())
    return raster, given
