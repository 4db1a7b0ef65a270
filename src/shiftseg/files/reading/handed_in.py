"""Labels and images as users pass them: plain arrays, `Image`s or xarray's objects.

Here they get a header, and are *arranged*: their axes are put in the order i, t, z, y, x, bands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Layout
from shiftseg.files.reading import xarrays
from shiftseg.files.reading.overlays import laid_over, on_grid, shared_grid
from shiftseg.files.reading.readers import labels_in, with_spacing
from shiftseg.files.reading.source import Image, Source
from shiftseg.image.axes import arranged, arranged_axes, axes_of, label_axes
from shiftseg.image.intake import as_shown
from shiftseg.options import Settings, checked


def samples_with_header(pixels: Any, axes: str) -> tuple[Array, Header]:
    """An array with these axes as (..., H, W, C), and a header that holds it."""
    array = np.asanyarray(as_shown(pixels))
    layout = Layout(axes_of(array.shape, checked({"axes": axes})["axes"]), array.shape)
    samples = layout.as_samples(array)
    return samples, Header(**layout.fields, dtype=array.dtype).holding(np.asarray(samples))


@dataclass(frozen=True)
class Pair:
    """Labels with their image, as `paired` makes them."""

    labels: Array
    """Integers with the header's axes."""
    header: Header
    """The image's header, cut to the labels' area, with the user's `axes` and `spacing`."""
    image: "HandedImage"

    def read(self) -> Image:
        """The image under the labels. A lazy one is computed."""
        whole = self.image.held or self.image.source.read()
        if self.header.shape == whole.header.shape:
            return whole
        part = on_grid(whole.header.holding(whole._measurable()), self.header, "the image")
        return _holding(whole.source.path, self.header, part.decode(part.whole)[0], part.axes)


@dataclass(frozen=True)
class HandedImage:
    """An image in any form that users pass. It tells how to read the labels passed with it."""

    source: Source
    layout: Settings
    """The options `axes`, `spacing` and `channel_axis`."""
    held: Image | None = None
    """The pixels, if the image is an `Image` or a plain array."""
    opened: xarrays.Opened | None = None
    """The image, if it is a DataArray or a Dataset."""

    @classmethod
    def of(cls, image: Any, labels: Any, **layout: Any) -> Self:
        """An image that is None or a plain array takes its place and scale from its labels."""
        axes = checked({name: layout[name] for name in ("axes", "channel_axis")}).get("axes")
        if image is None and xarrays.is_xarray(labels):
            return cls(xarrays.labels_source(labels, layout), layout)
        if image is None and isinstance(labels, Image):
            return cls(labels.source, layout)
        if image is None:  # A blank image of the labels' shape stands in for it.
            image, axes = np.broadcast_to(False, np.shape(labels)), axes and label_axes(axes)
        elif not _has_metadata(image):
            image = np.asanyarray(as_shown(image))
            if xarrays.is_xarray(labels):
                image = xarrays.placed_like(image, labels, layout["channel_axis"])
            if xarrays.is_xarray(image):
                layout |= {"axes": axes and label_axes(axes), "channel_axis": None}
        if xarrays.is_xarray(image):
            opened = xarrays.Opened.of(image, layout)
            return cls(opened.source, layout, opened=opened)
        if isinstance(image, Image):
            held = _with_axes(image, axes)
        else:
            held = _from_array(labels, image, axes, layout["channel_axis"])
        return cls(held.source, layout, held)

    def arranged(self, values: Array) -> Array:
        """Arrange an array that is shaped like this image's labels. Any other is not changed."""
        if self.opened:
            layout = self.opened.label_layout
            return layout.as_samples(values)[..., 0] if values.shape == layout.shape else values
        axes = label_axes(self.layout["axes"] or "")
        return arranged(values, axes)[..., 0] if values.ndim == len(axes) > 0 else values

    def beside(self, given: Any, what: str, *, partly: bool = False) -> Source:
        """A `Source` of labels or classes that are in memory, to be `laid_over` this image."""
        if xarrays.is_xarray(given):
            aligned = self.opened and self.opened.beside(given, what, partly)
            return aligned or xarrays.labels_source(given, self.layout)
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
    """Lay labels on an image: by georeference or coordinates if both have them, else by index.

    With `crop`, the image may cover more ground than the labels, and is cut down to theirs.
    """
    image = xarrays.part_under(labels, image) if crop else image
    handed = HandedImage.of(image, labels, axes=axes, spacing=spacing, channel_axis=channel_axis)
    header, what = handed.source.header, "the array of labels"
    if _has_metadata(labels):
        own = handed.beside(labels, what)
        if crop:
            header = on_grid(header, shared_grid([header, own.header]), "the image")
        own = replace(own, header=laid_over(own.header, header, what))
        values = checked_labels(labels_in(own.read(), declared_nodata=True))
    else:
        values = checked_labels(handed.arranged(np.asanyarray(labels)), header.axes)
        # An `Image` may hold one frame of the series that its header describes.
        shape = handed.held.samples.shape[:-1] if handed.held else header.shape
        if values.shape != shape:
            raise ImageError(
                f"labels of shape {np.shape(labels)} don't fit an image of shape {shape}: "
                "pass the image that was segmented"
            )
    return Pair(values, with_spacing(header, spacing), handed)


def checked_labels(labels: Any, axes: str = "") -> Array:
    """Labels as integers, with 0 where they are masked. Without `axes`, any stack will do."""
    array = np.asarray(labels.filled(0) if hasattr(labels, "filled") else labels)
    ndim = len(axes) or max(2, array.ndim)
    if array.ndim != ndim or array.size == 0 or array.dtype.kind not in "iub":
        shape = "of shape (H, W)" if axes in ("", "yx") else f"with the axes {axes}"
        stack = ", and a volume or a series needs axes" * (array.ndim > ndim)
        raise ImageError(
            f"labels must be integers {shape}, not {array.dtype} of shape {array.shape}; "
            f"they come before the image{stack}"
        )
    if array.dtype == np.uint64 and array.max() >= 1 << 63:
        raise ImageError("labels must be below 2**63: number them anew")
    return array


def _has_metadata(given: Any) -> bool:
    return isinstance(given, Image) or xarrays.is_xarray(given)


def _holding(path: Path, header: Header, samples: Array, axes: str) -> Image:
    """An `Image` of arranged samples. Where they have no data, they must be masked already."""
    *stack, height, width, count = samples.shape
    header = replace(header, stack_axes=arranged_axes(axes)[:-2], stack_shape=tuple(stack))
    header = replace(header, height=height, width=width, count=count, alpha="no")
    return Image(Source(path, header.with_nodata([None]).holding(samples)), samples, None, None)


def _from_array(labels: Any, image: Array, axes: str | None, channel_axis: int | None) -> Image:
    """A plain array, whose bands are last unless something says otherwise."""
    if axes:
        samples = arranged(image, axes_of(image.shape, axes, channel_axis))
    else:
        shape = checked_labels(labels, "yx").shape
        bands = -1 if channel_axis is None else channel_axis
        samples = np.moveaxis(image, bands, -1) if image.ndim == 3 else image[..., None]
        if samples.shape[:-1] != shape:
            raise ImageError(
                f"labels of shape {shape} don't fit an image of shape {image.shape}: "
                "pass the image that was segmented, and channel_axis if its channels aren't last"
            )
    header = replace(Header.of(samples), color_bands=())
    return _holding(Path("the array"), header, samples, axes or "yx")


def _with_axes(image: Image, axes: str | None) -> Image:
    """The image with its axes renamed to `axes`, and arranged again by those names."""
    header, letters = image.header, label_axes(axes or "")
    if letters in ("", header.axes):
        return image
    if len(letters) != len(header.axes):
        raise OptionError(f"the image has the axes {header.axes}: pass {axes} to read_image")
    samples = arranged(image._measurable(), letters + "c")
    header = header if "z" in letters else replace(header, spacing=None)
    return _holding(image.source.path, header, samples, letters)
