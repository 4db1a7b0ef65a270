"""Labels and pixels as users hand them to a function, arranged and with a header."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.calibration import respaced
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Layout
from shiftseg.files.reading import xarrays
from shiftseg.files.reading.overlays import laid_over, on_grid, shared_grid
from shiftseg.files.reading.readers import labels_in
from shiftseg.files.reading.source import Image, Source
from shiftseg.image.axes import arranged, arranged_axes, axes_of, label_axes
from shiftseg.image.intake import as_shown
from shiftseg.options import Settings, checked
from shiftseg.regions.statistics import bands_like, checked_labels


def samples_with_header(pixels: Any, axes: str) -> tuple[Array, Header]:
    """An array with these axes as (..., H, W, C), and a header that holds it."""
    array = np.asanyarray(as_shown(pixels))
    layout = Layout(axes_of(array.shape, checked({"axes": axes})["axes"]), array.shape)
    samples = layout.as_samples(array)
    return samples, Header(**layout.fields, dtype=array.dtype).holding(np.asarray(samples))


def with_spacing(header: Header, spacing: Sequence[float] | None) -> Header:
    return header if spacing is None else respaced(header, checked({"spacing": spacing})["spacing"])


@dataclass(frozen=True)
class Pair:
    """Labels with their image, as `paired` makes them."""

    labels: Array
    """Integers with the header's axes."""
    header: Header
    """The image's on the labels' ground, with the axes and the spacing that the user gave."""
    image: "HandedImage"

    def read(self) -> Image:
        """The image under the labels. A lazy one is computed."""
        whole = self.image.held or self.image.source.read()
        if self.header.shape == whole.header.shape:
            return whole
        part = on_grid(whole.header.holding(whole._measurable()), self.header, "the image")
        return _holding(whole.source.path, self.header, part.decode(part.whole)[0])


@dataclass(frozen=True)
class HandedImage:
    """An image in whatever form the user has it, beside which other arrays are understood."""

    given: Any
    layout: Settings
    """The options `axes`, `spacing` and `channel_axis`."""
    source: Source
    held: Image | None
    """Its pixels, unless they are xarray's."""

    @classmethod
    def of(cls, image: Any, labels: Any, **layout: Any) -> Self:
        """An image that is None or a plain array takes its place and scale from its labels."""
        axes = checked({"axes": layout["axes"]}).get("axes")
        if image is None and (own := xarrays.source_of(labels, of_labels=True, **layout)):
            return cls(None, layout, own, None)
        if image is None:
            image, axes = np.broadcast_to(False, np.shape(labels)), axes and label_axes(axes)
        elif not _is_described(image):
            image = np.asanyarray(as_shown(image))
            if xarrays.is_xarray(labels):
                image = xarrays.placed_like(image, labels, layout["channel_axis"])
            if xarrays.is_xarray(image):
                layout |= {"axes": axes and label_axes(axes), "channel_axis": None}
        if xarrays.is_xarray(image):
            return cls(image, layout, xarrays.opened(image, layout)[1], None)
        if isinstance(image, Image):
            held = _with_axes(image, axes)
        else:
            held = _from_array(labels, image, axes, layout["channel_axis"])
        return cls(image, layout, held.source, held)

    def arranged(self, values: Array) -> Array:
        """An array that has the axes of this image's labels, as (..., H, W). Others stay as is."""
        if xarrays.is_xarray(self.given):
            return xarrays.arranged_like(values, self.given, **self.layout)
        axes = label_axes(self.layout["axes"] or "")
        return arranged(values, axes)[..., 0] if values.ndim == len(axes) > 0 else values

    def beside(self, given: Any, what: str, *, partly: bool = False) -> Source:
        """Labels or classes in memory as a file, to be `laid_over` this image."""
        if xarrays.is_xarray(given):
            return xarrays.labels_source(given, self.given, what, partly=partly, **self.layout)
        if isinstance(given, Image):
            header = replace(given.header, count=given.header.bands, alpha="no")
            return Source(given.source.path, header.holding(given.samples, given.valid))
        samples, header = self.arranged(np.asanyarray(given))[..., None], self.source.header
        shape, is_numeric = samples.shape[:-1], samples.dtype.kind in "buif"
        if not (is_numeric and len(shape) > 1 and shape == header.shape[-len(shape) :]):
            raise OptionError(
                f"{what} must be a file, a GeoDataFrame or numbers of the labels' shape, "
                f"not {samples.dtype} of shape {np.shape(given)}"
            )
        return Source(Path(what), Header.of(samples, stack_axes=header.axes[-len(shape) : -2]))


def paired(
    labels: Any,
    image: Any = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    crop: bool = False,
) -> Pair:
    """Lay labels on an image: by their place or coordinates if both have such, else by position.

    With `crop`, the image may cover more ground than the labels, and is cut down to theirs.
    """
    image = xarrays.part_under(labels, image) if crop else image
    handed = HandedImage.of(image, labels, axes=axes, spacing=spacing, channel_axis=channel_axis)
    header, what = handed.source.header, "the array of labels"
    if _is_described(labels):
        own = handed.beside(labels, what)
        if crop:
            header = on_grid(header, shared_grid([header, own.header]), "the image")
        own = replace(own, header=laid_over(own.header, header, what))
        values = labels_in(own.read(), declared_nodata=True)
    else:
        values = handed.arranged(np.asanyarray(labels))
        # An `Image` may hold one frame of the series that its header describes.
        shape = handed.held.samples.shape[:-1] if handed.held else header.shape
        if checked_labels(values, header.axes).shape != shape:
            raise ImageError(
                f"labels of shape {np.shape(labels)} don't fit an image of shape {shape}: "
                "pass the image that was segmented"
            )
    return Pair(integers(values), with_spacing(header, spacing), handed)


def _is_described(given: Any) -> bool:
    return isinstance(given, Image) or xarrays.is_xarray(given)


def _holding(path: Path, header: Header, samples: Array) -> Image:
    """An image of samples that are in memory, and masked wherever they have no data."""
    plain: Settings = {"count": samples.shape[-1], "alpha": "no", "nodata": None, "band_nodata": ()}
    return Image(Source(path, replace(header, **plain).holding(samples)), samples, None, None)


def _from_array(labels: Any, image: Array, axes: str | None, channel_axis: int | None) -> Image:
    """A plain array, whose bands are last unless something says otherwise."""
    if axes is None:
        last = -1 if channel_axis is None else channel_axis
        samples = bands_like(checked_labels(labels), image, last)
    else:
        samples = arranged(image, axes_of(image.shape, axes, channel_axis))
    header = Header.of(samples, stack_axes=arranged_axes(axes or "yx")[:-2])
    return _holding(Path("the array"), replace(header, color_bands=()), samples)


def _with_axes(image: Image, axes: str | None) -> Image:
    """An image whose arranged axes have been given other letters."""
    header, letters = image.header, label_axes(axes or "")
    if letters in ("", header.axes):
        return image
    if len(letters) != len(header.axes):
        raise OptionError(f"the image has the axes {header.axes}: pass {axes} to read_image")
    samples = arranged(image._measurable(), letters + "c")
    named = Header.of(samples, stack_axes=arranged_axes(letters)[:-2])
    header = replace(header, stack_axes=named.stack_axes, stack_shape=named.stack_shape)
    header = header if "z" in letters else replace(header, spacing=None)
    return _holding(image.source.path, header, samples)


def integers(labels: Any) -> Array:
    """`checked_labels` for any number of axes."""
    array = np.asanyarray(labels)
    rows = array.reshape(-1, array.shape[-1]) if array.ndim > 2 else array
    return checked_labels(rows).reshape(array.shape)
