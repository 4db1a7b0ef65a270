"""Many segmentations of one image, which share the work that they have in common."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from shiftseg.arrays import Labels
from shiftseg.filters.modes import Modes, replanned
from shiftseg.hierarchies.building import build_hierarchy
from shiftseg.image.intake import take_in
from shiftseg.image.raster import Raster
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import GroupingOptions, Settings, detail, names_in
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.one_image import grouped, planned
from shiftseg.pipeline.segmenting import segment_image

Key = TypeVar("Key")

AFTER_FILTERING = {"grouping", *names_in(GroupingOptions), *Dropping._fields}
_CUT = {"level", "n_segments"}


def by_filtering(variants: Mapping[Key, Settings]) -> list[dict[Key, Settings]]:
    """Sort variants into groups that ask for the same filtering."""
    return _alike_but_for(AFTER_FILTERING, variants)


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
            common = _without(_CUT, next(iter(same_but_cut.values()))) | (shared or {})
            raster, given = take_in(image, common)
            dropping, given = Dropping.taken_from(given)
            grouping, tree = given.get("grouping", DEFAULT_GROUPING), None
            for key, options in same_but_cut.items():
                if raster.series_axes:  # A frame's cut depends on those before it.
                    yield key, segment_image(image, common | options).labels
                    continue
                if GROUPINGS[grouping].builds_tree:  # One tree serves every cut.
                    tree = tree or build_hierarchy(modes := _planned(raster, given, modes))
                    labels = tree.cut(**detail(options))
                else:
                    modes = _planned(raster, given | detail(options), modes)
                    labels = raster.labels_as_given(grouped(modes))
                yield key, dropping.applied(labels, renumber=True)


def _planned(raster: Raster, given: Settings, before: Modes | None) -> Modes:
    """Plan an image. If it was filtered in the same way `before`, that is not done again."""
    fresh = planned(raster, given, given.get("grouping", DEFAULT_GROUPING))
    return replanned(before or fresh, fresh.plan)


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
