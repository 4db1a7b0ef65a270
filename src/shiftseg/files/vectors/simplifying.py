"""Smooth outlines that neighbours still share.

GEOS simplifies a coverage only as a whole. So each *cell* of a fixed grid is simplified by itself,
with its border held in place. The result is then the same in memory and in tiles of any size.
"""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import require
from shiftseg.lattice.windows import Grid, Shape
from shiftseg.regions.rings import Rings, trace

shapely = require("shapely", "geo")

_CELL_SIDE = 1024


def cells_of(shape: Shape) -> Grid:
    return Grid.regular(shape, _CELL_SIDE)


def simplified(frame: Array, origin: Shape, tolerance: float) -> Rings:
    """Like `trace` of a framed cell, without the corners that cut off under `tolerance`² pixels."""
    # The label 0 is outlined too. Edges against it would otherwise be the border, and stay jagged.
    names, ranks = np.unique(frame.astype(np.int64), return_inverse=True)
    rings = trace(ranks + 1, origin, framed=True)
    pieces = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON, rings.points.astype(float), rings[2:4]
    )
    pieces = shapely.coverage_simplify(pieces, tolerance, simplify_boundary=False)
    labels = np.repeat(names[rings.labels - 1], np.diff(rings.label_offsets))
    pieces, labels = pieces[labels != 0], labels[labels != 0]
    if not len(labels):
        return rings.rows(slice(0, 0))
    _, points, (ring_offsets, polygon_offsets) = shapely.to_ragged_array(pieces)
    labels, firsts = np.unique(labels, return_index=True)
    label_offsets = np.append(firsts, len(pieces))
    return Rings(labels, points.astype(np.int32), ring_offsets, polygon_offsets, label_offsets)
