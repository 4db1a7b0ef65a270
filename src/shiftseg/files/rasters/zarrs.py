"""Zarr stores: a plain array, an OME-Zarr image, or one variable as xarray or GDAL saves it."""

import base64
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.disk.paths import is_zarr
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.attributes import CRS_KEYS, GRID_KEYS, SHAPE, Coding, with_attributes
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.header import RGB, Axis, Decoded, Header
from shiftseg.files.metadata.stored_axes import UNKNOWN, Layout, Naming, letters_of
from shiftseg.files.rasters import zarr_writing
from shiftseg.files.rasters.xarray_headers import described
from shiftseg.lattice.windows import Shape, Window

zarr = require("zarr", "dask")

_METADATA_FILES = ("zarr.json", ".zattrs")
_OME_TYPES = {"time": "t", "channel": "c"}

write = zarr_writing.write


class _Level(NamedTuple):
    """One resolution of an OME-Zarr image: its entry, its pyramid's, and the group's attributes."""

    entry: Mapping[str, Any]
    pyramid: Mapping[str, Any]
    group: Mapping[str, Any]


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the one image in a store."""
    place = _find_image(path.absolute())
    array = zarr.open_array(place, mode="r")
    groups = {each: zarr.open(each, mode="r").attrs for each in takewhile(is_zarr, place.parents)}
    level = next(_levels(place, groups), None)
    about = array.attrs.asdict() if level else _attributes(array, list(groups.values()))
    coding, names = Coding.of(about, np.dtype(array.dtype)), _axis_names(array)
    # A grid mapping may be named alone, or with its coordinates as in "crs: x y".
    notes = about.get("grid_mapping", "spatial_ref"), about.get("coordinates", "")
    linked = [*names, *" ".join(notes).replace(":", " ").split()] if groups and not level else []
    beside = [place.parent / name for name in linked if name and is_zarr(place.parent / name)]
    if level:
        layout, header = _ome_header(path, array, level, naming)
        header = with_attributes(header, about)
    elif beside or about.keys() & GRID_KEYS:
        names = names or list(naming.layout(path, array.shape).axes)
        standin = _data_array(array.shape, names, beside, coding.dtype, coding.attributes(about))
        _, layout, header = described(standin, naming, spaced=naming.spaced, what=path)
    else:  # xarray is slow to load, and would have nothing to say.
        layout = naming.layout(path, array.shape, letters_of(names, array.shape))
        header = with_attributes(Header(**layout.fields, dtype=coding.dtype).as_array(), about)
    chunks = layout.as_samples(np.broadcast_to(0, np.minimum(array.chunks, array.shape)))
    about_groups = (group / name for group in groups for name in _METADATA_FILES)
    return replace(
        header,
        decode=partial(_decode, place, layout, coding),
        nodata=coding.nodata,
        scene=True,
        windowed=True,
        block=chunks.shape[:-1],
        files=(*beside, *filter(Path.is_file, about_groups)),
    )


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    return json.dumps(zarr.open(path, mode="r").attrs.get(zarr_writing.RECORD, {}))


def _find_image(path: Path) -> Path:
    """The array's folder. Of a pyramid, that of the full resolution."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return path
    if isinstance(pyramids := node.attrs.get("ome", node.attrs).get("multiscales"), list):
        return path / str(pyramids[0]["datasets"][0]["path"])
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


def _decode(place: Path, layout: Layout, coding: Coding, window: Window) -> Decoded:
    stored = zarr.open_array(place, mode="r")[layout.selection(window)]
    return layout.as_samples(coding.applied(stored)), None


def _axis_names(array: Any) -> list[str]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return [name or "" for name in names or ()]


def _attributes(array: Any, groups: list[Any]) -> dict[str, Any]:
    """The array's attributes as xarray shows them, and the place that it has from its groups."""
    about: dict[str, Any] = array.attrs.asdict()
    if "_ARRAY_DIMENSIONS" in about and array.metadata.zarr_format == 2:
        about.setdefault("_FillValue", array.metadata.fill_value)
    if str(about.get("_FillValue")).endswith("="):  # xarray writes a float in base 64.
        about["_FillValue"] = np.frombuffer(base64.b64decode(about["_FillValue"]), "<f8")
    inherited: list[tuple[Any, tuple[str, ...]]] = [(each, CRS_KEYS) for each in groups]
    # A group's grid counts only if it has this array's shape, as pyramids share one group.
    if groups and not Counter(groups[0].get(SHAPE, ())) - Counter(array.shape):
        inherited.append((groups[0], GRID_KEYS))
    for group, keys in inherited:
        if not about.keys() & keys:
            about |= {key: group[key] for key in keys if key in group}
    return about


def _data_array(
    shape: Shape, names: list[str], beside: list[Path], dtype: np.dtype[Any], about: dict[str, Any]
) -> Any:
    """A DataArray with the coordinates in these folders, and without pixels.

    `xarray.open_zarr` would open every array of the group, and refuse one whose axes lack names.
    """
    xarray, coords = require("xarray", "dask"), {}
    for folder in beside:
        stored = zarr.open_array(folder, mode="r")
        dimensions = [folder.name] if folder.name in names else _axis_names(stored)
        if len(dimensions) == stored.ndim and dimensions in ([], [folder.name]):
            coords[folder.name] = dimensions, stored[...], stored.attrs.asdict()
    decoded = xarray.Dataset(coords=coords)
    with suppress(ValueError, OverflowError):  # Dates in a model's own calendar stay numbers.
        decoded = xarray.decode_cf(decoded, mask_and_scale=False)
    pixels = np.broadcast_to(np.zeros((), dtype), shape)
    return xarray.DataArray(pixels, decoded.coords, names, attrs=about)


def _levels(place: Path, groups: Mapping[Path, Any]) -> Iterator[_Level]:
    """The entries of OME-Zarr pyramids that name this array."""
    for folder, attributes in groups.items():
        group = attributes.get("ome", attributes)
        for pyramid in pyramids if isinstance(pyramids := group.get("multiscales"), list) else ():
            entries = (each for each in pyramid["datasets"] if folder / each["path"] == place)
            yield from (_Level(entry, pyramid, group) for entry in entries)


def _ome_header(path: Path, array: Any, level: _Level, naming: Naming) -> tuple[Layout, Header]:
    # Early versions have no axes, or only their names.
    axes = [{"name": a} if isinstance(a, str) else a for a in level.pyramid.get("axes", "tczyx")]
    names = [_OME_TYPES.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
    space = [index for index, axis in enumerate(axes) if axis.get("type") == "space"]
    if {names[index] for index in space} - set("zyx"):
        for index, letter in zip(reversed(space), "xyz", strict=False):
            names[index] = letter
    letters = letters_of(names, array.shape)
    if "c" not in letters and letters.count(UNKNOWN) == 1:  # It stands in for the channels.
        letters = letters.replace(UNKNOWN, "c")
    layout = naming.layout(path, array.shape, letters)

    scale, origin = np.ones(array.ndim), np.zeros(array.ndim)
    for holder in (level.entry, level.pyramid):
        for step in holder.get("coordinateTransformations", ()):
            scale *= step.get("scale", 1)
            origin = origin * step.get("scale", 1) + step.get("translation", 0)
    units = (axis.get("unit", "") for axis in axes)
    labels = tuple(each.get("label") for each in level.group.get("omero", {}).get("channels", ()))
    count = layout.fields["count"]
    header = Header(
        **layout.fields,
        dtype=np.dtype(array.dtype),
        band_names=labels if len(labels) == count else (),
        color_bands=RGB if count == 3 and array.dtype == np.uint8 else (),
        microscopy=True,
    )
    return layout, calibrated(
        header, map(Axis, layout.axes, scale.tolist(), units, origin.tolist())
    )
