"""One method's scores over a range of one parameter, and plots of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from shiftseg import metrics
from shiftseg.disk.output import StrPath, check_outputs, replacing
from shiftseg.errors import OptionError, require
from shiftseg.evaluation.combinations import Method

_PANELS = {
    "rand_index": "Rand index (higher is better)",
    "boundary_error": "Directed boundary error, px (lower is better)",
    "symmetric_boundary_error": "Symmetric boundary error, px (lower is better)",
    "boundary_f": "Boundary F (higher is better)",
}
# These are plotted for a sweep that took none of the measures above.
_OTHER_PANELS = {"object_f1": "F1 of objects (higher is better)", "segments": "Segments"}
_MARKERS = "osD^v<>PX"


@dataclass(frozen=True)
class Curve(Method):
    """A method, with the scores that a sweep found for each value of its parameter."""

    images: list[str]
    table: list[list[dict[str, float]]]
    """`table[image][value]` holds the scores by name."""

    def medians(self, measure: str) -> list[float]:
        """Return the median over the images, for each value of the parameter."""
        by_value = zip(*self.table, strict=True)
        return [median(each[measure] for each in images) for images in by_value]

    def pooled(self) -> list[dict[str, float]]:
        """Return the data set's scores, for each value of the parameter."""
        return [metrics.pool(images) for images in zip(*self.table, strict=True)]

    def optima(self) -> dict[str, metrics.Optimum]:
        """Return each measure's ODS and OIS. An optimum's `setting` indexes `values`."""
        return metrics.optima(self.table)


def plot_curves(
    curves: Sequence[Curve] | Mapping[str, Curve],
    path: StrPath,
    *,
    title: str | None = None,
    overwrite: bool = False,
) -> None:
    """Plot the median Rand index and boundary errors against the median of mean segment size.

    For curves with neither, it plots the F1 of objects and the number of segments.

    Args:
        curves: What `sweep` returned, or a mapping from your own labels to curves.
        path: Its suffix picks the format, such as PNG, SVG or PDF.
        title: A heading above the panels.
        overwrite: Replace the file if it exists.

    Example:
        >>> from shiftseg import sweep
        >>> plot_curves(sweep("photos", {"n_segments": [2, 5]}), "curves.svg")
    """
    check_outputs([path], overwrite=overwrite)
    if isinstance(curves, Mapping):
        curves = [replace(curve, name=name) for name, curve in curves.items()]
    if not (curves := list(curves)):
        raise OptionError("there are no curves to plot")
    headings = _with_scores(_PANELS, curves) or _with_scores(_OTHER_PANELS, curves)
    # A panel is 4 inches wide, an inch holds 13 letters, and a legend's symbol takes 10.
    columns = max(1, 4 * len(headings) * 13 // max(len(curve.name) + 10 for curve in curves))
    legend_rows = math.ceil(len(curves) / columns)
    # A bare Figure needs no display and leaves pyplot's global state alone.
    figure = require("matplotlib.figure", "eval").Figure(
        figsize=(4 * len(headings) + 0.5, 3.8 + 0.22 * legend_rows), layout="constrained"
    )
    panels = figure.subplots(1, len(headings), squeeze=False)[0]
    for panel, measure in zip(panels, headings, strict=True):
        for index, curve in enumerate(curves):
            panel.plot(
                curve.medians("mean_segment_size"),
                curve.medians(measure),
                color=f"C{index % 10}",
                marker=_MARKERS[index % len(_MARKERS)],
                markersize=3.5,
                linewidth=1.2,
            )
        panel.set_title(headings[measure], fontsize=10)
        panel.set(xscale="log", xlabel="mean segment size, px")
        _label_plainly(panel)
        panel.grid(alpha=0.3)
    # Matplotlib would take the text between two dollar signs for a formula.
    labels = [curve.name.replace("$", r"\$") for curve in curves]
    figure.legend(
        panels[0].lines,
        labels,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=9,
    )
    if title:
        figure.suptitle(title)
    with replacing(path, overwrite=overwrite) as draft:
        figure.savefig(draft, dpi=100)


def _with_scores(panels: dict[str, str], curves: Sequence[Curve]) -> dict[str, str]:
    """Keep the panels whose measure was taken for every curve and image."""
    taken = [of_image[0] for curve in curves for of_image in curve.table]
    return {name: panels[name] for name in panels if all(name in scores for scores in taken)}


def _label_plainly(panel: Any) -> None:
    """Put round numbers on the logarithmic axis; its own labels collide over a short span."""
    ticker = require("matplotlib.ticker", "eval")
    low, high = panel.get_xlim()
    steps = (1, 2, 5) if high / low < 300 else (1,)
    locator = ticker.LogLocator(subs=steps) if high / low > 5 else ticker.MaxNLocator(5)
    panel.xaxis.set(major_locator=locator, minor_formatter=ticker.NullFormatter())
    panel.xaxis.set_major_formatter("{x:,g}")
