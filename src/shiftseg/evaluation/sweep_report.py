"""The files that a sweep leaves in its folder."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

from shiftseg.disk.output import check_outputs, make_folder, replacing, together
from shiftseg.disk.short_names import model_names, with_model_named
from shiftseg.errors import FileError, require
from shiftseg.evaluation.curves import Curve, plot_curves
from shiftseg.evaluation.scoring import as_columns
from shiftseg.files.vectors.tables import append_csv
from shiftseg.files.writing.comparing import holds_same
from shiftseg.files.writing.record import without_folders
from shiftseg.metrics.pooling import COUNTS, pool

FORMAT = 1
Row = dict[str, Any]

_PLAN, _PLOT = "sweep.json", "curves.png"


class Report:
    """A sweep's folder, checked before the work and written after it. `plan` is its sweep.json."""

    def __init__(self, folder: Path, plan: Mapping[str, Any], overwrite: bool) -> None:
        require("matplotlib", "eval")
        make_folder(folder)
        self.store = folder / "progress.sqlite"
        self._folder, self._overwrite = folder, overwrite
        self._plan = json.loads(json.dumps(_shareable({"format": FORMAT, **plan}), default=str))
        if version := self._version_in_doubt():
            logging.getLogger("shiftseg").info(
                f"The tables in {folder} are from shiftseg {version}. Scoring again to check them."
            )
        check_outputs([folder / name for name in _FILES], overwrite=True)

    def write(self, curves: Sequence[Curve]) -> None:
        """Write what is missing, or with `overwrite` everything.

        Another version's tables are kept only if the new scores confirm them.
        """
        plan_file = self._folder / _PLAN
        plan = json.dumps(self._plan, indent=1).encode() + b"\n"
        in_doubt = self._version_in_doubt()  # Another sweep may have finished here meanwhile.
        kept = [] if self._overwrite else self._existing()
        shown = [Curve(**each) for each in _with_short_models([vars(each) for each in curves])]
        with together(overwrite=self._overwrite) as drafts:
            if not (kept or self._overwrite):  # In a new folder the plan comes first, to claim it.
                with drafts.writing(plan_file) as draft:
                    draft.write_bytes(plan)
            for name, rows_of in _TABLES.items():
                path = self._folder / name
                with drafts.writing(path) as draft:
                    append_csv(draft, as_columns(rows_of(shown)))
                if name in kept:
                    if in_doubt and not holds_same(path, draft):
                        raise self._unconfirmed(in_doubt)
                    drafts.discard(path)
            if _PLOT not in kept:
                with drafts.writing(self._folder / _PLOT) as draft:
                    plot_curves(shown, draft)
            elif in_doubt and set(kept).isdisjoint(_TABLES):  # No table confirms the old plot.
                raise self._unconfirmed(in_doubt)
            if self._overwrite and plan_file.exists():
                # If the process is killed now, the old plan must not pass for the new tables'.
                plan_file.write_bytes(b"")
        if in_doubt or self._overwrite:
            with replacing(plan_file, overwrite=True) as draft:
                draft.write_bytes(plan)

    def _existing(self) -> list[str]:
        return [name for name in _FILES if (self._folder / name).exists()]

    def _version_in_doubt(self) -> str | None:
        """Refuse a different sweep's files. Return the version that ran this one, if not ours."""
        if self._overwrite or not (existing := self._existing()):
            return None
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            earlier = json.loads((self._folder / _PLAN).read_bytes())
            if _question(_shareable(earlier)) == _question(self._plan):
                if earlier["digest"] == self._plan["digest"]:
                    return None
                if earlier["shiftseg"] != self._plan["shiftseg"]:
                    return str(earlier["shiftseg"])
        raise FileError(
            f"{self._folder} holds {', '.join(existing)} from other settings or images: name "
            "another folder, or pass --overwrite (scores that still apply are reused)"
        )

    def _unconfirmed(self, version: str) -> FileError:
        return FileError(
            f"{self._folder} holds results of shiftseg {version}, which the scores of "
            f"{self._plan['shiftseg']} do not confirm: move them away, or pass --overwrite to "
            "replace them (the new scores are stored, and are reused)"
        )


def all_measures_in(folder: Path, measures: tuple[str, ...]) -> tuple[str, ...]:
    """The measures that "all" stands for. A sweep of 0.1.0 had no "objects", and resumes so."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = tuple(json.loads((folder / _PLAN).read_bytes())["measures"])
        if (*earlier, "objects") == measures:
            return earlier
    return measures


def _shareable(plan: Mapping[str, Any]) -> dict[str, Any]:
    """The plan with files named without their folders, which may be private."""
    methods, reading = _with_short_models(plan["methods"]), without_folders(plan["reading"])
    return {**plan, "methods": methods, "reading": reading}


def _question(plan: Mapping[str, Any]) -> dict[str, Any]:
    """What a plan asks for. The digest and the methods' names may differ between versions."""
    methods = [{**method, "name": None} for method in plan["methods"]]
    return {**plan, "methods": methods, "shiftseg": None, "digest": None}


def _with_short_models(methods: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The fields of methods or curves, with each model by its short name."""
    short = [dict(each) for each in methods]
    varied = [each for each in short if each["parameter"] == "model"]
    fixed = [each["options"].get("model") for each in short]
    names = model_names(chain(fixed, *(each["values"] for each in varied)))
    for each in varied:
        each["values"] = [names.get(path) for path in each["values"]]
    return [each | {"options": with_model_named(each["options"], names)} for each in short]


def _points(curves: Sequence[Curve]) -> Iterator[tuple[Row, list[str], list[Row]]]:
    """For each method and value, yield the columns that name it, the images, and their scores."""
    # Every method gets a column for every option, which is empty where it was not set.
    unset = {name: None for each in curves for name in (*each.options, each.parameter) if name}
    for curve in curves:
        for index, options in enumerate(curve.settings()):
            scores = [of_image[index] for of_image in curve.table]
            yield {"method": curve.name, **unset, **options}, curve.images, scores


def _score_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    """Yield a row for each method, value and image."""
    for setting, images, scores in _points(curves):
        for image, each in zip(images, scores, strict=True):
            yield {"image": image, **setting, **each}


def _curve_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    """Yield a row for each method and value: the data set's scores, and their medians."""
    for setting, _, scores in _points(curves):
        pooled = {name: score for name, score in pool(scores).items() if name not in COUNTS}
        medians = {f"median_{name}": median(each[name] for each in scores) for name in pooled}
        yield setting | pooled | medians


def _summary_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    """Yield a row for each method and measure, with its best scores."""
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


_TABLES = {"scores.csv": _score_rows, "curves.csv": _curve_rows, "summary.csv": _summary_rows}
_FILES = (*_TABLES, _PLOT, _PLAN)
