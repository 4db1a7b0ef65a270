"""How well single objects, such as cells or fields, are found. A truth's 0 is the background."""

from collections.abc import Iterator
from statistics import fmean
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.metrics.contingency import Contingency, contingencies
from shiftseg.metrics.label_maps import Mask, open_to_ctrl_c
from shiftseg.metrics.truths import Scoring, Truths, TruthsLike, pair_up


@open_to_ctrl_c
def object_covering(labels: ArrayLike, truth: TruthsLike, **options: Unpack[Scoring]) -> float:
    """Return each true object's best intersection over union, averaged by area; 1 is best.

    The truth's 0 is no object, but a segment that spills onto it loses overlap. A truth with no
    objects scores 1. The arguments are those of `region_scores`.

    Example:
        >>> object_covering([[1, 1, 1, 1]], [[0, 0, 0, 5]])
        0.25
    """
    scores = []
    for table, on_object, _ in _tables(*pair_up(labels, truth, **options)):
        best = np.zeros(len(table.region_sizes))
        np.maximum.at(best, table.region[on_object], table.iou()[on_object])
        area = table.overlap[on_object].sum()
        scores.append(best @ table.region_sizes / area if area else 1.0)
    return fmean(scores)


@open_to_ctrl_c
def object_scores(
    labels: ArrayLike, truth: TruthsLike, iou: float = 0.5, **options: Unpack[Scoring]
) -> dict[str, float]:
    """Match the found objects with the true ones, one to one. 0 is the background in both.

    Args:
        labels, truth, **options: As for `region_scores`.
        iou: Two objects match if their intersection over union is above this, from 0.5 to 1.

    Returns:
        `precision`, `recall` and `f1` of the matches, and `count_error`: how far the number of
        objects is off, as a share of the true number. Two more take all true objects as one, as
        the Weizmann benchmark does: `object_f`, the best F-measure of any one segment of over 5
        pixels, and `fragmentation`, the number of segments that lie more than half inside.

    Example:
        >>> scores = object_scores([[1, 1, 0, 2, 0, 0]], [[1, 1, 0, 0, 0, 0]])
        >>> scores["precision"], scores["recall"], scores["count_error"]
        (0.5, 1.0, 1.0)
    """
    if not 0.5 <= iou < 1:
        raise OptionError(f"iou must be from 0.5, where matches are unique, to under 1, not {iou}")
    by_truth = [
        _matches(table, on_object, on_found, iou) | _as_one_object(table, on_object)
        for table, on_object, on_found in _tables(*pair_up(labels, truth, **options))
    ]
    if len(by_truth) == 1:
        return by_truth[0]
    return {name: fmean(scores[name] for scores in by_truth) for name in by_truth[0]}


def _tables(labels: Array, truths: Truths) -> Iterator[tuple[Contingency, Mask, Mask]]:
    """Yield each truth's table, and which of its cells lie on a true object and on a found one."""
    for table, truth in zip(contingencies(labels, truths), truths._maps, strict=True):
        yield table, truth.take(table.pixel) != 0, labels.take(table.pixel) != 0


def _matches(table: Contingency, on_object: Mask, on_found: Mask, iou: float) -> dict[str, float]:
    matched = int(np.count_nonzero(on_object & on_found & (table.iou() > iou)))
    found = len(np.unique(table.segment[on_found]))
    true = len(np.unique(table.region[on_object]))
    return {
        "precision": matched / found if found else float(not true),
        "recall": matched / true if true else 1.0,
        "f1": 2 * matched / (found + true) if found + true else 1.0,
        "count_error": abs(found - true) / max(true, 1),
    }


def _as_one_object(table: Contingency, on_object: Mask) -> dict[str, float]:
    """The Weizmann benchmark's measures, which take all true objects as one."""
    sizes = table.segment_sizes
    inside = np.bincount(table.segment, table.overlap * on_object, len(sizes))
    f_measures = 2 * inside[sizes > 5] / (sizes[sizes > 5] + inside.sum())
    return {
        "object_f": float(f_measures.max(initial=0)),
        "fragmentation": int((2 * inside > sizes).sum()),
    }
