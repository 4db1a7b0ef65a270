"""HEIC, as phones save photos, through pi-heif."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.errors import require
from shiftseg.files.metadata.header import RGB, Decoded, Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters import color_profiles, cut_short
from shiftseg.lattice.windows import Window

pi_heif = require("pi_heif", "heic")


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the file's primary picture, upright. Any others are burst shots or depth maps."""
    cut_short.check(path, cut_short.container_length)
    file = _open(path)
    channels, _, depth = file.mode.partition(";")
    return Header(
        decode=partial(_decode, path.absolute()),
        height=file.size[1],
        width=file.size[0],
        count=len(channels),
        dtype=np.dtype(np.uint16 if depth else np.uint8),
        color_bands=RGB if channels.startswith("RGB") else (),
        alpha="yes" if file.has_alpha else "no",
        premultiplied=file.premultiplied_alpha,
    )


def _open(path: Path) -> Any:
    return pi_heif.open_heif(path, convert_hdr_to_8bit=False)


def _decode(path: Path, window: Window) -> Decoded:
    file = _open(path)
    samples = np.atleast_3d(np.array(file))
    if file.mode.startswith("RGB"):
        samples = color_profiles.rgb_to_srgb(samples, file.info.get("icc_profile"))
    return samples[window], None
