"""The header of an instrument's array, from the length and the step of each of its axes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.header import RGB, Axis, Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.lattice.windows import Window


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
    """Describe an array. `read` takes a slice for each dimension, and gives that part of it."""
    letters, shape, steps, units = zip(*dimensions, strict=True)
    layout = naming.layout(path, shape, "".join(letters))
    header = Header.of_stored(layout, dtype, read)
    # The libraries may give strided or read-only views, which are copied.
    header = replace(
        header.converted(partial(np.require, requirements=["C", "W"])),
        band_names=tuple(band_names) if len(band_names) == header.count else (),
        color_bands=RGB if is_color and header.count in (3, 4) else (),
        scene=True,
        microscopy=True,
    )
    return calibrated(header, map(Axis, layout.axes, steps, units))
