"""Refusing files that are cut short, in the formats whose libraries make up what is missing.

Each function whose name ends in `_length` says how long an open file should be, for `check`.
"""

import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from shiftseg.disk import gdal_names

# The IDs of the EBML header and of a segment.
_MATROSKA_PARTS = (b"\x1aE\xdf\xa3", b"\x18S\x80g")
_NETCDF_TYPE_BYTES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)  # by the code of the type


def check(name: Path | str, length: int | Callable[[IO[bytes]], int]) -> None:
    """Refuse a file of fewer bytes than `length`, which may be a function of the open file."""
    with gdal_names.open_bytes(name) as file:
        if (length(file) if callable(length) else length) > _size(file):
            raise EOFError(f"the end of {Path(name).name} is missing")


def check_ending(name: Path | str, pattern: bytes, within: float = math.inf) -> None:
    """Refuse a file that lacks this pattern within so many bytes of its end."""
    with gdal_names.open_bytes(name) as file:
        file.seek(int(max(0, _size(file) - within)))
        if not re.search(pattern, file.read()):
            raise EOFError(f"the end of {Path(name).name} is missing")


def container_length(file: IO[bytes]) -> int:
    """Where the outermost parts of an MP4, HEIC, AVI or Matroska file end."""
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
        elif start[4:8].isalnum():  # An MP4 box. A length of 1 means that a 64-bit one follows.
            length = int.from_bytes(start[8:] if start[:4] == b"\0\0\0\1" else start[:4])
        else:  # Phones append data of their own.
            length = 0
        end = end + length if length else size
    return end


def padded_length(step: int, file: IO[bytes]) -> int:
    """The length of a file that is a whole number of parts of `step` bytes."""
    return _rounded_up(_size(file), step)


def sqlite_length(file: IO[bytes]) -> int:
    """A whole number of pages. SQLite notices missing pages, but not the end of the last."""
    return padded_length(int.from_bytes(file.read(18)[16:]), file)


def hdf5_length(file: IO[bytes]) -> int:
    """The length that an HDF5 file states in its superblock, or 0 for any other file."""
    start = file.read(128)
    if not start.startswith(b"\x89HDF") or len(start) < 14:
        return 0
    # The version says where the list of addresses begins, and how many bytes each address has.
    version = start[8]
    first, size = {0: (24, start[13]), 1: (28, start[13])}.get(version, (12, start[9]))
    end, driver = (start[first + n * size :][:size] for n in (2, 3))  # The third and fourth.
    # A file that names a driver may be one of several, and states the end of the last.
    is_split = version < 2 and driver.strip(b"\xff")
    return 0 if is_split else int.from_bytes(end, "little")


def netcdf_length(file: IO[bytes]) -> int:
    """Where the last variable of a classic netCDF file ends. Newer netCDF files are HDF5."""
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
    dimensions = [number() for _ in named_entries()]  # The unlimited one has the length 0.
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


def _size(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step
