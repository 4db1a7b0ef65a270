"""Dask arrays in, Dask arrays out. Nothing is read until the result is computed."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.image.alpha import alpha_counts, is_alpha, may_have_alpha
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
from shiftseg.tiling.sizes import USUAL_SIDE
from shiftseg.tiling.surveying import plan_tiles
from shiftseg.tiling.tiled_jobs import lay_out, segment_tiles, smooth_tile


def segment_lazily(image: Any, options: Mapping[str, object], tile_size: int | None) -> Any:
    raster, given = _taken_in(image, options, tile_size)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    labels = _result(raster, given, grouping, tile_size, _alpha(raster, given))
    return raster.labels_as_given(labels)


def smooth_lazily(image: Any, options: Mapping[str, object], tile_size: int | None) -> Any:
    raster, given = _taken_in(image, options, tile_size)
    refuse_zones(raster)
    smoothed = raster.as_given(_result(raster, given, None, tile_size, _alpha(raster, given)))
    array = da.asanyarray(image)
    if np.ma.isMaskedArray(da.utils.meta_from_array(array)):
        smoothed = da.ma.masked_array(smoothed, da.ma.getmaskarray(array))
    return smoothed


def _alpha(raster: Raster, given: Settings) -> Any:
    """Whether the last band is alpha. Any doubt is settled by a pass over all planes and frames."""
    if not may_have_alpha(raster.bands, given):
        return given.get("alpha")
    grid = Grid.regular(raster.shape, (1,) * (len(raster.shape) - 2) + (USUAL_SIDE, USUAL_SIDE))
    graph = DaskGraph(raster, grid, given, alpha=False)
    parts = graph.rasters([tile.core for tile in grid.tiles], again=True)
    counts = graph.call(np.sum, [graph.call(_count_alpha, part) for part in parts], 0)
    return graph.delayed(graph.call(is_alpha, counts))


def _count_alpha(raster: Raster) -> Array:
    return alpha_counts(raster.pixels[..., -1][raster.valid])


def _result(
    raster: Raster, given: Settings, grouping: str | None, tile_size: int | None, alpha: Any
) -> Any:
    """The labels or, with no `grouping`, the smoothed pixels, in the raster's chunks."""
    if "i" in raster.series_axes:
        planes = map(raster.item, range(raster.shape[0]))
        return da.stack([_result(each, given, grouping, tile_size, alpha) for each in planes])
    pixels: Any = raster.pixels
    if raster.series_axes:  # Each frame in time is one tile.
        check_shape(pixels.shape[1:])
        sketch_plan(given, raster.bands, grouping, raster.shape[1:])  # It refuses bad options now.
        graph = DaskGraph(raster, Grid.regular(raster.shape, (1, *raster.shape[1:])), given, alpha)
        blocks = _in_frames(graph, given, grouping)
    else:
        grid, halo = lay_out(given, grouping, pixels.shape, tile_size)
        graph = DaskGraph(raster, grid, given, alpha)
        if grouping:
            tiles, _ = segment_tiles(graph, given)
            blocks = [graph.call(_load, tile) for tile in tiles]
        else:
            plan = plan_tiles(graph, given, None)
            blocks = graph.on_tiles(smooth_tile, halo, plan, what="smoothing")
    if grouping:
        return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:-1])
    return graph.array(blocks, pixels.dtype, pixels.chunks)


def _load(tile: Any) -> Any:
    return tile.load()


def _in_frames(graph: DaskGraph, given: Settings, grouping: str | None) -> list[Any]:
    """The result for each frame in time."""
    windows, shape = [tile.core for tile in graph.grid.tiles], graph.grid.shape[:1]

    def readers_of(indices: list[int]) -> list[Any]:
        frames = graph.rasters([windows[at] for at in indices], again=False)
        return [graph.call(partial, Raster.first_frame, frame) for frame in frames]

    read, blocks = graph.rasters(windows, again=True).__getitem__, list[Any]()
    run_series(
        read, blocks.append, shape, True, given, grouping, call=graph.call, readers_of=readers_of
    )
    return [graph.call(np.expand_dims, each, 0) for each in blocks]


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
