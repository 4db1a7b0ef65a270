"""The second stage on an image in memory: group the filtered pixels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from shiftseg.base import color
from shiftseg.base.arrays import Labels
from shiftseg.base.blur import blur
from shiftseg.base.intake import take_in
from shiftseg.base.methods import GROUPINGS
from shiftseg.base.options import GroupingOptions, RunOptions, Settings, checked, names_in
from shiftseg.grouping.adaptive import adaptive
from shiftseg.grouping.components import components
from shiftseg.grouping.edges import Edges
from shiftseg.pipeline.modes import Modes, filter_raster, prepare, run_as_asked
from shiftseg.pipeline.settings import DEFAULT_GROUPING, plan_grouping, refuse_ignored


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


def _adaptive(modes: Modes, own: Settings) -> Labels:
    # Paper A handed its filtered pictures to a program that reads sRGB.
    encoding = modes.plan.encoding
    planes = color.convert(modes.planes, encoding.color_space, encoding.unconverted.color_space)
    planes = blur(planes, modes.mask, own["sigma"])
    return adaptive(planes, modes.mask, own["k"], own["min_size"], own["connectivity"])


_GROUP = {"components": _components, "joint_components": _components, "adaptive": _adaptive}


def _group(modes: Modes, given: Settings) -> Segmentation:
    own = plan_grouping(given, modes.plan)
    labels = _GROUP[own["grouping"]](modes, own)
    return Segmentation(labels, int(labels.max()), modes.settings | own)


def group_modes(modes: Modes, options: Mapping[str, object]) -> Segmentation:
    given = checked(options)
    grouping = given.get("grouping", DEFAULT_GROUPING)
    own = GROUPINGS[grouping] & set(names_in(GroupingOptions))
    read = own | {"grouping", "content", *names_in(RunOptions)}
    refuse_ignored(given, read, f"grouping {grouping} of an image that is already filtered")
    return run_as_asked(lambda: _group(modes, given), given, modes.planes.size)


def segment_image(image: Any, options: Mapping[str, object]) -> Segmentation:
    given = checked(options)
    whole = take_in(image, given.get("mask"), given.get("channel_axis"))
    grouping = given.get("grouping", DEFAULT_GROUPING)

    def job() -> Segmentation:
        return _group(filter_raster(*prepare(whole, given, grouping)), given)

    return run_as_asked(job, given, whole.pixels.size)
