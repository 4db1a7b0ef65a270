"""Scoring label files against ground truth."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shiftseg import metrics
from shiftseg.disk.output import StrPath
from shiftseg.disk.paths import is_folder
from shiftseg.errors import FileError, OptionError
from shiftseg.evaluation.datasets import Sample
from shiftseg.evaluation.file_pairs import (
    PAINTED_FOLDER,
    files_in,
    find_truths,
    name_of,
    pair_folders,
)
from shiftseg.evaluation.scoring import (
    ONLY_OBJECTS,
    Scorer,
    checked_measures,
    naming,
    with_background,
)
from shiftseg.evaluation.truth_files import read_segmentations
from shiftseg.files.reading.stored_records import read_record
from shiftseg.runtime import threads

FORMAT = 1


@dataclass(frozen=True)
class Evaluation:
    """The scores of some images. A BSDS500 `segs` file has several levels; other files have one."""

    images: list[str]
    table: list[list[dict[str, float]]]
    """`table[image][level]` holds the scores by name."""

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each image and level."""
        return [
            {"image": name, **self._level(level), **scores}
            for name, levels in zip(self.images, self.table, strict=True)
            for level, scores in enumerate(levels)
        ]

    def pooled(self) -> list[dict[str, Any]]:
        """Return the scores of all images together, a row for each level."""
        by_level = zip(*self.table, strict=True)
        return [self._level(level) | metrics.pool(rows) for level, rows in enumerate(by_level)]

    def optima(self) -> list[dict[str, Any]]:
        """Return each measure's ODS, its best level and its OIS; nothing if there is one level."""
        found = metrics.optima(self.table) if self._has_levels else {}
        return [
            {"measure": name, "ods": best.ods, "level": best.setting + 1, "ois": best.ois}
            for name, best in found.items()
        ]

    def as_json(self) -> dict[str, Any]:
        """Return what the command writes to a JSON file."""
        return {
            "format": FORMAT,
            "images": self.rows(),
            "pooled": self.pooled(),
            "optima": self.optima(),
        }

    @property
    def _has_levels(self) -> bool:
        return len(self.table[0]) > 1

    def _level(self, index: int) -> dict[str, Any]:
        return {"level": index + 1} if self._has_levels else {}


def evaluate(
    predicted: StrPath,
    truth: StrPath | list[StrPath],
    *,
    measures: str | list[str] | None = None,
    ignore_label: int | None = None,
    partial: bool = False,
) -> Evaluation:
    """Score a label file, or a folder of them, against ground truth.

    Args:
        predicted: A label file, or a folder of them.
        truth: A folder in which truths are found by name; for one file, also its truth or a list of
            them.
        measures: Any of "regions", "displacement", "boundary_f" and "objects", or "all". The
            default is the first two.
        ignore_label: The value that marks a truth's unlabelled pixels. Pixels that a file
            declares as nodata are left out too, but for a 0 that is the background, and
            `share_scored` says what remains.
        partial: Score the files that have a partner, and warn of the others, instead of refusing.

    Returns:
        An `Evaluation`, with `rows()` for the images and `pooled()` for all of them together.

    Example:
        >>> evaluate("photos/labels", "photos/labels").pooled()[0]["covering"]
        1.0
    """
    return score_samples(find_samples(predicted, truth, partial), measures, ignore_label)


def find_samples(predicted: StrPath, truth: StrPath | list[StrPath], partial: bool) -> list[Sample]:
    """Pair label files with their truths. Each sample's `image` is the label file."""
    source = Path(predicted)
    truths = [Path(truth)] if isinstance(truth, str | os.PathLike) else list(map(Path, truth))
    for path in (source, *truths):
        if not path.exists():
            raise FileError(f"there is no file or folder {path}")
    if len(truths) == 1 and is_folder(truths[0]):
        folder = truths[0]
        if is_folder(source):
            pairs = pair_folders(source, folder, labels=True, partial=partial)
        elif folder.name == PAINTED_FOLDER:
            pairs = {source: files_in(folder)}
        else:
            pairs = find_truths([source], folder)
    elif is_folder(source) or any(map(is_folder, truths)):
        raise OptionError("give one folder of truths; or, for one label file, its truth files")
    else:
        pairs = {source: truths}
    if not all(pairs.values()):
        raise FileError(f"no truth named {name_of(source)} was found for {source}")
    return [Sample(name_of(path), path, tuple(found)) for path, found in pairs.items()]


def score_samples(
    samples: list[Sample], measures: str | list[str] | None, ignore_label: int | None
) -> Evaluation:
    """Score what `find_samples` found. The other arguments are those of `evaluate`."""
    chosen = checked_measures(measures)

    def score_levels(sample: Sample) -> list[dict[str, float]]:
        with naming(f"{sample.image} against {', '.join(map(str, sample.truths))}"):
            score = Scorer(sample, chosen, ignore_label)
            levels = read_segmentations(sample.image)
            has_background = read_record(sample.image).get("settings", {}).get("background")
            if has_background or chosen == ONLY_OBJECTS:
                levels = list(map(with_background, levels))
            return [score(each) | {"share_scored": score.share_scored(each)} for each in levels]

    table = threads.interruptible(lambda: threads.run_all(score_levels, samples, "scoring"))
    for sample, levels in zip(samples, table, strict=True):
        if len(levels) != len(table[0]):
            raise FileError(
                f"{sample.image} holds {len(levels)} segmentations and {samples[0].image} "
                f"{len(table[0])}: every file needs the same levels"
            )
    return Evaluation([sample.name for sample in samples], table)
