"""Leica LIF, through liffile. A file is a project of many images."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shiftseg.errors import require
from shiftseg.files.metadata.header import MICROMETER, Header
from shiftseg.files.metadata.joining import of_scenes
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.files.rasters.once import Once
from shiftseg.lattice.windows import Window

liffile = require("liffile", "instruments")

# The tiles of a mosaic, rotations and the like are unrelated planes.
_LETTERS = {"X": "x", "Y": "y", "Z": "z", "T": "t", "C": "c", "S": "c", "λ": "c", "Λ": "c"}
_SCALES = {"t": (1.0, "second")} | dict.fromkeys("xyz", (1e6, MICROMETER))


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the file's images, without those of photon counts (FLIM) or of single lines."""
    with liffile.LifFile(path) as file:
        scenes = []
        for index, image in enumerate(file.images):
            if image.memory_block.offset + image.memory_block.size > path.stat().st_size:
                raise EOFError("the last pixels are missing")
            if not image.is_flim and "X" in image.dims and {"Y", "Z"} & {*image.dims}:
                scenes.append((image.path, partial(_header, path, image, index)))
        return of_scenes(path, scenes, naming)


def _header(path: Path, image: Any, index: int, naming: Naming) -> Header:
    dimensions = []
    for axis, length in image.sizes.items():
        # A scan down through the sample is a plane whose rows are depths.
        letter = "y" if axis == "Z" and "Y" not in image.dims else _LETTERS.get(axis[0], "i")
        factor, unit = _SCALES.get(letter, (0, ""))
        first, second = image.coords.get(axis, (0, 0))[:2] if factor else (0, 0)
        dimensions.append(Dimension(letter, length, abs(float(second - first)) * factor, unit))
    channels = image.xml_element.iterfind("Data/Image/ImageDescription/Channels/*")
    names = [
        each.findtext("ChannelProperty[Key='DyeName']/Value") or each.get("LUTName")
        for each in sorted(channels, key=lambda each: int(each.get("BytesInc")))
    ]
    # The image is looked up only once, as a project's XML may be long.
    read = partial(_read, Once(partial(_mapped, path.absolute(), index)))
    is_color = "S" in image.dims
    names = [] if is_color else names
    header = scan_header(
        path, naming, dimensions, image.dtype, read, band_names=names, is_color=is_color
    )
    return replace(header, windowed=not is_color)  # liffile reorders all colours at once.


def _mapped(path: Path, index: int) -> Any:
    with liffile.LifFile(path) as file:
        return file.images[index].asarray(mode="c", out="memmap")


def _read(mapped: Once[Any], selection: Window) -> Any:
    return mapped()[selection].copy()
