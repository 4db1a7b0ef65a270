"""NumPy's .npy files."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from shiftseg.base.arrays import Array
from shiftseg.base.errors import ImageError
from shiftseg.base.intake import bands_last, find_channel_axis
from shiftseg.files.header import RGB, Decoded, Header, Window


def read_header(path: Path, channel_axis: int | None) -> Header:
    """Describe the array under the same rules as one in memory."""
    array = _mapped(path, channel_axis)
    height, width, count = array.shape
    return Header(
        decode=partial(_decode, path, channel_axis),
        height=height,
        width=width,
        count=count,
        dtype=array.dtype,
        color_bands=RGB if count in (3, 4) else (),
        alpha="maybe" if count == 4 else "no",
        windowed=True,
    )


def write(path: Path, samples: Array) -> None:
    """Write (H, W, C) samples; one band becomes (H, W)."""
    with path.open("wb") as file:
        # Given a real file, NumPy writes past Python, and can miss that the disk is full.
        stream: Any = SimpleNamespace(write=file.write)
        np.save(stream, samples[..., 0] if samples.shape[2] == 1 else samples)


def _mapped(path: Path, channel_axis: int | None) -> Any:
    array = np.load(path, mmap_mode="r")
    try:
        return bands_last(array, find_channel_axis(array.shape, channel_axis))
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from None


def _decode(path: Path, channel_axis: int | None, window: Window) -> Decoded:
    return np.array(_mapped(path, channel_axis)[window]), None
