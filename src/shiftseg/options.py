"""Every option, defined once for the functions, the command line and the files' metadata."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias, TypedDict, get_type_hints

from shiftseg import option_types as kinds
from shiftseg.errors import OptionError
from shiftseg.limits import MAX_ITERATIONS, MAX_SPATIAL_BANDWIDTH
from shiftseg.methods import DEFAULT_FILTER, DEFAULT_GROUPING, FILTERS, GROUPINGS
from shiftseg.option_types import Choice, Number, PerBand, Size

Settings: TypeAlias = dict[str, Any]
"""Options by name, as plain data."""


class Option(NamedTuple):
    """Each option below is declared as `Annotated[type, kind, help, default]`."""

    kind: kinds.ValueType
    help: str
    default: Any = None
    """None if there is no default, or if it is estimated. A row in `methods` may override it."""


# Each of these stands for the type and the kind of several options.
_Flag = Annotated[bool | None, kinds.Flag()]
_Count = Annotated[int | None, Number(1, whole=True)]
_Iterations = Annotated[int | None, Number(1, MAX_ITERATIONS, whole=True)]
_NotNegative = Annotated[float | None, Number(0)]
_Length = Annotated[float | str | None, Size(is_length=True)]
_Area = Annotated[int | str | None, Size()]
_PerBand = Annotated[float | Sequence[float] | None, PerBand()]
_PerPixel = Annotated[Any, kinds.Mask()]


class RunOptions(TypedDict, total=False):
    """How the work is done. These change no result."""

    threads: Annotated[_Count, "Threads to use. Default: one for each core."]
    progress: Annotated[_Flag, "Show a progress bar for long work."]


class ImageOptions(RunOptions, total=False):
    """How the array is to be read."""

    mask: Annotated[
        _PerPixel,
        "Booleans like the labels, False where there is no data. Booleans like the image mask "
        "each band or date on its own.",
    ]
    channel_axis: Annotated[
        int | None, Number(-3, 2, whole=True), "The axis that holds the bands. Default: the last."
    ]
    axes: Annotated[
        str | None,
        kinds.Axes(),
        "A letter for each axis, as in zyx or tyxc: z, y and x for space, c for bands, t for "
        "frames, and i for unrelated planes. Default: as the file says, or else one plane.",
    ]
    spacing: Annotated[
        float | Sequence[float] | None,
        PerBand(each="of z, y and x"),
        "A pixel's size along z, y and x, in any one unit. Default: as a volume's file says, "
        "or else all equal.",
    ]
    partial: Annotated[
        _Flag,
        "Count a pixel if any of its bands has data, as under clouds on some dates. Default: "
        "only where there is a time axis.",
    ]
    band_weights: Annotated[
        _PerBand, "How much each band counts, beside the others. Default: 1 for each."
    ]
    alpha: Annotated[
        _Flag,
        "Whether a fourth channel is opacity. Default: if nearly all of it is 0 or full scale.",
    ]
    color_space: Annotated[
        str | None,
        Choice(("auto", "luv", "lab", "rgb", "native")),
        "Where colours are compared. Default: luv for colour pictures, else native.",
    ]
    value_range: Annotated[
        tuple[float, float] | None,
        kinds.Interval(),
        "The values of black and white in a picture. Default: from the data.",
    ]


class FilterOptions(ImageOptions, total=False):
    spatial_bandwidth: Annotated[
        float | None,
        Number(0, MAX_SPATIAL_BANDWIDTH, above=True),
        "The filter's reach in pixels of the finest axis; larger is smoother and slower.",
        5.0,
    ]
    range_bandwidth: Annotated[
        _PerBand,
        "Colour differences below this are smoothed away; in native, one number or one for "
        "each band. Default: 6.5 in luv and lab, 15 in rgb (max_likelihood: 32), estimated "
        "in native.",
    ]
    kernel: Annotated[
        str | None,
        Choice(("gaussian", "epanechnikov")),
        "How weight falls with distance. The Gaussian smooths more.",
        "gaussian",
    ]
    max_iter: Annotated[_Iterations, "Most steps for a point.", 20]
    tol: Annotated[_NotNegative, "A point stops after a step under this many bandwidths.", 0.1]
    rounds: Annotated[_Iterations, "Most rounds of max_likelihood.", 6]
    update: Annotated[
        str | None,
        Choice(("synchronous", "in_place")),
        "When others see a point's new colour: after each step, or at once, "
        "in raster order on one thread.",
        "synchronous",
    ]
    device: Annotated[str | None, Choice(("cpu", "cuda")), "Where the filter runs.", "cpu"]


class GroupingOptions(RunOptions, total=False):
    n_segments: Annotated[_Count, "How many segments, or superpixels, to make."]
    level: Annotated[
        float | None, Number(0, 1), "The detail, from 0, the finest, to 1, the coarsest."
    ]
    object_size: Annotated[
        _Length,
        "A typical object's width, in pixels or with a unit: 12um, 30m. Default: estimated.",
    ]
    background: Annotated[_Flag, "Find objects: the background is 0, and they are 1 to N."]
    model: Annotated[
        str | os.PathLike[str] | None,
        kinds.FilePath(),
        "A model made by `shiftseg fit`, in place of the bundled one.",
    ]
    content: Annotated[
        str | None,
        Choice(("photo", "scene")),
        "merge: a photo is cut as a whole, alike at any resolution; a scene into fields, cells "
        "and the like, at its own. Default: as the file says, or else judged from the pixels.",
    ]
    band_contrast: Annotated[
        _PerBand,
        "merge, in a scene: the step at a clear edge, for each band. A band with a larger one "
        "counts for less. Default: estimated.",
    ]
    band_centre: Annotated[
        float | Sequence[float] | None,
        PerBand(positive=False),
        "merge, in a scene: a middling value of each band. Default: estimated.",
    ]
    threshold: Annotated[_NotNegative, "Neighbours closer than this many bandwidths join.", 0.5]
    k: Annotated[
        _NotNegative,
        "adaptive: larger gives larger segments. Default: 45.83 × range_bandwidth + 142.5 "
        "after a mean shift filter, else 500. In native, the bandwidth counts as 15.",
    ]
    sigma: Annotated[
        float | None, Number(0, MAX_SPATIAL_BANDWIDTH), "adaptive: blur in pixels.", 0.5
    ]
    connectivity: Annotated[
        int | None,
        Number(1, 2, whole=True),
        "1 joins across sides, and 2 across corners too. A volume takes only 1.",
        2,
    ]
    min_size: Annotated[
        _Area, "The least segment, in pixels or with a unit: 0.5ha, 200m2, 30um2, 5um3.", 20
    ]
    compactness: Annotated[
        _NotNegative, "superpixels: larger is more regular, and follows edges less closely."
    ]


class SegmentOptions(FilterOptions, GroupingOptions, total=False):
    within: Annotated[
        _PerPixel,
        "Zones, as whole numbers like the labels. No segment crosses a zone's edge, and zone "
        "0 is no data.",
    ]
    markers: Annotated[
        _PerPixel,
        "Whole numbers like the labels, 0 where unmarked. Each grows into the segment "
        "that has its value.",
    ]
    reach: Annotated[
        _Length,
        "With background, how far an object may extend from its marker, in pixels or with a "
        "unit: 15um. Default: any distance.",
    ]
    max_size: Annotated[
        _Area, "Drop larger segments: they become 0. It is in pixels or with a unit."
    ]
    clear_border: Annotated[_Flag, "Drop the segments that touch the image's border."]
    filter: Annotated[
        str | None, Choice((*FILTERS, "none")), "The edge-preserving filter, or none."
    ]
    grouping: Annotated[
        str | None, Choice(tuple(GROUPINGS)), "How pixels are joined.", DEFAULT_GROUPING
    ]


OPTIONS = {
    name: Option(*hint.__metadata__)
    for name, hint in get_type_hints(SegmentOptions, include_extras=True).items()
}

OF_THE_CUT = ("n_segments", "level", "markers", "reach")
"""The options that belong to `Hierarchy.cut`, and not to building the hierarchy."""

TOPICS = {
    "Options": "output preview stats background level object_size n_segments overwrite",
    "Choosing segments": "min_size max_size clear_border within model content",
    "Growing from markers": "markers nuclei reach",
    "More outputs": "polygons simplify adjacency features columns index classes class_field "
    "mean_colors save_tree",
    "Reading the image": "bands stack axes spacing at channel_axis mask nodata alpha partial",
    "Batches and large images": "resume tile_size scheduler threads progress verbose",
    "Contrast and colour": "band_weights band_contrast band_centre color_space value_range",
    "Other groupings": "grouping compactness threshold k sigma connectivity",
    "Filters": "filter spatial_bandwidth range_bandwidth kernel max_iter tol rounds update device",
}
"""The headings and order of all help, flags of the commands included. The first is the basics."""


def by_topic(names: Iterable[str]) -> dict[str, list[str]]:
    """Sort names under `TOPICS`, leaving out empty topics. Unlisted names start the first topic."""
    wanted, listed = dict.fromkeys(names), " ".join(TOPICS.values()).split()
    topics = {topic: [n for n in each.split() if n in wanted] for topic, each in TOPICS.items()}
    topics["Options"][:0] = (name for name in wanted if name not in listed)
    return {topic: each for topic, each in topics.items() if each}


def described(name: str) -> str:
    """An option's help, with its default and the methods that have another."""
    option = OPTIONS[name]
    if option.default is None:
        return option.help
    rows = {**FILTERS, **GROUPINGS}.items()
    others = [f" ({each}: {row.defaults[name]})" for each, row in rows if name in row.defaults]
    return f"{option.help} Default: {option.default}{''.join(others)}.".replace(".0", "")


def names_in(options: type) -> list[str]:
    """The names of one of the classes above, inherited ones included."""
    return list(options.__annotations__)


def checked(options: Mapping[str, object]) -> Settings:
    """Check options, and return them as plain data. None means not given, except for `filter`."""
    given: Settings = {}
    for name, value in options.items():
        if name not in OPTIONS:
            raise OptionError(f"unknown option '{name}': the options are {', '.join(OPTIONS)}")
        if name == "filter" and value is None:
            value = "none"
        if value is not None:
            given[name] = kinds.cleaned(name, OPTIONS[name].kind, value)
    return given


def with_units(options: Mapping[str, Any]) -> dict[str, str]:
    """Those of the options that are sizes with a unit, and have yet to be turned into pixels."""
    names = [name for name, option in OPTIONS.items() if isinstance(option.kind, Size)]
    sizes = checked({name: options.get(name) for name in names})
    return {name: value for name, value in sizes.items() if isinstance(value, str)}


def refuse_units(options: Mapping[str, Any]) -> None:
    for name, value in with_units(options).items():
        raise OptionError(
            f"{name} {value} needs the size of a pixel, which an array does not tell: give it in "
            "pixels, or pass what read_image returns to segment"
        )


def applicable(filter: str | None, grouping: str | None = None) -> set[str]:
    """The options that a filter and a grouping read. `filter` is None for the default, or a name.

    In the colour space `native`, every method also reads `range_bandwidth`, as it scales the bands.
    """
    # `content` describes the image, so a file may imply it whatever the method.
    names = {*names_in(ImageOptions), "filter", "content", "device"}
    if grouping:
        names |= {"grouping", "within", *GROUPINGS[grouping].options}
        filter = filter or GROUPINGS[grouping].default_filter.get("filter")
    return names if filter == "none" else names | FILTERS[filter or DEFAULT_FILTER].options


def refuse_ignored(given: Mapping[str, object], read: set[str], method: str) -> None:
    """Raise an error for an option that is not `read`, and say which methods do read it."""
    for name, value in given.items():
        if name in read or (name == "background" and not value):  # Every method honours False.
            continue
        cure = "leave it out"
        filters = [each for each, row in FILTERS.items() if name in row.options]
        groupings = [each for each, row in GROUPINGS.items() if name in row.options]
        if filters or groupings:
            stage = "filter" if filters else "grouping"
            cure += f", or choose a {stage} that reads it ({', '.join(filters or groupings)})"
        raise OptionError(f"{name} would be ignored by {method}: {cure}")


def detail(given: Mapping[str, Any]) -> Settings:
    """Whichever of `n_segments` and `level` is given."""
    chosen = {name: given[name] for name in ("n_segments", "level") if name in given}
    if len(chosen) > 1:
        raise OptionError("n_segments and level both set the detail: give one of them")
    return chosen


def check_background(chosen: Settings, finds_objects: bool) -> None:
    """Refuse `background` with a level of detail, or a model, that cannot honour it."""
    if "n_segments" in chosen:
        raise OptionError(
            "background finds out how many objects there are, so it takes no n_segments: "
            "for more or fewer, change level"
        )
    if not finds_objects:
        raise OptionError(
            "only a model for scenes tells objects from the background: set content to scene, "
            "and leave out a model that is for photos or was made by shiftseg 0.1.0"
        )
