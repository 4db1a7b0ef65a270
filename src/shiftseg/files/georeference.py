"""Where an image's pixels lie on the map."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftseg.base.arrays import Array
from shiftseg.base.errors import require
from shiftseg.pipeline.statistics import Scale

_UNITS = {"metre": "m", "foot": "ft", "US survey foot": "ft", "degree": "deg", "kilometre": "km"}
# It names no datum, so that PROJ applies no shift that could jump between two sides of a pixel.
_LONGITUDE_LATITUDE = "+proj=longlat +ellps=WGS84"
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

    @property
    def is_on_earth(self) -> bool:
        """Whether the CRS has the Earth's size."""
        ellipsoid = re.search(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+)', self.crs.to_wkt())
        return bool(ellipsoid and abs(float(ellipsoid[1]) / _WGS84_RADIUS - 1) < 0.01)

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

    def on_ground(self, points: Array) -> Array:
        """(N, 3): the height, width and area in metres of a pixel centred on each point.

        They are on the WGS 84 ellipsoid, and NaN off it. The CRS must be in degrees or projected.
        """
        middles = points[:, None] + [(0, -0.5), (0, 0.5), (-0.5, 0), (0.5, 0)]  # of its sides
        places = self.to_map(middles.reshape(-1, 2))
        degrees = _unprojected(self.crs, places) if self.crs.is_projected else places
        top, bottom, left, right = _in_space(degrees).reshape(-1, 4, 3).swapaxes(0, 1)
        down, across = bottom - top, right - left
        return np.asarray(np.linalg.norm([down, across, np.cross(down, across)], axis=2).T)


def _unprojected(crs: Any, places: Array) -> Array:
    """Longitudes and latitudes, or NaN where there are none, as beyond a world map's outline."""
    transform = require("rasterio.warp", "geo").transform
    try:
        degrees = np.column_stack(transform(crs, _LONGITUDE_LATITUDE, *places.T))
    except require("rasterio._err", "geo").CPLE_BaseError:  # One such point fails them all.
        if len(places) <= 1:
            return np.full_like(places, np.nan)
        return np.vstack([_unprojected(crs, half) for half in np.array_split(places, 2)])
    return np.where(np.isfinite(degrees), degrees, np.nan)


def _in_space(degrees: Array) -> Array:
    """Metres from the Earth's centre, where neither a pole nor the date line is a special case."""
    longitude, latitude = np.radians(degrees).T
    radius = _WGS84_RADIUS / np.sqrt(1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    from_axis = radius * np.cos(latitude)
    north = radius * (1 - _WGS84_ECCENTRICITY_SQUARED) * np.sin(latitude)
    return np.column_stack([from_axis * np.cos(longitude), from_axis * np.sin(longitude), north])
