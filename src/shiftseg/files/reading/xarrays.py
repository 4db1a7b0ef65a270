"""xarray in and out: a DataArray or a Dataset of bands, wherever an image or labels are taken.

Importing this does not import xarray.
"""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.files.metadata.layout import Layout, Naming
from shiftseg.files.rasters.xarray_headers import VARIABLE, WHAT, Described, described
from shiftseg.files.reading.label_values import labels_in, marks_in
from shiftseg.files.reading.overlays import check_same_place
from shiftseg.files.reading.readers import ROLES, open_over, source_for
from shiftseg.files.reading.source import Image, Source
from shiftseg.image.axes import label_axes
from shiftseg.image.intake import is_lazy
from shiftseg.options import Settings, checked

_ABOUT_THE_PLACE = ("crs", "grid_mapping", "transform")


class Unwrapped(NamedTuple):
    """An image and its options as the pipeline takes them, and the way back for its results."""

    image: Any
    options: Settings
    as_labels: Callable[[Any], Any]
    as_smoothed: Callable[[Any], Any]


def is_xarray(image: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return bool(xarray and isinstance(image, xarray.DataArray | xarray.Dataset))


def unwrapped(image: Any, options: Mapping[str, Any]) -> Unwrapped:
    """Take the NumPy or Dask array out of xarray's wrapper. Other images pass through.

    With xarray or an `Image`, the options `mask`, `within` and `markers` may also be files.
    """
    options = dict(options)
    if isinstance(image, Image):
        options |= _read_files(options, image.source, Layout(image.header.axes, image.header.shape))
    if not is_xarray(image):
        return Unwrapped(image, options, _as_it_is, _as_it_is)
    about, source = _opened(image, options)
    array, layout, header = about
    options |= _read_files(options, source, _of_labels(layout))
    options |= {n: _aligned(options[n], about, n) for n in ROLES if is_xarray(options.get(n))}
    implied = source.with_options(options) | {"axes": layout.axes, "partial": bool(source.partial)}
    implied.pop("channel_axis", None)
    if header.alpha == "maybe":  # The pipeline judges it, as only it reads the pixels.
        implied["alpha"] = options.get("alpha")
    pixels = _masked(array.data, layout, source) if source.nodata_values else array.data
    return Unwrapped(pixels, implied, partial(_labels, about), partial(_smoothed, image, array))


def as_image(image: Any, **options: Any) -> Any:
    """An `Image` of a DataArray or Dataset, which is computed. Anything else is returned as it is.

    The options are `axes`, `spacing`, `channel_axis`, `alpha` and `partial`.
    """
    return _opened(image, options)[1].read() if is_xarray(image) else image


def source_of(image: Any, *, of_labels: bool = False, **options: Any) -> Source | None:
    """What is known of an `Image` or of xarray's, without computing it. None for a plain array."""
    if is_xarray(image):
        return _labels_source(image, options) if of_labels else _opened(image, options)[1]
    return image.source if isinstance(image, Image) else None


def arranged_labels(labels: Any, image: Any = None, **options: Any) -> Any:
    """Labels as an array with the axes of `as_image(image)`, where either of them is xarray's."""
    if is_xarray(labels):
        own, beneath = _labels_source(labels, options), source_of(image, **options)
        if beneath:
            check_same_place("the DataArray of labels", own.header, beneath.header)
        return labels_in(own.read())
    if is_xarray(image):
        layout = _of_labels(_opened(image, options)[0].layout)
        return (
            layout.as_samples(np.asanyarray(labels))[..., 0]
            if np.shape(labels) == layout.shape
            else labels
        )
    return labels


def paired(labels: Any, image: Any, **options: Any) -> tuple[Any, Any]:
    """`arranged_labels` and `as_image`. A plain array takes its place and scale from its labels."""
    if is_xarray(labels) and not (is_xarray(image) or isinstance(image, Image)):
        array, pixels = described(labels, Naming(of_labels=True)).array, np.asanyarray(image)
        if pixels.ndim > array.ndim and options.get("channel_axis") is not None:
            pixels = np.moveaxis(pixels, options.pop("channel_axis"), -1)
        if pixels.shape[: array.ndim] == array.shape and pixels.ndim <= array.ndim + 1:
            dimensions = (*array.dims, VARIABLE)[: pixels.ndim]
            image = type(array)(pixels, array.coords, dimensions, attrs=_place_of(array))
            options |= {"axes": None}
    return arranged_labels(labels, image, **options), as_image(image, **options)


def arranged_pixels(pixels: Any, image: Any, **options: Any) -> Array:
    """Pixels that were made from a DataArray or Dataset, as (..., H, W, C)."""
    if is_xarray(pixels):
        header = _opened(pixels, options)[1].header
        return header.decode(header.whole)[0]
    layout = _opened(image, options)[0].layout
    if np.shape(pixels) != layout.shape:
        raise ImageError(f"pixels of shape {np.shape(pixels)} don't fit an image of {layout.shape}")
    return np.asarray(layout.as_samples(np.asarray(pixels)))


def _opened(image: Any, options: Mapping[str, Any]) -> tuple[Described, Source]:
    given = checked(
        {
            name: options.get(name)
            for name in ("axes", "channel_axis", "spacing", "alpha", "partial")
        }
    )
    naming = Naming(given.pop("axes", None), given.pop("channel_axis", None))
    about = described(image, naming, spaced="spacing" in given)
    return about, source_for(Path(WHAT), about.header, **given)


def _labels_source(labels: Any, options: Mapping[str, Any]) -> Source:
    naming = Naming(options.get("axes") and label_axes(options["axes"]), of_labels=True)
    about = described(labels, naming, spaced=options.get("spacing") is not None)
    return Source(Path(WHAT), about.header)


def _of_labels(layout: Layout) -> Layout:
    pairs = zip(layout.axes, layout.shape, strict=True)
    return Layout(label_axes(layout.axes), tuple(length for axis, length in pairs if axis != "c"))


def _read_files(options: Settings, image: Source, layout: Layout) -> Settings:
    """The arrays, in this layout, of those options that name a file."""
    found = {}
    for name, role in ROLES.items():
        if isinstance(path := options.get(name), str | os.PathLike):
            file = open_over(Path(path), image.header, role).read()
            values = file.nonzero if name == "mask" else marks_in(file)
            found[name] = layout.as_stored(values[..., None])
    return found


def _aligned(given: Any, about: Described, name: str) -> Any:
    """A DataArray with a value for each pixel, as an array on the image's grid and in its order."""
    array, layout, _ = about
    given = given.squeeze(
        [each for each in given.dims if given.sizes[each] == 1 and array.sizes.get(each) != 1],
        drop=True,
    )
    if not set(given.dims) <= set(array.dims):
        raise OptionError(f"{name} has the dimensions {given.dims}, and the image {array.dims}")
    letters = dict(zip(array.dims, layout.axes, strict=True))
    for dimension in set(given.dims) & set(given.coords) & set(array.coords):
        own, wanted = given[dimension].to_numpy(), array[dimension].to_numpy()
        if np.array_equal(own, wanted):
            continue
        nearest = (
            {"method": "nearest", "tolerance": abs(own[1] - own[0]) * 0.51}
            if letters[dimension] in "zyx"
            else {}
        )
        try:
            given = given.sel({dimension: wanted}, **nearest)
        except KeyError:
            raise OptionError(
                f"{name} does not cover the image along {dimension}: put it on the image's grid"
            ) from None
    if any(letters[each] == "c" for each in given.dims):
        given = given.expand_dims([each for each in array.dims if each not in given.dims])
    given = given.transpose(*(each for each in array.dims if each in given.dims))
    if given.dtype.kind == "f" and name != "mask":  # xarray makes floats of whatever has a fill.
        given = given.fillna(0).astype(np.int64)
    return given.data


def _masked(data: Any, layout: Layout, source: Source) -> Any:
    """The array, masked wherever its fill value would mean no data in a file."""
    samples = layout.as_samples(data)
    if not is_lazy(data):
        return np.ma.masked_array(data, layout.as_stored(_marks(source, samples)))
    # The header's way of decoding would put the whole DataArray into each task.
    bare = replace(source, header=source.header.holding(np.empty(0, data.dtype)))
    marks = samples.rechunk({samples.ndim - 1: -1}).map_blocks(partial(_marks, bare), dtype=bool)
    marks = layout.as_stored(marks).rechunk(data.chunks)
    return require("dask.array", "dask").ma.masked_array(data, marks)


def _marks(source: Source, samples: Array) -> Array:
    marks = source.nodata_marks(samples)
    return np.zeros(samples.shape, bool) if marks is None else marks


def _place_of(array: Any) -> dict[str, Any]:
    """The attributes by which rioxarray finds an array's CRS, besides its coordinates."""
    about = array.encoding | array.attrs
    return {key: about[key] for key in _ABOUT_THE_PLACE if key in about}


def _labels(about: Described, labels: Any) -> Any:
    array, layout, header = about
    dimensions = [name for name, axis in zip(array.dims, layout.axes, strict=True) if axis != "c"]
    coords = {name: each for name, each in array.coords.items() if set(each.dims) <= {*dimensions}}
    attrs = _place_of(array) | ({"_FillValue": 0} if header.georeference else {})
    return type(array)(labels, coords, dimensions, "labels", attrs)


def _smoothed(given: Any, array: Any, pixels: Any) -> Any:
    module = require("dask.array", "dask") if is_lazy(pixels) else np
    smoothed = array.copy(data=module.ma.getdata(pixels))
    if array is given:
        return smoothed
    bands = {}
    for name in array[VARIABLE].to_numpy().tolist():
        band = smoothed.sel({VARIABLE: name}).transpose(*given[name].dims)
        bands[name] = given[name].copy(data=band.data.astype(given[name].dtype))
    return given.assign(bands)


def _as_it_is(result: Any) -> Any:
    return result
