"""The plan of a filter: its colour space, black and white, and bandwidths."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.image import estimates
from shiftseg.image.color import GAMUT_SIDES
from shiftseg.image.encoding import NATIVE_BANDWIDTH, Encoding
from shiftseg.image.survey import Survey
from shiftseg.methods import DEFAULT_FILTER, FILTERS, GROUPINGS, MeanShift
from shiftseg.options import OPTIONS, Settings, applicable, refuse_ignored, refuse_units
from shiftseg.plan import Plan

_RANGE_BANDWIDTHS = {"luv": 6.5, "lab": 6.5, "rgb": NATIVE_BANDWIDTH}
_PAPER_B_WIDENING = 32 / 15  # Paper B's range bandwidth in rgb is 32, and our default is 15.
_DEFAULTS = {name: each.default for name, each in OPTIONS.items() if name in Plan.__annotations__}


def with_grouping(plan: Plan, given: Settings, grouping: str) -> Plan:
    """A filter's plan, completed with a grouping and that grouping's own options."""
    row = GROUPINGS[grouping]
    # The filter's plan has settled these, as it needs them itself.
    own = row.options - {"range_bandwidth", "spatial_bandwidth", "content", "markers"}
    paper_a = isinstance(plan.filter_row, MeanShift)
    k = round(45.83 * plan.plane_bandwidth + 142.5, 6) if paper_a else 500.0  # paper A's Eq. 20
    values = {"k": k, **row.defaults, **given}
    if len(plan.steps) == 3 and values.setdefault("connectivity", 1) != 1:
        raise OptionError(
            "in a volume, segments are connected across faces: connectivity must be 1"
        )
    refuse_units(given)
    chosen = {name: values[name] for name in own & values.keys()}
    return replace(plan, grouping=grouping, reported=plan.reported | own | {"grouping"}, **chosen)


def plan_filter(
    given: Settings, survey: Survey, grouping: str | None, also_read: Set[str] = frozenset()
) -> Plan:
    """Settle every option except those that only the grouping reads."""
    row = GROUPINGS[grouping] if grouping else None
    if row and "filter" not in given:
        given = {**row.default_filter, **given}
    name = given.get("filter", DEFAULT_FILTER)
    if "band_weights" in given:
        if given.get("color_space", "auto") == "auto":
            given = given | {"color_space": "native"}
        if given.keys() & {"range_bandwidth", "value_range"} or given["color_space"] != "native":
            raise OptionError(
                "band_weights scales the estimates for native bands, and would be ignored with "
                "range_bandwidth, value_range or another color_space"
            )
    if name == "none" and given.get("device", "cpu") != "cpu":
        raise OptionError(f"device {given['device']} would be ignored: only filters run on a GPU")
    paper_b, rgb_only = name == "max_likelihood", name == "none" and row and row.works_in_rgb
    if rgb_only and given.get("color_space") in ("luv", "lab"):
        raise OptionError(f"color_space would be ignored: with no filter, {grouping} works in rgb")
    # The fitted rule expects a well exposed photo. The papers' methods take one as it is.
    is_merged_photo = row and row.uses_rule and given.get("content") == "photo"
    dark = estimates.DIM if is_merged_photo else estimates.DARK
    space, value_range = _color_space(given, survey, "rgb" if paper_b or rgb_only else "luv", dark)
    read = applicable(name, grouping) | ({"range_bandwidth"} if space == "native" else set())
    read |= also_read
    method = f"filter {name}" + (f" with grouping {grouping}" if grouping else " alone")
    refuse_ignored(given, read, method)

    widening = _PAPER_B_WIDENING if paper_b else 1
    if value_range is None:
        encoding, each = _native_encoding(given, survey, widening)
        bandwidth = as_option(each[:1] if len(set(each)) == 1 else each)
        plane_bandwidth = NATIVE_BANDWIDTH * widening
    else:
        encoding = Encoding.of_picture(space, value_range, survey.bands)
        plane_bandwidth = given.get("range_bandwidth", _RANGE_BANDWIDTHS[space] * widening)
        bandwidth = plane_bandwidth
        if isinstance(bandwidth, tuple):
            raise OptionError(
                f"range_bandwidth must be one number in {space}: for one for each band, "
                "set color_space to native"
            )
    values = _DEFAULTS | (dict(FILTERS[name].defaults) if name in FILTERS else {})
    values |= {option: given[option] for option in given.keys() & values.keys()}
    values |= {"filter": name, "grouping": None, "color_space": space}
    values |= {"value_range": value_range, "range_bandwidth": bandwidth}
    units = read & {"range_bandwidth", "spatial_bandwidth"}
    spacing = _spacing(given.get("spacing", 1.0), survey.ndim)
    values["spacing"] = spacing if "spacing" in given else None
    return Plan(
        **values,
        steps=tuple(size / min(spacing) for size in spacing),
        reported=frozenset(units | applicable(name) - {"content", "device"}),
        encoding=encoding,
        plane_bandwidth=plane_bandwidth,
        color_box=_color_box(encoding, survey) if paper_b else (),
    )


def for_each_band(name: str, values: object, bands: int) -> Array:
    """Turn an option with one number, or one for each band, into an array of length `bands`."""
    if np.size(numbers := np.asarray(values, float)) not in (1, bands):
        raise OptionError(f"{name} has {numbers.size} numbers for {bands} band(s)")
    return np.resize(numbers, bands)


def as_option(values: Array) -> float | tuple[float, ...]:
    """Turn a value for each band into an option: a tuple, or a number if there is only one."""
    return tuple(values.tolist()) if len(values) > 1 else float(values[0])


def _spacing(sizes: float | tuple[float, ...], ndim: int) -> tuple[float, ...]:
    if not isinstance(sizes, tuple):
        return (sizes,) * ndim
    if len(sizes) != ndim:
        axes = ", ".join("zyx"[-ndim:])
        raise OptionError(f"spacing has {len(sizes)} numbers, and needs one for each of {axes}")
    return sizes


def _color_space(
    given: Settings, survey: Survey, default: str, dark: float
) -> tuple[str, tuple[float, float] | None]:
    """The working colour space, and the values of black and white, which are None in native."""
    space, value_range = given.get("color_space", "auto"), given.get("value_range")
    bands = survey.bands
    if space == "native" or (space == "auto" and bands != 3 and not (value_range and bands == 1)):
        if value_range:
            raise OptionError("value_range would be ignored: native values have no black or white")
        return "native", None
    if bands not in (1, 3):
        raise OptionError(f"color_space {space} needs 1 or 3 bands, not {bands}: use native")
    if not value_range:
        value_range = estimates.standard_range(survey)
        # Brightening would change the meaning of a range_bandwidth or, with no filter, of a k.
        units = {"range_bandwidth", "k"} if given.get("filter") == "none" else {"range_bandwidth"}
        if value_range and space == "auto" and not units & given.keys():
            is_scene = given.get("content") == "scene"
            value_range = estimates.exposed_range(survey, value_range[1], is_scene, dark)
        if value_range is None and space == "auto":
            return "native", None
        if value_range is None:
            raise OptionError(
                f"color_space {space} needs value_range here: the values run from "
                f"{survey.low.min():g} to {survey.high.max():g}, which is no usual range"
            )
    return default if space == "auto" else space, value_range


def _native_encoding(given: Settings, survey: Survey, widening: float) -> tuple[Encoding, Array]:
    """The encoding that centres and scales each band, and each band's range bandwidth."""
    if "range_bandwidth" in given:
        each = for_each_band("range_bandwidth", given["range_bandwidth"], survey.bands)
    else:
        weights = for_each_band("band_weights", given.get("band_weights", 1), survey.bands)
        each = widening * estimates.range_bandwidths(survey) / weights
    scale = tuple(NATIVE_BANDWIDTH * widening / bandwidth for bandwidth in each.tolist())
    return Encoding("native", tuple(estimates.centres(survey).tolist()), scale), each


def _color_box(encoding: Encoding, survey: Survey) -> tuple[float, ...]:
    """The sides of the box around the gamut or the data, in the planes' units."""
    if encoding.is_picture:
        return GAMUT_SIDES[encoding.color_space][: survey.bands]
    return tuple((estimates.sides(survey) * np.array(encoding.scale)).tolist())
