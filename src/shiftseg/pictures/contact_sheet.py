"""Contact sheets: one image under several methods or settings, side by side."""

import math
from typing import Any

from shiftseg.arrays import Array
from shiftseg.disk.short_names import model_names, with_model_named
from shiftseg.errors import ImageError, LimitError, OptionError
from shiftseg.evaluation.combinations import axes_of, combinations, describe, without_defaults
from shiftseg.evaluation.variants import is_native, segment_each
from shiftseg.filters.modes import smoothed
from shiftseg.image.intake import take_in
from shiftseg.methods import FILTERS
from shiftseg.options import GroupingOptions, RunOptions, Settings, checked, names_in
from shiftseg.pictures.sheet_drawing import Painter, Panel, lay_out
from shiftseg.pipeline.one_image import planned
from shiftseg.runtime import progress, threads

MAX_PANELS = 100
_COLUMNS = 5

_FOUR = ["mode_finding", "local_mode", "color_mean_shift", "anisotropic_diffusion"]
_KERNELS = {
    "filter": _FOUR,
    "kernel": ["epanechnikov", "gaussian"],
    "color_space": "rgb",
    "range_bandwidth": 19,
}
_SPACES = {"filter": _FOUR, "color_space": ["rgb", "luv"], "range_bandwidth": 5}
_SEGMENTS = {"kernel": "epanechnikov", "color_space": "rgb", "range_bandwidth": 4}
# These are paper A's figures, with the settings of their captions.
FIGURES: dict[int, dict[str, Any]] = {
    4: {
        "filter": [name for name in FILTERS if name != "max_likelihood"],
        "spatial_bandwidth": 21,
        "range_bandwidth": 10,
    },
    7: _KERNELS,
    8: _KERNELS,
    9: _SPACES,
    10: _SPACES,
    15: {"filter": _FOUR, "grouping": "components", **_SEGMENTS},
    16: {
        "filter": "color_mean_shift",
        "grouping": ["components", "joint_components", "adaptive"],
        **_SEGMENTS,
    },
}

_ABOUT_THE_RUN = {"mask", "channel_axis", "alpha", *names_in(RunOptions)}
_ASKS_FOR_SEGMENTS = {"grouping", *names_in(GroupingOptions)} - _ABOUT_THE_RUN - {"content"}


def compare(image: Any, *, figure: int | None = None, size: int = 480, **options: Any) -> Array:
    """Return a labelled contact sheet of an image under several settings, as (H, W, 3) uint8.

    The panels show segments if any option of a grouping is given, and otherwise filtered images.
    The work is done at full resolution, and only the panels are scaled.

    Args:
        image: An array, or what `read_image` returns.
        figure: Start from the options of paper A's Figure 4, 7, 8, 9, 10, 15 or 16.
        size: The longer side of a panel, in pixels.
        **options: Those of `segment`, each with a value or a list of values. The first list runs
            across the sheet and the others down. With no list, every filter is shown.

    Example:
        >>> from shiftseg import read_image
        >>> sheet = compare(read_image("coffee.png"), n_segments=[5, 50])
    """
    if figure is not None and figure not in FIGURES:
        raise OptionError(f"figure must be one of {', '.join(map(str, FIGURES))}, not {figure!r}")
    if not isinstance(size, int) or not 64 <= size <= 2048:
        raise OptionError(f"size must be a whole number from 64 to 2048, not {size!r}")
    shared = checked({name: options.pop(name) for name in _ABOUT_THE_RUN & options.keys()})
    axes = axes_of(FIGURES.get(figure or 0, {}) | options)
    grouped = bool(_ASKS_FOR_SEGMENTS & axes.keys())
    if "filter" not in axes and not grouped and all(len(each) == 1 for each in axes.values()):
        axes = {"filter": list(FILTERS)} | axes
    varied = [name for name, values in axes.items() if len(values) > 1]
    count = math.prod(map(len, axes.values()))
    if count > MAX_PANELS:
        raise LimitError(f"that is {count:,} panels and the limit is {MAX_PANELS}: give fewer")

    # The last axis runs fastest, so the one that goes across is put there.
    across = varied[:1]
    cells = combinations(
        {name: axes[name] for name in sorted(axes, key=across.__contains__)},
        grouped=grouped,
        native=is_native(image, shared),
    )
    for cell in cells:
        if figure and cell.get("grouping") in ("components", "joint_components"):
            cell.setdefault("min_size", 1)  # The paper's components have no smallest size.
    with threads.limit(shared.get("threads")), progress.showing(shared.get("progress")):
        original, drawn = threads.interruptible(
            lambda: _panels(image, cells, shared, grouped, size)
        )
    panels, models = [], model_names(axes.get("model", ()))
    for (picture, note), options in zip(drawn, cells, strict=True):
        cell = with_model_named(options, models)
        lines = [describe({n: cell[n]}) or f"default {n}" for n in varied if n in cell]
        panels.append(Panel(picture, lines + note))

    if len(varied) > 1:
        step = len(axes[varied[0]])
        rows = [[original, *panels[start : start + step]] for start in range(0, count, step)]
    else:
        step = math.ceil((count + 1) / math.ceil((count + 1) / _COLUMNS))
        rows = [[original, *panels][start : start + step] for start in range(0, count + 1, step)]
    same = with_model_named({name: axes[name][0] for name in axes if name not in varied}, models)
    return lay_out(rows, describe({n: same[n] for n in same if any(n in cell for cell in cells)}))


def _panels(
    image: Any, cells: list[Settings], shared: Settings, grouped: bool, size: int
) -> tuple[Panel, list[Panel]]:
    """Return the original's panel, and one for each cell. Equal cells are worked out once."""
    raster = take_in(image, shared)[0]
    if raster.valid.ndim > 2:
        raise ImageError("a contact sheet shows one plane of a stack: pick it first")
    painter = Painter(raster, size, cells[0].get("value_range"))
    keys = [frozenset(without_defaults(cell).items()) for cell in cells]
    variants = {key: dict(key) for key in keys}

    def filtered(options: Settings) -> Array:
        return smoothed(raster, planned(*take_in(image, options | shared), None).plan)

    if grouped:
        drawn = ((key, painter.segments(cut)) for key, cut in segment_each(image, variants, shared))
    else:
        drawn = ((key, painter.picture(filtered(options))) for key, options in variants.items())
    found = dict(progress.track(drawn, len(variants), "comparing"))
    return painter.original, [found[key] for key in keys]
