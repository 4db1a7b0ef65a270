"""From options with lists of values to the combinations worth running."""

import itertools
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from shiftseg.disk.short_names import model_names, with_model_named
from shiftseg.errors import LimitError, OptionError
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.option_types import Interval, Mask, Number, PerBand, Size
from shiftseg.options import OPTIONS, Settings, applicable, checked
from shiftseg.pipeline.dropping import Dropping

_log = logging.getLogger("shiftseg")

OptionGrid: TypeAlias = Mapping[str, Any]
"""Options of `segment`, each with one value or a list of them. "default" leaves one out."""
Axes: TypeAlias = dict[str, list[Any]]
"""The axes of a grid of options: each one's checked values, with None for its default."""

MAX_COMBINATIONS = 100_000


@dataclass(frozen=True)
class Method:
    """Fixed `options`, and at most one `parameter` that runs through `values`."""

    name: str
    options: Settings
    parameter: str | None
    values: list[Any]

    def settings(self) -> list[Settings]:
        """Return the options for each value."""
        return [
            self.options | ({} if value is None else {str(self.parameter): value})
            for value in self.values
        ]


def axes_of(grid: OptionGrid) -> Axes:
    """Return each option's checked values without repeats, the filter and the grouping first."""
    axes = {}
    for name in sorted(grid, key=lambda name: (name != "filter", name != "grouping")):
        values = _listed(name, grid[name])
        axes[name] = list(dict.fromkeys(_cleaned(name, value) for value in values))
    return axes


def combinations(axes: Axes, *, grouped: bool = True, native: bool = False) -> list[Settings]:
    """Cross the axes, the last one fastest. Each combination keeps only the options it reads.

    `grouped` is False if the images are only filtered. `native` says that they are no colour
    pictures, so every method reads range_bandwidth.
    """
    count = math.prod(map(len, axes.values()))
    if count > MAX_COMBINATIONS:
        raise LimitError(
            f"these options make {count:,} combinations and the limit is {MAX_COMBINATIONS:,}: "
            "give fewer values"
        )
    crossed = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    found = [_without_ignored(options, grouped, native) for options in crossed]
    for name in axes:
        if not any(name in options for options in found):
            _log.warning("%s is left out: none of these methods reads it", name)
    return found


def without_defaults(options: Settings) -> Settings:
    return {name: value for name, value in options.items() if value is not None}


def describe(options: Settings) -> str:
    """Name a combination briefly: `mode_finding + adaptive, gaussian, k=500`."""
    stages = [options[stage] for stage in ("filter", "grouping") if options.get(stage)]
    words = [" + ".join("no filter" if stage == "none" else stage for stage in stages)]
    for name, value in options.items():
        if name in ("kernel", "color_space", "update", "content") and value is not None:
            words.append(value)
        elif name not in ("filter", "grouping"):
            words.append(f"{name}={_as_text(value)}")
    return ", ".join(filter(None, words))


def methods_in(
    grids: Sequence[OptionGrid], parameter: str | None, native: bool = False
) -> list[Method]:
    """Sort the grids' combinations into methods, each of which runs through one parameter."""
    all_axes = [axes_of(grid) for grid in grids]
    if parameter is not None and not any(parameter in axes for axes in all_axes):
        raise OptionError(f"parameter must be one of the options that are swept, not '{parameter}'")
    # For each method: its fixed options, its parameter, and that parameter's values.
    found: dict[Any, tuple[Settings, str | None, list[Any]]] = {}
    for axes in all_axes:
        candidates = (parameter, *_numeric_ranges(axes))
        for options in combinations(axes, native=native):
            if options.get("level") is not None and options.get("n_segments") is not None:
                raise OptionError("level and n_segments both choose the cut: sweep one of them")
            along = next((name for name in candidates if name in options), None)
            value = options.pop(along) if along else None
            options = without_defaults(options)
            key = along, frozenset(options.items())
            found.setdefault(key, (options, along, []))[2].append(value)

    every = [options for options, _, _ in found.values()]
    models = model_names(options.get("model") for options in every)
    methods = []
    for options, along, values in found.values():
        name = describe(with_model_named(_distinctive(options, every), models))
        if sum(other == options for other in every) > 1 and along:
            name += f", by {along}"
        methods.append(Method(name, options, along, _in_order(values)))
    return methods


def _numeric_ranges(axes: Axes) -> list[str]:
    """The options that run through several numbers, the one with the most first."""
    numeric = (name for name in axes if isinstance(OPTIONS[name].kind, Number | PerBand | Size))
    ranges = [name for name in numeric if len(axes[name]) > 1 and None not in axes[name]]
    return sorted(ranges, key=lambda name: -len(axes[name]))


def _listed(name: str, given: Any) -> Iterable[Any]:
    """The values to try for an option, which was given one value or a list of them."""
    kind = OPTIONS[name].kind if name in OPTIONS else None
    if isinstance(kind, Mask) and given is not None:
        raise OptionError(f"{name} cannot be swept or compared: call segment for each setting")
    if isinstance(kind, Interval) or not isinstance(given, list | tuple | range | np.ndarray):
        return [given]
    if not len(given):
        raise OptionError(f"{name} has an empty list of values")
    is_one_spacing = name == "spacing" and all(isinstance(each, Real) for each in given)
    return [given] if is_one_spacing else given


def _cleaned(name: str, value: Any) -> Any:
    """Return a checked value, or None for the default. A filter of None becomes "none"."""
    if name in OPTIONS and isinstance(value, str) and value == "default":
        return None
    return checked({name: value}).get(name)


def _without_ignored(options: Settings, grouped: bool, native: bool = False) -> Settings:
    """Drop the options that this filter and grouping would not read."""
    grouping = (options.get("grouping") or DEFAULT_GROUPING) if grouped else None
    read = applicable(options.get("filter"), grouping)
    if grouped:
        read = read | {*Dropping._fields}
    if options.get("filter") == "none":
        read = read - {"device"}
    space = options.get("color_space") or "auto"
    if space == "native" or (native and space == "auto" and not options.get("value_range")):
        read = read | {"range_bandwidth"}
    elif (options.get("filter"), grouping) == ("none", "adaptive"):
        read = read - {"color_space"}
    return {name: value for name, value in options.items() if name in read}


def _distinctive(options: Settings, every: list[Settings]) -> Settings:
    """Keep the filter, the grouping, and the options that tell this method from the others."""
    kept = {"filter": options.get("filter"), "grouping": options.get("grouping", DEFAULT_GROUPING)}
    for name, value in options.items():
        # An option is no difference from a method that would ignore it.
        differing = (other | {name: value} for other in every if other.get(name) != value)
        if any(name in _without_ignored(other, grouped=True) for other in differing):
            kept[name] = value
    return kept


def _in_order(values: Iterable[Any]) -> list[Any]:
    distinct = list(dict.fromkeys(values))
    return sorted(distinct) if all(isinstance(v, int | float) for v in distinct) else distinct


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return "/".join(map(_as_text, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "default" if value is None else str(value)
