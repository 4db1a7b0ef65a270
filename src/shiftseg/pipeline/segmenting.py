"""The second stage on an image in memory: group the filtered pixels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from shiftseg.arrays import Array, Labels, Planes
from shiftseg.filters.modes import Modes, filter_raster, prepare, run_as_asked, take_in_with
from shiftseg.grouping.adaptive import adaptive
from shiftseg.grouping.components import components
from shiftseg.image import color
from shiftseg.image.blur import blur
from shiftseg.image.survey import Surveyor
from shiftseg.lattice.edges import Edges
from shiftseg.merging.hierarchy import Hierarchy, plan_image
from shiftseg.methods import GROUPINGS
from shiftseg.options import GroupingOptions, RunOptions, Settings, checked, names_in
from shiftseg.pipeline.merge_plan import plan_after
from shiftseg.pipeline.planning import DEFAULT_GROUPING, plan_grouping, refuse_ignored
from shiftseg.runtime import devices


class Segmentation(NamedTuple):
    labels: Labels
    count: int  # type: ignore[assignment]
    settings: Settings


def component_edges(modes: Modes, own: Settings) -> Edges:
    """The edges of `components` or `joint_components`, in the planes' units."""
    if own["grouping"] == "components":
        return Edges.of(modes.planes, modes.mask, own["connectivity"])
    pixel = min(modes.plan.range_bandwidth / modes.plan.spatial_bandwidth, 1e12)
    return Edges.of(modes.planes, modes.mask, own["connectivity"], modes.shift_planes, pixel**2)


def _components(modes: Modes, own: Settings) -> Labels:
    distance = own["threshold"] * modes.plan.range_bandwidth
    return components(component_edges(modes, own), modes.mask, distance, own["min_size"])


def adaptive_planes(modes: Modes, own: Settings) -> Planes:
    """What `adaptive` groups. Paper A handed its filtered pictures to a program that reads sRGB."""
    encoding = modes.plan.encoding
    planes = color.convert(modes.planes, encoding.color_space, encoding.unconverted.color_space)
    return blur(planes, modes.mask, own["sigma"])


def _adaptive(modes: Modes, own: Settings) -> Labels:
    planes = adaptive_planes(modes, own)
    return adaptive(planes, modes.mask, own["k"], own["min_size"], own["connectivity"])


_GROUP = {"components": _components, "joint_components": _components, "adaptive": _adaptive}


def _group(modes: Modes, given: Settings) -> Segmentation:
    if given.get("grouping", DEFAULT_GROUPING) == "merge":
        plan = plan_after(modes.plan, given, Surveyor(modes.raster))
        labels = Hierarchy(modes.raster, plan, given, modes.planes).cut()
        own = plan.settings
    else:
        own = plan_grouping(given, modes.plan)
        labels = _GROUP[own["grouping"]](modes, own)
    return Segmentation(labels, int(labels.max()), modes.settings | own)


def _beside(pixels: Array, result: Segmentation) -> Segmentation:
    """Grouping runs on the CPU, but labels go where the image is."""
    return result._replace(labels=devices.holding(pixels).take(result.labels))


def group_modes(modes: Modes, options: Mapping[str, object]) -> Segmentation:
    given = checked(options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    own = GROUPINGS[grouping] & set(names_in(GroupingOptions))
    read = own | {"grouping", "content", *names_in(RunOptions)}
    refuse_ignored(given, read, f"grouping {grouping} of an image that is already filtered")
    result = run_as_asked(lambda: _group(modes.on(devices.CPU), given), given, modes.planes.size)
    return _beside(modes.planes, result)


def segment_image(image: Any, options: Mapping[str, object]) -> Segmentation:
    whole, given = take_in_with(image, options)
    grouping = given.get("grouping", DEFAULT_GROUPING)

    def job() -> Segmentation:
        if grouping != "merge":
            return _group(filter_raster(*prepare(whole, given, grouping)).on(devices.CPU), given)
        # A large photo is reduced before it is filtered, so merge runs the filter itself.
        raster, plan = plan_image(whole, given)
        labels = Hierarchy(raster, plan, given).cut()
        return Segmentation(labels, int(labels.max()), plan.settings)

    return _beside(whole.pixels, run_as_asked(job, given, whole.pixels.size))
