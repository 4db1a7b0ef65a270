"""Where an image's pixels lie on the map."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftseg.base.arrays import Array
from shiftseg.base.errors import require
from shiftseg.pipeline.statistics import Scale

_UNITS = {"metre": "m", "foot": "ft", "US survey foot": "ft", "degree": "deg", "kilometre": "km"}
_WGS84_RADIUS = 6378137.0
_WGS84_ECCENTRICITY_SQUARED = 0.00669437999014


@dataclass(frozen=True)
class Georeference:
    """A CRS with a transform, control points or RPCs, as rasterio's objects."""

    crs: Any = None
    transform: Any = None
    gcps: Any = None
    rpcs: Any = None

    @property
    def map_crs(self) -> Any:
        """The CRS of what `to_map` returns, if it is known."""
        by_rpcs = self.transform is None and not self.gcps
        return require("rasterio", "geo").CRS.from_epsg(4326) if by_rpcs else self.crs

    @property
    def scale(self) -> Scale | None:
        """A pixel's size in map units, if all pixels have the same."""
        if self.transform is None:
            return None
        a, b, _, d, e, _ = self.transform[:6]
        unit = _UNITS.get(self.crs.units_factor[0], "map") if self.crs else "map"
        return Scale(math.hypot(b, e), math.hypot(a, d), abs(a * e - b * d), unit)

    def reduced(self, step: int) -> "Georeference | None":
        """That of a picture of every `step`-th pixel. RPCs and control points are left out."""
        if step == 1:
            return self
        return self.transform and Georeference(
            self.crs, self.transform * self.transform.scale(step)
        )

    def matches(self, other: "Georeference", height: int, width: int) -> bool:
        """Whether two grids of this size agree within half a pixel, as far as can be told."""
        if self.transform is None or other.transform is None:
            return True
        corners = np.array([(0, 0), (width, 0), (0, height)], float)
        apart = np.abs(self.to_map(corners) - other.to_map(corners)).max()
        return bool(apart < abs(self.transform.determinant) ** 0.5 / 2)

    def to_map(self, points: Array) -> Array:
        """Map (N, 2) columns and rows, counted from the image's outer corner, to x and y."""
        columns, rows = points.T
        if self.transform is not None:
            a, b, c, d, e, f = self.transform[:6]
            return np.column_stack([a * columns + b * rows + c, d * columns + e * rows + f])
        if not len(points):
            return points
        rasterio = require("rasterio", "geo")
        height = 0 if self.gcps else self.rpcs.height_off
        with rasterio.transform.get_transformer(self.gcps or self.rpcs)() as transformer:
            heights = np.full(len(points), height)
            return np.column_stack(transformer.xy(rows, columns, heights, offset="ul"))


def square_metres(square_degrees: Array, latitude: Array) -> Array:
    """The area on the WGS 84 ellipsoid of small regions around these latitudes."""
    angle = np.radians(latitude)
    flattened = 1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(angle) ** 2
    radii = _WGS84_RADIUS**2 * (1 - _WGS84_ECCENTRICITY_SQUARED) / flattened**2
    return np.asarray(square_degrees * math.radians(1) ** 2 * radii * np.cos(angle))
