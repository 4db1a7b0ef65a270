"""Zarr stores: a plain array, an OME-Zarr image, or one variable as xarray or GDAL saves it.

A map is written for xarray and GDAL, and microscopy as OME-Zarr. Both are groups in format 2, since
GDAL before 3.11 and Fiji read no other. Anything else is written as a plain array.
"""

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

from shiftseg.arrays import Array
from shiftseg.disk.paths import is_zarr
from shiftseg.disk.scratch import scratch_lock
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.attributes import (
    CRS_KEYS,
    GRID_KEYS,
    SHAPE,
    Coding,
    attributes_of,
    with_attributes,
)
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.header import RGB, Axis, Decoded, Header
from shiftseg.files.metadata.stored_axes import UNKNOWN, Layout, Naming, letters_of
from shiftseg.files.rasters.xarray_headers import described
from shiftseg.lattice.windows import Shape, Window

zarr = require("zarr", "dask")

_METADATA_FILES = ("zarr.json", ".zattrs")
_RECORD = "shiftseg"
_OME_VERSION = "0.4"
_OME_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
_OME_LETTERS = {"time": "t", "channel": "c"}

_Attributes = dict[str, Any]


class _Level(NamedTuple):
    """One resolution of an OME-Zarr image: its entry, its pyramid's, and the group's attributes."""

    entry: _Attributes
    pyramid: _Attributes
    group: _Attributes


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
    coordinates = [place.parent / name for name in linked if name and is_zarr(place.parent / name)]
    if level:
        layout, header = _ome_header(path, array, level, naming)
        header = with_attributes(header, about)
    elif coordinates or about.keys() & GRID_KEYS:
        names = names or list(naming.layout(path, array.shape).axes)
        blank = np.broadcast_to(np.zeros((), coding.dtype), array.shape)
        standin = _data_array(blank, names, coordinates, coding.attributes(about))
        _, layout, header = described(standin, naming, what=path)
    else:  # Without coordinates or a grid xarray adds nothing, and it is slow to load.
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
        files=(*coordinates, *filter(Path.is_file, about_groups)),
    )


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    return json.dumps(zarr.open(path, mode="r").attrs.get(_RECORD, {}))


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


def _attributes(array: Any, groups: list[Any]) -> _Attributes:
    """The array's attributes as xarray shows them, with the CRS and grid of its groups."""
    about: _Attributes = array.attrs.asdict()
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


def _data_array(pixels: Array, names: list[str], folders: list[Path], about: _Attributes) -> Any:
    """A DataArray with the coordinates that lie in these folders.

    `xarray.open_zarr` would open every array of the group, and refuse one whose axes lack names.
    """
    xarray, coords = require("xarray", "dask"), {}
    for folder in folders:
        stored = zarr.open_array(folder, mode="r")
        dimensions = [folder.name] if folder.name in names else _axis_names(stored)
        if len(dimensions) == stored.ndim and dimensions in ([], [folder.name]):
            coords[folder.name] = dimensions, stored[...], stored.attrs.asdict()
    decoded = xarray.Dataset(coords=coords)
    with suppress(ValueError, OverflowError):  # Dates in a model's own calendar stay numbers.
        decoded = xarray.decode_cf(decoded, mask_and_scale=False)
    return xarray.DataArray(pixels, decoded.coords, names, attrs=about)


def _levels(place: Path, groups: Mapping[Path, Any]) -> Iterator[_Level]:
    """The entries of OME-Zarr pyramids that name this array."""
    for folder, about in groups.items():
        group = about.get("ome", about)
        pyramids = group.get("multiscales")
        for pyramid in pyramids if isinstance(pyramids, list) else ():
            entries = (each for each in pyramid["datasets"] if folder / each["path"] == place)
            yield from (_Level(entry, pyramid, group) for entry in entries)


def _ome_header(path: Path, array: Any, level: _Level, naming: Naming) -> tuple[Layout, Header]:
    # Early versions have no axes, or only their names.
    axes = [{"name": a} if isinstance(a, str) else a for a in level.pyramid.get("axes", "tczyx")]
    names = [_OME_LETTERS.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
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
    header = Header(**layout.fields, dtype=np.dtype(array.dtype), microscopy=True)
    header = replace(
        header,
        band_names=labels if len(labels) == header.count else (),
        color_bands=RGB if header.count == 3 and array.dtype == np.uint8 else (),
    )
    steps = map(Axis, layout.axes, scale.tolist(), units, origin.tolist())
    return layout, calibrated(header, steps)


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, in square chunks of this side."""
    about = {_RECORD: json.loads(record)}
    is_ome = (header.microscopy or header.stack_axes) and "i" not in header.stack_axes
    create = _create_map if header.georeference else _create_ome if is_ome else _create_array
    with scratch_lock:
        array, layout = create(path, header, about, side)
    for window in header.windows(side, side):
        samples = header.decode(window)[0]
        with scratch_lock:  # Zarr would create the scratch folder again if it had been removed.
            array[layout.selection(window)] = layout.as_stored(samples)


def _create_array(path: Path, header: Header, about: _Attributes, side: int) -> tuple[Any, Layout]:
    layout, about = header.stored_as(), about | attributes_of(header)
    if header.stack_axes or header.spacing:
        about["calibration"] = header.calibration
    array = zarr.create_array(
        path,
        shape=layout.shape,
        chunks=_chunks(layout, side, bands=header.count),
        dtype=header.dtype,
        dimension_names=_dimensions(layout),
        attributes=about,
    )
    return array, layout


def _create_map(path: Path, header: Header, about: _Attributes, side: int) -> tuple[Any, Layout]:
    """A data set of one variable with its coordinates and CRS, as rioxarray saves it."""
    xarray, rioxarray = require("xarray", "geo"), require("rioxarray.rioxarray", "geo")
    assert header.georeference
    place, layout = header.georeference, header.stored_as(f"c{header.stack_axes}yx")
    name, chunks = "labels" if header.holds_labels else "image", _chunks(layout, side)
    # One lazy chunk stands in for the pixels, and is never computed.
    empty = require("dask.array", "dask").empty(layout.shape, dtype=header.dtype, chunks=-1)
    variable = xarray.DataArray(empty, dims=_dimensions(layout), name=name)
    if "c" in layout.axes:
        is_named = all(header.band_names or [None])
        variable["band"] = np.array(header.band_names if is_named else range(1, header.count + 1))
    if place.transform:
        if place.transform.is_rectilinear and place.transform.a:
            size = header.width, header.height
            variable = variable.assign_coords(rioxarray.affine_to_coords(place.transform, *size))
        variable = variable.rio.write_transform(place.transform)
    if place.crs:
        variable = variable.rio.write_crs(place.crs)
        if "x" in variable.coords:
            variable = variable.rio.write_coordinate_system()
    if place.gcps:
        variable = variable.rio.write_gcps(place.gcps, place.crs or "")
    variable.attrs |= attributes_of(header)
    if "spatial_ref" in variable.coords:  # xarray then hands it out with the variable.
        variable.encoding["coordinates"] = "spatial_ref"
    variable.encoding |= {"chunks": chunks, "_FillValue": header.nodata}
    dataset = variable.to_dataset()
    dataset.attrs = about | {f"{_RECORD}:members": list(dataset.variables)}
    for each in dataset.variables.values():  # Many builds of GDAL lack Blosc, the default.
        each.encoding["compressors"] = [{"id": "zlib", "level": 1}]
    # On disk, zarr adds an array to a group with hard links, which exFAT and others lack.
    files: dict[str, Any] = {}
    dataset.to_zarr(
        zarr.storage.MemoryStore(files), zarr_format=2, compute=False, consolidated=True
    )
    for key, content in files.items():
        (path / key).parent.mkdir(parents=True, exist_ok=True)
        (path / key).write_bytes(content.to_bytes())
    return zarr.open_array(path / name, mode="r+"), layout


def _create_ome(path: Path, header: Header, about: _Attributes, side: int) -> tuple[Any, Layout]:
    """An OME-Zarr image or label image of one resolution, scaled as its source was."""
    order = "".join(axis for axis in _OME_TYPES if axis in header.file_axes + header.axes + "c")
    layout = header.stored_as(order)
    axes = [header.axis(letter) for letter in layout.axes]
    steps: list[dict[str, Any]] = [{"type": "scale", "scale": [axis.step for axis in axes]}]
    if any(axis.origin for axis in axes):
        steps.append({"type": "translation", "translation": [axis.origin for axis in axes]})
    pyramid = {
        "version": _OME_VERSION,
        "name": "labels" if header.holds_labels else "image",
        "axes": [
            {"name": axis.letter, "type": _OME_TYPES[axis.letter]}
            | ({"unit": axis.unit} if axis.unit else {})
            for axis in axes
        ],
        "datasets": [{"path": "0", "coordinateTransformations": steps}],
    }
    about = about | {"multiscales": [pyramid], f"{_RECORD}:members": ["0"]}
    if header.holds_labels:
        about["image-label"] = {"version": _OME_VERSION}
    zarr.create_group(path, zarr_format=2, attributes=about)
    array = zarr.create_array(
        path / "0",
        zarr_format=2,
        shape=layout.shape,
        chunks=_chunks(layout, side),
        dtype=header.dtype,
        fill_value=None if header.nodata is None else header.dtype.type(header.nodata),
        chunk_key_encoding={"name": "v2", "separator": "/"},
        attributes=attributes_of(header) | {"_ARRAY_DIMENSIONS": list(layout.axes)},
    )
    return array, layout


def _chunks(layout: Layout, side: int, bands: int = 1) -> Shape:
    most = {"y": side, "x": side, "c": bands}
    return tuple(min(most.get(a, 1), n) for a, n in zip(layout.axes, layout.shape, strict=True))


def _dimensions(layout: Layout) -> list[str]:
    return ["band" if axis == "c" else axis for axis in layout.axes]
