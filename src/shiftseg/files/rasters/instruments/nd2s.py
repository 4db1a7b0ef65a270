"""Nikon ND2, through nd2. A file is a list of frames, each with all its channels."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import require
from shiftseg.files.metadata.header import MICROMETER, Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.lattice.windows import Window, shape_of

nd2 = require("nd2", "instruments")

_IN_A_FRAME = {"C": "c", "Y": "y", "X": "x", "S": "c"}
_LETTERS = _IN_A_FRAME | {"Z": "z", "T": "t"}


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the file. The positions of the stage are unrelated planes or stacks."""
    with nd2.ND2File(path) as file:
        # The loops are the axes along which the frames lie: time, z and the stage's position.
        loops = [length for axis, length in file.sizes.items() if axis not in _IN_A_FRAME]
        if math.prod(loops) > file.attributes.sequenceCount:  # nd2 would make them up.
            raise EOFError("frames are missing")
        channels, steps = file.metadata.channels or [], {}
        for volume in (channel.volume for channel in channels[:1]):
            sizes = np.multiply(volume.axesCalibration, volume.axesCalibrated).tolist()
            steps = {axis: (size, MICROMETER) for axis, size in zip("XYZ", sizes, strict=True)}
        if "T" in file.sizes and not file.is_legacy:
            steps["T"] = _interval(file, loops), "millisecond"
        dimensions = [
            Dimension(_LETTERS.get(axis, "i"), length, *steps.get(axis, (0, "")))
            for axis, length in file.sizes.items()
        ]
        read = partial(_read, path.absolute(), loops)
        names = [each.channel.name for each in channels]
        header = scan_header(
            path, naming, dimensions, file.dtype, read, band_names=names, is_color=file.is_rgb
        )
        is_packed = file.attributes.compressionType  # Each frame is then decoded whole.
        return replace(header, block=header.shape[-2:]) if is_packed else header


def _interval(file: Any, loops: list[int]) -> float:
    """The mean time between frames, from their time stamps. The period that was set may be 0."""
    last = [(length - 1) * (axis == "T") for axis, length in zip(file.sizes, loops, strict=False)]
    start, end = (
        file.frame_metadata(index).channels[0].time.relativeTimeMs
        for index in (0, int(np.ravel_multi_index(last, loops)))
    )
    return float((end - start) / max(last))


def _read(path: Path, loops: list[int], selection: Window) -> Array:
    outer, inner = selection[: len(loops)], selection[len(loops) :]
    wanted = np.asarray(np.arange(math.prod(loops)).reshape(loops)[outer])
    with nd2.ND2File(path) as file:
        result = np.empty(shape_of(selection), file.dtype)
        for place, index in np.ndenumerate(wanted):
            frame = file.read_frame(index).reshape(file.shape[len(loops) :])
            result[place] = frame[inner]
        del frame  # It is a view of the file, and would keep the file from being closed.
    return result
