"""xarray in and out: a DataArray or a Dataset of bands, wherever an image or labels are taken.

Importing this does not import xarray.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.georeference import turned_near
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Layout, Naming
from shiftseg.files.rasters.xarray_headers import VARIABLE, WHAT, described, meaning
from shiftseg.files.reading.overlays import laid_over
from shiftseg.files.reading.readers import ROLES, open_over, source_for
from shiftseg.files.reading.source import Image, Source
from shiftseg.image.axes import SPACE, label_axes
from shiftseg.image.intake import is_lazy
from shiftseg.image.wrapper import Wrapper
from shiftseg.options import Settings, checked


def is_xarray(image: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return bool(xarray and isinstance(image, xarray.DataArray | xarray.Dataset))


@dataclass(frozen=True, eq=False)
class Opened:
    """A DataArray or Dataset with its axes and its `Source`. Opening it computes no pixel."""

    given: Any
    array: Any
    """A DataArray, whether that or a Dataset was given."""
    layout: Layout
    source: Source

    @classmethod
    def of(cls, image: Any, options: Mapping[str, Any]) -> Self:
        names = "axes", "channel_axis", "spacing", "alpha", "partial"
        given = checked({name: options.get(name) for name in names})
        axes, channel_axis = given.pop("axes", None), given.pop("channel_axis", None)
        naming = Naming(axes, channel_axis, spaced="spacing" in given)
        array, layout, header = described(image, naming)
        return cls(image, array, layout, source_for(Path(WHAT), header, **given))

    @property
    def letters(self) -> dict[Any, str]:
        """The letter of each dimension's axis, by the dimension's name."""
        return dict(zip(self.array.dims, self.layout.axes, strict=True))

    @property
    def label_layout(self) -> Layout:
        pairs = zip(self.layout.axes, self.layout.shape, strict=True)
        shape = tuple(length for axis, length in pairs if axis != "c")
        return Layout(label_axes(self.layout.axes), shape)

    def masked(self) -> Any:
        """The NumPy or Dask array, with its fill value masked by the same rules as a file's."""
        data, layout, source = self.array.data, self.layout, self.source
        if not source.nodata_values:
            return data
        samples = layout.as_samples(data)
        if not is_lazy(data):
            return np.ma.masked_array(data, layout.as_stored(_nodata_marks(source, samples)))
        # The header's `decode` holds the whole DataArray, which must not go into each task.
        bare = replace(source, header=source.header.holding(np.empty(0, data.dtype)))
        samples = samples.rechunk({samples.ndim - 1: -1})
        marks = layout.as_stored(samples.map_blocks(partial(_nodata_marks, bare), dtype=bool))
        return require("dask.array", "dask").ma.masked_array(data, marks.rechunk(data.chunks))

    def aligned(self, given: Any, what: str, partly: bool = False) -> Any:
        """A DataArray on this image's coordinates and in its order. If it is lazy, it stays so."""
        array = self.array
        # Dimensions of length 1 are dropped, unless the image has them with that length too.
        singles = [each for each in given.dims if given.sizes[each] == 1]
        given = given.squeeze([each for each in singles if array.sizes.get(each) != 1], drop=True)
        given = _on_coordinates(given, array, given.indexes, what, partly)
        if any(self.letters[each] == "c" for each in given.dims):
            given = given.expand_dims([each for each in array.dims if each not in given.dims])
        return given.transpose(*array.dims, missing_dims="ignore")

    def beside(self, labels: Any, what: str, partly: bool) -> Source | None:
        """A DataArray of labels or classes, matched to this image by their coordinates.

        None if they share no dimensions, or if both are georeferenced. `laid_over` handles those.
        """
        is_on_map = self.source.header.georeference and _crs_of(labels)
        if is_on_map or not _shares_axes(labels, self.array):
            return None
        labels = self.aligned(labels, what, partly)
        layout = Layout("".join(self.letters[each] for each in labels.dims), labels.shape)
        header = Header(**layout.fields, dtype=labels.dtype, nodata=labels.attrs.get("_FillValue"))
        return Source(Path(WHAT), header.holding(layout.as_samples(labels.to_numpy())))

    def plain_overlay(self, name: str, given: Any) -> Any:
        """Like `_plain_overlay`, but a DataArray with this image's axes may stay lazy."""
        if not (is_xarray(given) and _shares_axes(given, self.array)):
            return _plain_overlay(name, given, self.source.header, self.label_layout)
        given = self.aligned(given, ROLES[name])
        # xarray makes floats of whatever has a fill value.
        is_filled = given.dtype.kind == "f" and name != "mask"
        return (given.fillna(0).astype(np.int64) if is_filled else given).data

    def as_labels(self, labels: Any) -> Any:
        array = self.array
        dims = [name for name, axis in self.letters.items() if axis != "c"]
        coords = {name: each for name, each in array.coords.items() if {*each.dims} <= {*dims}}
        attrs = _place_of(array) | ({"_FillValue": 0} if self.source.header.georeference else {})
        return type(array)(labels, coords, dims, "labels", attrs)

    def as_smoothed(self, pixels: Any) -> Any:
        module = require("dask.array", "dask") if is_lazy(pixels) else np
        given, smoothed = self.given, self.array.copy(data=module.ma.getdata(pixels))
        if not hasattr(given, "data_vars"):
            return smoothed
        bands = {}
        for name in smoothed[VARIABLE].to_numpy().tolist():
            band = smoothed.sel({VARIABLE: name}).transpose(*given[name].dims)
            bands[name] = given[name].copy(data=band.data.astype(given[name].dtype))
        return given.assign(bands)


def unwrapped(image: Any, options: Mapping[str, Any]) -> tuple[Any, Settings, Wrapper]:
    """Take the NumPy or Dask array out of xarray's wrapper. Other images pass through.

    Return it with its options, and a `Wrapper` for its results. With xarray or an `Image`, the
    options `mask`, `within` and `markers` may also be files.
    """
    options, overlays = dict(options), [name for name in ROLES if name in options]
    if isinstance(image, Image):
        options |= {name: _plain_overlay(name, options[name], image.header) for name in overlays}
    if not is_xarray(image):
        return image, options, Wrapper()
    opened = Opened.of(image, options)
    options |= {name: opened.plain_overlay(name, options[name]) for name in overlays}
    source = opened.source
    implied = source.with_options(options)
    implied |= {"axes": opened.layout.axes, "partial": bool(source.partial)}
    implied.pop("channel_axis", None)
    if source.header.alpha == "maybe":  # The pipeline judges it, as only it reads the pixels.
        implied["alpha"] = None
    plain_markers = partial(opened.plain_overlay, "markers")
    return opened.masked(), implied, Wrapper(opened.as_labels, opened.as_smoothed, plain_markers)


def source_of(image: Any, **options: Any) -> Source | None:
    """The `Source` of an `Image`, a DataArray or a Dataset. None for a plain array."""
    if is_xarray(image):
        return Opened.of(image, options).source
    return image.source if isinstance(image, Image) else None


def labels_source(labels: Any, options: Mapping[str, Any]) -> Source:
    """A DataArray of labels or classes, on its own grid."""
    axes = options.get("axes") and label_axes(options["axes"])
    naming = Naming(axes, of_labels=True, spaced=options.get("spacing") is not None)
    return Source(Path(WHAT), described(labels, naming).header)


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
    """The part of an image that its labels cover, if both are DataArrays or Datasets."""
    if not (is_xarray(labels) and is_xarray(image) and _shares_axes(labels, image)):
        return image
    image, kept = _in_longitudes_of(labels, image), {}
    for name in set(labels.indexes) & set(image.indexes):
        own, others = labels[name].to_numpy(), image[name].to_numpy()
        if own.dtype.kind in "iuf" and min(len(own), len(others)) > 1:
            # Two pixels overlap if their centres are closer than the mean of their widths.
            reach = 0.49 * sum(np.ptp(each) / (len(each) - 1) for each in (own, others))
            kept[name] = (others > own.min() - reach) & (others < own.max() + reach)
    return image.isel({name: each for name, each in kept.items() if each.any() and not each.all()})


def arranged_pixels(pixels: Any, image: Any, **options: Any) -> Array:
    """Pixels that were made from a DataArray or Dataset, as (..., H, W, C)."""
    if is_xarray(pixels):
        if is_xarray(image) and _shares_axes(pixels, image):
            letters = Opened.of(image, options).letters
            in_space = [name for name in pixels.indexes if letters.get(name, "c") in SPACE]
            pixels = _on_coordinates(pixels, image, in_space, "the result")
        header = Opened.of(pixels, options).source.header
        return header.decode(header.whole)[0]
    layout = Opened.of(image, options).layout
    if np.shape(pixels) != layout.shape:
        raise ImageError(f"pixels of shape {np.shape(pixels)} don't fit an image of {layout.shape}")
    return np.asarray(layout.as_samples(np.asarray(pixels)))


def _plain_overlay(name: str, given: Any, image: Header, layout: Layout | None = None) -> Any:
    """The option `mask`, `within` or `markers` as a plain array, if it is a file or a DataArray."""
    role = ROLES[name]
    if is_xarray(given):
        source = Source(Path(WHAT), laid_over(labels_source(given, {}).header, image, role))
    elif isinstance(given, str | os.PathLike):
        source = open_over(Path(given), image, role)
    else:
        return given
    values = source.read()._nonzero if name == "mask" else source.read()._whole_numbers
    return (layout or Layout(image.axes, image.shape)).as_stored(values[..., None])


def _crs_of(array: Any) -> Any:
    return array.rio.crs if hasattr(array, "rio") else None


def _shares_axes(given: Any, image: Any) -> bool:
    """Whether the coordinates of a DataArray can be compared with the image's, by their names."""
    own, other = _crs_of(given), _crs_of(image)
    names = {name for name, length in given.sizes.items() if length > 1}
    return names <= {*image.dims} and not (own and other and own != other)


def _in_longitudes_of(model: Any, array: Any) -> Any:
    """The array with its longitudes in the range of the model's, unless it spans those as it is."""
    crs = _crs_of(array) or _crs_of(model)
    for name in {*array.indexes} & {*model.indexes}:
        meanings = {meaning(each, name) for each in (array, model)}
        if "longitude" in meanings or ("x" in meanings and crs and crs.is_geographic):
            own, wanted = array[name].to_numpy(), model[name].to_numpy()
            near = turned_near(own, (wanted.min() + wanted.max()) / 2, 360)
            if (own.min() > wanted.min() or own.max() < wanted.max()) and (near != own).any():
                array = array.assign_coords({name: array[name].copy(data=near)})
                array = array.drop_duplicates(name).sortby(name)
    return array


def _on_coordinates(
    given: Any, image: Any, names: Iterable[Any], what: str, partly: bool = False
) -> Any:
    """Pick the values at the image's coordinates. For numbers, the nearest within half a step."""
    given = _in_longitudes_of(image, given)
    for name in {*names} & {*image.indexes}:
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


def _nodata_marks(source: Source, samples: Array) -> Array:
    marks = source.nodata_marks(samples)
    return np.zeros(samples.shape, bool) if marks is None else marks


def _place_of(array: Any) -> dict[str, Any]:
    """The attributes by which rioxarray finds an array's CRS, besides its coordinates."""
    about = array.encoding | array.attrs
    return {key: about[key] for key in ("crs", "grid_mapping", "transform") if key in about}
