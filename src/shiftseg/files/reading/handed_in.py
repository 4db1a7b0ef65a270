"""Labels and pixels as users hand them to a writer or a preview, arranged and with a header."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.calibration import respaced
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.layout import Layout
from shiftseg.files.reading import xarrays
from shiftseg.files.reading.source import Image, Source
from shiftseg.image.axes import axes_of, label_axes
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


def labels_with_header(
    labels: Any, image: Any, axes: str | None, spacing: Sequence[float] | None
) -> tuple[Array, Header, Source | None]:
    """Arranged labels, the header of their image, and its source if it has one."""
    if isinstance(image, Image) and axes not in (
        None,
        image.options.get("axes"),
        image.header.axes,
    ):
        raise OptionError(f"the image has the axes {image.header.axes}: pass {axes} to read_image")
    about: Settings = {"axes": axes, "spacing": spacing}
    if source := xarrays.source_of(image, **about) or xarrays.source_of(
        labels, of_labels=True, **about
    ):
        labels, header = xarrays.arranged_labels(labels, image, **about), source.header
        if np.shape(labels) != header.shape:
            raise ImageError(
                f"labels of shape {np.shape(labels)} don't fit an image of shape {header.shape}: "
                "pass the image that was segmented"
            )
    elif axes is None:
        labels = checked_labels(labels)
        header = Header.of(labels[..., None] if image is None else bands_like(labels, image))
    else:
        samples, header = samples_with_header(labels, label_axes(axes))
        labels = samples[..., 0]
    return integers(labels), with_spacing(header, spacing), source


def integers(labels: Any) -> Array:
    """`checked_labels` for any number of axes."""
    array = np.asanyarray(labels)
    rows = array.reshape(-1, array.shape[-1]) if array.ndim > 2 else array
    return checked_labels(rows).reshape(array.shape)
