"""Dask arrays in, Dask arrays out. Nothing is read until the result is computed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from shiftseg.errors import OptionError
from shiftseg.image.intake import take_in
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Grid
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.segmenting import refuse_zones
from shiftseg.tiling import smoothing
from shiftseg.tiling.dask_graph import DaskGraph
from shiftseg.tiling.lazy_series import over_planes, segment_frames, smooth_frames
from shiftseg.tiling.segmenting import lay_out, segment_tiles
from shiftseg.tiling.sizes import choose_grid
from shiftseg.tiling.stitching import LabelledTile
from shiftseg.tiling.surveying import plan_tiles


def segment_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    raster, given = _taken_in(image, options, tiling)

    def segment(raster: Raster) -> Any:
        if raster.series_axes == "t":
            return segment_frames(raster, given, given.get("grouping", DEFAULT_GROUPING))
        if raster.series_axes:
            return over_planes(raster, segment)
        pixels: Any = raster.pixels
        graph = DaskGraph(raster, lay_out(given, pixels.shape, tiling)[0], given)
        blocks = [graph.call(LabelledTile.load, tile) for tile in segment_tiles(graph, given).tiles]
        return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:-1])

    return raster.labels_as_given(segment(raster))


def smooth_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    raster, given = _taken_in(image, options, tiling)
    refuse_zones(raster)

    def smooth(raster: Raster) -> Any:
        if raster.series_axes == "t":
            return smooth_frames(raster, given)
        if raster.series_axes:
            return over_planes(raster, smooth)
        pixels: Any = raster.pixels
        halo = smoothing.halo_for(given, raster.bands, len(raster.shape))
        graph = DaskGraph(raster, choose_grid(pixels.shape, halo, tiling), given)
        plan = plan_tiles(graph, given, None)
        blocks = graph.on_tiles(smoothing.smooth_tile, halo, plan, what="smoothing")
        return graph.array(blocks, pixels.dtype, pixels.chunks)

    smoothed = raster.as_given(smooth(raster))
    if np.ma.isMaskedArray(da.utils.meta_from_array(array := da.asanyarray(image))):
        smoothed = da.ma.masked_array(smoothed, da.ma.getmaskarray(array))
    return smoothed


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
