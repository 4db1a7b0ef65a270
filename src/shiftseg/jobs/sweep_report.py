"""The files that a sweep leaves in its folder."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from shiftseg.base.errors import FileError, require
from shiftseg.files.output import check_outputs, make_folder, replacing
from shiftseg.files.tables import write_csv
from shiftseg.jobs.curves import Curve, plot_curves
from shiftseg.jobs.scoring import as_columns
from shiftseg.metrics.pooling import COUNTS

FORMAT = 1
Row = dict[str, Any]

_PLAN, _PLOT = "sweep.json", "curves.png"


class Report:
    """A sweep's folder, checked before the work and written after it."""

    def __init__(self, folder: Path, plan: Mapping[str, Any], overwrite: bool) -> None:
        require("matplotlib", "eval")
        make_folder(folder)
        self.store = folder / "progress.sqlite"
        self._folder = folder
        self._plan = json.dumps({"format": FORMAT, **plan}, indent=1, default=str) + "\n"
        self._names = [*_TABLES, _PLOT]
        plan_file = folder / _PLAN
        existing = [name for name in [*self._names, _PLAN] if (folder / name).exists()]
        if existing and not overwrite:
            if not plan_file.is_file() or plan_file.read_bytes() != self._plan.encode():
                raise FileError(
                    f"{folder} holds {', '.join(existing)} from other settings or images: name "
                    "another folder, or pass --overwrite (scores that still apply are reused)"
                )
            self._names = [name for name in self._names if name not in existing]
        check_outputs([folder / name for name in [*self._names, _PLAN]], overwrite=True)

    def write(self, curves: Sequence[Curve]) -> None:
        """Write what is missing. The plan goes before the tables and after the old ones."""
        for name in self._names:
            (self._folder / name).unlink(missing_ok=True)
        with replacing(self._folder / _PLAN) as scratch:
            scratch.write_bytes(self._plan.encode())
        for name in self._names:
            if name == _PLOT:
                plot_curves(curves, self._folder / name)
            else:
                write_csv(self._folder / name, as_columns(_TABLES[name](curves)))


def score_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    """Yield a row for each method, value and image."""
    for curve, head in zip(curves, _heads(curves), strict=True):
        for index, value in enumerate(curve.values):
            for image, scores in zip(curve.images, curve.table, strict=True):
                yield {"image": image, **head, **_point(curve, value), **scores[index]}


def curve_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    """Yield a row for each method and value: the data set's scores, and their medians."""
    for curve, head in zip(curves, _heads(curves), strict=True):
        medians = {name: curve.medians(name) for name in curve.measures if name not in COUNTS}
        for index, (value, pooled) in enumerate(zip(curve.values, curve.pooled(), strict=True)):
            yield (
                head
                | _point(curve, value)
                | {name: pooled[name] for name in medians}
                | {f"median_{name}": values[index] for name, values in medians.items()}
            )


def summary_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    """Yield a row for each method and measure."""
    for curve in curves:
        for measure, best in curve.optima().items():
            yield {
                "method": curve.name,
                "measure": measure,
                "ods": best.ods,
                "ois": best.ois,
                "parameter": curve.parameter,
                "best_value": curve.values[best.setting],
            }


def _heads(curves: Sequence[Curve]) -> list[Row]:
    """Give every method a column for every option, empty where it was not set."""
    names = [name for curve in curves for name in (*curve.options, curve.parameter) if name]
    return [{"method": curve.name, **dict.fromkeys(names), **curve.options} for curve in curves]


def _point(curve: Curve, value: Any) -> Row:
    return {curve.parameter: value} if curve.parameter else {}


_TABLES = {"scores.csv": score_rows, "curves.csv": curve_rows, "summary.csv": summary_rows}
