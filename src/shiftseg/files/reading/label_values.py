"""The whole numbers that a file of labels, zones or markers stands for."""

from typing import TYPE_CHECKING

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError

if TYPE_CHECKING:
    from shiftseg.files.reading.source import Image


def labels_in(image: "Image", *, declared_nodata: bool = False) -> Array:
    """The labels that the image of a label file holds. The option is that of `read_labels`."""
    samples, path = image.samples, image.source.path
    valid = np.ones(samples.shape[:-1], bool) if image.valid is None else image.valid
    if samples.dtype.kind == "f":
        valid = valid & np.isfinite(samples).all(axis=-1)
        samples = np.where(valid[..., None], samples, 0)
        if (samples != np.rint(samples)).any():
            raise ImageError(f"{path} holds fractions, so it is no label image")
        samples = samples.astype(np.int64)
    if (samples == samples[..., :1]).all():
        labels = samples[..., 0].astype(np.uint8) if samples.dtype == bool else samples[..., 0]
    elif samples.shape[-1] == 3 and samples.dtype in (np.uint8, np.uint16):
        labels = samples @ 256 ** (samples.itemsize * np.arange(2, -1, -1))
    else:
        raise ImageError(f"{path} has {samples.shape[-1]} bands, and a label image has one")
    if image.alpha is not None and not image.georeference and (clear := image.alpha == 0).any():
        painted = labels[~clear]
        background = 0 if painted.all() else int(painted.max()) + 1
        labels, valid = np.where(clear, np.int64(background), labels), valid | clear
    return np.ma.masked_array(labels, ~valid) if declared_nodata and not valid.all() else labels


def marks_in(image: "Image") -> Array:
    """Like `labels_in`, with 0 wherever the file is transparent or has no data."""
    labels = labels_in(image)
    return labels if image.valid is None else np.where(image.valid, labels, 0)
