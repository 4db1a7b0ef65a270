"""What `evaluate` and `sweep` share: the options of scoring, and tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from shiftseg.cli.flags import option
from shiftseg.cli.messages import say_table

HEADINGS = {
    "covering": "covering",
    "rand_index": "Rand",
    "variation_of_information": "VI",
    "global_consistency_error": "GCE",
    "boundary_error": "BDE",
    "symmetric_boundary_error": "sym.BDE",
    "boundary_precision": "precision",
    "boundary_recall": "recall",
    "boundary_f": "F",
    "object_covering": "obj.covering",
    "object_precision": "obj.precision",
    "object_recall": "obj.recall",
    "object_f1": "F1",
    "count_error": "count error",
    "object_f": "object F",
    "fragmentation": "fragments",
}
MEASURES = option(
    "--measures LIST",
    "Any of regions (covering, Rand index, VI, GCE), displacement (BDE), boundary_f "
    "(BSDS500's precision, recall and F; slower) and objects (object covering, F1 and count; "
    "0 is the background), or all. Default: regions,displacement.",
    lambda text: text.split(","),
)


def say_scores(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows that share their keys, under the measures' short names."""
    headings = [HEADINGS.get(name, name) for name in rows[0]]
    say_table([headings, *([*map(_cell, row.values())] for row in rows)])


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value < 10 else f"{value:.2f}"
    return "" if value is None else str(value)
