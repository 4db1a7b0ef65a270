"""A scratch copy of a file that cannot be read well in tiles, such as a PNG or a TIFF in strips."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shiftseg.files import arrays
from shiftseg.files.header import Decoded
from shiftseg.files.source import Source
from shiftseg.lattice.windows import Window
from shiftseg.runtime import threads

_PIXELS_PER_READ = 1 << 21


def staged(source: Source, side: int, folder: Path, name: str = "image") -> Source:
    """The same image, such that a tile of this side is read without decoding much else."""
    header = source.header
    if source.mask:
        source = replace(source, mask=staged(source.mask, side, folder, "mask"))
    if header.windowed and max(header.block) <= 2 * side:
        return source
    size = header.height, header.width
    paths = folder / f"{name}.npy", folder / f"{name}-valid.npy"
    arrays.create(paths[0], (*size, header.count), header.dtype.newbyteorder("="))
    if header.stores_mask:
        arrays.create(paths[1], (*size, 1), np.dtype(bool))

    def copy(window: Window) -> None:
        samples, valid = source.decode(window)
        arrays.write_window(paths[0], samples, window)
        if header.stores_mask:
            arrays.write_window(
                paths[1], np.ones_like(samples[..., 0], bool) if valid is None else valid, window
            )

    rows, columns = header.block if header.windowed else size
    rows *= max(1, _PIXELS_PER_READ // (rows * columns))
    with threads.limit(1 if rows * columns > 16 * _PIXELS_PER_READ else None):
        threads.run_all(copy, header.windows(rows, columns), "unpacking")
    decode = partial(_decode, paths[0], paths[1] if header.stores_mask else None)
    return replace(source, header=replace(header, decode=decode, windowed=True, block=(1, 1)))


def _decode(samples: Path, valid: Path | None, window: Window) -> Decoded:
    mask = arrays.read_window(valid, -1, window)[0][..., 0] if valid else None
    return arrays.read_window(samples, -1, window)[0], mask
