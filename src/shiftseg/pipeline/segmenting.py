"""The jobs on an image in memory: take it in, plan, filter and group."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.errors import ImageError, OptionError
from shiftseg.filters.modes import Modes, smoothed
from shiftseg.image.intake import is_lazy, take_in
from shiftseg.image.raster import Raster
from shiftseg.image.survey import LazySurvey
from shiftseg.merging.building import build_hierarchy
from shiftseg.merging.hierarchy import Hierarchy
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import (
    FilterOptions,
    GroupingOptions,
    RunOptions,
    Settings,
    applicable,
    checked,
    detail,
    names_in,
    refuse_ignored,
)
from shiftseg.pipeline.filter_planning import with_grouping
from shiftseg.pipeline.planning import make_plan
from shiftseg.regions.min_size import with_min_size
from shiftseg.runtime import devices, progress, threads

Result = TypeVar("Result")


class Segmentation(NamedTuple):
    labels: Labels
    count: int  # type: ignore[assignment]
    settings: Settings


def planned(raster: Raster, given: Settings, grouping: str | None) -> Modes:
    """An image with its plan. It has not been filtered yet."""
    return Modes(raster, make_plan(given, LazySurvey(raster), grouping), given=given)


def group_planned(modes: Modes) -> Segmentation:
    """Run the plan's grouping. The image must be on the CPU."""
    labels, edges = modes.plan.grouping_row.load()(modes)
    if edges:
        labels = with_min_size(labels, edges, modes.plan.min_size)
    return Segmentation(labels, int(labels.max()), modes.settings)


def segment_image(image: Any, options: Mapping[str, object]) -> Segmentation:
    raster, given = take_in(image, options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    on_cpu = raster.on(devices.CPU)
    result = _run(lambda: group_planned(planned(on_cpu, given, grouping)), given, raster)
    return _beside(raster, result)


def smooth_image(image: Any, options: Mapping[str, object]) -> tuple[Array, Settings]:
    raster, given = take_in(image, options)

    def job() -> tuple[Array, Settings]:
        plan = planned(raster, given, None).plan
        return raster.as_given(smoothed(raster, plan)), plan.settings

    pixels, settings = _run(job, given, raster)
    if hasattr(image, "filled"):
        pixels = np.ma.masked_array(pixels, image.mask, fill_value=image.fill_value, copy=True)
    return pixels, settings


def find_image_modes(image: Any, options: Mapping[str, object]) -> Modes:
    raster, given = _held_whole("find_modes", image, options)
    refuse_ignored(given, {"filter", "content", *names_in(FilterOptions)}, "find_modes")

    def job() -> Modes:
        # With no filter, the bandwidths are kept as units for the grouping that follows.
        units = {"range_bandwidth", "spatial_bandwidth"} if given["filter"] == "none" else set()
        modes = Modes(raster, make_plan(given, LazySurvey(raster), None, units), given=given)
        return Modes(raster, modes.plan, modes.filtered, given)

    return _run(job, given, raster)


def group_modes(modes: Modes, options: Mapping[str, object]) -> Segmentation:
    given = checked(options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    own = GROUPINGS[grouping].options & set(names_in(GroupingOptions))
    read = own | {"grouping", "content", *names_in(RunOptions)}
    refuse_ignored(given, read, f"grouping {grouping} of an image that is already filtered")

    def job() -> Segmentation:
        if GROUPINGS[grouping].builds_tree:
            # A tree has its own working size and exposure, so it is planned as by `segment`.
            kept = applicable(modes.plan.filter, grouping)
            kept |= set() if modes.plan.encoding.is_picture else {"range_bandwidth"}
            inherited = {name: modes.given[name] for name in kept & modes.given.keys()}
            plan = planned(modes.raster, inherited | given, grouping).plan
        else:
            plan = with_grouping(modes.plan, given, grouping)
        return group_planned(modes.replanned(plan))

    return _beside(modes.raster, _run(job, given, modes.raster))


def image_hierarchy(image: Any, options: Mapping[str, object]) -> Hierarchy:
    raster, given = _held_whole("hierarchy", image, options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    if not GROUPINGS[grouping].builds_tree:
        raise OptionError(f"grouping {grouping} makes no hierarchy: only {DEFAULT_GROUPING} does")
    for name in detail(given):
        raise OptionError(f"{name} would be ignored by hierarchy: pass it to the hierarchy's cut")
    raster = raster.on(devices.CPU)
    return _run(lambda: build_hierarchy(planned(raster, given, grouping)), given, raster)


def _held_whole(job: str, image: Any, options: Mapping[str, object]) -> tuple[Raster, Settings]:
    """Take in an image for a result that reads it again, by when the user's array may differ."""
    if is_lazy(image):
        raise ImageError(
            f"{job} holds the whole image in memory, and this is a Dask array: "
            "pass image.compute() if it fits, or call segment or smooth, which work in tiles"
        )
    raster, given = take_in(image, options)
    return raster.copied(), given


def _beside(raster: Raster, result: Segmentation) -> Segmentation:
    """Grouping runs on the CPU, but labels go to the device that holds the image."""
    labels = np.ascontiguousarray(raster.labels_as_given(result.labels))
    return result._replace(labels=devices.holding(raster.pixels).take(labels))


def _run(job: Callable[[], Result], given: Settings, raster: Raster) -> Result:
    """Run a job with the threads and the progress bar that were asked for, open to Ctrl-C."""
    with threads.limit(given.get("threads")), progress.showing(given.get("progress")):
        # CuPy's current device and stream belong to the calling thread.
        on_gpu = given.get("device") == "cuda"
        return job() if on_gpu else threads.interruptible_if_large(job, raster.pixels.size)
