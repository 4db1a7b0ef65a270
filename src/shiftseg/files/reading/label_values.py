"""The whole numbers that a file of labels, zones or markers stands for."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.files.reading.sample_values import whole_numbers
from shiftseg.files.reading.source import Image


def labels_in(image: Image, *, declared_nodata: bool = False) -> Array:
    """The labels that the image of a label file holds. The option is that of `read_labels`."""
    labels, valid = whole_numbers(image.source.path, image.samples, image.valid)
    if image.alpha is not None and not image.georeference and (clear := image.alpha == 0).any():
        painted = labels[~clear]
        background = 0 if painted.all() else int(painted.max()) + 1
        labels, valid = np.where(clear, np.int64(background), labels), valid | clear
    return np.ma.masked_array(labels, ~valid) if declared_nodata and not valid.all() else labels
