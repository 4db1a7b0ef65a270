"""From the scores of single images to those of a data set: its means, ODS and OIS."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from shiftseg.errors import OptionError

Scores = Mapping[str, float]

# For each measure that has a best value, the function that finds it among several.
BEST = {
    "covering": np.argmax,
    "rand_index": np.argmax,
    "variation_of_information": np.argmin,
    "global_consistency_error": np.argmin,
    "boundary_error": np.argmin,
    "symmetric_boundary_error": np.argmin,
    "boundary_f": np.argmax,
    "object_f": np.argmax,
    "object_covering": np.argmax,
    "object_f1": np.argmax,
    "count_error": np.argmin,
}
# `pool` adds these up instead of averaging them.
COUNTS = (
    "truth_pixels",
    "computed_edges",
    "computed_edges_matched",
    "true_edges",
    "true_edges_matched",
)


class Optimum(NamedTuple):
    """A measure's best scores over a range of settings, such as levels or bandwidths."""

    ods: float
    """The best score with one setting for the whole data set."""
    ois: float
    """The score with the best setting for each image."""
    setting: int
    """The index of the best single setting."""
    by_setting: list[float]
    """The data set's score at each setting."""


def pool(images: Sequence[Scores]) -> dict[str, float]:
    """Return a data set's scores from those of its images, as the BSDS500 benchmark does.

    Covering is averaged over all truths by area, boundary precision and recall come from the summed
    counts, and the rest are plain means. A measure that some images lack is left out.

    Example:
        >>> pool([{"covering": 1.0, "truth_pixels": 30}, {"covering": 0.0, "truth_pixels": 10}])
        {'covering': 0.75, 'truth_pixels': 40}
    """
    if not images:
        raise OptionError("there are no scores to pool")
    shared = [name for name in images[0] if all(name in image for image in images)]
    columns = {name: [image[name] for image in images] for name in shared}
    pooled = {
        name: sum(values) if name in COUNTS else fmean(values) for name, values in columns.items()
    }
    if "covering" in pooled:
        pooled["covering"] = fmean(columns["covering"], columns["truth_pixels"])
    if "boundary_f" in pooled:
        pooled |= boundary_ratios(pooled)
    return pooled


def optima(table: Sequence[Sequence[Scores]]) -> dict[str, Optimum]:
    """Return each measure's ODS and OIS, from `table[image][setting]`.

    Each measure picks its own setting. As in the BSDS500 benchmark, the ODS of `boundary_f` may lie
    between two neighbouring settings, so list the settings in order.

    Example:
        >>> table = [[{"rand_index": 0.5}, {"rand_index": 1.0}],
        ...          [{"rand_index": 0.5}, {"rand_index": 0.25}]]
        >>> optima(table)["rand_index"]
        Optimum(ods=0.625, ois=0.75, setting=1, by_setting=[0.5, 0.625])
    """
    if len({len(image) for image in table}) != 1 or not table[0]:
        raise OptionError("every image needs one score for each setting, and at least one")
    pooled = [pool(images) for images in zip(*table, strict=True)]
    found = {}
    for name, pick in BEST.items():
        if name in pooled[0]:
            by_setting = [scores[name] for scores in pooled]
            setting = int(pick(by_setting))
            ods = _best_f_on_curve(pooled) if name == "boundary_f" else by_setting[setting]
            each_best = [row[int(pick([scores[name] for scores in row]))] for row in table]
            found[name] = Optimum(ods, pool(each_best)[name], setting, by_setting)
    return found


def boundary_ratios(counts: Scores) -> dict[str, float]:
    """Return precision, recall and F from counts of matched pixels; 0 where there are none."""
    precision = counts["computed_edges_matched"] / max(counts["computed_edges"], 1)
    recall = counts["true_edges_matched"] / max(counts["true_edges"], 1)
    return {
        "boundary_precision": precision,
        "boundary_recall": recall,
        "boundary_f": _harmonic_mean(precision, recall),
    }


def _best_f_on_curve(curve: Sequence[Scores]) -> float:
    """The best F when precision and recall are interpolated, in 99 steps between two settings."""
    knots = np.arange(len(curve))
    between = np.linspace(0, knots[-1], 99 * knots[-1] + 1)
    precision = np.interp(between, knots, [scores["boundary_precision"] for scores in curve])
    recall = np.interp(between, knots, [scores["boundary_recall"] for scores in curve])
    return max(map(_harmonic_mean, precision.tolist(), recall.tolist()))


def _harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0
