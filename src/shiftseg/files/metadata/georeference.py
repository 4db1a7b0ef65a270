"""Where an image's pixels lie on the map."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, require

_METRES = {"m": 1.0, "ft": 0.3048, "km": 1000.0}
_SAME_UNIT = 1e-4  # The various surveyors' feet differ by less than this share.
# This names no datum. PROJ would otherwise apply a datum shift, which may jump within a pixel.
_LONGITUDE_LATITUDE = "+proj=longlat +ellps=WGS84"
_WGS84_RADIUS = 6378137.0
_WGS84_ECCENTRICITY_SQUARED = 0.00669437999014


class Scale(NamedTuple):
    """The size of a pixel, and the unit's name as it appears in column names."""

    height: float
    width: float
    area: float
    unit: str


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
        unit, factor = self.unit
        area = abs(a * e - b * d) * factor**2
        return Scale(math.hypot(b, e) * factor, math.hypot(a, d) * factor, area, unit)

    @property
    def unit(self) -> tuple[str, float]:
        """The unit to give sizes in, and how many of it make one unit of the CRS."""
        name, size = self.crs.units_factor if self.crs else ("unknown", 1.0)
        if name == "unknown" and size == 1:
            return "map", 1.0
        if self.crs.is_geographic:
            return "deg", round(math.degrees(size), 12)
        same = (unit for unit, metres in _METRES.items() if abs(size / metres - 1) < _SAME_UNIT)
        return next(((unit, 1.0) for unit in same), ("m", size))

    @property
    def turn(self) -> float:
        """How many columns go once round the globe, or 0 if they are no steps of longitude."""
        (unit, degrees), transform = self.unit, self.transform
        is_upright = unit == "deg" and transform and not (transform.b or transform.d)
        return round(360 / degrees / abs(transform.a), 6) if is_upright else 0

    @property
    def is_on_earth(self) -> bool:
        """Whether the CRS has the Earth's size."""
        ellipsoid = re.search(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+)', self.crs.to_wkt())
        return bool(ellipsoid and abs(float(ellipsoid[1]) / _WGS84_RADIUS - 1) < 0.01)

    def reduced(self, step: int) -> "Georeference | None":
        """The place of a picture of every `step`-th pixel, without RPCs and control points."""
        if step == 1:
            return self
        scaled = self.transform and composed(self.transform, self.transform.scale(step))
        return scaled and Georeference(self.crs, scaled)

    def matches(self, other: "Georeference", height: int, width: int) -> bool:
        """Whether two grids of this size agree within half a pixel, as far as can be told."""
        if (self.transform is None) != (other.transform is None):
            return True  # Control points and RPCs are too rough to compare with a transform.
        points = np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T * (width, height)
        here, there = self.to_map(points), other.to_map(points)
        # A step of 0.5**1.5 both across and down is half a pixel long.
        half_pixel = np.linalg.norm(self.to_map(points + 0.5**1.5) - here, axis=1)
        # One CRS has many spellings, so its points are compared and not its text.
        if self.map_crs and other.map_crs and self.map_crs != other.map_crs:
            there = transformed(other.map_crs, self.map_crs, there)
        apart = np.abs(here - there).max(axis=1)
        known = ~np.isnan(apart)  # A world map's corners lie off the globe.
        return bool(known.any() and (apart < half_pixel)[known].all())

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
        side_middles = points[:, None] + [(0, -0.5), (0, 0.5), (-0.5, 0), (0.5, 0)]
        places = self.to_map(side_middles.reshape(-1, 2))
        if self.crs.is_projected:
            degrees = transformed(self.crs, _LONGITUDE_LATITUDE, places)
        else:
            degrees = places * self.unit[1]
        top, bottom, left, right = _geocentric(degrees).reshape(-1, 4, 3).swapaxes(0, 1)
        down, across = bottom - top, right - left
        return np.asarray(np.linalg.norm([down, across, np.cross(down, across)], axis=2).T)


def composed(outer: Any, inner: Any) -> Any:
    """The transform that applies `inner` first. affine 3 deprecates `*`, and affine 2 lacks `@`."""
    return outer @ inner if hasattr(outer, "__matmul__") else outer * inner


def turned_near(longitudes: Any, middle: Any, turn: float) -> Any:
    """Longitudes moved by whole turns, to within half a turn of `middle`."""
    return longitudes - turn * np.round(np.round((longitudes - middle) / turn, 9))


def even_step(what: object, centres: Array) -> float:
    """The step between the centres of pixels, which must be evenly spaced."""
    step = (float(centres[-1]) - float(centres[0])) / (len(centres) - 1)
    if abs(centres - float(centres[0]) - step * np.arange(len(centres))).max() > abs(step) / 2:
        raise ImageError(f"{what} has unevenly spaced coordinates: resample it to a regular grid")
    return step


def transformed(crs: Any, target: Any, places: Array) -> Array:
    """Places in another CRS, or NaN where there are none, as beyond a world map's outline."""
    transform = require("rasterio.warp", "geo").transform
    try:
        moved = np.column_stack(transform(crs, target, *places.T))
    except require("rasterio._err", "geo").CPLE_BaseError:  # One such point fails them all.
        if len(places) <= 1:
            return np.full_like(places, np.nan)
        return np.vstack([transformed(crs, target, half) for half in np.array_split(places, 2)])
    return np.where(np.isfinite(moved), moved, np.nan)


def _geocentric(degrees: Array) -> Array:
    """Metres from the Earth's centre, where neither a pole nor the date line is a special case."""
    longitude, latitude = np.radians(degrees).T
    radius = _WGS84_RADIUS / np.sqrt(1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    from_axis = radius * np.cos(latitude)
    north = radius * (1 - _WGS84_ECCENTRICITY_SQUARED) * np.sin(latitude)
    return np.column_stack([from_axis * np.cos(longitude), from_axis * np.sin(longitude), north])
