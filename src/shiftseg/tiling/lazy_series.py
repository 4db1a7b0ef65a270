"""A Dask array of frames or of unrelated planes. Each frame is held whole, and one task each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.alpha import alpha_counts, is_alpha, may_have_alpha
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Grid
from shiftseg.limits import check_shape
from shiftseg.options import Settings
from shiftseg.pipeline.one_image import smoothed_but_gaps
from shiftseg.pipeline.planning import sketch_plan
from shiftseg.pipeline.series import next_frame, plan_series, surveyed_frames
from shiftseg.plan import Plan
from shiftseg.tiling.dask_graph import DaskGraph


def over_planes(raster: Raster, job: Callable[[Raster], Any]) -> Any:
    """Do a job on each index of a raster's first axis, and stack the results."""
    return da.stack([job(raster.item(index)) for index in range(raster.shape[0])])


def segment_frames(raster: Raster, given: Settings, grouping: str) -> Any:
    graph, plan, patches = _planned(raster, given, grouping)
    frame, blocks = None, []
    for patch in patches:
        frame = graph.call(_segment, patch, plan, frame)
        blocks.append(graph.call(_labels, frame))
    pixels: Any = raster.pixels
    return graph.array(blocks, np.dtype(np.int32), pixels.chunks[:-1])


def smooth_frames(raster: Raster, given: Settings) -> Any:
    graph, plan, patches = _planned(raster, given, None)
    pixels: Any = raster.pixels
    blocks = [graph.call(_smooth, patch, plan) for patch in patches]
    return graph.array(blocks, pixels.dtype, pixels.chunks)


def _planned(
    raster: Raster, given: Settings, grouping: str | None
) -> tuple[DaskGraph, Any, list[Any]]:
    count, *space = raster.shape
    check_shape((*space, raster.bands))
    may_have_alpha(raster.bands, given)  # These two refuse bad options before any frame is read.
    sketch_plan(given, raster.bands, grouping, tuple(space))
    graph = DaskGraph(raster, Grid.regular(raster.shape, (1, *space)), given)
    sampled = graph.patches(
        [graph.grid.tiles[at].core for at in surveyed_frames(count)], again=False
    )
    plan = graph.call(_plan, sampled, given, grouping)
    return graph, plan, graph.patches([tile.core for tile in graph.grid.tiles], again=True)


def _frame(raster: Raster, alpha: bool | None) -> Raster:
    return raster.item(0).split_alpha(alpha)


def _plan(rasters: Sequence[Raster], given: Settings, grouping: str | None) -> Plan:
    if may_have_alpha(rasters[0].bands, given):
        counts = [alpha_counts(each.pixels[..., -1][each.valid]) for each in rasters]
        given = given | {"alpha": is_alpha(np.sum(counts, axis=0))}
    return plan_series(
        [partial(_frame, each, given.get("alpha")) for each in rasters], given, grouping
    )


def _segment(raster: Raster, plan: Plan, before: Any) -> Any:
    return next_frame(_frame(raster, plan.alpha), plan, before)


def _labels(frame: Any) -> Array:
    return np.asarray(frame.labels[None])


def _smooth(raster: Raster, plan: Plan) -> Array:
    return smoothed_but_gaps(_frame(raster, plan.alpha), plan)[None]
