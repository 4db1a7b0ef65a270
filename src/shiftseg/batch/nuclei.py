"""Cells that grow from their nuclei, and the columns for each one's nucleus and cytoplasm."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from shiftseg.arrays import Array
from shiftseg.files.reading.handed_in import paired
from shiftseg.files.reading.source import Image
from shiftseg.measure.frames import Rows
from shiftseg.measure.segment_tables import Wanted, measure_in_memory
from shiftseg.options import Settings
from shiftseg.pipeline.segmenting import Segmentation, segment_image

_OF_THE_NUCLEI = ("level", "n_segments", "object_size", "min_size", "model")
"""The options for finding the nuclei. All others are for growing the cells."""
_TOTALS, _LEVELS = ("pixels", "area", "volume", "sum"), ("mean", "std", "min", "max", "median")
"""How the names of a part's columns start. A part without pixels has totals of 0, and no levels."""


def nuclei_in(image: Image, bands: str, given: Settings) -> Segmentation:
    stain = replace(image, source=replace(image.source, bands=bands))
    return segment_image(stain, _of_nuclei(given) | {"background": True})


def growing_from(nuclei: Segmentation, given: Settings) -> Settings:
    """The options for the cells."""
    return _of_cells(given) | {"markers": nuclei.labels, "background": True}


def both_settings(used: Settings, nuclei: Segmentation) -> Settings:
    """The settings that repeat both steps."""
    return _of_cells(used) | _of_nuclei(nuclei.settings)


def _of_nuclei(options: Settings) -> Settings:
    return {name: value for name, value in options.items() if name in _OF_THE_NUCLEI}


def _of_cells(options: Settings) -> Settings:
    return {name: value for name, value in options.items() if name not in _OF_THE_NUCLEI}


def measure_cells(
    labels: Array, in_nucleus: Array, image: Image, wanted: Wanted, kinds: Collection[str]
) -> Iterator[Rows]:
    """A row for each cell, which also has the size and the intensities of each of its parts."""
    (rows,) = measure_in_memory(paired(labels, image), wanted, kinds)
    of_bands = Wanted(
        [each for each in wanted.features if each in _TOTALS + _LEVELS], wanted.indices
    )
    cells = rows.table["label"]
    for part, where in (("nucleus", in_nucleus), ("cytoplasm", ~in_nucleus)):
        table = next(measure_in_memory(paired(labels * where, image), of_bands)).table
        for name, values in table.items():
            if (kind := name.partition("_")[0]) in _TOTALS + _LEVELS:
                column = np.zeros(len(cells), values.dtype) if kind in _TOTALS else cells * np.nan
                column[np.searchsorted(cells, table["label"])] = values
                rows.table[f"{part}_{name}"] = column
    yield rows
