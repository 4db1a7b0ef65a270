"""Contact sheets: one image under several methods or settings, side by side."""

import math
from typing import Any

from shiftseg.arrays import Array
from shiftseg.disk.short_names import model_names, with_model_named
from shiftseg.errors import ImageError, LimitError, OptionError
from shiftseg.evaluation.combinations import axes_of, combinations, describe, without_defaults
from shiftseg.evaluation.variants import AFTER_FILTERING, is_native, segment_each
from shiftseg.filters.modes import smoothed
from shiftseg.image.intake import take_in
from shiftseg.methods import FILTERS
from shiftseg.options import RunOptions, Settings, checked, names_in
from shiftseg.pictures.sheet_drawing import Painter, Panel, lay_out
from shiftseg.pipeline.one_image import planned
from shiftseg.runtime import progress, threads

MAX_PANELS = 100
_COLUMNS = 5

_FOUR_FILTERS = ["mode_finding", "local_mode", "color_mean_shift", "anisotropic_diffusion"]
_KERNELS = {
    "filter": _FOUR_FILTERS,
    "kernel": ["epanechnikov", "gaussian"],
    "color_space": "rgb",
    "range_bandwidth": 19,
}
_SPACES = {"filter": _FOUR_FILTERS, "color_space": ["rgb", "luv"], "range_bandwidth": 5}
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
    15: {"filter": _FOUR_FILTERS, "grouping": "components", **_SEGMENTS},
    16: {
        "filter": "color_mean_shift",
        "grouping": ["components", "joint_components", "adaptive"],
        **_SEGMENTS,
    },
}

_SAME_FOR_ALL = {"mask", "channel_axis", "axes", "alpha", *names_in(RunOptions)}
_ASKS_FOR_SEGMENTS = AFTER_FILTERING - _SAME_FOR_ALL - {"content"}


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
    shared = checked({name: options.pop(name) for name in _SAME_FOR_ALL & options.keys()})
    axes = axes_of(FIGURES.get(figure or 0, {}) | options)
    grouped = bool(_ASKS_FOR_SEGMENTS & axes.keys())
    if "filter" not in axes and not grouped and all(len(each) == 1 for each in axes.values()):
        axes = {"filter": list(FILTERS)} | axes
    varied = [name for name, values in axes.items() if len(values) > 1]
    count = math.prod(map(len, axes.values()))
    if count > MAX_PANELS:
        raise LimitError(f"that is {count:,} panels and the limit is {MAX_PANELS}: give fewer")

    # `combinations` varies its last option fastest, so the one that runs across goes last.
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
    models = model_names(axes.get("model", ()))
    panels = [
        Panel(panel.picture, _caption(with_model_named(cell, models), varied) + panel.caption)
        for panel, cell in zip(drawn, cells, strict=True)
    ]

    if len(varied) > 1:  # Each row starts with the original.
        step = len(axes[varied[0]])
        rows = [[original, *panels[start : start + step]] for start in range(0, count, step)]
    else:  # One list is wrapped into rows of about equal length.
        step = math.ceil((count + 1) / math.ceil((count + 1) / _COLUMNS))
        rows = [[original, *panels][start : start + step] for start in range(0, count + 1, step)]
    used = {name for cell in cells for name in cell}
    fixed = {name: axes[name][0] for name in axes if name in used and name not in varied}
    return lay_out(rows, describe(with_model_named(fixed, models)))


def _caption(cell: Settings, varied: list[str]) -> list[str]:
    """A line for each option that varies across the sheet, if this cell's method reads it."""
    return [describe({name: cell[name]}) or f"default {name}" for name in varied if name in cell]


def _panels(
    image: Any, cells: list[Settings], shared: Settings, grouped: bool, size: int
) -> tuple[Panel, list[Panel]]:
    """Return the original's panel, and one for each cell's options. Equal cells are drawn once."""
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
