"""Scoring many methods and settings over a data set."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shiftseg
from shiftseg import metrics
from shiftseg.errors import FileError, OptionError
from shiftseg.evaluation import sweep_report
from shiftseg.evaluation.combinations import OptionGrid, methods_in
from shiftseg.evaluation.curves import Curve
from shiftseg.evaluation.datasets import Sample, load_dataset
from shiftseg.evaluation.scoring import Scorer, checked_measures, naming
from shiftseg.evaluation.sweep_store import Store, open_store
from shiftseg.evaluation.variants import by_filtering, is_native, segment_each
from shiftseg.files.digests import digest, file_digest
from shiftseg.files.output import StrPath
from shiftseg.files.reading import open_image
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings, checked
from shiftseg.runtime import progress as bars
from shiftseg.runtime import threads as pool
from shiftseg.runtime.workers import map_tasks

# More would lose more work to a kill; fewer would spend the time on preparing the truths.
_FILTERINGS_PER_TASK = 16
_LEVELS = {"level": [step / 20 for step in range(2, 19)]}
_NOT_FOR_GRIDS = {"mask", "alpha", "channel_axis", "threads", "progress"}
# For a version and a grouping, the earlier version whose scores still hold. Any other pair has
# scores of its own, so a version that is missing here costs time and never gives a stale score.
_SAME_SCORES_AS = {
    ("0.2.0", grouping): "0.1.0" for grouping in ("components", "joint_components", "adaptive")
}
# What other formats and their sidecars declare, one version may read otherwise than the next.
_READ_ALIKE = (".png", ".jpg", ".jpeg", ".npy", ".mat")


def sweep(
    dataset: StrPath | Sequence[Sample],
    *grids: OptionGrid,
    output: StrPath | None = None,
    parameter: str | None = None,
    measures: str | list[str] | None = None,
    ignore_label: int | None = None,
    reading: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> list[Curve]:
    """Segment every image with every combination of some options, and score the results.

    Returns a `Curve` for each method. An image is filtered once for all the groupings that follow.

    Args:
        dataset: The samples from `load_dataset`, or the folder to give it.
        grids: Options of `segment`, each with a value or a list of values, in which "default"
            stands for leaving it out: `{"grouping": "adaptive", "k": ["default", 300, 500]}`. An
            option is dropped from the combinations that would ignore it. With no grid, the default
            method is tried at 17 levels.
        output: A folder for the tables and the plot. It keeps every score as it is made, so the
            same call resumes an interrupted sweep, and a larger sweep does only what is new.
        parameter: The option that varies along a curve, and over which ODS and OIS are taken. The
            default is each method's numeric option with the most values.
        measures, ignore_label: As for `evaluate`.
        reading: Options of `read_image` for every image, such as `{"bands": "4,3,2"}`.
        overwrite: Replace the tables and the plot that a different sweep left in `output`.
        scheduler: The address of a Dask scheduler whose workers can read the data set at the same
            path.
    """
    run = checked({"threads": threads, "progress": progress})
    samples = load_dataset(dataset) if isinstance(dataset, str | os.PathLike) else list(dataset)
    if not samples:
        raise OptionError("the data set has no samples")
    if misplaced := sorted({name for grid in grids for name in grid} & _NOT_FOR_GRIDS):
        raise OptionError(f"pass {misplaced[0]} to sweep itself or in `reading`, not in a grid")
    if output is not None:
        _check_apart(Path(output).resolve(), samples)
    with naming(samples[0].image):
        native = is_native(samples[0].read_image(**(reading or {})))
    methods = methods_in(grids or [_LEVELS], parameter, native)
    scoring = _Scoring(checked_measures(measures), ignore_label, dict(reading or {}))
    recipes = {scoring.recipe(each): each for method in methods for each in method.settings()}
    names = [sample.name for sample in samples]

    with pool.limit(run.get("threads")), bars.showing(run.get("progress")):
        keys = pool.run_all(scoring.sample_key, samples, "reading")
        plan = {
            "shiftseg": shiftseg.__version__,
            "images": names,
            "methods": [vars(method) for method in methods],
            **vars(scoring),
            "digest": digest([keys, list(recipes)]),
        }
        report = None if output is None else sweep_report.Report(Path(output), plan, overwrite)
        with open_store(report.store if report else None) as store:
            _fill(store, dict(zip(keys, samples, strict=True)), recipes, scoring, scheduler)
            scores = [store.scores_of(key) for key in keys]

    curves = []
    for method in methods:
        along = [scoring.recipe(each) for each in method.settings()]
        table = [[image[recipe] for recipe in along] for image in scores]
        curves.append(Curve(**vars(method), images=names, table=table))
    if report:
        report.write(curves)
    return curves


@dataclass(frozen=True)
class _Scoring:
    measures: tuple[str, ...]
    ignore_label: int | None
    reading: dict[str, Any]

    def sample_key(self, sample: Sample) -> str:
        """Digest every file that is read for a sample. Opening them finds bad ones early."""
        files = list(open_image(sample.image, **self.reading).files)
        for truth in sample.truths:
            files += [truth] if truth.suffix.lower() == ".mat" else open_image(truth).files
        read_alike = all(path.suffix.lower() in _READ_ALIKE for path in files)
        reader = [] if read_alike else [shiftseg.__version__]
        return digest([sample.painted, *map(file_digest, files), *reader])

    def recipe(self, settings: Settings) -> str:
        """Digest all that a score depends on, the sample aside."""
        model = {"model": file_digest(Path(settings["model"]))} if "model" in settings else {}
        method = shiftseg.__version__, settings.get("grouping", DEFAULT_GROUPING)
        version = _SAME_SCORES_AS.get(method, shiftseg.__version__)
        return digest([version, settings | model, vars(self)])


@dataclass(frozen=True)
class _Task:
    key: str
    sample: Sample
    recipes: dict[str, Settings]
    scoring: _Scoring
    first: bool
    """Of this sample's tasks, so the one that warns of its truth."""


def _check_apart(output: Path, samples: Sequence[Sample]) -> None:
    """Refuse a folder in which the plot would later pass for an image or a truth."""
    images = {sample.image.parent.resolve() for sample in samples}
    truths = {truth.parent.resolve() for sample in samples for truth in sample.truths}
    if output in images | truths or output.parent in truths:
        raise FileError(f"{output} is inside the data set: name a folder of its own for results")


def _fill(
    store: Store,
    samples: Mapping[str, Sample],
    recipes: dict[str, Settings],
    scoring: _Scoring,
    scheduler: str | None,
) -> None:
    """Make the scores that the store lacks."""
    missing = {}
    for key in samples:
        done = store.scores_of(key)
        missing[key] = by_filtering({name: recipes[name] for name in recipes if name not in done})
    # A few images must still keep every core busy.
    share = math.ceil(sum(map(len, missing.values())) / (4 * pool.count()))
    size = max(1, min(_FILTERINGS_PER_TASK, share))
    tasks = [
        _Task(key, samples[key], _joined(groups[start : start + size]), scoring, first=not start)
        for key, groups in missing.items()
        for start in range(0, len(groups), size)
    ]
    if tasks:
        finished = map_tasks(_run_task, tasks, scheduler=scheduler)
        for key, scores in bars.track(finished, len(tasks), "sweeping"):
            store.add(key, scores)


def _joined(groups: list[dict[str, Settings]]) -> dict[str, Settings]:
    return {recipe: settings for group in groups for recipe, settings in group.items()}


def _run_task(task: _Task) -> tuple[str, dict[str, dict[str, Any]]]:
    with naming(task.sample.image):
        image = task.sample.read_image(**task.scoring.reading)
        maps = task.sample.read_truths(warn=task.first)
        scorer, scores = None, {}
        for recipe, labels in segment_each(image, task.recipes):
            if scorer is None:  # label 0, no data, is the same for every setting
                mask = None if labels.all() else labels != 0
                truths = metrics.Truths(maps, ignore_label=task.scoring.ignore_label, mask=mask)
                scorer = Scorer(truths, task.scoring.measures, task.sample.painted)
            scores[recipe] = scorer(labels)
        return task.key, scores
