"""The outlines of segments as Shapely's shapes, and as features on the map."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import require
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.vectors import simplifying
from shiftseg.files.vectors.drivers import Features
from shiftseg.lattice.windows import Tile, corner_of
from shiftseg.regions.rings import Rings, trace
from shiftseg.regions.statistics import inside
from shiftseg.runtime.threads import run_all

shapely = require("shapely", "geo")


def shapes_of(rings: Rings) -> Array:
    """A Shapely multipolygon for each label of `rings`, in columns and rows."""
    labels, points, *offsets = rings
    if not len(labels):
        return np.empty(0, object)
    kind = shapely.GeometryType.MULTIPOLYGON
    return np.asarray(shapely.from_ragged_array(kind, points.astype(float), offsets))


def united(parts: Sequence[Rings]) -> Array:
    """Unite each label's parts from several tiles into one shape. They come in order of label."""
    labels = np.concatenate([part.labels for part in parts])
    shapes = np.concatenate([*map(shapes_of, parts)])[np.argsort(labels, kind="stable")]
    _, firsts, counts = np.unique(np.sort(labels), return_index=True, return_counts=True)
    whole = shapes[firsts]
    # All labels with the same number of parts are united in one call.
    for count in np.unique(counts[counts > 1]):
        cut = np.flatnonzero(counts == count)
        pieces = shapes[firsts[cut, None] + np.arange(count)]
        joined = shapely.coverage_union_all(pieces, axis=1)
        # Before GEOS 3.14 this quick union may leave a ring that touches itself at a corner.
        for row in np.flatnonzero(~shapely.is_valid(joined)):
            joined[row] = shapely.union_all(pieces[row])
        whole[cut] = shapely.orient_polygons(joined)
    return whole


def encode(shapes: Array, place: Georeference | None, *, multi: bool) -> Features:
    """Move shapes from pixel to map coordinates. Without `multi`, each must be in one piece."""
    shapes, owners = shapely.get_parts(shapes, return_index=True)
    if multi and len(shapes):
        shapes = shapely.multipolygons(shapes, indices=owners)
    on_map = shapely.transform(shapes, place.to_map) if place else shapes
    return Features(shapely.to_wkb(on_map), "MultiPolygon" if multi else "Polygon")


def as_they_are(shapes: Any) -> Features:
    """The features of a GeoSeries, in its own CRS."""
    kinds = set(shapes.geom_type.dropna())
    kinds -= {kind.removeprefix("Multi") for kind in kinds if kind.startswith("Multi")}
    kind = kinds.pop() + " Z" * int(shapes.has_z.any()) if len(kinds) == 1 else "Unknown"
    return Features(shapes.to_wkb().to_numpy(), kind)


def features_of(
    framed: Array, place: Georeference | None, simplify: float, *, multi: bool
) -> Features:
    """Outline a whole image's labels, which are padded with one pixel of 0.

    The shapes are multipolygons if any segment is in several pieces, or if `multi` is set.
    """

    def outline(cell: Tile) -> Rings:
        own = framed[tuple(slice(side.start, side.stop + 2) for side in cell.core)]
        return simplifying.simplified(own, corner_of(cell.core), simplify)

    if simplify:
        shapes = united(run_all(outline, simplifying.cells_of(inside(framed).shape).tiles))
    else:
        shapes = shapes_of(trace(framed))
    has_pieces = bool((shapely.get_num_geometries(shapes) > 1).any())
    return encode(shapes, place, multi=multi or has_pieces)
