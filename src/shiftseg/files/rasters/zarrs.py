"""Zarr stores: a plain array, an OME-Zarr image, or one variable as xarray or GDAL saves it."""

import base64
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import repeat, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.disk.paths import is_zarr
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.georeference import Georeference, even_steps
from shiftseg.files.metadata.header import NODATA_KEYS, RGB, Axis, Decoded, Header, band_scaling
from shiftseg.files.metadata.layout import (
    UNKNOWN,
    Layout,
    Naming,
    band_dates,
    letters_of,
    with_bands_named,
)
from shiftseg.files.rasters import zarr_writing
from shiftseg.files.rasters.npy import as_array
from shiftseg.lattice.windows import Window

zarr = require("zarr", "dask")

_LATITUDES = ("lat", "latitude")
_CRS_KEYS = ("proj:wkt2", "proj:projjson", "proj:code", "proj:epsg", "crs_wkt", "spatial_ref")
_METADATA_FILES = ("zarr.json", ".zattrs")

write = zarr_writing.write


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the one image in a store."""
    place, pyramid, attributes = _find_image(path.absolute())
    array = zarr.open_array(place, mode="r")
    names = _axis_names(array, pyramid)
    own = array.attrs.asdict()
    groups = list(takewhile(is_zarr, place.parents))
    linked = [*names, own.get("grid_mapping", "spatial_ref")] if groups else []
    beside = {name: place.parent / name for name in linked if name and is_zarr(place.parent / name)}
    arrays = {name: zarr.open_array(folder, mode="r") for name, folder in beside.items()}
    letters = letters_of(names, array.shape)
    # Without names the axes are a plane's, whatever its place.
    planar = [letters.find(axis) for axis in "yx" if letters.strip(UNKNOWN)]
    unnamed = None if planar else naming.layout(path, array.shape)
    planar = planar or [unnamed.axes.index(axis) for axis in "yx" if unnamed]
    shape = array.shape[planar[0]], array.shape[planar[1]]
    on_map = _georeference(place, own, groups, arrays, [names[a] for a in planar if names], shape)
    is_series = naming.like and "t" in naming.like.axes  # The user has asked for its frames.
    letters = letters_of(names, array.shape, on_map=bool(on_map and not is_series))
    letters = with_bands_named(letters, array.shape)
    layout = unnamed or naming.layout(path, array.shape, letters)
    count = layout.fields["count"]
    chunks = layout.as_samples(np.broadcast_to(0, np.minimum(array.chunks, array.shape)))
    about_groups = (group / name for group in groups for name in _METADATA_FILES)
    header = Header(
        decode=partial(_decode, place, layout),
        **layout.fields,
        dtype=np.dtype(array.dtype),
        band_names=_band_names(own, [arrays[name] for name in names if name in arrays], count),
        nodata=_nodata(array),
        scene=True,
        windowed=True,
        band_dates=band_dates(names, layout),
        block=chunks.shape[:-1],
        pixel_size=tuple(own["pixel_size_um"]) if "pixel_size_um" in own else None,
        georeference=on_map,
        band_scaling=band_scaling(own, count),
        files=(*beside.values(), *filter(Path.is_file, about_groups)),
    )
    header = _as_microscopy(header, pyramid, attributes, layout) if pyramid else as_array(header)
    if "color_bands" in own:
        header = replace(header, color_bands=tuple(own["color_bands"]))
    elif header.georeference and array.dtype != np.uint8:
        header = replace(header, color_bands=())
    if "calibration" in own:
        header = calibrated(header, (Axis(*each) for each in own["calibration"]))
    return replace(header, alpha=own.get("alpha", "no" if header.band_dates else header.alpha))


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    return json.dumps(zarr.open(path, mode="r").attrs.get(zarr_writing.RECORD, {}))


def _find_image(path: Path) -> tuple[Path, Mapping[str, Any] | None, Mapping[str, Any]]:
    """The array's folder; and for OME-Zarr, its "multiscales" entry and the attributes around."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return path, None, {}
    attributes = node.attrs.get("ome", node.attrs.asdict())
    if isinstance(pyramids := attributes.get("multiscales"), list):
        return path / pyramids[0]["datasets"][0]["path"], pyramids[0], attributes
    members = dict(node.members())
    notes = (each.attrs.get(key) for each in members.values() for key in ("bounds", "coordinates"))
    helpers = {"OME", *" ".join(map(str, filter(None, notes))).split()}
    # The bounds of coordinates have a side of 2 or 4, so the widest array is suggested.
    sides = {
        name: min(each.shape[-2:]) if isinstance(each, zarr.Array) else 0
        for name, each in sorted(members.items())
        if name not in helpers and getattr(each, "ndim", 2) > 1
    }
    found = sorted(sides, key=lambda name: -sides[name])
    if len(found) != 1:
        advice = f"name one, as in {path / found[0]}" if found else "name a store with an image"
        raise ImageError(f"{path} holds {len(found)} images ({', '.join(found[:9])}): {advice}")
    return _find_image(path / found[0])


def _axis_names(array: Any, pyramid: Mapping[str, Any] | None) -> list[str]:
    if pyramid:  # Early versions have no axes, or only their names.
        return [
            each if isinstance(each, str) else each["name"] for each in pyramid.get("axes", "tczyx")
        ]
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return [name or "" for name in names or ()]


def _decode(place: Path, layout: Layout, window: Window) -> Decoded:
    return layout.as_samples(zarr.open_array(place, mode="r")[layout.selection(window)]), None


def _nodata(array: Any) -> float | None:
    value = next((array.attrs[key] for key in NODATA_KEYS if key in array.attrs), None)
    if value is None and "_ARRAY_DIMENSIONS" in array.attrs and array.metadata.zarr_format == 2:
        value = array.metadata.fill_value  # In format 2, xarray and GDAL keep it there.
    if isinstance(value, str) and value.endswith("="):  # xarray writes a float in base 64.
        value = np.frombuffer(base64.b64decode(value), "<f8")[0]
    return None if value is None else float(value)


def _band_names(own: Mapping[str, Any], coordinates: list[Any], count: int) -> tuple[str, ...]:
    """The names that `write` stored, or those that xarray keeps as the bands' coordinates."""
    texts = (each[:] for each in coordinates if each.shape == (count,) and each.dtype.kind in "OTU")
    return tuple(own.get("band_names") or map(str, next(texts, ())))


def _georeference(
    place: Path,
    own: Mapping[str, Any],
    groups: list[Path],
    beside: Mapping[str, Any],
    planar: list[str],
    shape: tuple[int, int],
) -> Georeference | None:
    """Find the place in the array's attributes, grid mapping or coordinates, or in its groups."""
    mapping = beside.get(own.get("grid_mapping", "spatial_ref"))
    mapped = {} if mapping is None else mapping.attrs.asdict()
    inherited = [zarr.open(group, mode="r").attrs.asdict() for group in groups]
    holders = own, {"crs_wkt": own.get("_CRS", {}).get("wkt")}, mapped, *inherited
    crs = next((each[key] for each in holders for key in _CRS_KEYS if each.get(key)), None)
    # A group's grid counts only if it has this array's shape, as pyramids share one group.
    grids = own, *(g for g in inherited[:1] if tuple(g.get("spatial:shape", shape)) == shape)
    transform = None
    for grid in grids:
        if given := grid.get("spatial:transform") or grid.get("proj:transform"):
            a, b, c, d, e, f = given[:6]
            half = (grid.get("spatial:registration") == "node") / 2  # Nodes are pixels' centres.
            transform = a, b, c - half * (a + b), d, e, f - half * (d + e)
            break
    centres = [beside[name] for name in planar if name in beside and beside[name].size > 1]
    if not transform and len(centres) == 2 and (crs or mapped or planar[0].lower() in _LATITUDES):
        (top, down), (left, across) = (even_steps(place, each[:]) for each in centres)
        transform = across, 0, left, 0, down, top
    if not transform and "GeoTransform" in mapped:
        c, a, b, f, d, e = map(float, mapped["GeoTransform"].split())
        transform = a, b, c, d, e, f
    if not (transform or "gcps" in own or "rpcs" in own):
        return None
    rasterio = require("rasterio", "geo")
    return Georeference(
        crs and rasterio.CRS.from_user_input(crs),
        transform and rasterio.Affine(*transform),
        [rasterio.control.GroundControlPoint(**point) for point in own.get("gcps", ())] or None,
        rasterio.rpc.RPC(**own["rpcs"]) if "rpcs" in own else None,
    )


def _as_microscopy(
    header: Header, pyramid: Mapping[str, Any], attributes: Mapping[str, Any], layout: Layout
) -> Header:
    names = tuple(each.get("label") for each in attributes.get("omero", {}).get("channels", ()))
    scale, origin = np.ones(len(layout.axes)), np.zeros(len(layout.axes))
    for holder in (pyramid["datasets"][0], pyramid):
        for step in holder.get("coordinateTransformations", ()):
            scale *= step.get("scale", 1)
            origin = origin * step.get("scale", 1) + step.get("translation", 0)
    # Early versions name no units.
    units = [each.get("unit", "") for each in pyramid.get("axes", ()) if isinstance(each, dict)]
    axes = map(Axis, layout.axes, scale.tolist(), units or repeat(""), origin.tolist())
    header = replace(
        header,
        band_names=names if len(names) == header.count else header.band_names,
        color_bands=RGB if header.count == 3 and header.dtype == np.uint8 else (),
        microscopy=True,
    )
    return calibrated(header, axes)
