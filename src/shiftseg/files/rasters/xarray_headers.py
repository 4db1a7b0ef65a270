"""The header of an xarray DataArray or Dataset, in memory or in a Zarr store."""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.attributes import (
    CRS_KEYS,
    GRID_KEYS,
    SHAPE,
    Coding,
    stated_place,
    with_attributes,
)
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.georeference import Georeference, even_step
from shiftseg.files.metadata.header import Axis, Header
from shiftseg.files.metadata.stored_axes import Layout, Naming, band_dates, letters_of

WHAT = "the DataArray"
VARIABLE = "variable"
"""The dimension along which a Dataset's variables are put."""

_CRS_HINTS = {"crs", "grid_mapping", "spatial_ref"}
_SAME_PLACE = 1e-3  # in pixels
# By the CF conventions, the `axis`, `standard_name` or `units` of coordinates says what they are.
_CF_AXES = {
    "x": {"X", "projection_x_coordinate", "grid_longitude"},
    "y": {"Y", "projection_y_coordinate", "grid_latitude"},
    "longitude": {"longitude", "degrees_east", "lon"},
    "latitude": {"latitude", "degrees_north", "lat"},
    "t": {"T", "time"},
}


class Described(NamedTuple):
    array: Any
    """The image as a DataArray, also if a Dataset was given."""
    layout: Layout
    header: Header


def described(given: Any, naming: Naming, what: Any = WHAT) -> Described:
    """Describe an image without computing it. Messages call it `what`."""
    array, variables = _as_data_array(given)
    if array.dtype.kind not in "biuf" or not array.size:
        raise ImageError(
            f"{what} holds no image of real numbers, but {array.size} of {array.dtype}"
        )
    names = [meaning(array, dimension) for dimension in array.dims]
    letters = letters_of(names, array.shape)
    planar = letters if "y" in letters else naming.axes or ""
    place = _georeference(what, array, planar, "latitude" in names)
    is_series = naming.like and "t" in naming.like.axes  # The user has asked for its frames.
    letters = letters_of(names, array.shape, on_map=bool(place and not is_series))
    layout = naming.layout(what, array.shape, letters)
    sources = (each.encoding.get("source") for each in (given, *variables))
    header = replace(
        Header.of_stored(layout, array.dtype, array.variable.__getitem__),
        band_names=_band_names(array, layout),
        band_dates=band_dates(names, layout),
        scene=bool(place),
        georeference=place,
        files=tuple({Path(each) for each in sources if isinstance(each, str)}),
    )
    header = _with_nodata(header, variables)
    if not naming.spaced:
        header = _with_scale(what, header, array, layout)
    if not (header.band_dates or header.microscopy or (place and array.dtype != np.uint8)):
        header = header.as_array()
    elif header.count == 4 and place and not header.band_dates:
        header = replace(header, alpha="maybe")
    bands = np.atleast_1d(array.coords["band"]).tolist() if "band" in array.coords else []
    return Described(array, layout, with_attributes(header, array.attrs, bands))


def meaning(array: Any, dimension: Any) -> str:
    """The usual name of a dimension, judged by its CF attributes, or else its own name."""
    about = array.coords[dimension].attrs if dimension in array.coords else {}
    said = {str(about.get(key)) for key in ("axis", "standard_name", "units")}
    said.add(str(dimension).lower())
    return next((name for name in reversed(_CF_AXES) if said & _CF_AXES[name]), str(dimension))


def _as_data_array(given: Any) -> tuple[Any, list[Any]]:
    """One DataArray, and the variables in it. A Dataset's are stacked on a new first axis."""
    if not hasattr(given, "data_vars"):
        return (array := _decoded(given)), [array]
    # Opened without decode_coords="all", the CRS and the coordinates' bounds count as variables.
    every = given.variables.values()
    helpers = {each.attrs.get(key) for each in every for key in ("grid_mapping", "bounds")}
    given = given.set_coords([name for name in given.data_vars if name in {*helpers, *_CRS_HINTS}])
    images = [_decoded(each) for each in given.data_vars.values() if each.ndim >= 2]
    if not images or any(each.sizes != images[0].sizes for each in images):
        names = ", ".join(str(each.name) for each in images) or "none"
        raise ImageError(
            f"the Dataset's variables ({names}) are no bands of one image: pick some that have "
            "the same dimensions, as in dataset[['red', 'nir']]"
        )
    by_name = {each.name: each for each in images}
    array = given.assign(by_name)[list(by_name)].to_dataarray(VARIABLE)
    array.encoding = {k: v for k, v in images[0].encoding.items() if k == "grid_mapping"}
    array.attrs = array.attrs | {k: v for k, v in images[0].attrs.items() if k in _CRS_HINTS}
    return array, images


def _decoded(array: Any) -> Any:
    """The array with one fill value and its true type, in case xarray did not decode it."""
    coding = Coding.of(array.attrs, array.dtype)
    if coding.dtype != array.dtype or len(coding.fills) > 1:
        array = array.copy(deep=False, data=coding.applied(array.data))
        array.attrs = coding.attributes(array.attrs)
    return array


def _with_nodata(header: Header, variables: list[Any]) -> Header:
    found = [Coding.of(each.attrs, each.dtype).nodata for each in variables]
    values = [None if value is None or np.isnan(value) else value for value in found]
    each = max(1, header.count // len(values))
    return header.with_nodata([value for value in values for _ in range(each)])


def _band_names(array: Any, layout: Layout) -> tuple[str, ...]:
    """Names from the bands' coordinates, such as B04_2024-06-01, or from rioxarray's long_name."""
    pairs = zip(array.dims, layout.axes, strict=True)
    dimensions = [name for name, letter in pairs if letter == "c"]
    dimensions = [name for name in dimensions if array.sizes[name] > 1] or dimensions[:1]
    texts = [_texts(array, name) for name in dimensions]
    return tuple(map("_".join, product(*texts))) if texts and all(texts) else ()


def _texts(array: Any, dimension: str) -> list[str]:
    values = array[dimension].to_numpy()
    if values.dtype.kind == "M":
        return list(np.datetime_as_string(values, "auto").tolist())
    if values.dtype.kind in "OSTU":
        return list(values.astype(str).tolist())
    # rioxarray numbers the bands from 1, and keeps all their names when some are picked.
    names = np.atleast_1d(array.attrs.get("long_name", ())).tolist()
    is_numbered = dimension == "band" and dimension in array.coords and values.dtype.kind in "iu"
    if is_numbered and 1 <= values.min() <= values.max() <= len(names):
        return [str(names[number - 1] or f"b{number}") for number in values]
    return []


def _with_scale(what: object, header: Header, array: Any, layout: Layout) -> Header:
    """The header with the steps between the coordinates, unless those are a map's."""
    axes = []
    for name, letter in zip(array.dims, layout.axes, strict=True):
        if name not in array.coords or array.sizes[name] == 1:
            continue
        centres, about = array[name].to_numpy(), array[name].attrs
        unit = str(about.get("units", about.get("unit", "")))
        if letter == "t" and centres.dtype.kind in "mM":
            centres, unit = (centres - centres[0]) / np.timedelta64(1, "s"), "s"
        if centres.dtype.kind not in "iuf":
            continue
        if letter == "t":
            with suppress(ImageError):  # Frames at uneven times just have no interval.
                axes.append(Axis.converted(letter, even_step(what, centres), unit))
        elif letter in "zyx" and not header.georeference:
            axes.append(Axis.converted(letter, abs(even_step(what, centres)), unit))
    header = calibrated(header, axes)
    return replace(header, scene=True, microscopy=True) if header.pixel_size else header


def _georeference(what: object, array: Any, letters: str, in_degrees: bool) -> Georeference | None:
    """The place on a map as rioxarray finds it. The attributes fill in what it leaves open."""
    if len(letters) != array.ndim or "y" not in letters:
        return None
    hints = {*_CRS_HINTS, *CRS_KEYS, *GRID_KEYS, "_CRS"}
    if not (in_degrees or hints & {*array.attrs, *array.encoding, *array.coords}):
        return None
    require("rioxarray", "geo")  # Importing it adds `rio`.
    rows, columns = (array.dims[letters.index(letter)] for letter in "yx")
    stated, shape = stated_place(array.attrs), (array.sizes[rows], array.sizes[columns])
    array = array.assign_attrs({"transform": stated.transform} if stated.transform else {})
    rio = array.rio.set_spatial_dims(columns, rows).rio
    crs, gcps, transform = rio.crs or stated.crs, rio.get_gcps(), rio.transform()
    has_coordinates = rows in array.coords and columns in array.coords and not gcps
    if has_coordinates and transform.is_rectilinear:
        for name in filter(lambda name: array.sizes[name] > 1, (rows, columns)):
            even_step(what, array[name].to_numpy())
        # A stored transform is exact, but goes stale when the array is cut, thinned or flipped.
        fresh = rio.transform(recalc=True)
        exact = filter(None, (stated.transform, transform))
        transform = next((each for each in exact if _agree(each, fresh, shape)), fresh)
    is_as_stated = transform == stated.transform or (transform.is_identity and not has_coordinates)
    if is_as_stated and tuple(array.attrs.get(SHAPE, shape)) != shape:
        if not has_coordinates:
            raise ImageError(
                f"{what} was cut or thinned, and has no coordinates that would say where it lies "
                "now: cut it with gdal_translate instead"
            )
        is_as_stated = False
    if gcps or (is_as_stated and (stated.gcps or stated.rpcs)):
        return replace(stated, crs=crs, gcps=gcps or stated.gcps)
    is_placed = crs or (in_degrees and has_coordinates) or not transform.is_identity
    return Georeference(crs, transform) if is_placed else None


def _agree(one: Any, other: Any, shape: tuple[int, int]) -> bool:
    """Whether two transforms put the corners of an image of this shape at the same pixels."""
    corners = np.transpose([(0, 0, 1), (*shape[::-1], 1)])
    moved = np.linalg.solve(np.reshape(other, (3, 3)), np.reshape(one, (3, 3)) @ corners)
    return bool(np.allclose(moved, corners, 0, _SAME_PLACE))
