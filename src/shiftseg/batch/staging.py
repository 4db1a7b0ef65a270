"""A scratch copy of a file that cannot be read well in tiles, such as a PNG or a TIFF in strips."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shiftseg.disk.output import explaining_writes
from shiftseg.disk.scratch import scratch_folder
from shiftseg.files.metadata.header import Decoded
from shiftseg.files.rasters import npy
from shiftseg.files.reading.source import Source
from shiftseg.lattice.windows import Window
from shiftseg.runtime import threads

_PIXELS_PER_READ = 1 << 21
_MOST_FRAMES_PER_BLOCK = 4


@contextmanager
def scratch_beside(output: Path) -> Iterator[Path]:
    """Yield a scratch folder beside an output, where there is room and workers can reach it."""
    parent = output.absolute().parent
    with explaining_writes(parent), scratch_folder(parent) as folder:
        yield folder


def staged(source: Source, side: int, folder: Path, name: str = "image") -> Source:
    """The image, copied to `folder` if reading a tile of this side would decode much else."""
    header = source.header
    source = source.with_overlays(lambda role, overlay: staged(overlay, side, folder, role))
    *depths, rows, columns = header.block_shape
    frames = math.prod(depths[: len(header.series_shape)])
    if header.windowed and max(rows, columns) <= 2 * side and frames <= _MOST_FRAMES_PER_BLOCK:
        return source
    path = folder / f"{name}.npy"
    # A mask that is stored with the image is copied as one more band.
    shape = *header.shape, header.count + header.stores_mask
    npy.create(path, shape, header.dtype.newbyteorder("="))

    def copy(window: Window) -> None:
        samples, valid = source.decode(window)
        if valid is not None:
            samples = np.concatenate([samples, valid[..., None]], -1)
        npy.write_window(path, samples, window)

    pixels = math.prod(header.block_shape)
    rows *= max(1, _PIXELS_PER_READ // pixels)
    # Very large strips are decoded one at a time, to save memory.
    with threads.limit(1 if pixels > 16 * _PIXELS_PER_READ else None):
        threads.run_all(copy, header.windows(*depths, rows, columns), "unpacking")
    decode = partial(_decode, path, header.stores_mask)
    return replace(source, header=replace(header, decode=decode, windowed=True, block=(1, 1)))


def _decode(path: Path, has_mask: bool, window: Window) -> Decoded:
    samples = npy.read_window(path, window)
    return (samples[..., :-1], samples[..., -1] != 0) if has_mask else (samples, None)
