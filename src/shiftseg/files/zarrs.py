"""Zarr stores: a plain array, an OME-Zarr image, or one variable as xarray or GDAL saves it."""

import base64
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.errors import ImageError, require
from shiftseg.files import units
from shiftseg.files.formats import is_zarr
from shiftseg.files.georeference import Georeference
from shiftseg.files.header import RGB, Decoded, Header
from shiftseg.files.scratch import scratch_lock
from shiftseg.image.axes import find_channel_axis
from shiftseg.lattice.windows import Window

zarr = require("zarr", "dask")

_ROWS, _COLUMNS = ("y", "lat", "latitude"), ("x", "lon", "longitude")
_STACKS = ("z", "t", "time", "depth")
_CRS_KEYS = ("proj:wkt2", "proj:projjson", "proj:code", "proj:epsg", "crs_wkt", "spatial_ref")
_NODATA_KEYS = ("_FillValue", "missing_value", "nodata")
_METADATA_FILES = ("zarr.json", ".zattrs")
_SCALING_KEYS, _UNSCALED = ("scale_factor", "add_offset", "units"), (1.0, 0.0, None)
_RECORD = "shiftseg"


def read_header(path: Path, channel_axis: int | None) -> Header:
    """Describe the one image in a store."""
    place, pyramid, attributes = _find_image(path.absolute())
    array = zarr.open_array(place, mode="r")
    names = _axis_names(array, pyramid)
    axes = _image_axes(path, array.shape, names, channel_axis)
    height, width, *others = (array.shape[axis] for axis in axes)
    count = int(np.prod(others))
    own = array.attrs.asdict()
    groups = list(takewhile(is_zarr, place.parents))
    linked = [*names, own.get("grid_mapping", "spatial_ref")] if groups else []
    beside = {name: place.parent / name for name in linked if name and is_zarr(place.parent / name)}
    arrays = {name: zarr.open_array(folder, mode="r") for name, folder in beside.items()}
    planar = [names[axis] for axis in axes[:2] if names]
    about_groups = (group / name for group in groups for name in _METADATA_FILES)
    header = Header(
        decode=partial(_decode, place, axes),
        height=height,
        width=width,
        count=count,
        dtype=np.dtype(array.dtype),
        band_names=_band_names(own, [arrays[name] for name in names if name in arrays], count),
        color_bands=RGB if count in (3, 4) else (),
        alpha=own.get("alpha", "maybe" if count == 4 else "no"),
        nodata=_nodata(array),
        scene=True,
        windowed=True,
        block=(array.chunks[axes[0]], array.chunks[axes[1]]),
        pixel_size=tuple(own["pixel_size_um"]) if "pixel_size_um" in own else None,
        georeference=_georeference(place, own, groups, arrays, planar, (height, width)),
        band_scaling=_band_scaling(own, count),
        files=(*beside.values(), *filter(Path.is_file, about_groups)),
    )
    if "color_bands" in own:
        header = replace(header, color_bands=tuple(own["color_bands"]))
    elif header.georeference and array.dtype != np.uint8:
        header = replace(header, color_bands=())
    return _as_microscopy(header, pyramid, attributes, axes) if pyramid else header


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    return json.dumps(zarr.open(path, mode="r").attrs.get(_RECORD, {}))


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes to one array, (H, W) or (H, W, C), in square chunks."""
    bands = (header.count,) * (header.count > 1)
    with scratch_lock:
        array = zarr.create_array(
            path,
            shape=(header.height, header.width, *bands),
            chunks=(min(side, header.height), min(side, header.width), *bands),
            dtype=header.dtype,
            dimension_names=("y", "x", "band")[: 2 + len(bands)],
            attributes={_RECORD: json.loads(record)} | _attributes(header),
        )
    for window in header.windows(side, side):
        samples = header.decode(window)[0]
        with scratch_lock:  # Zarr would create the scratch folder again if it had been removed.
            array[window] = samples if bands else samples[..., 0]


def _attributes(header: Header) -> dict[str, Any]:
    place = header.georeference or Georeference()
    attributes = {
        "band_names": header.band_names or None,
        "color_bands": header.color_bands,
        "alpha": header.alpha,
        "nodata": None if header.nodata is None or np.isnan(header.nodata) else header.nodata,
        "pixel_size_um": header.pixel_size,
        "proj:wkt2": place.crs.to_wkt(version="WKT2_2019") if place.crs else None,
        "spatial:transform": place.transform and place.transform[:6],
        "gcps": place.gcps and [point.asdict() for point in place.gcps],
        "rpcs": place.rpcs and place.rpcs.to_dict(),
    }
    if len(scalings := set(header.band_scaling)) > 1:
        attributes["band_scaling"] = header.band_scaling
    elif scalings - {_UNSCALED}:
        attributes |= dict(zip(_SCALING_KEYS, header.band_scaling[0], strict=True))
    return {name: value for name, value in attributes.items() if value is not None}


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


def _image_axes(
    path: Path, shape: tuple[int, ...], names: list[str], channel_axis: int | None
) -> tuple[int, ...]:
    """The axes of rows and columns, then the others. Of those, only one may be longer than 1."""
    lower = [name.lower() for name in names]
    planar = [lower.index(name) for name in (*_ROWS, *_COLUMNS) if name in lower]
    if len(planar) != 2:
        try:
            bands = find_channel_axis(shape, channel_axis)
        except ImageError as error:
            raise ImageError(f"{path}: {error}") from None
        planar = [axis for axis in range(len(shape)) if axis != bands]
        lower = [""] * len(shape)
    others = [axis for axis in range(len(shape)) if axis not in planar]
    long = [axis for axis in others if shape[axis] > 1]
    named = None if channel_axis is None else channel_axis % len(shape)
    if len(long) > 1 or any(lower[axis] in _STACKS and axis != named for axis in long):
        sizes = ", ".join(f"{shape[axis]} along {names[axis]}" for axis in long)
        raise ImageError(
            f"{path} is a stack ({sizes}), and shiftseg segments 2-D images: "
            "save one plane or a projection"
        )
    return (*planar, *others)


def _decode(place: Path, axes: tuple[int, ...], window: Window) -> Decoded:
    selection = [slice(None)] * len(axes)
    selection[axes[0]], selection[axes[1]] = window
    stored = zarr.open_array(place, mode="r")[tuple(selection)].transpose(axes)
    return stored.reshape(*stored.shape[:2], -1), None


def _nodata(array: Any) -> float | None:
    value = next((array.attrs[key] for key in _NODATA_KEYS if key in array.attrs), None)
    if value is None and "_ARRAY_DIMENSIONS" in array.attrs and array.metadata.zarr_format == 2:
        value = array.metadata.fill_value  # In format 2, xarray and GDAL keep it there.
    if isinstance(value, str) and value.endswith("="):  # xarray writes a float in base 64.
        value = np.frombuffer(base64.b64decode(value), "<f8")[0]
    return None if value is None else float(value)


def _band_names(own: Mapping[str, Any], coordinates: list[Any], count: int) -> tuple[str, ...]:
    """The names that `write` stored, or those that xarray keeps as the bands' coordinates."""
    texts = (each[:] for each in coordinates if each.shape == (count,) and each.dtype.kind in "OTU")
    return tuple(own.get("band_names") or map(str, next(texts, ())))


def _band_scaling(own: Mapping[str, Any], count: int) -> tuple[Any, ...]:
    scale, offset, unit = map(own.get, _SCALING_KEYS, _UNSCALED)
    scales, offsets = (
        np.broadcast_to(np.float64(each), count).tolist() for each in (scale, offset)
    )
    by_band = zip(scales, offsets, [unit and str(unit)] * count, strict=True)
    return tuple(map(tuple, own.get("band_scaling", by_band)))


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
    if not transform and len(centres) == 2 and (crs or mapped or planar[0].lower() in _ROWS[1:]):
        (top, down), (left, across) = (_spacing(place, each[:]) for each in centres)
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


def _spacing(place: Path, centres: Any) -> tuple[float, float]:
    """The outer edge of the first pixel, and the step to the next."""
    step = (float(centres[-1]) - float(centres[0])) / (len(centres) - 1)
    if abs(centres - float(centres[0]) - step * np.arange(len(centres))).max() > abs(step) / 2:
        raise ImageError(f"{place} has unevenly spaced coordinates: resample it to a regular grid")
    return float(centres[0]) - step / 2, step


def _as_microscopy(
    header: Header, pyramid: Mapping[str, Any], attributes: Mapping[str, Any], axes: tuple[int, ...]
) -> Header:
    names = tuple(each.get("label") for each in attributes.get("omero", {}).get("channels", ()))
    scale = np.ones(len(axes))
    for holder in (pyramid, pyramid["datasets"][0]):
        for step in holder.get("coordinateTransformations", ()):
            scale *= step.get("scale", 1)
    # Early versions name no units.
    sizes = [
        units.microns(each["unit"]) if "unit" in each else 0 for each in pyramid.get("axes", ())
    ]
    height, width = (float(scale[axis]) * sizes[axis] if sizes else 0 for axis in axes[:2])
    return replace(
        header,
        band_names=names if len(names) == header.count else (),
        color_bands=RGB if header.count == 3 and header.dtype == np.uint8 else (),
        alpha="no",
        microscopy=True,
        pixel_size=units.pixel_size(height, width),
    )
