"""Measures of how near a segmentation's boundaries lie to the true ones.

The arguments are those of the region measures. Computed boundaries are not counted in areas that
every truth left unlabelled; the outline of such an area is a true boundary. All but the directed
displacement error need SciPy.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.base.arrays import Array
from shiftseg.base.errors import LimitError, require
from shiftseg.metrics.edges import distances_from, gradient_edges, thin_edges
from shiftseg.metrics.label_maps import Indices
from shiftseg.metrics.pooling import boundary_ratios
from shiftseg.metrics.truths import Truths, TruthsLike, pair_up

MATCH_RADIUS = 0.0075  # of the image's diagonal
MAX_CANDIDATES = 5_000_000  # pairs within that radius; matching takes more than linear time
_COST_PER_PIXEL = 100  # whole-number costs, on which the matcher is sure to finish


def boundary_displacement_error(
    labels: ArrayLike,
    truths: TruthsLike,
    *,
    symmetric: bool = False,
    ignore_label: int | None = None,
) -> float:
    """Return the mean distance in pixels from a true boundary pixel to a computed one; 0 is best.

    This direction forgives extra boundaries, so finer segments always score better.
    `symmetric=True` averages it with the other direction. A label image with one label has the
    frame of the image as its boundary.

    >>> boundary_displacement_error([[1, 1, 2, 2, 2, 2]], [[1, 1, 1, 1, 2, 2]])
    1.5
    """
    if symmetric:
        return displacement_scores(labels, truths, ignore_label=ignore_label)[
            "symmetric_boundary_error"
        ]
    return _directed_error(*pair_up(labels, truths, ignore_label))[0]


def displacement_scores(
    labels: ArrayLike, truths: TruthsLike, *, ignore_label: int | None = None
) -> dict[str, float]:
    """Return `boundary_error` (directed) and `symmetric_boundary_error` together."""
    values, prepared = pair_up(labels, truths, ignore_label)
    directed, edges = _directed_error(values, prepared)
    counted = edges[prepared.labelled.take(edges)]
    reverse = prepared.mean_edge_distance[counted if counted.size else edges].mean()
    return {"boundary_error": directed, "symmetric_boundary_error": float(directed + reverse) / 2}


def boundary_scores(
    labels: ArrayLike, truths: TruthsLike, *, ignore_label: int | None = None
) -> dict[str, float]:
    """Return the BSDS500 benchmark's `boundary_precision`, `boundary_recall` and `boundary_f`.

    Thinned boundaries are matched pixel to pixel, within 0.0075 of the diagonal, against each
    truth in turn. The four counts behind the ratios come too, so that `pool` can add them up.

    >>> halves = [[1, 1, 2, 2]] * 3
    >>> boundary_scores(halves, [halves, [[1, 2, 2, 2]] * 3])["boundary_recall"]
    0.5
    """
    spatial = require("scipy.spatial", "eval")
    values, prepared = pair_up(labels, truths, ignore_label)
    points = np.argwhere(thin_edges(values, prepared.valid))
    tree = spatial.KDTree(points)
    radius = MATCH_RADIUS * math.hypot(*values.shape)
    matched = np.zeros(len(points), dtype=bool)
    recalled = 0
    for true_points in prepared.thin_edges:
        partners = _match(spatial.KDTree(true_points), tree, radius)
        matched[partners] = True
        recalled += partners.size
    counts = {
        "computed_edges": int((matched | prepared.labelled[tuple(points.T)]).sum()),
        "computed_edges_matched": int(matched.sum()),
        "true_edges": sum(map(len, prepared.thin_edges)),
        "true_edges_matched": recalled,
    }
    return boundary_ratios(counts) | counts


def _directed_error(labels: Array, truths: Truths) -> tuple[float, Indices]:
    """Return the error from the truths to the labels, and the labels' boundary pixels."""
    edges = gradient_edges(labels, truths.valid)
    distances = distances_from(np.concatenate(truths.gradient_edges), edges)
    ends = np.cumsum([pixels.size for pixels in truths.gradient_edges])
    error = np.mean([part.mean() for part in np.split(distances, ends[:-1])])
    return float(error), np.flatnonzero(edges)


def _match(true: Any, computed: Any, radius: float) -> Indices:
    """Pair two k-d trees' points one to one, nearest overall; return the computed ones paired."""
    sparse = require("scipy.sparse", "eval")
    graphs = require("scipy.sparse.csgraph", "eval")
    candidates = true.count_neighbors(computed, radius)
    if candidates > MAX_CANDIDATES:
        raise LimitError(
            f"boundary F would weigh {candidates:,} pairs of pixels, over the limit of "
            f"{MAX_CANDIDATES:,}: score a smaller image, or use the other measures"
        )
    if candidates == 0:
        return np.zeros(0, dtype=np.intp)
    pairs = true.sparse_distance_matrix(computed, radius, output_type="ndarray")
    true_points, true_index = np.unique(pairs["i"], return_inverse=True)
    points, index = np.unique(pairs["j"], return_inverse=True)

    # The smaller side forms the rows, and each row may take a costly column of its own instead.
    flipped = points.size < true_points.size
    rows, columns = (index, true_index) if flipped else (true_index, index)
    n_rows, n_columns = sorted((points.size, true_points.size))
    spare = np.arange(n_rows)
    costs = np.concatenate([pairs["v"], np.full(n_rows, 200 * radius + 1)])
    graph = sparse.csr_array(
        (
            np.rint(costs * _COST_PER_PIXEL) + 1,  # a cost of zero would mean no edge
            (np.concatenate([rows, spare]), np.concatenate([columns, n_columns + spare])),
        )
    )
    rows, columns = graphs.min_weight_full_bipartite_matching(graph)
    return np.asarray(points[(rows if flipped else columns)[columns < n_columns]])
