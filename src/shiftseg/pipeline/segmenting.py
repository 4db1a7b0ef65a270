"""The jobs on an image in memory: take it in, plan, filter and group."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.errors import ImageError, OptionError
from shiftseg.filters.modes import Modes, replanned
from shiftseg.hierarchies.building import build_hierarchy
from shiftseg.hierarchies.hierarchy import Hierarchy
from shiftseg.image.intake import is_lazy, take_in
from shiftseg.image.raster import Raster
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import (
    OF_THE_CUT,
    FilterOptions,
    GroupingOptions,
    RunOptions,
    Settings,
    applicable,
    checked,
    names_in,
    refuse_ignored,
)
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.filter_planning import with_grouping
from shiftseg.pipeline.one_image import grouped, planned, processed
from shiftseg.runtime import devices, progress, threads

Result = TypeVar("Result")


class Segmentation(NamedTuple):
    labels: Labels
    settings: Settings


def segment_image(image: Any, options: Mapping[str, object]) -> Segmentation:
    raster, given = take_in(image, options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    labels, settings = _run(partial(_processed_frames, raster, given, grouping), given, raster)
    return Segmentation(_as_given(labels, raster), settings)


def smooth_image(image: Any, options: Mapping[str, object]) -> tuple[Array, Settings]:
    raster, given = take_in(image, options)
    refuse_zones(raster)
    pixels, settings = _run(partial(_processed_frames, raster, given, None), given, raster)
    pixels = raster.as_given(pixels)
    if hasattr(image, "filled"):
        pixels = np.ma.masked_array(pixels, image.mask, fill_value=image.fill_value, copy=True)
    return pixels, settings


def refuse_zones(raster: Raster) -> None:
    if raster.zones is not None:
        raise OptionError("within would be ignored by smooth: leave it out")


def _processed_frames(
    raster: Raster, given: Settings, grouping: str | None
) -> tuple[Array, Settings]:
    """Like `processed`, but it also takes a series, whose results it gathers in one array."""
    if not raster.series_axes:
        return processed(raster, given, grouping)
    from shiftseg.pipeline.series import run_series  # A single image needs no code for tracks.

    shape = raster.shape[: len(raster.series_axes)]
    if grouping:
        stack = np.empty(raster.shape, np.int32)
    else:
        bands = raster.bands + (raster.alpha is not None)
        stack = devices.holding(raster.pixels).xp.empty((*raster.shape, bands), raster.pixels.dtype)
    places = np.ndindex(shape)

    def read(index: int) -> Raster:
        return raster.item(*map(int, np.unravel_index(index, shape)))

    def keep(frame: Array) -> None:
        stack[next(places)] = frame

    return stack, run_series(read, keep, shape, "t" in raster.series_axes, given, grouping)


def find_image_modes(image: Any, options: Mapping[str, object]) -> Modes:
    raster, given = _held_whole("find_modes", image, options)
    refuse_ignored(given, {"filter", "content", *names_in(FilterOptions)}, "find_modes")

    def job() -> Modes:
        # With no filter, the bandwidths are kept as units for the grouping that follows.
        units = {"range_bandwidth", "spatial_bandwidth"} if given["filter"] == "none" else set()
        modes = planned(raster, given, None, frozenset(units))
        _ = modes.planes  # The filter runs here, where it has the threads that were asked for.
        return modes

    return _run(job, given, raster)


def group_modes(modes: Modes, options: Mapping[str, object]) -> Labels:
    given = checked(options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    for name in given.keys() & {"markers", "reach", "within"}:
        raise OptionError(f"group takes no {name}: call segment with it, and name the filter there")
    own = GROUPINGS[grouping].options & set(names_in(GroupingOptions))
    read = own | {"grouping", "content", *names_in(RunOptions)}
    refuse_ignored(given, read, f"grouping {grouping} of an image that is already filtered")

    def job() -> Labels:
        if GROUPINGS[grouping].uses_rule:
            # A tree has its own working size and exposure, so it is planned as by `segment`.
            kept = applicable(modes.plan.filter, grouping)
            kept |= set() if modes.plan.encoding.is_picture else {"range_bandwidth"}
            inherited = {name: modes._given[name] for name in kept & modes._given.keys()}
            plan = planned(modes._raster, inherited | given, grouping).plan
        else:
            plan = with_grouping(modes.plan, given, grouping)
        again = replanned(modes, plan)
        again._raster = again._raster.as_arranged()
        return grouped(again)

    return _as_given(_run(job, given, modes._raster), modes._raster)


def image_hierarchy(image: Any, options: Mapping[str, object]) -> Hierarchy:
    raster, given = _held_whole("hierarchy", image, options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    if not GROUPINGS[grouping].builds_tree:
        raise OptionError(f"grouping {grouping} makes no hierarchy: only {DEFAULT_GROUPING} does")
    for name in given.keys() & OF_THE_CUT:
        raise OptionError(f"{name} would be ignored by hierarchy: pass it to the hierarchy's cut")
    for name in given.keys() & Dropping._fields:
        raise OptionError(f"{name} would be ignored by hierarchy: pass it to segment")
    on_cpu = raster.on(devices.CPU)
    tree = _run(lambda: build_hierarchy(planned(on_cpu, given, grouping)), given, raster)
    return replace(tree, _on_gpu=devices.is_on_gpu(raster.pixels))


def _held_whole(job: str, image: Any, options: Mapping[str, object]) -> tuple[Raster, Settings]:
    """Take in a copy of one plane or volume, as the user may change theirs while we hold it."""
    if is_lazy(image):
        raise ImageError(
            f"{job} holds the whole image in memory, and this is a Dask array: "
            "pass image.compute() if it fits, or call segment or smooth, which work in tiles"
        )
    raster, given = take_in(image, options)
    if raster.series_axes:
        raise OptionError(
            f"{job} takes one plane or volume: pick one frame, or call segment or smooth"
        )
    return raster.copied(), given


def _as_given(labels: Labels, raster: Raster) -> Labels:
    """Give labels the order of axes, and the device, of the user's image."""
    return devices.holding(raster.pixels).take(np.ascontiguousarray(raster.labels_as_given(labels)))


def _run(job: Callable[[], Result], given: Settings, raster: Raster) -> Result:
    """Run a job with the threads and progress bar that were asked for, so that Ctrl-C stops it."""
    with threads.limit(given.get("threads")), progress.showing(given.get("progress")):
        # CuPy's current device and stream belong to the calling thread.
        on_gpu = given.get("device") == "cuda"
        return job() if on_gpu else threads.interruptible(job, raster.pixels.size)
