"""Measures for superpixels, which may split a true region freely but should not straddle two."""

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.metrics.contingency import contingencies
from shiftseg.metrics.label_maps import open_to_ctrl_c
from shiftseg.metrics.truths import TruthsLike, pair_up


@open_to_ctrl_c
def achievable_segmentation_accuracy(
    labels: ArrayLike,
    truths: TruthsLike,
    *,
    ignore_label: int | None = None,
    axes: str | None = None,
) -> float:
    """Return the share of pixels that are right if each segment takes its commonest true label.

    This is ASA (Liu, Tuzel, Ramalingam and Chellappa), and 1 is best. More segments score higher,
    so compare only equal numbers. The arguments are those of `region_scores`.

    Example:
        >>> achievable_segmentation_accuracy([[1, 1, 1, 2]], [[1, 1, 2, 2]])
        0.75
    """
    scores = []
    for table in contingencies(*pair_up(labels, truths, ignore_label, axes)):
        largest = np.zeros_like(table.segment_sizes)
        np.maximum.at(largest, table.segment, table.overlap)
        scores.append(largest.sum() / table.overlap.sum())
    return float(np.mean(scores))


@open_to_ctrl_c
def undersegmentation_error(
    labels: ArrayLike,
    truths: TruthsLike,
    *,
    ignore_label: int | None = None,
    axes: str | None = None,
) -> float:
    """Return how much segments leak across true boundaries, as a share of the pixels; 0 is best.

    For each true region and each segment that overlaps it, the smaller of the segment's parts
    inside and outside counts (Neubert and Protzel). The arguments are those of `region_scores`.

    Example:
        >>> undersegmentation_error([[1, 1, 1, 2]], [[1, 1, 2, 2]])
        0.5
    """
    scores = []
    for table in contingencies(*pair_up(labels, truths, ignore_label, axes)):
        outside = table.segment_sizes[table.segment] - table.overlap
        scores.append(np.minimum(table.overlap, outside).sum() / table.overlap.sum())
    return float(np.mean(scores))
