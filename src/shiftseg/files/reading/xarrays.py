"""xarray in and out: a DataArray or a Dataset of bands, wherever an image or labels are taken.

Importing this does not import xarray.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Layout, Naming
from shiftseg.files.rasters.xarray_headers import VARIABLE, WHAT, Described, described
from shiftseg.files.reading.overlays import laid_over
from shiftseg.files.reading.readers import ROLES, open_over, source_for
from shiftseg.files.reading.source import Image, Source
from shiftseg.image.axes import SPACE, label_axes
from shiftseg.image.intake import is_lazy
from shiftseg.image.wrapper import Wrapper
from shiftseg.options import Settings, checked

_ABOUT_THE_PLACE = ("crs", "grid_mapping", "transform")


def is_xarray(image: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return bool(xarray and isinstance(image, xarray.DataArray | xarray.Dataset))


def unwrapped(image: Any, options: Mapping[str, Any]) -> tuple[Any, Settings, Wrapper]:
    """Take the NumPy or Dask array out of xarray's wrapper. Other images pass through.

    Return it with its options and the way back for its results. With xarray or an `Image`, the
    options `mask`, `within` and `markers` may also be files.
    """
    options = dict(options)
    if isinstance(image, Image):
        options |= _overlay_options(options, image.source, None)
    if not is_xarray(image):
        return image, options, Wrapper()
    about, source = opened(image, options)
    array, layout, header = about
    options |= _overlay_options(options, source, about)
    implied = source.with_options(options) | {"axes": layout.axes, "partial": bool(source.partial)}
    implied.pop("channel_axis", None)
    if header.alpha == "maybe":  # The pipeline judges it, as only it reads the pixels.
        implied["alpha"] = options.get("alpha")
    pixels = _masked(array.data, layout, source) if source.nodata_values else array.data
    ways_back = partial(_labels, about), partial(_smoothed, image, array)
    return pixels, implied, Wrapper(*ways_back, partial(_plain_markers, source, about))


def as_image(image: Any, **options: Any) -> Any:
    """An `Image` of a DataArray or Dataset, which is computed. Anything else is returned as it is.

    The options are `axes`, `spacing`, `channel_axis`, `alpha` and `partial`.
    """
    return opened(image, options)[1].read() if is_xarray(image) else image


def source_of(image: Any, *, of_labels: bool = False, **options: Any) -> Source | None:
    """What is known of an `Image` or of xarray's, without computing it. None for a plain array."""
    if is_xarray(image):
        return _labels_source(image, options) if of_labels else opened(image, options)[1]
    return image.source if isinstance(image, Image) else None


def labels_source(labels: Any, image: Any, what: str, *, partly: bool, **options: Any) -> Source:
    """A DataArray of labels or classes that is to lie on an image, in that image's order."""
    about = opened(image, options)[0] if is_xarray(image) else None
    is_on_map = about and about.header.georeference and _crs_of(labels)
    if is_on_map or not (about and _shares_axes(labels, about.array)):
        return _labels_source(labels, options)
    labels, letters = _aligned(labels, about, what, partly), _letters(about)
    layout = Layout("".join(letters[each] for each in labels.dims), labels.shape)
    header = Header(**layout.fields, dtype=labels.dtype, nodata=labels.attrs.get("_FillValue"))
    return Source(Path(WHAT), header.holding(layout.as_samples(labels.to_numpy())))


def arranged_like(labels: Array, image: Any, **options: Any) -> Array:
    """A plain array that has the axes of a DataArray's labels, as (..., H, W)."""
    layout = _of_labels(opened(image, options)[0].layout)
    return layout.as_samples(labels)[..., 0] if labels.shape == layout.shape else labels


def placed_like(pixels: Array, labels: Any, channel_axis: int | None) -> Any:
    """A plain image as a DataArray with the place and scale of its labels, if it fits them."""
    array = described(labels, Naming(of_labels=True)).array
    is_last = pixels.ndim <= array.ndim or channel_axis is None
    moved = pixels if is_last else np.moveaxis(pixels, channel_axis or 0, -1)
    if moved.shape[: array.ndim] != array.shape or moved.ndim > array.ndim + 1:
        return pixels
    dimensions = (*array.dims, VARIABLE)[: moved.ndim]
    return type(array)(moved, array.coords, dimensions, attrs=_place_of(array))


def part_under(labels: Any, image: Any) -> Any:
    """The part of an image that its labels' coordinates reach, if both are xarray's."""
    if not (is_xarray(labels) and is_xarray(image) and _shares_axes(labels, image)):
        return image
    kept = {}
    for name in set(labels.indexes) & set(image.indexes):
        own, others = labels[name].to_numpy(), image[name].to_numpy()
        if own.dtype.kind in "iuf" and min(len(own), len(others)) > 1:
            reach = 0.49 * sum(np.ptp(each) / (len(each) - 1) for each in (own, others))
            kept[name] = (others > own.min() - reach) & (others < own.max() + reach)
    return image.isel({name: each for name, each in kept.items() if each.any() and not each.all()})


def arranged_pixels(pixels: Any, image: Any, **options: Any) -> Array:
    """Pixels that were made from a DataArray or Dataset, as (..., H, W, C)."""
    if is_xarray(pixels):
        if is_xarray(image) and _shares_axes(pixels, image):
            letters = _letters(opened(image, options)[0])
            shared = (name for name in pixels.indexes if letters.get(name, "c") in SPACE)
            pixels = _on_coordinates(pixels, image, {*shared} & {*image.indexes}, "the result")
        header = opened(pixels, options)[1].header
        return header.decode(header.whole)[0]
    layout = opened(image, options)[0].layout
    if np.shape(pixels) != layout.shape:
        raise ImageError(f"pixels of shape {np.shape(pixels)} don't fit an image of {layout.shape}")
    return np.asarray(layout.as_samples(np.asarray(pixels)))


def opened(image: Any, options: Mapping[str, Any]) -> tuple[Described, Source]:
    """What a DataArray or Dataset says of itself, and how it is read."""
    names = "axes", "channel_axis", "spacing", "alpha", "partial"
    given = checked({name: options.get(name) for name in names})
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


def _overlay_options(options: Settings, image: Source, about: Described | None) -> Settings:
    """Plain arrays for those of `mask`, `within` and `markers` that are files or xarray's."""
    header, found = image.header, {}
    layout = _of_labels(about.layout) if about else Layout(header.axes, header.shape)
    for name, role in ROLES.items():
        given = options.get(name)
        if is_xarray(given) and about and _shares_axes(given, about.array):
            given = _aligned(given, about, role)
            # xarray makes floats of whatever has a fill value.
            is_filled = given.dtype.kind == "f" and name != "mask"
            found[name] = (given.fillna(0).astype(np.int64) if is_filled else given).data
            continue
        if is_xarray(given):
            own = _labels_source(given, {})
            source = replace(own, header=laid_over(own.header, header, role))
        elif isinstance(given, str | os.PathLike):
            source = open_over(Path(given), header, role)
        else:
            continue
        values = source.read()._nonzero if name == "mask" else source.read()._marks
        found[name] = layout.as_stored(values[..., None])
    return found


def _plain_markers(image: Source, about: Described, markers: Any) -> Any:
    return _overlay_options({"markers": markers}, image, about).get("markers", markers)


def _letters(about: Described) -> dict[Any, str]:
    return dict(zip(about.array.dims, about.layout.axes, strict=True))


def _crs_of(array: Any) -> Any:
    return array.rio.crs if hasattr(array, "rio") else None


def _shares_axes(given: Any, image: Any) -> bool:
    """Whether the coordinates of a DataArray can be compared with the image's, by their names."""
    own, other = _crs_of(given), _crs_of(image)
    names = {name for name, length in given.sizes.items() if length > 1}
    return names <= {*image.dims} and not (own and other and own != other)


def _aligned(given: Any, about: Described, what: str, partly: bool = False) -> Any:
    """A DataArray on the image's coordinates and in its order. If it is lazy, it stays so."""
    array, letters = about.array, _letters(about)
    given = given.squeeze(
        [each for each in given.dims if given.sizes[each] == 1 and array.sizes.get(each) != 1],
        drop=True,
    )
    given = _on_coordinates(given, array, set(given.indexes) & set(array.indexes), what, partly)
    if any(letters[each] == "c" for each in given.dims):
        given = given.expand_dims([each for each in array.dims if each not in given.dims])
    return given.transpose(*(each for each in array.dims if each in given.dims))


def _on_coordinates(
    given: Any, image: Any, names: Iterable[Any], what: str, partly: bool = False
) -> Any:
    """Pick the values at the image's coordinates. Numbers are met by the pixel that holds them."""
    for name in names:
        own, wanted = np.sort(given[name].to_numpy()), image[name].to_numpy()
        if np.array_equal(given[name], wanted):
            continue
        nearest = {}
        if own.dtype.kind in "iuf" and len(own) > 1:
            nearest = {"method": "nearest", "tolerance": np.diff(own).min() * 0.51}
        try:
            given = given.sortby(name)
            given = (given.reindex if partly else given.sel)({name: wanted}, **nearest)
        except KeyError:
            raise ImageError(f"{what} does not cover the image along {name}") from None
    return given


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
    if not hasattr(given, "data_vars"):
        return smoothed
    bands = {}
    for name in array[VARIABLE].to_numpy().tolist():
        band = smoothed.sel({VARIABLE: name}).transpose(*given[name].dims)
        bands[name] = given[name].copy(data=band.data.astype(given[name].dtype))
    return given.assign(bands)
