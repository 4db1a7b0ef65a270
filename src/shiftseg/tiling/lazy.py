"""Dask arrays in, Dask arrays out. Nothing is read until the result is computed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from shiftseg.errors import ImageError, OptionError
from shiftseg.image.intake import bands_last, check_dtype, check_mask, find_channel_axis
from shiftseg.lattice.windows import Grid
from shiftseg.limits import check_bands
from shiftseg.options import Settings, checked
from shiftseg.tiling import smoothing
from shiftseg.tiling.dask_graph import Graph
from shiftseg.tiling.segmenting import lay_out, segment_tiles
from shiftseg.tiling.sizes import choose_grid
from shiftseg.tiling.stitching import LabelledTile


def segment_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    pixels, mask, given, _ = _taken_in(image, options)
    given.setdefault("content", "scene")
    grid, halo = lay_out(given, pixels.shape, tiling)
    graph = Graph(pixels, mask, grid, given.get("threads"))
    tiles = segment_tiles(graph, given, halo).tiles
    blocks = [graph.call(LabelledTile.load, tile) for tile in tiles]
    return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:2])


def smooth_lazily(image: Any, options: Mapping[str, object], tiling: int | Grid | None) -> Any:
    pixels, mask, given, axis = _taken_in(image, options)
    halo = smoothing.halo_for(given, pixels.shape[2])
    graph = Graph(pixels, mask, choose_grid(pixels.shape, halo, tiling), given.get("threads"))
    planned = smoothing.plan_tiles(graph, given)
    blocks = graph.on_tiles(smoothing.smooth_tile, halo, planned, what="smoothing")
    smoothed = graph.array(blocks, pixels.dtype, pixels.chunks)
    if np.ma.isMaskedArray(pixels._meta):
        smoothed = da.ma.masked_array(smoothed, da.ma.getmaskarray(pixels))
    return smoothed[..., 0] if axis is None else da.moveaxis(smoothed, 2, axis)


def _taken_in(image: Any, options: Mapping[str, object]) -> tuple[Any, Any, Settings, int | None]:
    """(H, W, C) pixels, their mask if any, the other options, and the image's channel axis."""
    given = checked(options)
    if given.get("progress"):
        raise OptionError(
            "progress would be ignored for a Dask array, which is computed later: "
            "use dask.diagnostics.ProgressBar or the cluster's dashboard"
        )
    if "model" in given:  # workers have other working folders
        given["model"] = str(Path(given["model"]).absolute())
    image = da.asanyarray(image)
    if np.isnan(image.shape).any():
        raise ImageError("the Dask array's shape is unknown: call its compute_chunk_sizes() first")
    check_dtype(image.dtype)
    axis = find_channel_axis(image.shape, given.get("channel_axis"))
    pixels = bands_last(image, axis)
    check_bands(pixels.shape[2])
    if (mask := given.pop("mask", None)) is not None:
        check_mask(mask := da.asanyarray(mask), pixels.shape[:2])
    return pixels, mask, given, axis
