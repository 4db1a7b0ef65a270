"""Dask arrays in, Dask arrays out. Nothing is read until the result is computed."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from shiftseg.errors import OptionError
from shiftseg.image.intake import take_in
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Grid
from shiftseg.limits import check_shape
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.planning import sketch_plan
from shiftseg.pipeline.segmenting import refuse_zones
from shiftseg.pipeline.series import run_series
from shiftseg.tiling.dask_graph import DaskGraph
from shiftseg.tiling.stitching import LabelledTile
from shiftseg.tiling.surveying import plan_tiles
from shiftseg.tiling.tiled_jobs import lay_out, segment_tiles, smooth_tile


def segment_lazily(image: Any, options: Mapping[str, object], tile_size: int | None) -> Any:
    raster, given = _taken_in(image, options, tile_size)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    return raster.labels_as_given(_result(raster, given, grouping, tile_size))


def smooth_lazily(image: Any, options: Mapping[str, object], tile_size: int | None) -> Any:
    raster, given = _taken_in(image, options, tile_size)
    refuse_zones(raster)
    smoothed = raster.as_given(_result(raster, given, None, tile_size))
    array = da.asanyarray(image)
    if np.ma.isMaskedArray(da.utils.meta_from_array(array)):
        smoothed = da.ma.masked_array(smoothed, da.ma.getmaskarray(array))
    return smoothed


def _result(raster: Raster, given: Settings, grouping: str | None, tile_size: int | None) -> Any:
    """The labels or, with no `grouping`, the smoothed pixels, in the raster's chunks."""
    if "i" in raster.series_axes:
        planes = map(raster.item, range(raster.shape[0]))
        return da.stack([_result(each, given, grouping, tile_size) for each in planes])
    pixels: Any = raster.pixels
    if raster.series_axes:
        graph, blocks = _in_frames(raster, given, grouping)
    else:
        grid, halo = lay_out(given, grouping, pixels.shape, tile_size)
        graph = DaskGraph(raster, grid, given)
        if grouping:
            tiles, _ = segment_tiles(graph, given)
            blocks = [graph.call(LabelledTile.load, tile) for tile in tiles]
        else:
            plan = plan_tiles(graph, given, None)
            blocks = graph.on_tiles(smooth_tile, halo, plan, what="smoothing")
    if grouping:
        return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:-1])
    return graph.array(blocks, pixels.dtype, pixels.chunks)


def _in_frames(
    raster: Raster, given: Settings, grouping: str | None
) -> tuple[DaskGraph, list[Any]]:
    """A graph in which each frame in time is one tile, and the result for each."""
    count, *space = raster.shape
    check_shape((*space, raster.bands))
    sketch_plan(given, raster.bands, grouping, tuple(space))  # It refuses bad options at once.
    graph = DaskGraph(raster, Grid.regular(raster.shape, (1, *space)), given)
    windows = [tile.core for tile in graph.grid.tiles]

    def readers_of(indices: list[int]) -> list[Any]:
        frames = graph.rasters([windows[at] for at in indices], again=False)
        return [graph.call(partial, Raster.first_frame, frame) for frame in frames]

    read, blocks = graph.rasters(windows, again=True).__getitem__, list[Any]()
    run_series(
        read, blocks.append, (count,), True, given, grouping, call=graph.call, readers_of=readers_of
    )
    return graph, [graph.call(np.expand_dims, each, 0) for each in blocks]


def _taken_in(
    image: Any, options: Mapping[str, object], tile_size: int | None
) -> tuple[Raster, Settings]:
    raster, given = take_in(image, options)
    if tile_size is not None and "t" in raster.axes:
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
