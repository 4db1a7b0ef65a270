"""One image's classes as files: a map with names and colours, confidence, polygons and areas."""

import colorsys
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.batch.opening import open_workspace
from shiftseg.batch.output_files import Outputs
from shiftseg.classifying.samples import Legend
from shiftseg.disk.output import together
from shiftseg.disk.sidecars import aux_xml
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.rasters import npy
from shiftseg.files.reading.source import Source
from shiftseg.files.vectors.tables import append_csv
from shiftseg.files.writing import storing
from shiftseg.lattice.windows import Window
from shiftseg.measure.columns import Table
from shiftseg.measure.frames import Rows
from shiftseg.options import Settings

_PATCHES = {"filter": "none", "grouping": "components", "range_bandwidth": 0.5, "min_size": 0}
"""The options of `segment` that make a segment of each connected patch of one class."""
_SIZES = re.compile(r"pixels|area.*|volume.*")
_USUAL_COLOURS = {
    r"water|sea|lake|river|ocean": (50, 110, 190),
    r"forest|trees?|wood(land|s)?": (25, 105, 50),
    r"grass(land)?|meadow|pasture|vegetation": (150, 205, 100),
    r"crops?|cropland|arable|fields?": (235, 205, 95),
    r"urban|built.?up|buildings?|town": (205, 60, 55),
    r"bare|soil|sand": (190, 160, 125),
    r"roads?": (110, 110, 110),
    r"clouds?|snow|ice": (240, 240, 245),
}
_GOLDEN = 0.381966  # of a turn. Steps of this golden angle spread any number of hues evenly.


class ClassFiles:
    """Takes an image's classes tile by tile, keeps them in `folder`, and writes a job's outputs."""

    def __init__(self, job: Job, image: Header, legend: Legend, folder: Path) -> None:
        self._job, self._image, self._legend = job, image, legend
        self._path = folder / "classes.npy"
        """Its two bands are each pixel's class, counted from 1, and the confidence in that."""
        npy.create(self._path, (*image.shape, 2), np.dtype(np.float32))

    def put(self, window: Window, numbers: Array, confidence: Array) -> None:
        """Keep a window's classes, counted from 1. A window that is never put has no data."""
        npy.write_window(self._path, np.stack([numbers, confidence], -1, dtype=np.float32), window)

    def write(self) -> Table:
        """Write the outputs, and return the area of each class."""
        job, names = self._job, dict(zip(*self._legend, strict=True))
        with together(overwrite=job.overwrite) as drafts:
            origin = {"command": "classify", "given": job.options, "classes": names}
            outputs = Outputs(job, drafts, origin)
            self._write_map(outputs)
            if path := job.outputs.get("confidence"):
                outputs.write_image("confidence", self._float_header(path, 1, self._confidence))
            areas = self._measure(outputs)
            if "stats" in job.outputs:
                with outputs.writing("stats") as draft:
                    append_csv(draft, areas)
        return areas

    def _class_and_confidence(self, window: Window) -> Decoded:
        samples = npy.read_window(self._path, window)
        return np.where(samples[..., :1] == 0, np.float32(np.nan), samples), None

    def _confidence(self, window: Window) -> Decoded:
        return self._class_and_confidence(window)[0][..., 1:], None

    def _values(self, window: Window) -> Array:
        numbers = npy.read_window(self._path, window)[..., 0]
        return self._legend.values_of(numbers.astype(np.uint8))

    def _float_header(self, path: Path, count: int, decode: Callable[[Window], Decoded]) -> Header:
        floats: Settings = {"dtype": np.dtype(np.float32), "nodata": np.nan, "decode": decode}
        header = storing.labels_header(path, self._image)
        return replace(header, **floats, count=count, holds_labels=False, windowed=True)

    def _write_map(self, outputs: Outputs) -> None:
        path, legend = self._job.outputs["classes"], self._legend
        low, high = min(0, *legend.values), max(legend.values)
        signed = np.min_scalar_type(min(low, -high - 1))
        header = storing.labels_header(path, self._image, low, high, signed)
        is_indexed = low == 0 and high < 1 << 16
        if is_indexed:
            header = replace(header, dtype=np.min_scalar_type(high), palette=_palette(legend))
        header = storing.with_labels(header, self._values)
        with outputs.writing("classes") as draft:
            storing.store(draft, header, outputs.record("classes"))
            if is_indexed and draft.suffix in (".tif", ".tiff", ".png"):
                _add_legend(aux_xml(draft), legend)

    def _measure(self, outputs: Outputs) -> Table:
        """Return each class's area, summed over its patches. Write those as polygons if asked."""
        job, legend = self._job, self._legend
        header = self._float_header(job.outputs["classes"], 2, self._class_and_confidence)
        header = replace(header, band_names=("class", "confidence"), spacing=self._image.spacing)
        source = Source(job.path, header, bands=[1])
        patches = Job(job.path, job.name, {"labels": job.outputs["classes"]}, _PATCHES)
        names, values, totals = np.array(legend.names, object), np.array(legend.values), Table()
        kinds = job.outputs.keys() & {"polygons"}

        def described(found: Rows) -> Rows:
            """The patches' attributes. Their sizes are added to the totals of their classes."""
            table = found.table
            rows, confidence = table["max_class"].astype(int) - 1, table["mean_confidence"]
            sizes = {name: table[name] for name in table if _SIZES.fullmatch(name)}
            for name, each in (sizes | {"confidence": confidence * table["pixels"]}).items():
                totals[name] = totals.get(name, 0) + np.bincount(rows, each, len(names))
            own = {"class": names[rows], "value": values[rows], "confidence": confidence}
            return found._replace(table={"label": table["label"]} | own | sizes)

        with open_workspace(patches, source) as work:
            rows = map(described, work.segment().levels[0].measure(job.wanted, kinds))
            for _ in outputs.write_rows(rows, kinds, header.georeference):
                pass
        pixels = totals["pixels"] = totals["pixels"].astype(np.int64)
        totals["confidence"] = totals["confidence"] / np.where(pixels, pixels, np.nan)
        named = {"file": np.full(len(names), job.name, object), "class": names, "value": values}
        return named | totals | {"share": pixels / max(1, pixels.sum())}


def _palette(legend: Legend) -> dict[int, tuple[int, ...]]:
    """A colour for each value. A land cover gets its usual colour, unless another class has it."""
    palette: dict[int, tuple[int, ...]] = {0: (0, 0, 0, 0)}
    for number, (value, name) in enumerate(zip(*legend, strict=True)):
        shares = colorsys.hsv_to_rgb((0.8 + number * _GOLDEN) % 1, 0.65, 0.95 - number % 3 * 0.15)
        usual = (c for names, c in _USUAL_COLOURS.items() if re.fullmatch(names, name.casefold()))
        free = (colour for colour in usual if (*colour, 255) not in palette.values())
        palette[value] = (*next(free, (round(255 * share) for share in shares)), 255)
    return palette


def _add_legend(path: Path, legend: Legend) -> None:
    """Put the names and colours in the .aux.xml file, from which GDAL takes a raster's legend."""
    root = ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("PAMDataset")
    if (band := root.find("PAMRasterBand")) is None:
        band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    ElementTree.SubElement(band, "ColorInterp").text = "Palette"
    categories, colours = (
        ElementTree.SubElement(band, tag) for tag in ("CategoryNames", "ColorTable")
    )
    names, palette = dict(zip(*legend, strict=True)), _palette(legend)
    for value in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(value, "")
        parts = enumerate(palette.get(value, palette[0]), 1)
        ElementTree.SubElement(colours, "Entry", {f"c{n}": str(part) for n, part in parts})
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=False)
