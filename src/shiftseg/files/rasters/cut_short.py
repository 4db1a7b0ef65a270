"""Refusing files that are cut short, in the formats whose libraries make up what is missing."""

import io
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from shiftseg.disk import gdal_names

_END_OF_AUX_XML = re.compile(rb"</PAMDataset>|<PAMDataset\s*/>|\A\Z")
_MATROSKA_PARTS = (b"\x1aE\xdf\xa3", b"\x18S\x80g")
_PCRASTER_HEADER = 256
_NETCDF_TYPE_BYTES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)


def check_whole(dataset: Any) -> None:
    """Refuse a rasterio data set if one of its own files is shorter than it should be."""
    names, pixels = dataset.files, dataset.height * dataset.width
    depth = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes if "complex" not in dtype)
    for name in names:
        if name.endswith(".aux.xml"):  # GDAL passes over one that it cannot parse.
            check_length(name, lambda file: 0 if _END_OF_AUX_XML.search(file.read()) else math.inf)
    match dataset.driver:
        case "ENVI":
            header = dataset.tags(ns="ENVI")
            name = "/vsigzip/" * (header.get("file_compression") == "1") + names[0]
            check_length(name, int(header.get("header_offset", 0)) + pixels * depth)
        case "PCRaster":
            check_length(names[0], _PCRASTER_HEADER + pixels * depth)
        case "ILWIS" if names[0].endswith(".mpr"):
            check_length(ilwis_samples(dataset), lambda file: _rounded_up(_size(file), pixels))
        case "GPKG" | "MBTiles":
            check_length(names[0], _sqlite_length)
        case "netCDF":
            check_length(names[0], _netcdf_length)
        case "HFA" | "PCIDSK" | "TGA":
            _watch_reading(dataset)


def check_length(name: str, length: int | Callable[[IO[bytes]], float]) -> None:
    """Refuse a file of fewer bytes than `length`, which may be a function of the open file."""
    with gdal_names.open_bytes(name) as file:
        if (length(file) if callable(length) else length) > _size(file):
            raise EOFError(f"the end of {Path(name).name} is missing")


def check_ending(path: Path, mark: bytes, within: int) -> None:
    """Refuse a file that lacks this mark within so many bytes of its end."""
    with path.open("rb") as file:
        file.seek(max(0, _size(file) - within))
        if mark not in file.read():
            raise EOFError("the end of the file is missing")


def check_container(path: Path) -> None:
    """Refuse an MP4, HEIC, AVI or Matroska file that ends within one of its outermost parts."""
    check_length(str(path), _container_length)


def _container_length(file: IO[bytes]) -> int:
    size, end = _size(file), 0
    while end < size:
        file.seek(end)
        start = file.read(16)
        if start.startswith(b"RIFF"):
            length = 8 + int.from_bytes(start[4:8], "little")
        elif start.startswith(_MATROSKA_PARTS):
            digits = 9 - start[4].bit_length()  # The first bit that is set says how many follow.
            unknown = (1 << 7 * digits) - 1
            stated = int.from_bytes(start[4 : 4 + digits]) & unknown
            length = 0 if stated == unknown else 4 + digits + stated
        elif start[4:8].isalnum():  # A box of an MP4, whose length 1 means that a long one follows.
            length = int.from_bytes(start[8:] if start[:4] == b"\0\0\0\1" else start[:4])
        else:  # Phones append data of their own.
            length = 0
        end = end + length if length else size
    return end


def ilwis_samples(dataset: Any) -> str:
    """The file that holds the pixels of an ILWIS map, which GDAL does not list."""
    return f"{dataset.files[0][:-1]}#"


def _size(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


def _sqlite_length(file: IO[bytes]) -> int:
    """A whole number of pages. SQLite notices missing pages, but not the end of the last."""
    page = int.from_bytes(file.read(18)[16:])
    return _rounded_up(_size(file), page)


def _watch_reading(dataset: Any) -> None:
    """Have GDAL read the first and last rows, one of which ends a file, and see if it runs past."""
    names = {Path(name).name: name for name in dataset.files}
    cut: list[str] = []

    class Watched(io.RawIOBase):
        def __init__(self, path: str, mode: str = "r") -> None:
            if (name := Path(path).name) not in names:
                raise FileNotFoundError(path)
            self._name, self._file = name, files.enter_context(gdal_names.open_bytes(names[name]))
            self.seek, self.tell = self._file.seek, self._file.tell  # type: ignore[method-assign]

        def read(self, size: int = -1) -> bytes:
            if len(data := self._file.read(size)) < size:
                cut.append(self._name)
            return data

    first = gdal_names.parse(f"/watched/{next(iter(names))}")
    with ExitStack() as files, gdal_names.opened(first, opener=Watched) as again:
        cut.clear()  # Opening asks for a fixed number of bytes, however small the file.
        for row in (0, again.height - 1):
            again.read(window=((row, row + 1), (0, again.width)))
    if cut:
        raise EOFError(f"the end of {cut[0]} is missing")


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
