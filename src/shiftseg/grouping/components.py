"""Paper A's CC3D and CC5D: join every two neighbours that are closer than a threshold."""

import numpy as np

from shiftseg.arrays import Array, Labels, Valid
from shiftseg.lattice.edges import Edges
from shiftseg.regions.min_size import join_small
from shiftseg.regions.union_find import find, link, singletons, to_labels
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import kernel


@kernel
def _join_close(
    weights: Array, steps: Array, limit: float, parent: Array, start: int, stop: int, end: int
) -> None:
    """Join along the edges that begin from `start` to `stop`, and finish before `end`."""
    for pixel in range(np.uint32(start), np.uint32(stop)):
        root = find(parent, pixel)
        for direction in range(len(steps)):
            neighbour = np.uint32(pixel + steps[direction])
            if weights[direction, pixel] < limit and neighbour < end:
                root = link(parent, root, find(parent, neighbour))


def components(edges: Edges, valid: Valid, distance: float, min_size: int) -> Labels:
    """Label the sets that edges shorter than `distance` connect."""
    parent = singletons(valid.size)
    height, width = valid.shape
    arguments = edges.weights, edges.steps, distance * distance, parent
    bands = [
        (top * width, bottom * width) for top, bottom in threads.row_bands(height, 150 * width)
    ]
    threads.run_all(lambda band: _join_close(*arguments, *band, band[1]), bands)
    for _, seam in bands[:-1]:
        _join_close(*arguments, seam - width, seam, valid.size)
    join_small(edges, parent, min_size)
    return to_labels(parent, valid)
