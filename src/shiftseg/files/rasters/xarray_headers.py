"""What an xarray DataArray or Dataset says of itself, as if it were a file."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.errors import ImageError, require
from shiftseg.files.metadata import units
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.georeference import Georeference, even_steps
from shiftseg.files.metadata.header import (
    MICROMETER,
    NODATA_KEYS,
    Axis,
    Decoded,
    Header,
    band_scaling,
)
from shiftseg.files.metadata.layout import (
    UNKNOWN,
    Layout,
    Naming,
    band_dates,
    letters_of,
    with_bands_named,
)
from shiftseg.files.rasters.npy import as_array
from shiftseg.lattice.windows import Window

WHAT = "the DataArray"
VARIABLE = "variable"
"""The dimension along which a Dataset's variables are put."""

_CRS_HINTS = {"crs", "grid_mapping", "spatial_ref"}
_SAME_PLACE = 1e-3  # in pixels


class Described(NamedTuple):
    array: Any
    """A DataArray, whether that or a Dataset was given."""
    layout: Layout
    header: Header


def described(given: Any, naming: Naming, *, spaced: bool = False) -> Described:
    """Describe an image without computing it. `spaced` says that the user gives its spacing."""
    array, variables = _as_data_array(given)
    if array.dtype.kind not in "biuf" or not array.size:
        raise ImageError(
            f"{WHAT} holds no image of real numbers, but {array.size} of {array.dtype}"
        )
    letters = letters_of(array.dims, array.shape)
    place = _georeference(array, naming.axes or letters)
    letters = letters_of(array.dims, array.shape, on_map=bool(place))
    if letters.endswith(UNKNOWN):  # As in any array, the last axis may be that of the bands.
        letters = with_bands_named(letters, array.shape)
    layout = naming.layout(WHAT, array.shape, letters)
    count = layout.fields["count"]
    sources = (each.encoding.get("source") for each in (given, *variables))
    header = Header(
        decode=partial(_decode, array, layout),
        **layout.fields,
        dtype=array.dtype,
        band_names=_band_names(array, layout),
        band_dates=band_dates(array.dims, layout),
        band_scaling=band_scaling(array.attrs, count),
        scene=bool(place),
        windowed=True,
        georeference=place,
        files=tuple({Path(each) for each in sources if isinstance(each, str)}),
    )
    header = _with_nodata(header, variables)
    if not spaced:
        header = _with_scale(header, array, layout)
    if not (header.band_dates or header.microscopy or (place and array.dtype != np.uint8)):
        header = as_array(header)
    elif count == 4 and place and not header.band_dates:
        header = replace(header, alpha="maybe")
    return Described(array, layout, header)


def _as_data_array(given: Any) -> tuple[Any, list[Any]]:
    """A Dataset's images side by side along a new first dimension, and each of them."""
    if not hasattr(given, "data_vars"):
        return given, [given]
    # Opened without decode_coords="all", the CRS and the coordinates' bounds count as variables.
    every = given.variables.values()
    helpers = {each.attrs.get(key) for each in every for key in ("grid_mapping", "bounds")}
    given = given.set_coords([name for name in given.data_vars if name in {*helpers, *_CRS_HINTS}])
    images = [each for each in given.data_vars.values() if each.ndim >= 2]
    if not images or any(each.sizes != images[0].sizes for each in images):
        names = ", ".join(str(each.name) for each in images) or "none"
        raise ImageError(
            f"the Dataset's variables ({names}) are no bands of one image: pick some that have "
            "the same dimensions, as in dataset[['red', 'nir']]"
        )
    array = given[[each.name for each in images]].to_dataarray(VARIABLE)
    array.encoding = {k: v for k, v in images[0].encoding.items() if k == "grid_mapping"}
    array.attrs = array.attrs | {k: v for k, v in images[0].attrs.items() if k in _CRS_HINTS}
    return array, images


def _decode(array: Any, layout: Layout, window: Window) -> Decoded:
    return layout.as_samples(np.asarray(array.variable[layout.selection(window)])), None


def _with_nodata(header: Header, variables: list[Any]) -> Header:
    found = [next((v.attrs[key] for key in NODATA_KEYS if key in v.attrs), None) for v in variables]
    values = [None if value is None or np.isnan(value) else float(value) for value in found]
    if len(set(values)) == 1:
        return replace(header, nodata=values[0])
    each = header.count // len(values)
    return replace(header, band_nodata=tuple(value for value in values for _ in range(each)))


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


def _with_scale(header: Header, array: Any, layout: Layout) -> Header:
    """The header with the steps between the coordinates, unless those are a map's."""
    axes = []
    for name, letter in zip(array.dims, layout.axes, strict=True):
        centres = array.coords.get(name) if name in array.coords else None
        if (
            letter in "zyx"
            and centres is not None
            and centres.size > 1
            and centres.dtype.kind in "iuf"
        ):
            if header.georeference:
                continue
            step = abs(even_steps(WHAT, centres.to_numpy())[1])
            unit = units.microns(str(centres.attrs.get("units", centres.attrs.get("unit", ""))))
            axes.append(Axis(letter, step * (unit or 1), MICROMETER if unit else ""))
    header = calibrated(header, axes)
    return replace(header, scene=True, microscopy=True) if header.pixel_size else header


def _georeference(array: Any, letters: str) -> Georeference | None:
    if len(letters) != array.ndim or "y" not in letters:
        return None
    rows, columns = (array.dims[letters.index(letter)] for letter in "yx")
    in_degrees = str(rows).lower().startswith("lat")
    if not (in_degrees or _CRS_HINTS & {*array.attrs, *array.encoding, *array.coords}):
        return None
    require("rioxarray", "geo")  # Importing it adds `rio`.
    rio = array.copy(deep=False).rio.set_spatial_dims(columns, rows).rio
    if gcps := rio.get_gcps():
        return Georeference(rio.crs, gcps=gcps)
    transform = rio.transform()
    if rows in array.coords and columns in array.coords:
        for name in filter(lambda name: array.sizes[name] > 1, (rows, columns)):
            even_steps(WHAT, array[name].to_numpy())
        # The stored transform is exact, but it goes stale when the array is thinned or flipped.
        fresh = rio.transform(recalc=True) if transform.is_rectilinear else transform
        drift = np.abs(np.subtract(fresh, transform)[[0, 4]] / np.abs([fresh.a, fresh.e]))
        transform = fresh if (drift * (rio.width, rio.height) > _SAME_PLACE).any() else transform
    return Georeference(rio.crs, transform) if rio.crs or not transform.is_identity else None
