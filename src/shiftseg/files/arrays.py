"""NumPy's .npy files."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.base.intake import channels_last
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


def _mapped(path: Path, channel_axis: int | None) -> Any:
    return channels_last(np.load(path, mmap_mode="r"), channel_axis)


def _decode(path: Path, channel_axis: int | None, window: Window) -> Decoded:
    return np.array(_mapped(path, channel_axis)[window]), None
