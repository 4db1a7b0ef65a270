"""Many segmentations of one image, which share the work that they have in common."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from shiftseg.base.arrays import Labels
from shiftseg.base.intake import take_in
from shiftseg.base.options import GroupingOptions, Settings, checked, names_in
from shiftseg.files.reading import Image
from shiftseg.pipeline.modes import Modes, filter_raster, prepare
from shiftseg.pipeline.segmenting import group_modes
from shiftseg.pipeline.settings import DEFAULT_GROUPING

Key = TypeVar("Key")

_SECOND_STAGE = {"grouping", *names_in(GroupingOptions)}


def by_filtering(variants: Mapping[Key, Settings]) -> list[dict[Key, Settings]]:
    """Sort variants into groups that ask for the same filtering."""
    groups: dict[Any, dict[Key, Settings]] = {}
    for key, options in variants.items():
        first_stage = frozenset(item for item in options.items() if item[0] not in _SECOND_STAGE)
        groups.setdefault(first_stage, {})[key] = options
    return list(groups.values())


def with_image(image: Any, options: Settings) -> tuple[Any, Settings]:
    """Return the pixels of an array or a read file, and the options with those the file implies."""
    if isinstance(image, Image):
        return image.pixels, image.with_options(options)
    return image, options


def segment_each(
    image: Any, variants: Mapping[Key, Settings], shared: Settings | None = None
) -> Iterator[tuple[Key, Labels]]:
    """Yield the labels that `segment` gives for each variant's options, plus the `shared` ones."""
    modes: Modes | None = None
    for group in by_filtering(variants):
        for key, options in group.items():
            pixels, options = with_image(image, options | (shared or {}))
            given = checked(options)
            whole = take_in(pixels, given.get("mask"), given.get("channel_axis"))
            # A grouping can change the filter's defaults, so it is the plans that must agree.
            raster, plan, settings = prepare(whole, given, given.get("grouping", DEFAULT_GROUPING))
            if modes is None or modes.plan != plan:
                modes = filter_raster(raster, plan, settings)
            own = {name: value for name, value in given.items() if name in _SECOND_STAGE}
            yield key, group_modes(modes, own).labels
