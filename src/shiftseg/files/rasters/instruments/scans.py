"""The header of an instrument's array, and of a file that holds several scenes."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.disk.short_names import some_of
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.header import RGB, Axis, Decoded, Header
from shiftseg.files.metadata.joining import joined, likeness
from shiftseg.files.metadata.stored_axes import Layout, Naming
from shiftseg.lattice.windows import Window

_MOST_LISTED = 8


class Dimension(NamedTuple):
    """One axis of a stored array. A step of 0 is unknown."""

    letter: str
    length: int
    step: float = 0.0
    unit: str = ""


def scan_header(
    path: Path,
    naming: Naming,
    dimensions: Sequence[Dimension],
    dtype: Any,
    read: Callable[[Window], Any],
    *,
    band_names: Sequence[str | None] = (),
    is_color: bool = False,
) -> Header:
    """Describe an array of which `read` gives any part, by a slice for each of the `dimensions`."""
    letters, shape, steps, units = zip(*dimensions, strict=True)
    layout = naming.layout(path, shape, "".join(letters))
    count = layout.fields["count"]
    header = Header(
        decode=partial(_decode, read, layout),
        **layout.fields,
        dtype=np.dtype(dtype),
        band_names=tuple(band_names) if len(band_names) == count else (),
        color_bands=RGB if is_color and count in (3, 4) else (),
        scene=True,
        microscopy=True,
        windowed=True,
    )
    return calibrated(header, map(Axis, layout.axes, steps, units))


def _decode(read: Callable[[Window], Any], layout: Layout, window: Window) -> Decoded:
    samples = layout.as_samples(np.asarray(read(layout.selection(window))))
    return np.require(samples, requirements=["C", "W"]), None


def of_scenes(
    path: Path, scenes: Sequence[tuple[str, Callable[[Naming], Header]]], naming: Naming
) -> Header:
    """Scenes, each with its name and what describes it, along the axis `i`."""
    plain = [describe(Naming()) for _, describe in scenes]
    if not plain:
        raise ImageError(f"{path} holds no image that can be read: export it as OME-TIFF")
    if len(set(map(likeness, plain))) > 1:
        if naming.scene not in range(len(scenes)):
            listed = [f"i={n} '{name}' {plain[n].shape}" for n, (name, _) in enumerate(scenes)]
            raise OptionError(
                f"{path} holds {len(scenes)} images that differ "
                f"({some_of(listed, _MOST_LISTED)}): pick one, as in --at i=0"
            )
        scenes = [scenes[naming.scene or 0]] * len(scenes)  # The others are never read.
    return joined([(path, describe(naming)) for _, describe in scenes], "i")
