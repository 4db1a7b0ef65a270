"""Scoring many methods and settings over a data set."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import shiftseg
from shiftseg.disk.digests import digest, file_digest
from shiftseg.disk.output import StrPath
from shiftseg.errors import FileError, OptionError
from shiftseg.evaluation import sweep_report
from shiftseg.evaluation.combinations import OptionGrid, methods_in
from shiftseg.evaluation.curves import Curve
from shiftseg.evaluation.datasets import Sample, load_dataset
from shiftseg.evaluation.scoring import ONLY_OBJECTS, Scorer, checked_measures, naming
from shiftseg.evaluation.sweep_store import Store, open_store
from shiftseg.evaluation.variants import by_filtering, is_native, segment_each
from shiftseg.files.reading.readers import open_image
from shiftseg.files.vectors.vector_masks import files_of, may_be_vectors
from shiftseg.image.intake import take_in
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings, checked
from shiftseg.runtime.progress import showing, track
from shiftseg.runtime.threads import count, limit, run_all
from shiftseg.runtime.workers import map_tasks

# Scores are stored after each task, so larger tasks lose more work when a sweep is interrupted.
# Each task prepares its truths, so smaller ones repeat more work.
_FILTERINGS_PER_TASK = 16
_DEFAULT_GRID = {"level": [step / 20 for step in range(2, 19)]}
_NOT_FOR_GRIDS = {"mask", "alpha", "channel_axis", "axes", "threads", "progress"}
# For a version and a grouping, the earlier version whose scores still hold. Any other pair has
# scores of its own, so a version that is missing here costs time and never gives a stale score.
_SAME_SCORES_AS = {
    (version, grouping): "0.1.0"
    for version in ("0.2.0", "0.3.0")
    for grouping in ("components", "joint_components", "adaptive")
}
# All versions read these formats alike. In others, a later version may find more nodata or masks.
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

    An image is filtered once for all the groupings that follow.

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
        threads, progress: As for `segment`.

    Returns:
        A `Curve` for each method, with its scores at each value of its parameter.

    Example:
        >>> (curve,) = sweep("photos", {"n_segments": [2, 5]})
        >>> curve.medians("segments")
        [2, 5]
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
    methods = methods_in(grids or [_DEFAULT_GRID], parameter, native)
    chosen = checked_measures(measures)
    if output is not None and measures in ("all", ["all"]) and not overwrite:
        chosen = sweep_report.all_measures_in(Path(output), chosen)
    scoring = _Scoring(chosen, ignore_label, dict(reading or {}))
    recipes = {scoring.recipe(each): each for method in methods for each in method.settings()}
    names = [sample.name for sample in samples]

    with limit(run.get("threads")), showing(run.get("progress")):
        keys = run_all(scoring.sample_key, samples, "reading")
        plan = {
            "shiftseg": shiftseg.__version__,
            "images": names,
            "methods": [vars(method) for method in methods],
            **vars(scoring),
            "digest": digest([keys, list(recipes)]),
        }
        report = None if output is None else sweep_report.Report(Path(output), plan, overwrite)
        with open_store(report.store if report else None) as store:
            _score_missing(
                store, dict(zip(keys, samples, strict=True)), recipes, scoring, scheduler
            )
            scores = [store.scores_of(key) for key in keys]

    curves = []
    for method in methods:
        own_recipes = [scoring.recipe(each) for each in method.settings()]
        table = [[image[recipe] for recipe in own_recipes] for image in scores]
        curves.append(Curve(**vars(method), images=names, table=table))
    if report:
        report.write(curves)
    return curves


@dataclass(frozen=True)
class _Scoring:
    """How every sample of a sweep is read and scored. The fields are part of each stored key."""

    measures: tuple[str, ...]
    ignore_label: int | None
    reading: dict[str, Any]

    def sample_key(self, sample: Sample) -> str:
        """Digest every file that is read for a sample. Opening them finds bad ones early."""
        files = list(open_image(sample.image, **self.reading).files)
        for truth in sample.truths:
            files += _files_of_truth(truth)
        read_alike = all(path.suffix.lower() in _READ_ALIKE for path in files)
        reader = [] if read_alike else [shiftseg.__version__]
        return digest([sample.painted, *map(file_digest, files), *reader])

    def recipe(self, settings: Settings) -> str:
        """Return a *recipe*: a digest of everything that a score depends on, but the sample."""
        model = {"model": file_digest(Path(settings["model"]))} if "model" in settings else {}
        version, grouping = shiftseg.__version__, settings.get("grouping", DEFAULT_GROUPING)
        if self.measures != ONLY_OBJECTS:  # With objects alone, 0.2.0 could miscount the segments.
            version = _SAME_SCORES_AS.get((version, grouping), version)
        return digest([version, settings | model, vars(self)])

    def run(self, task: tuple[str, Sample, dict[str, Settings], bool]) -> tuple[str, Any]:
        """Score some recipes on a sample. Only the sample's first task warns about its truth."""
        key, sample, recipes, is_first = task
        with naming(sample.image):
            image = sample.read_image(**self.reading)
            raster = take_in(image, {})[0]
            mask = None if raster.valid.all() else raster.labels_as_given(raster.valid)
            score = Scorer(sample, self.measures, self.ignore_label, mask=mask, warn=is_first)
            return key, {recipe: score(labels) for recipe, labels in segment_each(image, recipes)}


def _files_of_truth(path: Path) -> Sequence[Path]:
    if path.suffix.lower() == ".mat":
        return [path]
    return files_of(path) if may_be_vectors(path) else open_image(path).files


def _check_apart(output: Path, samples: Sequence[Sample]) -> None:
    """Refuse a folder in which a later run would mistake the plot for an image or a truth."""
    images = {sample.image.parent.resolve() for sample in samples}
    truths = {truth.parent.resolve() for sample in samples for truth in sample.truths}
    if output in images | truths or output.parent in truths:
        raise FileError(f"{output} is inside the data set: name a folder of its own for results")


def _score_missing(
    store: Store,
    samples: Mapping[str, Sample],
    recipes: dict[str, Settings],
    scoring: _Scoring,
    scheduler: str | None,
) -> None:
    """Make the scores that the store lacks. `samples` and `recipes` are keyed by their digests."""
    missing = {}  # For each sample, its unscored recipes, in groups that share a filtering.
    for key in samples:
        done = store.scores_of(key)
        missing[key] = by_filtering({name: recipes[name] for name in recipes if name not in done})
    # Tasks are made small enough that a few images keep every core busy.
    share = math.ceil(sum(map(len, missing.values())) / (4 * count()))
    size = max(1, min(_FILTERINGS_PER_TASK, share))
    tasks = [
        (key, samples[key], reduce(or_, groups[start : start + size]), start == 0)
        for key, groups in missing.items()
        for start in range(0, len(groups), size)
    ]
    if tasks:
        finished = map_tasks(scoring.run, tasks, scheduler=scheduler)
        for key, scores in track(finished, len(tasks), "sweeping"):
            store.add(key, scores)
