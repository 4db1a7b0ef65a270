"""The attributes of an array in xarray or Zarr: those of CF and GeoZarr, and our own.

Programs that crop, warp or reorder an array leave its attributes as they were. So whatever its
coordinates say comes first, and attributes only fill in the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shiftseg.errors import require
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.metadata.header import MICROMETER, UNSCALED, Axis, Header

Attributes = Mapping[str, Any]

SHAPE = "spatial:shape"
CRS_KEYS = ("proj:wkt2", "proj:projjson", "proj:code", "proj:epsg", "crs_wkt", "spatial_ref")
GRID_KEYS = ("spatial:transform", "proj:transform", "spatial:registration", "gcps", "rpcs")
_FILL_KEYS = ("_FillValue", "missing_value")
_SCALING_KEYS = ("scale_factor", "add_offset", "units")


class Coding(NamedTuple):
    """The true type of stored numbers, which may be unsigned, and the values that mean no data."""

    dtype: np.dtype[Any]
    fills: tuple[float, ...]

    @classmethod
    def of(cls, about: Attributes, stored: np.dtype[Any]) -> "Coding":
        kind = {"true": "u", "false": "i"}.get(str(about.get("_Unsigned")).lower())
        dtype = np.dtype(f"{kind}{stored.itemsize}") if kind and stored.kind in "iu" else stored
        given = [about[key] for key in _FILL_KEYS if about.get(key) is not None]
        fills = np.hstack(given or [[] if about.get("nodata") is None else about["nodata"]])
        if dtype != stored:
            fills = fills.astype(np.int64).astype(dtype)
        elif dtype.kind == "f" and len(fills) > 1:  # Each is rounded as the values were.
            fills = fills.astype(dtype)
        _, firsts = np.unique(fills := fills.astype(float), return_index=True)
        return cls(dtype, tuple(fills[np.sort(firsts)].tolist()))

    @property
    def nodata(self) -> float | None:
        """The only value that means no data in what `applied` returns."""
        return self.fills[0] if self.fills else None

    def applied(self, stored: Any) -> Any:
        """A NumPy or Dask array in its true type, with all fill values turned into `nodata`."""
        values = stored.astype(self.dtype, copy=False)
        for fill in self.fills[1:]:
            values = np.where(values == fill, self.dtype.type(self.nodata), values)
        return values

    def attributes(self, about: Attributes) -> dict[str, Any]:
        """The attributes that describe what `applied` returns."""
        others = {key: about[key] for key in about if key not in ("_Unsigned", *_FILL_KEYS)}
        return others | ({"_FillValue": self.dtype.type(self.nodata)} if self.fills else {})


def attributes_of(header: Header) -> dict[str, Any]:
    """The attributes to write with an image, for `with_attributes` and `stated_place` to read."""
    place = header.georeference or Georeference()
    attributes = {
        "band_names": header.band_names or [None] * header.count,
        "color_bands": header.color_bands,
        "alpha": header.alpha,
        "nodata": None if header.nodata is None or np.isnan(header.nodata) else header.nodata,
        "pixel_size_um": header.pixel_size,
        "proj:wkt2": place.crs.to_wkt(version="WKT2_2019") if place.crs else None,
        "spatial:transform": place.transform and place.transform[:6],
        SHAPE: header.georeference and (header.height, header.width),
        "gcps": place.gcps and [point.asdict() for point in place.gcps],
        "rpcs": place.rpcs and place.rpcs.to_dict(),
    }
    if len(scalings := set(header.band_scaling)) > 1:
        attributes["band_scaling"] = header.band_scaling
    elif scalings - {UNSCALED}:
        attributes |= dict(zip(_SCALING_KEYS, header.band_scaling[0], strict=True))
    return {name: value for name, value in attributes.items() if value is not None}


def with_attributes(header: Header, about: Attributes, bands: Sequence[Any] = ()) -> Header:
    """The header with what the attributes add. `bands` are the names or numbers of its bands."""
    scale, offset, unit = map(about.get, _SCALING_KEYS, UNSCALED)
    pairs = np.broadcast_to(np.transpose(np.broadcast_arrays(scale, offset)), (header.count, 2))
    scaling = ((times, plus, unit and str(unit)) for times, plus in pairs.astype(float).tolist())
    header = replace(header, band_scaling=tuple(scaling))
    is_ours = "alpha" in about and "color_bands" in about
    axes = [Axis(*each) for each in about.get("calibration", ())] if is_ours else []
    axes = [*(header.calibration or axes)]
    if not header.pixel_size:
        axes += map(Axis, "yx", about.get("pixel_size_um", ()), [MICROMETER] * 2)
    header = calibrated(header, axes, is_ours=is_ours)

    names = np.atleast_1d(about.get("band_names", [None] * header.count)).tolist()
    known = {key: index for index, name in enumerate(names) for key in (index + 1, name)}
    if not all(band in known for band in bands) or header.count != len(bands or names):
        return header  # The attributes describe other bands than the array has.
    order = [known[band] for band in bands] or list(range(header.count))
    if any(names):
        header = replace(header, band_names=tuple(names[index] for index in order))
    if "band_scaling" in about:
        header = replace(header, band_scaling=tuple(tuple(about["band_scaling"][n]) for n in order))
    if is_ours:
        colors = [order.index(index) for index in about["color_bands"] if index in order]
        alpha: Any = about["alpha"] if order[-1] == len(names) - 1 and len(order) > 1 else "no"
        header = replace(header, color_bands=tuple(colors) * (len(colors) == 3), alpha=alpha)
    return header


def stated_place(about: Attributes) -> Georeference:
    """The place on a map that the attributes give, which may be empty."""
    rasterio = require("rasterio", "geo")
    crs = next(filter(None, map(about.get, CRS_KEYS)), about.get("_CRS", {}).get("wkt"))
    transform = None
    if (given := about.get("spatial:transform", about.get("proj:transform"))) is not None:
        a, b, c, d, e, f = given[:6]
        half = (about.get("spatial:registration") == "node") / 2  # Nodes are pixels' centres.
        transform = rasterio.Affine(a, b, c - half * (a + b), d, e, f - half * (d + e))
    return Georeference(
        crs and rasterio.CRS.from_user_input(crs),
        transform,
        [rasterio.control.GroundControlPoint(**point) for point in about.get("gcps", ())] or None,
        rasterio.rpc.RPC(**about["rpcs"]) if "rpcs" in about else None,
    )
