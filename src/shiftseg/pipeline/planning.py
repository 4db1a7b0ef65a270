"""From the options that were given to a plan: every value checked, defaulted or estimated."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shiftseg.errors import OptionError
from shiftseg.filters.run import Filter
from shiftseg.image import estimates
from shiftseg.image.color import GAMUT_SIDES
from shiftseg.image.encoding import NATIVE_BANDWIDTH, Encoding
from shiftseg.image.survey import Survey, Surveyor
from shiftseg.methods import FILTERS, GROUPINGS, MeanShift
from shiftseg.options import ImageOptions, Settings, names_in

DEFAULT_FILTER = "mode_finding"
DEFAULT_GROUPING = "merge"
MERGE_FILTER: Settings = {
    "filter": "anisotropic_diffusion",
    "spatial_bandwidth": 3.0,
    "max_iter": 3,
}
"""What `merge` uses when no filter is named. It only has to shape the leaves."""
MIN_SIZE = 20

# `content` describes the image, so a file may imply it whatever the method.
_ALWAYS = {*names_in(ImageOptions), "filter", "grouping", "content", "device"}
_FILTER_DEFAULTS: Settings = {
    "spatial_bandwidth": 5.0,
    "kernel": "gaussian",
    "max_iter": 20,
    "tol": 0.1,
    "update": "synchronous",
    "rounds": 6,
}
RANGE_BANDWIDTHS = {"luv": 6.5, "lab": 6.5, "rgb": NATIVE_BANDWIDTH}
_PAPER_B_WIDENING = 32 / 15  # its range bandwidth over ours, in rgb


def applicable(filter: str | None, grouping: str | None = None) -> set[str]:
    """The options that a filter ("none" for none) and a grouping read. None is the default filter.

    In `native`, where it sets the bands' scales, `range_bandwidth` is read by every method.
    """
    names = _ALWAYS | GROUPINGS.get(grouping or "", set())
    filter = filter or (MERGE_FILTER["filter"] if grouping == "merge" else DEFAULT_FILTER)
    return names if filter == "none" else names | FILTERS[filter].options


def refuse_ignored(given: Mapping[str, object], read: set[str], method: str) -> None:
    if ignored := [name for name in given if name not in read]:
        name, cure = ignored[0], "leave it out"
        filters = [each for each, row in FILTERS.items() if name in row.options]
        groupings = [each for each, options in GROUPINGS.items() if name in options]
        if filters or groupings:
            stage = "filter" if filters else "grouping"
            cure += f", or choose a {stage} that reads it ({', '.join(filters or groupings)})"
        raise OptionError(f"{name} would be ignored by {method}: {cure}")


@dataclass(frozen=True)
class Plan:
    """How an image is encoded and filtered. It holds for any tile of that image too."""

    encoding: Encoding
    filter: Filter | None
    spatial_bandwidth: float
    range_bandwidth: float
    """In the planes' units."""
    settings: Settings
    """The same, as options that can be passed back in."""


def plan_filter(
    given: Settings, survey: Survey | Surveyor, bands: int, grouping: str | None
) -> Plan:
    """Settle all but the grouping's own options. `survey` and `bands` leave alpha out."""
    if grouping == "merge" and "filter" not in given:
        given = MERGE_FILTER | given
    name = given.get("filter", DEFAULT_FILTER)
    device = given.get("device", "cpu")
    if name == "none" and device != "cpu":
        raise OptionError(f"device {device} would be ignored: only the filters run on a GPU")
    paper_b = name == "max_likelihood"
    rgb_only = name == "none" and grouping == "adaptive"
    if rgb_only and given.get("color_space") in ("luv", "lab"):
        raise OptionError("color_space would be ignored: with no filter, adaptive works in rgb")
    usual = "rgb" if paper_b or rgb_only else "luv"
    # The fitted rule expects a well exposed photo. The papers' methods take one as it is.
    dark = estimates.DIM if grouping == "merge" and not is_scene(given) else estimates.DARK
    space, value_range = _color_space(given, survey, bands, usual, dark)
    read = applicable(name, grouping) | ({"range_bandwidth"} if space == "native" else set())
    if not grouping:
        read -= {"grouping"}
    method = f"filter {name}" + (f" with grouping {grouping}" if grouping else " alone")
    refuse_ignored(given, read, method)

    widening = _PAPER_B_WIDENING if paper_b else 1
    values = _FILTER_DEFAULTS | ({"spatial_bandwidth": 2.0} if paper_b else {}) | given
    if value_range is None:
        encoding, each = _native(given, survey, bands, widening)
        values["range_bandwidth"] = each[0] if len(set(each)) == 1 else each
        bandwidth = NATIVE_BANDWIDTH * widening
    else:
        black, white = value_range
        encoding = Encoding(space, (black,) * bands, (255 / (white - black),) * bands)
        bandwidth = values.setdefault("range_bandwidth", RANGE_BANDWIDTHS[space] * widening)
        if isinstance(bandwidth, tuple):
            raise OptionError(
                f"range_bandwidth must be one number in {space}: for one for each band, "
                "set color_space to native"
            )

    chosen = None
    if name != "none":
        own: Settings = {option: values[option] for option in FILTERS[name].options}
        sides = _sides(encoding, survey, bands) if paper_b else ()
        own["range_bandwidth"] = bandwidth
        chosen = Filter(name, **own, sides=sides, device=device)
    settings: Settings = {"filter": name, "color_space": space}
    if value_range:
        settings["value_range"] = value_range
    for option in ("range_bandwidth", *_FILTER_DEFAULTS):
        if option in read:
            settings[option] = values[option]
    return Plan(encoding, chosen, values["spatial_bandwidth"], bandwidth, settings)


def plan_grouping(given: Settings, plan: Plan) -> Settings:
    """Settle the options of one of paper A's groupings."""
    name = given["grouping"]
    defaults = {
        "threshold": 1.0 if name == "joint_components" else 0.5,
        "k": 500.0,
        "sigma": 0.5,
        "connectivity": 2,
        "min_size": MIN_SIZE,
    }
    if plan.filter and isinstance(plan.filter.method, MeanShift):
        defaults["k"] = round(45.83 * plan.range_bandwidth + 142.5, 6)  # paper A's Eq. 20
    own = {option: given.get(option, value) for option, value in defaults.items()}
    return {"grouping": name} | {option: own[option] for option in own if option in GROUPINGS[name]}


def content_of(given: Settings, bands: int) -> str:
    return str(given.get("content", "photo" if bands in (1, 3) else "scene"))


def is_scene(given: Settings) -> bool:
    return given.get("content") == "scene"


def _color_space(
    given: Settings, survey: Survey | Surveyor, bands: int, default: str, dark: float
) -> tuple[str, tuple[float, float] | None]:
    """The working colour space, and black and white unless it is native."""
    space, value_range = given.get("color_space", "auto"), given.get("value_range")
    if space == "native" or (space == "auto" and bands != 3 and not (value_range and bands == 1)):
        if value_range:
            raise OptionError("value_range would be ignored: native values have no black or white")
        return "native", None
    if bands not in (1, 3):
        raise OptionError(f"color_space {space} needs 1 or 3 bands, not {bands}: use native")
    if not value_range:
        value_range = estimates.standard_range(survey)
        # A user who names the colours' unit means it as it stands. With no filter, k is that unit.
        units = {"range_bandwidth", "k"} if given.get("filter") == "none" else {"range_bandwidth"}
        if value_range and space == "auto" and not units & given.keys():
            value_range = estimates.exposed_range(survey, value_range[1], is_scene(given), dark)
        if value_range is None and space == "auto":
            return "native", None
        if value_range is None:
            raise OptionError(
                f"color_space {space} needs value_range here: the values run from "
                f"{survey.low.min():g} to {survey.high.max():g}, which is no usual range"
            )
    return default if space == "auto" else space, value_range


def _native(
    given: Settings, survey: Survey | Surveyor, bands: int, widening: float
) -> tuple[Encoding, tuple[float, ...]]:
    each = given.get("range_bandwidth")
    if each is None:
        each = tuple(widening * estimate for estimate in estimates.range_bandwidths(survey))
    elif not isinstance(each, tuple):
        each = (each,) * bands
    if len(each) != bands:
        raise OptionError(f"range_bandwidth has {len(each)} numbers for {bands} band(s)")
    scale = tuple(NATIVE_BANDWIDTH * widening / bandwidth for bandwidth in each)
    return Encoding("native", tuple(estimates.centres(survey).tolist()), scale), each


def _sides(encoding: Encoding, survey: Survey | Surveyor, bands: int) -> tuple[float, ...]:
    """The box around the gamut or the data, in the planes' units."""
    if encoding.is_picture:
        return GAMUT_SIDES[encoding.color_space][:bands]
    return tuple((estimates.sides(survey) * np.array(encoding.scale)).tolist())
