"""Paper A's CC3D and CC5D: join every two neighbours that are closer than a threshold."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.filters.modes import Modes
from shiftseg.grouping.regions import Regions
from shiftseg.lattice.edges import Edges
from shiftseg.regions.union_find import find, link, singletons, to_labels
from shiftseg.regions.zones import within_zones
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import kernel

# Pixels that are spaced farther apart could overflow float32. This is at least 100 bandwidths.
_LONGEST_STEP = 1e4


@kernel
def _join_close(
    weights: Array, strides: Array, limit: float, parent: Array, start: int, stop: int, end: int
) -> None:
    """Join pixels `start` to `stop` to those close neighbours whose index is below `end`."""
    for pixel in range(np.uint32(start), np.uint32(stop)):
        root = find(parent, pixel)
        for direction in range(len(strides)):
            neighbour = np.uint32(pixel + strides[direction])
            if weights[direction, pixel] < limit and neighbour < end:
                root = link(parent, root, find(parent, neighbour))


def components(modes: Modes) -> Regions:
    """CC3D: neighbours join if their filtered colours are close."""
    return _connect(Edges.of(modes.planes, modes.mask, modes.plan.connectivity), modes)


def joint_components(modes: Modes) -> Regions:
    """CC5D: neighbours join if their points are close in both colour and position."""
    plan, (planes, shift) = modes.plan, modes._filtered
    pixel = min(plan.plane_bandwidth / plan.spatial_bandwidth, 1e12)  # a pixel, in colour units
    steps = [min(step, _LONGEST_STEP) for step in plan.steps]
    return _connect(Edges.of(planes, modes.mask, plan.connectivity, shift, pixel**2, steps), modes)


def _connect(edges: Edges, modes: Modes) -> Regions:
    """Threads join the pixels within bands of rows, and then the bands are joined to each other."""
    edges = within_zones(edges, modes._raster.zones)  # No path may lead through another zone.
    valid, distance = modes.mask, modes.plan.threshold * modes.plan.plane_bandwidth
    parent = singletons(valid.size)
    width, layer = valid.shape[-1], valid[0].size
    arguments = edges.weights, edges.strides, distance * distance, parent
    rows = threads.row_bands(valid.size // width, 150 * width)
    bands = [(top * width, bottom * width) for top, bottom in rows]
    threads.run_all(lambda band: _join_close(*arguments, *band, band[1]), bands)
    for start, seam in bands[:-1]:  # Edges leave a band from its last row, or its last slice.
        _join_close(*arguments, max(start, seam - layer), seam, valid.size)
    return Regions(to_labels(parent, valid), edges)
