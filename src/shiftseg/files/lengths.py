"""Files that are cut short, in the formats for which GDAL makes up what is missing."""

import io
import math
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np

from shiftseg.files import gdal_names

_ENDS_NOTES = re.compile(rb"</PAMDataset>|<PAMDataset\s*/>|\A\Z")
_PCRASTER_HEADER = 256
_PCIDSK_BLOCK = 512
_SPILL_HEADER, _SPILL_MAP_HEADER = 49, 20
_NETCDF_TYPE_BYTES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)

Length = Callable[[IO[bytes]], int]
"""How many bytes an open file has if it is whole."""


def check_whole(dataset: Any) -> list[str]:
    """Refuse a rasterio data set if a file is shorter than declared. Returns the files checked."""
    declared = list(_declared(dataset))
    for name, length in declared:
        with gdal_names.open_bytes(name) as file:
            missing = (length if isinstance(length, int) else length(file)) - _size(file)
        if missing > 0:
            raise EOFError(f"the end of {os.path.basename(name)} is missing")  # noqa: PTH119
    return [name for name, _ in declared]


def vrt_sources(dataset: Any) -> list[str]:
    """The data sets that a VRT is made of, with those of its masks, which GDAL does not list."""
    if dataset.driver != "VRT":
        return []
    raw = [name for name, _ in _raw_bands(dataset)]
    masks = _xml(dataset).iterfind(".//MaskBand//SourceFilename")
    names = [*dataset.files[1:], *(_source_name(dataset, each) for each in masks)]
    return [name for name in names if name not in raw]


def _declared(dataset: Any) -> Iterator[tuple[str, int | Length]]:
    names = dataset.files
    pixels = dataset.height * dataset.width
    depth = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes if "complex" not in dtype)
    for name in names:
        if name.endswith(".aux.xml"):  # GDAL passes over one that it cannot parse.
            yield name, lambda file: 0 if _ENDS_NOTES.search(file.read()) else _size(file) + 1
    match dataset.driver:
        case "ENVI":
            header = dataset.tags(ns="ENVI")
            name = "/vsigzip/" * (header.get("file_compression") == "1") + names[0]
            yield name, int(header.get("header_offset", 0)) + pixels * depth
        case "PCRaster":
            yield names[0], _PCRASTER_HEADER + pixels * depth
        case "HFA" if spills := [name for name in names if name.lower().endswith(".ige")]:
            rows, columns = dataset.block_shapes[0]
            down, across = -(-dataset.height // rows), -(-dataset.width // columns)
            bits = dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS")
            bits = int(bits) * dataset.count if bits else 8 * depth
            maps = dataset.count * (_SPILL_MAP_HEADER + down * -(-across // 8))  # a bit a block
            yield spills[0], _SPILL_HEADER + maps + down * across * rows * columns * bits // 8
        case "ILWIS" if names[0].endswith(".mpr"):
            yield f"{names[0][:-1]}#", lambda file: _rounded_up(_size(file), pixels)
        case "PCIDSK" if dataset.block_shapes[0][0] > 1:  # Tiles leave declared room unwritten.
            yield names[0], partial(_furthest_read, dataset)
        case "TGA":
            yield names[0], partial(_furthest_read, dataset)
        case "PCIDSK":
            yield names[0], lambda file: int(file.read(32)[16:]) * _PCIDSK_BLOCK
        case "GPKG" | "MBTiles":  # SQLite notices missing pages, but not the end of the last.
            yield names[0], lambda file: _rounded_up(_size(file), _sqlite_page(file))
        case "netCDF":
            yield names[0], _netcdf_length
        case "VRT":
            yield from _raw_bands(dataset)


def _size(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


def _sqlite_page(file: IO[bytes]) -> int:
    file.seek(16)
    return int.from_bytes(file.read(2))


def _furthest_read(dataset: Any, file: IO[bytes]) -> int:
    """How far into the file GDAL reads for the first and last rows, one of which ends it."""
    ends, watched = [0], f"/watched.{dataset.driver}"

    class Watched(io.RawIOBase):
        seek, tell = file.seek, file.tell

        def read(self, size: int = -1) -> bytes:
            ends.append(file.tell() + size)
            return file.read(size)

    def opener(name: str, mode: str = "r") -> Watched:
        if not name.endswith(watched[1:]):
            raise FileNotFoundError(name)
        file.seek(0)
        return Watched()

    name = gdal_names.parse(watched)
    with gdal_names.opened(name, opener=opener, driver=dataset.driver) as again:
        del ends[1:]  # Opening asks for a fixed number of bytes, however small the file.
        for row in (0, again.height - 1):
            again.read(window=((row, row + 1), (0, again.width)))
    return max(ends)


def _raw_bands(dataset: Any) -> Iterator[tuple[str, int]]:
    """The files that a VRT reads as bare samples."""
    for band in _xml(dataset).iterfind("VRTRasterBand[@subClass='VRTRawRasterBand']"):
        start, across, down = (
            int(band.findtext(f"{name}Offset", 0)) for name in ("Image", "Pixel", "Line")
        )
        last = max(0, across * (dataset.width - 1)) + max(0, down * (dataset.height - 1))
        sample = np.dtype(dataset.dtypes[int(band.get("band", 1)) - 1]).itemsize
        yield _source_name(dataset, band.findall("SourceFilename")[0]), start + last + sample


def _xml(dataset: Any) -> ElementTree.Element:
    return ElementTree.fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"])


def _source_name(dataset: Any, element: ElementTree.Element) -> str:
    """The name that a VRT's SourceFilename element stands for."""
    folder = os.path.dirname(dataset.files[0]) if element.get("relativeToVRT") == "1" else ""  # noqa: PTH120
    return os.path.join(folder, element.text or "")  # noqa: PTH118


def _netcdf_length(file: IO[bytes]) -> int:
    """Where the last variable of a classic netCDF file ends. HDF5 checks the newer files itself."""
    magic = file.read(4)
    if not magic.startswith(b"CDF"):
        return 0
    count_bytes, offset_bytes = {1: (4, 4), 2: (4, 8), 5: (8, 8)}[magic[3]]

    def number(size: int = count_bytes) -> int:
        return int.from_bytes(file.read(size))

    def skip_values(size: int = 1) -> None:
        file.seek(_rounded_up(number() * size, 4), os.SEEK_CUR)

    def named_entries() -> Iterator[None]:
        number(4)  # The kind of the list.
        for _ in range(number()):
            skip_values()  # The entry's name.
            yield

    def skip_attributes() -> None:
        for _ in named_entries():
            skip_values(_NETCDF_TYPE_BYTES[number(4)])

    records = number()
    dimensions = [number() for _ in named_entries()]  # That of the records has the length 0.
    skip_attributes()
    ends, record_ends, record_sizes = [0], list[int](), []
    for _ in named_entries():
        shape = [dimensions[number()] for _ in range(number())]
        skip_attributes()
        size = math.prod(filter(None, shape)) * _NETCDF_TYPE_BYTES[number(4)]
        number()  # The padded size, which overflows in large files.
        (ends if all(shape) else record_ends).append(number(offset_bytes) + size)
        record_sizes += [] if all(shape) else [size]
    if len(record_sizes) > 1:
        record_sizes = [_rounded_up(size, 4) for size in record_sizes]
    return max(ends + [end + (records - 1) * sum(record_sizes) for end in record_ends])
