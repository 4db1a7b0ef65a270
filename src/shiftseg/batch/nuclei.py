"""Cells that grow from their nuclei, and the columns for each one's nucleus and cytoplasm."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.workspace import InMemory, Sample, Segmented, Segments
from shiftseg.files.reading.source import Image
from shiftseg.measure.frames import Rows
from shiftseg.measure.segment_tables import Wanted
from shiftseg.options import Settings
from shiftseg.pipeline.segmenting import Segmentation, segment_image
from shiftseg.runtime.caching import cached_property

_OF_THE_NUCLEI = ("level", "n_segments", "object_size", "min_size", "model")
"""The options for finding the nuclei. All others are for growing the cells."""
# The first words of the columns that a nucleus and a cytoplasm get. For a part without pixels, the
# totals are 0 and the intensities are NaN.
_TOTALS = "pixels", "area", "volume", "sum"
_INTENSITIES = "mean", "std", "min", "max", "median"


class CellsFromMarkers(InMemory):
    """A workspace in which each segment is a cell, and its marker is its nucleus."""

    def _segments(self, labels: Array) -> Segments:
        return _Cells(self._image, labels, self._options["markers"])


class CellsFromNuclei(CellsFromMarkers):
    """A workspace that first finds the markers, in the band that the option `nuclei` names."""

    @cached_property
    def _nuclei(self) -> Segmentation:
        stain = replace(self._image, source=replace(self.source, bands=self._job.options["nuclei"]))
        return segment_image(stain, _of_nuclei(self._job.method_options) | {"background": True})

    @cached_property
    def _options(self) -> Settings:
        growing = {"markers": self._nuclei.labels, "background": True}
        return self._image._with_options(_of_cells(self._job.method_options) | growing)

    def segment(self) -> Segmented:
        levels, settings, _ = super().segment()
        return Segmented(levels, _of_cells(settings) | _of_nuclei(self._nuclei.settings))


def _of_nuclei(options: Settings) -> Settings:
    return {name: value for name, value in options.items() if name in _OF_THE_NUCLEI}


def _of_cells(options: Settings) -> Settings:
    return {name: value for name, value in options.items() if name not in _OF_THE_NUCLEI}


class _Cells(Segments):
    def __init__(self, image: Image, labels: Array, markers: Array) -> None:
        super().__init__(image, labels.__getitem__)
        self._labels, self._in_nucleus = labels, (markers != 0) & (labels != 0)

    def sample(self) -> Sample:
        """The preview outlines the nuclei too, so each gets a label of its own."""
        parts = 2 * self._labels.astype(np.int64) + self._in_nucleus
        return Segments(self._image, parts.__getitem__).sample()

    def measure(self, wanted: Wanted, kinds: Collection[str]) -> Iterator[Rows]:
        """A row for each cell, which also has the size and the intensities of each of its parts."""
        (rows,) = super().measure(wanted, kinds)
        cells, known = rows.table["label"], _TOTALS + _INTENSITIES
        of_bands = Wanted([each for each in wanted.features if each in known], wanted.indices)
        for part, where in (("nucleus", self._in_nucleus), ("cytoplasm", ~self._in_nucleus)):
            own = Segments(self._image, (self._labels * where).__getitem__)
            (found,) = own.measure(of_bands, ["stats"])
            for name, values in found.table.items():
                if (kind := name.partition("_")[0]) in known:
                    blank = values.dtype.type(0) if kind in _TOTALS else np.nan
                    column = np.full(len(cells), blank)
                    column[np.searchsorted(cells, found.table["label"])] = values
                    rows.table[f"{part}_{name}"] = column
        yield rows
