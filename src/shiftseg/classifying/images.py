"""The public ways to classify an image in memory."""

import os
from typing import Any, NamedTuple

import numpy as np

from shiftseg.classifying.classifier import Classifier, Examples, load_classifier
from shiftseg.classifying.described_cells import Cells
from shiftseg.classifying.samples import Marks, keys_named_in
from shiftseg.disk.paths import suffix_of
from shiftseg.errors import OptionError
from shiftseg.files.reading import xarrays
from shiftseg.files.reading.class_maps import as_classes, open_classes
from shiftseg.files.reading.handed_in import HandedImage
from shiftseg.options import Settings, checked
from shiftseg.runtime import threads
from shiftseg.runtime.devices import on_host


class Classification(NamedTuple):
    classes: Any
    """Like the labels of `segment`, with each pixel's class, and 0 where there is no data."""
    confidence: Any
    """The share of the votes that this class has, as float32. NaN is no data."""
    classifier: Classifier


class Classifiable:
    """An image that is ready to be classified, again and again as its samples change.

    The options are those of `classify`. With a `classifier`, it is made ready for that one.

    Example:
        >>> image = np.repeat([[10] * 15 + [200] * 15], 20, axis=0)
        >>> samples = np.zeros((20, 30), int)
        >>> samples[5, 5], samples[5, 25] = 3, 8
        >>> Classifiable(image).classify(samples).classifier
        <Classifier of 3, 8>
    """

    def __init__(self, image: Any, classifier: Classifier | None = None, **options: Any) -> None:
        layout: Settings = {name: options.get(name) for name in ("axes", "spacing", "channel_axis")}
        plain, given, self._wrapper = xarrays.unwrapped(image, options)
        source = xarrays.source_of(image, **layout)
        recipe = classifier._recipe if classifier else None
        self._classifier, self._threads = classifier, options.get("threads")
        with threads.limit(checked({"threads": self._threads}).get("threads")):
            self._cells = cells = Cells.of(plain, given, source, recipe)
        self._image = HandedImage.of(image, cells.raster.labels_as_given(cells.labels), **layout)

    def classify(self, samples: Any = None, class_field: str | None = None) -> Classification:
        """Learn from these samples, as `classify` does. Without any, apply the `classifier`."""
        cells, classifier, marks = self._cells, self._classifier, None
        with threads.limit(self._threads):
            if samples is not None or classifier is None:
                header = self._image.source.header
                samples = as_classes(() if samples is None else samples, "samples", self._image)
                laid = open_classes(samples, "samples", class_field, header, every=True)
                marks = Marks.of(laid, header.whole)
                lessons = [Examples.of(cells, marks)]
                classifier = Classifier._learn(lessons, keys_named_in(laid), cells.recipe)
            numbers, confidence = classifier._apply(cells, marks)
        images = (classifier._legend.values_of(numbers), confidence)
        as_given = (np.ascontiguousarray(cells.raster.labels_as_given(each)) for each in images)
        classes, confidence = map(self._wrapper.wrapped, as_given, (None, "confidence"))
        if xarrays.is_xarray(classes):
            classes.name = "classes"
        return Classification(classes, confidence, classifier)


@on_host
def classify(image: Any, samples: Any, *, class_field: str | None = None, **options: Any) -> Any:
    """Give every pixel a class, from a few samples of each. It needs the `classify` extra.

    Args:
        image: A plane or a volume, as for `segment`, but not a Dask array.
        samples: Integers like the image's labels, with 0 where nothing is marked; or points, lines
            or polygons in any CRS, as a GeoDataFrame; or the path of either kind of file. It may
            also be a `Classifier` from another image with the same bands, or its .npz file.
        class_field: The attribute of the shapes that holds their class, if they have several.
        **options: Those of `hierarchy`. With `level`, `n_segments` or `min_size`, each segment of
            that cut gets one class, unless it holds samples of several.

    Returns:
        The samples' values, with the shape of the labels, and 0 where there is no data. If those
        are text, or include 0, the classes count from 1 in rising order. `Classifiable` also gives
        the confidence and the classifier.

    Example:
        >>> image = np.repeat([[10] * 15 + [200] * 15], 20, axis=0)
        >>> samples = np.zeros((20, 30), int)
        >>> samples[5, 5], samples[5, 25] = 3, 8
        >>> classify(image, samples)[19, 13:17].tolist()
        [3, 3, 8, 8]
    """
    if isinstance(samples, str | os.PathLike) and suffix_of(samples) == ".npz":
        samples = load_classifier(samples)
    if not isinstance(samples, Classifier):
        return Classifiable(image, **options).classify(samples, class_field).classes
    if class_field is not None:
        raise OptionError("class_field would be ignored, as the classifier has its classes")
    return Classifiable(image, samples, **options).classify().classes
