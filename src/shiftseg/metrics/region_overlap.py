"""Measures of how a segmentation's regions overlap the true ones."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.metrics.contingency import Contingency, contingencies
from shiftseg.metrics.label_maps import open_to_ctrl_c
from shiftseg.metrics.truths import Scoring, TruthsLike, pair_up
from shiftseg.runtime.compiling import kernel


@open_to_ctrl_c
def region_scores(
    labels: ArrayLike, truths: TruthsLike, **options: Unpack[Scoring]
) -> dict[str, float]:
    """Return all four region measures, for the cost of one.

    Args:
        labels: (H, W) or (Z, H, W) whole numbers, which are only names: 0 is like any other.
        truths: One label image, a list of them, or `Truths`. Scores are means over the truths.
        ignore_label: The value that marks a truth's unlabelled pixels, which are then not scored.
        axes: Such as "zyx", for a volume or a series. It is needed only where the last axis is so
            short that it could hold colours. The size of a voxel changes no score.

    Returns:
        Each measure under the name of its function, and `truth_pixels`: the labelled pixels of all
        truths together, which is the image's weight when `pool` averages covering.

    Example:
        >>> region_scores([[1, 1], [2, 2]], [[7, 7], [7, 7]])["covering"]
        0.5
    """
    tables = contingencies(*pair_up(labels, truths, **options))
    by_truth = np.array([_read_table(table) for table in tables])
    rand, information, inconsistency, covered, pixels = by_truth.T
    return {
        "covering": float(covered.sum() / pixels.sum()),
        "rand_index": float(rand.mean()),
        "variation_of_information": float(information.mean()),
        "global_consistency_error": float(inconsistency.mean()),
        "truth_pixels": int(pixels.sum()),
    }


def rand_index(labels: ArrayLike, truths: TruthsLike, **options: Unpack[Scoring]) -> float:
    """Return the share of pixel pairs that both put together or both keep apart; 1 is best.

    With several truths this is the probabilistic Rand index (Unnikrishnan, Pantofaru and Hebert).
    The arguments are those of `region_scores`.

    Example:
        >>> rand_index([[1, 1, 2, 2]], [[1, 1, 1, 2]])
        0.5
    """
    return region_scores(labels, truths, **options)["rand_index"]


def variation_of_information(
    labels: ArrayLike, truths: TruthsLike, **options: Unpack[Scoring]
) -> float:
    """Return H(labels | truth) + H(truth | labels) in bits (Meila); 0 is best.

    The arguments are those of `region_scores`.

    Example:
        >>> variation_of_information([[1, 1, 2, 2]], [[1, 1, 1, 1]])
        1.0
    """
    return region_scores(labels, truths, **options)["variation_of_information"]


def global_consistency_error(
    labels: ArrayLike, truths: TruthsLike, **options: Unpack[Scoring]
) -> float:
    """Return how far the two are from one refining the other (Martin et al.); 0 is best.

    A single segment scores 0, and so does a segment for each pixel: compare only segmentations
    of similar fineness. The arguments are those of `region_scores`.

    Example:
        >>> global_consistency_error([[1, 1], [2, 2]], [[1, 2], [1, 2]])
        0.5
    """
    return region_scores(labels, truths, **options)["global_consistency_error"]


def covering(labels: ArrayLike, truths: TruthsLike, **options: Unpack[Scoring]) -> float:
    """Return each true region's best intersection over union, averaged by area; 1 is best.

    The arguments are those of `region_scores`.

    Example:
        >>> covering([[1, 1, 1, 1]], [[1, 1, 1, 2]])
        0.625
    """
    return region_scores(labels, truths, **options)["covering"]


@open_to_ctrl_c
def achievable_segmentation_accuracy(
    labels: ArrayLike, truths: TruthsLike, **options: Unpack[Scoring]
) -> float:
    """Return the share of pixels that are right if each segment takes its commonest true label.

    This is ASA (Liu, Tuzel, Ramalingam and Chellappa), and 1 is best. More segments score higher,
    so compare only equal numbers. The arguments are those of `region_scores`.

    Example:
        >>> achievable_segmentation_accuracy([[1, 1, 1, 2]], [[1, 1, 2, 2]])
        0.75
    """
    scores = []
    for table in contingencies(*pair_up(labels, truths, **options)):
        largest = np.zeros_like(table.segment_sizes)
        np.maximum.at(largest, table.segment, table.overlap)
        scores.append(largest.sum() / table.overlap.sum())
    return float(np.mean(scores))


@open_to_ctrl_c
def undersegmentation_error(
    labels: ArrayLike, truths: TruthsLike, **options: Unpack[Scoring]
) -> float:
    """Return how much segments leak across true boundaries, as a share of the pixels; 0 is best.

    For each true region and each segment that overlaps it, the smaller of the segment's parts
    inside and outside counts (Neubert and Protzel). The arguments are those of `region_scores`.

    Example:
        >>> undersegmentation_error([[1, 1, 1, 2]], [[1, 1, 2, 2]])
        0.5
    """
    scores = []
    for table in contingencies(*pair_up(labels, truths, **options)):
        outside = table.segment_sizes[table.segment] - table.overlap
        scores.append(np.minimum(table.overlap, outside).sum() / table.overlap.sum())
    return float(np.mean(scores))


@kernel
def _read_table(table: Contingency) -> tuple[float, float, float, float, float]:
    """Return the Rand index, VI, GCE, covered area and whole area against one truth."""
    segment, region, overlap, _, segment_sizes, region_sizes = table
    best_match = np.zeros(region_sizes.size, np.float64)
    pixels = split_pairs = information = segments_astray = regions_astray = 0.0
    for cell in range(overlap.size):
        shared = float(overlap[cell])
        in_segment = float(segment_sizes[segment[cell]])
        in_region = float(region_sizes[region[cell]])
        pixels += shared
        # Count the ordered pairs from this cell that only one of the two puts together.
        split_pairs += shared * (in_segment + in_region - 2 * shared)
        of_segment, of_region = shared / in_segment, shared / in_region
        information -= shared * math.log2(of_segment * of_region)
        segments_astray += shared * (1 - of_segment)
        regions_astray += shared * (1 - of_region)
        match = shared / (in_segment + in_region - shared)
        best_match[region[cell]] = max(best_match[region[cell]], match)
    covered = 0.0
    for index in range(region_sizes.size):
        covered += best_match[index] * region_sizes[index]
    rand = 1 - split_pairs / max(pixels * (pixels - 1), 1.0)
    inconsistency = min(segments_astray, regions_astray) / pixels
    return rand, information / pixels, inconsistency, covered, pixels
