"""Zeiss CZI, through czifile. A file is a list of blocks, each with its place along every axis."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np
from tifffile import FileHandle

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.header import MICROMETER, Header
from shiftseg.files.metadata.joining import of_scenes
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.lattice.windows import Window, shape_of

czifile = require("czifile.czifile", "instruments")

# Views, phases and the like are unrelated planes. "0" counts the colours of a pixel.
_LETTERS = {"X": "x", "Y": "y", "Z": "z", "T": "t", "C": "c", "0": "c"}
_ZSTD, _ZSTD_WITH_HEADER = 5, 6


def read_header(path: Path, naming: Naming) -> Header:
    """Describe each scene at full resolution, with the tiles of a mosaic put together."""
    with czifile.CziFile(str(path), multifile=False) as file:
        _check_whole(path, file)
        about, dtype = ElementTree.fromstring(file.metadata()), file.dtype
        scenes = defaultdict(list)
        # Where the tiles of a mosaic overlap, the later lies on top.
        for block in sorted(file.subblock_directory, key=lambda each: each.mosaic_index or 0):
            if block.stored_shape == block.shape:  # Any other is a reduced copy in a pyramid.
                scenes[dict(zip(block.axes, block.start, strict=True)).get("S", 0)].append(block)
    steps = {
        each.get("Id"): (float(each.findtext("Value") or 0) * 1e6, MICROMETER)
        for each in about.iterfind(".//Scaling/Items/Distance")
    }
    steps["T"] = float(about.findtext(".//T/Positions/Interval/Increment") or 0), "second"
    names = [each.get("Name") for each in about.iterfind(".//Image/Dimensions/Channels/Channel")]

    def header_of(blocks: list[Any], naming: Naming) -> Header:
        starts = np.array([block.start for block in blocks])
        starts -= starts.min(axis=0)
        stops = starts + [block.shape for block in blocks]
        dimensions = [
            Dimension(_LETTERS.get(axis, "i"), length, *steps.get(axis, (0, "")))
            for axis, length in zip(blocks[0].axes, stops.max(axis=0).tolist(), strict=True)
        ]
        positions = np.array([block.file_position for block in blocks])
        read = partial(_read, path.absolute(), dtype, positions, starts, stops)
        is_color = blocks[0].shape[-1] > 1
        return scan_header(
            path, naming, dimensions, dtype, read, band_names=names, is_color=is_color
        )

    named = [(f"S{n}", partial(header_of, scenes[n])) for n in sorted(scenes)]
    return of_scenes(path, named, naming)


def _check_whole(path: Path, file: Any) -> None:
    header, size = file.header, path.stat().st_size
    directories = (
        header.directory_position,
        header.metadata_position,
        header.attachment_directory_position,
    )
    if max(directories) >= size:
        raise EOFError("the end of the file is missing")
    entries = [*file.subblock_directory, *(file.attachment_directory if directories[-1] else ())]
    if header.file_part or any(block.file_part for block in file.subblock_directory):
        raise ImageError(f"{path} is one part of several: save them as one file in ZEN")
    with FileHandle(path) as handle:
        last = czifile.Segment(
            handle, max(*directories, *(entry.file_position for entry in entries))
        )
    if last.data_offset + last.used_size > size:
        raise EOFError("the end of the file is missing")


def _read(
    path: Path, dtype: Any, positions: Array, starts: Array, stops: Array, selection: Window
) -> Array:
    """Decode the blocks that a selection touches. Pixels outside all blocks are 0, as in ZEN."""
    first, end = np.transpose([(cut.start, cut.stop) for cut in selection])
    lows, highs = np.maximum(starts, first), np.minimum(stops, end)
    result = np.zeros(shape_of(selection), dtype)
    with FileHandle(path) as file:
        for n in np.flatnonzero((lows < highs).all(axis=1)):
            pixels = _pixels(czifile.Segment(file, int(positions[n])).data())
            shared = tuple(map(slice, lows[n] - starts[n], highs[n] - starts[n]))
            result[tuple(map(slice, lows[n] - first, highs[n] - first))] = pixels[shared]
    return result


def _pixels(block: Any) -> Any:
    """Decode a block. czifile's releases for Python 3.11 lack Zstandard, ZEN's default."""
    if block.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return block.data()
    packed = block.data(raw=True)
    header = packed[: packed[0] * (block.compression == _ZSTD_WITH_HEADER)]
    data = np.frombuffer(imagecodecs.zstd_decode(packed[len(header) :]), np.uint8)
    if header[1:] == b"\1\1":  # All low bytes come first, and then all high ones.
        data = data.reshape(2, -1).T.ravel()
    return data.view(np.dtype(block.dtype).base).reshape(block.shape)[..., ::-1]  # It is BGR.
