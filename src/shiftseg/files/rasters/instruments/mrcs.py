"""MRC and CCP4 maps, tomograms and stacks of micrographs, through mrcfile."""

from functools import partial
from pathlib import Path
from typing import Any

from shiftseg.errors import require
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.lattice.windows import Window

mrcfile = require("mrcfile", "instruments")


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the array with its sections as z, whichever axis of the cell they run along."""
    with mrcfile.mmap(path) as file:
        about, shape = file.header, file.data.shape
        # The sizes are float32, whose shortest text is the number that was meant.
        sizes = [float(str(file.voxel_size[axis])) for axis in "xyz"]
        steps = [0, *(sizes[int(axis) - 1] for axis in (about.maps, about.mapr, about.mapc))]
        letters = "iyx" if file.is_image_stack() else "izyx"[-len(shape) :]
        dimensions = [*map(Dimension, letters, shape, steps[-len(shape) :], ["angstrom"] * 4)]
        read = partial(_read, path.absolute())
        return scan_header(path, naming, dimensions, file.data.dtype, read)


def _read(path: Path, selection: Window) -> Any:
    with mrcfile.mmap(path) as file:
        return file.data[selection].copy()
