"""Many segmentations of one image, which share the work that they have in common."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from shiftseg.arrays import Labels
from shiftseg.filters.modes import Modes, replanned
from shiftseg.hierarchies.building import build_hierarchy
from shiftseg.image.intake import take_in
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import GroupingOptions, Settings, detail, names_in
from shiftseg.pipeline.one_image import grouped, planned
from shiftseg.pipeline.segmenting import segment_image

Key = TypeVar("Key")

_AFTER_FILTERING = {"grouping", *names_in(GroupingOptions)}
_CUT = {"level", "n_segments"}


def by_filtering(variants: Mapping[Key, Settings]) -> list[dict[Key, Settings]]:
    """Sort variants into groups that ask for the same filtering."""
    return _alike_but_for(_AFTER_FILTERING, variants)


def is_native(image: Any, shared: Settings | None = None) -> bool:
    """Return whether the image's default colour space is "native": it is no colour picture."""
    raster, given = take_in(image, {"filter": "none", **(shared or {})})
    while raster.series_axes:
        raster = raster.item(0)
    return not planned(raster, given, None).plan.encoding.is_picture


def segment_each(
    image: Any, variants: Mapping[Key, Settings], shared: Settings | None = None
) -> Iterator[tuple[Key, Labels]]:
    """Yield the labels that `segment` gives for each variant's options, plus the `shared` ones."""
    for filtered_alike in by_filtering(variants):
        modes: Modes | None = None
        for same_but_cut in _alike_but_for(_CUT, filtered_alike):
            tree = None
            for key, options in same_but_cut.items():
                if tree is None:
                    grouping = options.get("grouping", DEFAULT_GROUPING)
                    builds_tree = GROUPINGS[grouping].builds_tree
                    # One tree serves every cut, but superpixels need n_segments from the start.
                    needed = _without(_CUT, options) if builds_tree else options
                    raster, given = take_in(image, needed | (shared or {}))
                    if raster.series_axes:  # A frame's cut depends on those before it.
                        yield key, segment_image(image, options | (shared or {})).labels
                        continue
                    fresh = planned(raster, given, grouping)
                    modes = replanned(modes or fresh, fresh.plan)
                    if not builds_tree:
                        yield key, raster.labels_as_given(grouped(modes))
                        continue
                    tree = build_hierarchy(modes)
                yield key, tree.cut(**detail(options))


def _without(names: Collection[str], options: Settings) -> Settings:
    return {name: value for name, value in options.items() if name not in names}


def _alike_but_for(
    names: Collection[str], variants: Mapping[Key, Settings]
) -> list[dict[Key, Settings]]:
    """Group the variants that differ only in the named options."""
    groups: dict[Any, dict[Key, Settings]] = {}
    for key, options in variants.items():
        rest = frozenset(_without(names, options).items())
        groups.setdefault(rest, {})[key] = options
    return list(groups.values())
