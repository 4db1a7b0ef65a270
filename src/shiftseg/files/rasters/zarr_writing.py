"""Writing Zarr as its users' tools expect it: a map for xarray and GDAL, microscopy as OME-Zarr.

Both are groups in format 2, since GDAL before 3.11 and Fiji read no other. Anything else is a
plain array.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.disk.scratch import scratch_lock
from shiftseg.errors import require
from shiftseg.files.metadata.attributes import attributes_of
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Layout

zarr = require("zarr", "dask")

RECORD = "shiftseg"

_OME_VERSION = "0.4"
_OME_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, in square chunks of this side."""
    about = {RECORD: json.loads(record)}
    is_ome = (header.microscopy or header.stack_axes) and "i" not in header.stack_axes
    create = _create_map if header.georeference else _create_ome if is_ome else _create_array
    with scratch_lock:
        array, layout = create(path, header, about, side)
    for window in header.windows(side, side):
        samples = header.decode(window)[0]
        with scratch_lock:  # Zarr would create the scratch folder again if it had been removed.
            array[layout.selection(window)] = layout.as_stored(samples)


def _create_array(
    path: Path, header: Header, about: dict[str, Any], side: int
) -> tuple[Any, Layout]:
    layout = header.stored_as()
    chunks = [
        header.count if a == "c" else n
        for a, n in zip(layout.axes, _chunks(layout, side), strict=True)
    ]
    attributes = about | attributes_of(header)
    if header.stack_axes:
        attributes["calibration"] = header.calibration
    array = zarr.create_array(
        path,
        shape=layout.shape,
        chunks=tuple(chunks),
        dtype=header.dtype,
        dimension_names=_dimensions(layout),
        attributes=attributes,
    )
    return array, layout


def _create_map(path: Path, header: Header, about: dict[str, Any], side: int) -> tuple[Any, Layout]:
    """A data set of one variable with its coordinates and CRS, as rioxarray saves it."""
    xarray, rioxarray = require("xarray", "geo"), require("rioxarray.rioxarray", "geo")
    place, layout = (
        header.georeference or Georeference(),
        header.stored_as(f"c{header.stack_axes}yx"),
    )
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
    dataset.attrs = about | {f"{RECORD}:members": list(dataset.variables)}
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


def _create_ome(path: Path, header: Header, about: dict[str, Any], side: int) -> tuple[Any, Layout]:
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
    about = about | {"multiscales": [pyramid], f"{RECORD}:members": ["0"]}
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


def _chunks(layout: Layout, side: int) -> tuple[int, ...]:
    pairs = zip(layout.axes, layout.shape, strict=True)
    return tuple(min(side, length) if axis in "yx" else 1 for axis, length in pairs)


def _dimensions(layout: Layout) -> list[str]:
    return ["band" if axis == "c" else axis for axis in layout.axes]
