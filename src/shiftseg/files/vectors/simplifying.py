"""Straight outlines that neighbours still share.

An *arc* is the stretch of an outline between two junctions. Douglas and Peucker's rule picks its
corners, and each corner then moves to where the lines that best fit the pixels' edges meet. Where
arcs would cross, or a region's area would change much, the arcs there get a smaller tolerance.

Each *cell* of a fixed grid is simplified by itself, with its border held in place. The result is
then the same in memory and in tiles of any size.
"""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import require
from shiftseg.lattice.windows import Grid, Shape
from shiftseg.regions.rings import Rings, trace
from shiftseg.regions.statistics import Runs
from shiftseg.runtime.compiling import kernel

shapely = require("shapely", "geo")

_CELL_SIDE = 1024
_AREA_SHARE, _AREA_PIXELS = 0.04, 0.5  # A polygon's area may change by the greater of these.
_SMALLEST_TOLERANCE = 0.5  # in pixels. A smaller one would remove no step of a staircase.
_SHRINKING = 0.6  # The tolerance of an arc that causes a fault is multiplied by this.
_INERTIA = 0.3  # A corner holds its place as strongly as a fitted line of this length pulls it.


def cells_of(shape: Shape) -> Grid:
    return Grid.regular(shape, _CELL_SIDE)


def simplified(framed: Array, origin: Shape, tolerance: float) -> Rings:
    """Like `trace` of a cell, with outlines that are straight within `tolerance` pixels."""
    runs = Runs.of(framed)
    names, ranks = np.unique(runs.labels.astype(np.int64), return_inverse=True)
    # The label 0 is outlined too, since its outlines may not be crossed either. It is traced as
    # 1, with the other labels from 2 on, and is dropped at the end.
    ranks = np.repeat(np.where(runs.labels == 0, 1, ranks + 2), runs.lengths)
    rings = trace(ranks.reshape(framed.shape), origin)
    points, ring_offsets = _straightened(_Mesh.of(rings, origin), tolerance)
    rings = rings._replace(points=points, ring_offsets=ring_offsets)
    rings = rings.rows(slice(int(rings.labels[0] == 1), len(rings.labels)))
    return rings._replace(labels=names[rings.labels - 2])


class _Mesh(NamedTuple):
    """A cell's rings and arcs, as lists of the vertices that they share."""

    points: Array
    """(V, 2): where each vertex is."""
    is_fixed: Array
    """Whether each vertex is on the cell's border."""
    rings: Array
    """The vertices of one ring after another. Each begins and ends with the end of an arc."""
    ring_offsets: Array
    polygon_offsets: Array
    arcs: Array
    """The vertices of one arc after another."""
    arc_of: Array
    """For each entry of `arcs`, the index of the arc that it belongs to."""

    @classmethod
    def of(cls, traced: Rings, origin: Shape) -> "_Mesh":
        x, y = (traced.points - origin[::-1]).astype(np.int64).T
        # Points at the same place become one vertex.
        _, firsts, vertices = np.unique(y << 32 | x, return_index=True, return_inverse=True)
        is_fixed = ((x == 0) | (y == 0) | (x == x.max()) | (y == y.max()))[firsts]
        starts, lengths = traced.ring_offsets[:-1], np.diff(traced.ring_offsets)
        # A vertex within an arc is passed by two rings, and a junction by more.
        is_end = is_fixed | (np.bincount(np.delete(vertices, starts)) > 2)
        has_end = np.logical_or.reduceat(is_end[vertices], starts)
        # An island has no junction. Its arc ends at the vertex that is farthest from the middle of
        # its box, since that is sure to be a corner.
        far = sum((each - np.repeat(_middles(each, starts), lengths)) ** 2 for each in (x, y))
        farthest = np.maximum.reduceat(np.int64(4 * far) << 32 | vertices, starts) % (1 << 32)
        is_end[farthest[~has_end]] = True

        # Rotate each ring so that it starts at the end of an arc.
        ends = np.flatnonzero(is_end[vertices])
        turns = np.repeat(ends[np.searchsorted(ends, starts)] - starts, lengths)
        own_start = np.repeat(starts, lengths)
        steps = np.arange(len(vertices)) - own_start + turns
        rings = vertices[own_start + steps % np.repeat(lengths - 1, lengths)]

        # Cut the rings into arcs, each from `first` to `last` among `rings`.
        ends = np.flatnonzero(is_end[rings])
        first, last = np.array([ends[:-1], ends[1:]])[:, ~np.isin(ends[1:], starts)]
        # Two rings run along each arc in opposite directions. Only one direction is kept.
        ahead = rings[first] << 32 | rings[first + 1]
        behind = rings[last] << 32 | rings[last - 1]
        first, counts = first[ahead < behind], (last - first + 1)[ahead < behind]
        arc_of = np.repeat(np.arange(len(first)), counts)
        arcs = rings[(first - np.cumsum(counts) + counts)[arc_of] + np.arange(len(arc_of))]
        points = traced.points[firsts].astype(float)
        offsets = traced.ring_offsets, traced.polygon_offsets
        return cls(points, is_fixed, rings, *offsets, arcs, arc_of)

    def areas(self, points: Array, is_kept: Array) -> Array:
        """Each polygon's area, which is negative if the polygon has been turned inside out."""
        corners, offsets = self.outlines(points - self.points[0], is_kept)
        x, y = corners.T
        terms = np.append(x[:-1] * y[1:] - x[1:] * y[:-1], 0)
        terms[offsets[1:] - 1] = 0
        return np.asarray(np.add.reduceat(terms, offsets[self.polygon_offsets[:-1]]) / 2)

    def outlines(self, points: Array, is_kept: Array) -> tuple[Array, Array]:
        """The kept points of one ring after another, and the rings' offsets among them."""
        kept = np.flatnonzero(is_kept[self.rings])
        return points.take(self.rings[kept], axis=0), np.searchsorted(kept, self.ring_offsets)

    def arcs_around(self, is_chosen: Array) -> Array:
        """The indices of the arcs that outline the chosen polygons."""
        is_on = np.zeros(len(self.points), bool)
        lengths = np.diff(self.ring_offsets[self.polygon_offsets])
        is_on[self.rings[np.repeat(is_chosen, lengths)]] = True
        return np.flatnonzero(np.bincount(self.arc_of, ~is_on[self.arcs]) == 0)


def _middles(values: Array, starts: Array) -> Array:
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return np.asarray((low + high) / 2)


def _straightened(mesh: _Mesh, tolerance: float) -> tuple[Array, Array]:
    """The mesh's `outlines`, made straight.

    Each round simplifies the *blamed* arcs, which at first are all. Then it blames those that
    cross, change an area too much or make a polygon invalid, and shrinks their tolerances.
    """
    # Each point's index in `arcs` goes along as its z, which tells the points that are kept.
    numbered = np.column_stack([mesh.points[mesh.arcs], np.arange(len(mesh.arcs))])
    places = numbered[:, :2] @ (1, 1j)  # as complex numbers
    stairs = shapely.linestrings(numbered, indices=mesh.arc_of)
    lines, tolerances = stairs.copy(), np.full(len(stairs), float(tolerance))
    areas = mesh.areas(mesh.points, np.ones(len(mesh.points), bool))
    allowed = np.maximum(_AREA_SHARE * areas, _AREA_PIXELS)
    points = mesh.points.copy()
    straight = np.empty(len(mesh.arcs), object)  # Each edge, at the index of its first corner.
    blamed, reach = np.arange(len(stairs)), 2 * tolerance
    while True:
        lines[blamed] = shapely.simplify(
            stairs[blamed], tolerances[blamed], preserve_topology=False
        )
        corners = shapely.get_coordinates(lines, include_z=True)[:, 2].astype(np.intp)
        corners = corners[_needed(places, corners, mesh.arc_of, tolerances)]
        is_kept = mesh.is_fixed.copy()
        is_kept[mesh.arcs[corners]] = True
        # A straight edge runs between each two corners that follow each other in one arc.
        first, last = np.array([corners[:-1], corners[1:]])[:, np.diff(mesh.arc_of[corners]) == 0]
        ends, owners = np.column_stack([mesh.arcs[first], mesh.arcs[last]]), mesh.arc_of[first]
        # Only the edges that touch a blamed arc can have changed since the last round.
        is_loose = np.zeros(len(points), bool)
        is_loose[mesh.arcs[np.isin(mesh.arc_of, blamed)]] = True
        new = np.flatnonzero(is_loose[ends[:, 0]] | is_loose[ends[:, 1]])
        points[is_loose] = _fitted(mesh, first[new], last[new], tolerances / 2)[is_loose]
        straight[first[new]] = shapely.linestrings(points[ends[new]])

        edges = shapely.STRtree(straight[first])
        pairs = edges.query(straight[first[new]])
        pairs[0] = new[pairs[0]]
        # Edges that share a vertex touch, but do not cross.
        (a, b), (c, d) = ends[pairs[0]].T, ends[pairs[1]].T
        pairs = pairs[:, (a != c) & (a != d) & (b != c) & (b != d)]
        crossing = pairs[:, shapely.intersects(*edges.geometries[pairs])]
        is_off = np.abs(mesh.areas(points, is_kept) - areas) > allowed
        blamed = np.union1d(owners[crossing], mesh.arcs_around(is_off))
        if not len(blamed):
            kept, offsets = mesh.outlines(points, is_kept)
            kind = shapely.GeometryType.POLYGON
            pieces = shapely.from_ragged_array(kind, kept, (offsets, mesh.polygon_offsets))
            reasons = shapely.is_valid_reason(pieces[~shapely.is_valid(pieces)])
            if not len(reasons):
                return kept, offsets
            # An edge has leapt over an island. The arcs nearby are blamed, in a growing circle.
            faults = shapely.points([_place_of_fault(reason) for reason in reasons])
            blamed = np.unique(owners[edges.query(faults, "dwithin", reach)[1]])
            reach += 1
        tolerances[blamed] *= np.where(
            tolerances[blamed] > _SMALLEST_TOLERANCE / _SHRINKING, _SHRINKING, 0
        )


def _place_of_fault(reason: str) -> list[float]:
    """The x and y that end Shapely's reason why a shape is invalid, as in "...[3 4]"."""
    return [float(word) for word in reason[:-1].split("[")[1].split()]


@kernel
def _needed(places: Array, corners: Array, arc_of: Array, tolerances: Array) -> Array:
    """Whether each corner is needed to keep its arc within the tolerance.

    Douglas and Peucker's rule may pick a point just beside a true corner, and then the corner too.
    """
    is_needed, start = np.ones(len(corners), np.bool_), 0
    for each in range(1, len(corners) - 1):
        stop, arc = corners[each + 1], arc_of[corners[each]]
        if arc_of[start] == arc_of[stop] and tolerances[arc] and places[start] != places[stop]:
            way, farthest = places[stop] - places[start], 0.0
            for point in range(start + 1, stop):
                offset = places[point] - places[start]
                nearest = way * min(max((offset / way).real, 0.0), 1.0)
                farthest = max(farthest, abs(offset - nearest))
            is_needed[each] = farthest > tolerances[arc]
        if is_needed[each]:
            start = corners[each]
    return is_needed


def _fitted(mesh: _Mesh, first: Array, last: Array, leeways: Array) -> Array:
    """The points, with each corner moved toward the lines that best fit the stairs beside it.

    The edges run from `first` to `last` in the mesh's arcs. `leeways` limit each arc's moves.
    """
    # Each edge replaces some steps of a staircase. Their middles count from the edge's start.
    edge_of = np.repeat(np.arange(len(first)), last - first)
    steps = (last - np.cumsum(last - first))[edge_of] + np.arange(len(edge_of))
    places = mesh.points.view(complex)[:, 0]
    starts, before, after = (places[mesh.arcs[each]] for each in (first, steps, steps + 1))
    middle, stride = (before + after) / 2 - starts[edge_of], after - before
    lengths = abs(stride.real) + abs(stride.imag)

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(edge_of, values * lengths) / total)

    # As complex numbers, the points' mean square about their centre has twice the line's angle.
    total = np.bincount(edge_of, lengths)
    squares, centre = middle**2 + stride**2 / 12, mean(middle.real) + 1j * mean(middle.imag)
    angles = np.angle(mean(squares.real) + 1j * mean(squares.imag) - centre**2) / 2
    normals = np.column_stack([-np.sin(angles), np.cos(angles)])
    centres = (starts + centre).view(float).reshape(-1, 2)

    # By least squares, each corner moves to where it is nearest to the lines of all its edges.
    count = len(mesh.points)
    stiffness, pull = np.tile(_INERTIA * np.eye(2), (count, 1, 1)), np.zeros((count, 2))
    leeway = np.where(mesh.is_fixed, 0, np.inf)
    for vertices in (mesh.arcs[first], mesh.arcs[last]):
        gaps = ((centres - mesh.points[vertices]) * normals).sum(axis=1)
        np.add.at(stiffness, vertices, total[:, None, None] * normals[:, None] * normals[..., None])
        np.add.at(pull, vertices, (total * gaps)[:, None] * normals)
        np.minimum.at(leeway, vertices, leeways[mesh.arc_of[first]])
    moved, points = np.flatnonzero(pull.any(axis=1)), mesh.points.copy()
    moves = np.linalg.solve(stiffness[moved], pull[moved, :, None])[..., 0]
    shares = np.minimum(1, leeway[moved] / np.hypot(*moves.T))
    points[moved] += np.round(moves * shares[:, None] * 64) / 64  # Sums of 64ths are exact.
    return points
