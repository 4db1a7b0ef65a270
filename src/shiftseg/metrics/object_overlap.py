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
    each = [_scores(*table, iou) for table in _tables(*pair_up(labels, truth, **options))]
    return each[0] if len(each) == 1 else {name: fmean(s[name] for s in each) for name in each[0]}


def _tables(labels: Array, truths: Truths) -> Iterator[tuple[Contingency, Mask, Mask]]:
    """Yield each truth's table, and which of its cells lie on a true object and on a found one."""
    for table, truth in zip(contingencies(labels, truths), truths._maps, strict=True):
        yield table, truth.take(table.pixel) != 0, labels.take(table.pixel) != 0


def _scores(table: Contingency, on_object: Mask, found: Mask, least_iou: float) -> dict[str, float]:
    matched = int(np.count_nonzero(on_object & found & (table.iou() > least_iou)))
    count, true = len(np.unique(table.segment[found])), len(np.unique(table.region[on_object]))
    sizes = table.segment_sizes
    inside = np.bincount(table.segment, table.overlap * on_object, len(sizes))
    f_measures = 2 * inside[sizes > 5] / (sizes[sizes > 5] + inside.sum())
    return {
        "precision": matched / count if count else float(not true),
        "recall": matched / true if true else 1.0,
        "f1": 2 * matched / (count + true) if count + true else 1.0,
        "count_error": abs(count - true) / max(true, 1),
        "object_f": float(f_measures.max(initial=0)),
        "fragmentation": int((2 * inside > sizes).sum()),
    }
