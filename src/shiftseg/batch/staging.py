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
    """The image, copied to `folder` if reading a tile of this side would decode much else."""
    header = source.header
    if source.mask:
        source = replace(source, mask=staged(source.mask, side, folder, "mask"))
    if header.windowed and max(header.block) <= 2 * side:
        return source
    size, path = (header.height, header.width), folder / f"{name}.npy"
    # A mask that is stored with the image is copied as one more band.
    arrays.create(path, (*size, header.count + header.stores_mask), header.dtype.newbyteorder("="))

    def copy(window: Window) -> None:
        samples, valid = source.decode(window)
        arrays.write_window(path, samples if valid is None else np.dstack([samples, valid]), window)

    rows, columns = header.block if header.windowed else size
    rows *= max(1, _PIXELS_PER_READ // (rows * columns))
    # Very large strips are decoded one at a time, to save memory.
    with threads.limit(1 if rows * columns > 16 * _PIXELS_PER_READ else None):
        threads.run_all(copy, header.windows(rows, columns), "unpacking")
    decode = partial(_decode, path, header.stores_mask)
    return replace(source, header=replace(header, decode=decode, windowed=True, block=(1, 1)))


def _decode(path: Path, has_mask: bool, window: Window) -> Decoded:
    samples, _ = arrays.read_window(path, -1, window)
    return (samples[..., :-1], samples[..., -1] != 0) if has_mask else (samples, None)
