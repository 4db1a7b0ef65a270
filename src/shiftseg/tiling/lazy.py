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
from shiftseg.options import Settings
from shiftseg.tiling import smoothing
from shiftseg.tiling.dask_graph import DaskGraph
from shiftseg.tiling.segmenting import lay_out, segment_tiles
from shiftseg.tiling.sizes import choose_grid
from shiftseg.tiling.stitching import LabelledTile
from shiftseg.tiling.surveying import plan_tiles


def segment_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    raster, given = _taken_in(image, options)
    graph = DaskGraph(raster, lay_out(given, raster.pixels.shape, tiling)[0], given.get("threads"))
    blocks = [graph.call(LabelledTile.load, tile) for tile in segment_tiles(graph, given).tiles]
    pixels: Any = raster.pixels
    return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:-1])


def smooth_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    raster, given = _taken_in(image, options)
    pixels: Any = raster.pixels
    halo = smoothing.halo_for(given, raster.bands)
    graph = DaskGraph(raster, choose_grid(pixels.shape, halo, tiling), given.get("threads"))
    plan = plan_tiles(graph, given, None)
    blocks = graph.on_tiles(smoothing.smooth_tile, halo, plan, what="smoothing")
    smoothed = graph.array(blocks, pixels.dtype, pixels.chunks)
    if np.ma.isMaskedArray(da.utils.meta_from_array(pixels)):
        smoothed = da.ma.masked_array(smoothed, da.ma.getmaskarray(pixels))
    return raster.as_given(smoothed)


def _taken_in(image: Any, options: Mapping[str, object]) -> tuple[Raster, Settings]:
    raster, given = take_in(image, options)
    if given.get("progress"):
        raise OptionError(
            "progress would be ignored for a Dask array, which is computed later: "
            "use dask.diagnostics.ProgressBar or the cluster's dashboard"
        )
    if "model" in given:  # Workers have other working folders.
        given["model"] = str(Path(given["model"]).absolute())
    return raster, given
