"""The outlines of labelled regions, as rings along pixel edges that make valid polygons."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Shape
from shiftseg.regions.pieces import pieces as connected_pieces
from shiftseg.runtime.compiling import inline, kernel

# A straight edge gets a vertex this often, so that it can bend when it is reprojected.
_LONGEST_EDGE = 64


class Rings(NamedTuple):
    """Multipolygons in GeoArrow's layout: each array of offsets points into the level below."""

    labels: Array
    """The label of each multipolygon, in rising order."""
    points: Array
    """(N, 2) columns and rows of pixel corners. Each ring ends with its first point."""
    ring_offsets: Array
    polygon_offsets: Array
    """A polygon is one 4-connected piece: its outer ring, then its holes."""
    label_offsets: Array

    def rows(self, span: slice) -> "Rings":
        """The multipolygons of `labels[span]`."""
        start, stop, offsets = span.start, span.stop, []
        for level in (self.label_offsets, self.polygon_offsets, self.ring_offsets):
            offsets.append(level[start : stop + 1] - level[start])
            start, stop = level[start], level[stop]
        return Rings(self.labels[span], self.points[start:stop], *offsets[::-1])


def trace(framed: Array, origin: Shape = (0, 0)) -> Rings:
    """Outline every label but 0. Neighbours share each vertex along their common boundary.

    `framed` has a border of one pixel with the neighbouring tiles' labels, so vertices are shared
    across a tile's sides too. `origin` is the tile's first row and column in the image.
    """
    padded = np.pad(framed[1:-1, 1:-1].astype(np.int64), 1)
    pieces = connected_pieces(padded).ravel().astype(np.int64)
    piece_labels = np.zeros(pieces.max() + 1, np.int64)
    piece_labels[pieces] = padded.ravel()
    # The border's labels are numbered 0, -1, -2... They make junctions, but are not outlined.
    for side in (np.s_[[0, -1]], np.s_[:, [0, -1]]):
        pieces.reshape(framed.shape)[side] = -np.unique(framed[side], return_inverse=True)[1]
    edges = np.count_nonzero(padded[1:] != padded[:-1])
    edges += np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    # An edge lies on two rings at most, and a ring has at least four edges and one closing point.
    points = np.empty((2 * edges + edges // 2, 2), np.int32)
    found = np.empty((edges // 2, 3), np.int64)
    count = _walk(pieces, padded.shape[1], origin[0], origin[1], points, found)
    piece, start, stop = found[:count].T

    # Raster order meets a piece's outer ring before its holes, and the sort is stable.
    label = piece_labels[piece]
    order = np.lexsort((piece, label))
    piece, label, start, lengths = piece[order], label[order], start[order], (stop - start)[order]
    ring_offsets = np.append(0, np.cumsum(lengths))
    picked = np.repeat(start - ring_offsets[:-1], lengths) + np.arange(ring_offsets[-1])
    outer_rings = np.flatnonzero(np.diff(piece, prepend=0))
    names, first_polygons = np.unique(label[outer_rings], return_index=True)
    return Rings(
        names,
        points.take(picked, axis=0) + np.array(origin[::-1], np.int32),
        ring_offsets,
        np.append(outer_rings, len(piece)),
        np.append(first_polygons, len(outer_rings)),
    )


@kernel
def _walk(pieces: Array, width: int, top: int, left: int, points: Array, rings: Array) -> int:
    """Follow each ring with its piece on the right hand. Returns how many rings there are.

    Each gets a row of `rings`: its piece, and where it starts and stops among `points`.
    """
    # A corner has the index of the pixel to its south-east. Headings are east, south, west, north.
    step = (1, width, -1, -width)
    ahead_left = (-width, 0, -1, -width - 1)
    top_walked = np.zeros(pieces.size, np.bool_)
    ring = count = 0
    for start in range(pieces.size):
        piece = pieces[start]
        if piece <= 0 or top_walked[start] or pieces[start - width] == piece:
            continue
        rings[ring, 0], rings[ring, 1] = piece, count
        count = _add_corner(points, count, start, width)
        corner, heading = start, 0
        while True:
            top_walked[corner] |= heading == 0
            corner += step[heading]
            outside = pieces[corner + ahead_left[heading]]
            # Where a piece touches itself across a corner, turning left keeps the ring simple.
            if outside == piece:
                heading, keep = (heading + 3) % 4, True
            elif pieces[corner + ahead_left[(heading + 1) % 4]] != piece:
                heading, keep = (heading + 1) % 4, True
            else:
                along = top + corner // width if heading % 2 else left + corner % width
                junction = outside != pieces[corner + ahead_left[(heading + 3) % 4]]
                keep = junction or (along - 1) % _LONGEST_EDGE == 0
            if keep:
                count = _add_corner(points, count, corner, width)
            if corner == start:
                break
        rings[ring, 2] = count
        ring += 1
    return ring


@inline
def _add_corner(points: Array, count: int, corner: int, width: int) -> int:
    points[count, 0] = corner % width - 1
    points[count, 1] = corner // width - 1
    return count + 1
