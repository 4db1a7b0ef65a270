"""Measures of how near a segmentation's boundaries lie to the true ones.

Computed boundaries are not counted in areas that every truth left unlabelled. The outline of such
an area is a true boundary.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.arrays import Array
from shiftseg.errors import ImageError
from shiftseg.lattice.distances import distance_map
from shiftseg.metrics.boundary_pixels import gradient_edges, thin_edges
from shiftseg.metrics.label_maps import Indices, open_to_ctrl_c
from shiftseg.metrics.matching import disc_search, match
from shiftseg.metrics.pooling import boundary_ratios
from shiftseg.metrics.truths import Truths, TruthsLike, pair_up

MATCH_RADIUS = 0.0075  # as a share of the image's diagonal


@open_to_ctrl_c
def boundary_displacement_error(
    labels: ArrayLike,
    truths: TruthsLike,
    *,
    symmetric: bool = False,
    ignore_label: int | None = None,
) -> float:
    """Return the mean distance in pixels from a true boundary pixel to a computed one; 0 is best.

    This direction forgives extra boundaries, so finer segments always score better. A label image
    with one label has the frame of the image as its boundary.

    Args:
        labels, truths, ignore_label: As for `region_scores`.
        symmetric: Average this direction with the other one.

    Example:
        >>> boundary_displacement_error([[1, 1, 2, 2, 2, 2]], [[1, 1, 1, 1, 2, 2]])
        1.5
    """
    if symmetric:
        scores = displacement_scores(labels, truths, ignore_label=ignore_label)
        return scores["symmetric_boundary_error"]
    return _directed_error(*_planes(labels, truths, ignore_label))[0]


@open_to_ctrl_c
def displacement_scores(
    labels: ArrayLike, truths: TruthsLike, *, ignore_label: int | None = None
) -> dict[str, float]:
    """Return `boundary_displacement_error` as `boundary_error` and `symmetric_boundary_error`."""
    values, prepared = _planes(labels, truths, ignore_label)
    directed, edges = _directed_error(values, prepared)
    # Edges in unlabelled areas are not counted, unless there are no others.
    counted = edges[prepared._labelled.take(edges)]
    reverse = prepared._mean_edge_distance[counted if counted.size else edges].mean()
    return {"boundary_error": directed, "symmetric_boundary_error": float(directed + reverse) / 2}


@open_to_ctrl_c
def boundary_scores(
    labels: ArrayLike, truths: TruthsLike, *, ignore_label: int | None = None
) -> dict[str, float]:
    """Return the BSDS500 benchmark's `boundary_precision`, `boundary_recall` and `boundary_f`.

    Thinned boundaries are matched pixel to pixel, within 0.0075 of the diagonal, against each
    truth in turn. The four counts behind the ratios come too, so that `pool` can add them up.
    The arguments are those of `region_scores`. See Arbeláez, Maire, Fowlkes and Malik, 2011.

    Example:
        >>> halves = [[1, 1, 2, 2]] * 3
        >>> boundary_scores(halves, [halves, [[1, 2, 2, 2]] * 3])["boundary_recall"]
        0.5
    """
    values, prepared = _planes(labels, truths, ignore_label)
    edges = thin_edges(values, prepared._valid)
    disc = disc_search(edges, MATCH_RADIUS * math.hypot(*values.shape))
    matched = np.zeros(disc.columns.size, dtype=bool)
    recalled = 0
    for true_points in prepared._thin_edges:
        paired = match(true_points, disc) >= 0
        matched |= paired
        recalled += int(paired.sum())
    counts = {
        "computed_edges": int((matched | prepared._labelled[edges]).sum()),
        "computed_edges_matched": int(matched.sum()),
        "true_edges": sum(map(len, prepared._thin_edges)),
        "true_edges_matched": recalled,
    }
    return boundary_ratios(counts) | counts


def _planes(
    labels: ArrayLike, truths: TruthsLike, ignore_label: int | None
) -> tuple[Array, Truths]:
    values, truths = pair_up(labels, truths, ignore_label)
    if values.ndim != 2:
        raise ImageError("boundaries are scored in planes only: for a volume, score its regions")
    return values, truths


def _directed_error(labels: Array, truths: Truths) -> tuple[float, Indices]:
    """Return the error from the truths to the labels, and the labels' boundary pixels."""
    edges = gradient_edges(labels, truths._valid)
    distances = distance_map(edges)
    error = np.mean([distances.take(pixels).mean() for pixels in truths._gradient_edges])
    return float(error), np.flatnonzero(edges)
