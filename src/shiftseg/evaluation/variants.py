"""Many segmentations of one image, which share the work that they have in common."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from shiftseg.arrays import Labels
from shiftseg.files.source import pixels_and_options
from shiftseg.filters.modes import Modes, filter_raster, prepare, take_in_with
from shiftseg.merging.hierarchy import build_hierarchy
from shiftseg.options import GroupingOptions, Settings, names_in
from shiftseg.pipeline.planning import DEFAULT_GROUPING
from shiftseg.pipeline.segmenting import group_modes

Key = TypeVar("Key")

_SECOND_STAGE = {"grouping", *names_in(GroupingOptions)}
_CUT = {"level", "n_segments"}


def by_filtering(variants: Mapping[Key, Settings]) -> list[dict[Key, Settings]]:
    """Sort variants into groups that ask for the same filtering."""
    return _alike_but_for(_SECOND_STAGE, variants)


def is_native(image: Any, shared: Settings | None = None) -> bool:
    """Return whether an image is worked on in its own units unless told otherwise."""
    whole, given = take_in_with(*pixels_and_options(image, {"filter": "none", **(shared or {})}))
    return not prepare(whole, given, None)[1].encoding.is_picture


def segment_each(
    image: Any, variants: Mapping[Key, Settings], shared: Settings | None = None
) -> Iterator[tuple[Key, Labels]]:
    """Yield the labels that `segment` gives for each variant's options, plus the `shared` ones."""
    merged = {
        key: options
        for key, options in variants.items()
        if options.get("grouping", DEFAULT_GROUPING) == "merge"
    }
    others = {key: options for key, options in variants.items() if key not in merged}
    yield from _group_each(image, others, shared or {})
    yield from _cut_each(image, merged, shared or {})


def _group_each(
    image: Any, variants: Mapping[Key, Settings], shared: Settings
) -> Iterator[tuple[Key, Labels]]:
    modes: Modes | None = None
    for group in by_filtering(variants):
        for key, options in group.items():
            whole, given = take_in_with(*pixels_and_options(image, options | shared))
            # A grouping can change the filter's defaults, so it is the plans that must agree.
            raster, plan, settings = prepare(whole, given, given["grouping"])
            if modes is None or modes.plan != plan:
                modes = filter_raster(raster, plan, settings)
            own = {name: value for name, value in given.items() if name in _SECOND_STAGE}
            yield key, group_modes(modes, own).labels


def _cut_each(
    image: Any, variants: Mapping[Key, Settings], shared: Settings
) -> Iterator[tuple[Key, Labels]]:
    """`merge` filters at its own working size, so what its variants share is the tree."""
    for group in _alike_but_for(_CUT, variants):
        tree = None
        for key, options in group.items():
            if tree is None:
                rest = {name: value for name, value in options.items() if name not in _CUT}
                tree = build_hierarchy(*pixels_and_options(image, rest | shared))
            yield key, tree.cut(**{name: options[name] for name in _CUT & options.keys()})


def _alike_but_for(
    names: Collection[str], variants: Mapping[Key, Settings]
) -> list[dict[Key, Settings]]:
    groups: dict[Any, dict[Key, Settings]] = {}
    for key, options in variants.items():
        rest = frozenset(item for item in options.items() if item[0] not in names)
        groups.setdefault(rest, {})[key] = options
    return list(groups.values())
