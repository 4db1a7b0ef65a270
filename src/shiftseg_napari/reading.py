"""Opening files through shiftseg's readers, which know their axes, channels and scale."""

from itertools import starmap
from pathlib import Path
from typing import Any

import dask.array
import numpy as np

from shiftseg.arrays import Array
from shiftseg.files.metadata.units import spelled
from shiftseg.files.reading.readers import open_image
from shiftseg.files.reading.source import Image, Source
from shiftseg.options import Settings
from shiftseg_napari.picked import check_loadable

_TINTS = ("green", "magenta", "cyan", "yellow", "red", "blue")  # With more channels, all are grey.
_MOST_VALUES_AT_ONCE = 1 << 27


def reader_for(path: str | list[str]) -> Any:
    """napari passes a list for "open as stack", which is left to its own reader."""
    return read_layers if isinstance(path, str) else None


def read_layers(path: str) -> list[tuple[Array, Settings, str]]:
    """One layer for a colour picture, and otherwise one for each channel."""
    source, name = open_image(path), Path(path).stem
    header = source.header
    if header.windowed and header.size * header.count > _MOST_VALUES_AT_ONCE:
        source = source.settled()
        samples = _on_demand(source)
    else:
        check_loadable(path, header.size * header.count)
        source, samples = (image := source.read()).source, _with_alpha(image)
    header, names = source.header, source.band_names
    axes = [header.axis(letter) for letter in header.axes]
    place = {
        "axis_labels": tuple(header.axes),
        "scale": [axis.step for axis in axes],
        "units": [spelled(axis.unit) or "pixel" for axis in axes],
    }
    if header.color_bands == (0, 1, 2) and len(names) == 3 and header.dtype == np.uint8:
        return [(samples, place | {"name": name, "rgb": True}, "image")]
    layers = []
    for band, band_name in enumerate(names):
        looks: Settings = {"name": band_name if len(names) > 1 else name, "rgb": False}
        if 1 < len(names) <= len(_TINTS):
            tint = band_name if band_name in _TINTS else _TINTS[band]
            looks |= {"colormap": tint, "blending": "additive"}
        layers.append((samples[..., band], place | looks, "image"))
    return layers


def _on_demand(source: Source) -> Any:
    """A Dask array, of which napari reads only the planes that it shows."""
    header = source.header
    chunks = (*header.read_shape, header.count)
    blank = dask.array.empty((*header.shape, header.count), chunks=chunks, dtype=header.dtype)

    def read(block_info: Any) -> Array:
        window = starmap(slice, block_info[None]["array-location"][:-1])
        return _with_alpha(source.read(tuple(window)))

    meta = np.empty((0,) * blank.ndim, header.dtype.newbyteorder("="))
    return dask.array.map_blocks(read, chunks=blank.chunks, meta=meta)


def _with_alpha(image: Image) -> Array:
    if image.alpha is None:
        return image.samples
    return np.concatenate([image.samples, image.alpha[..., None]], axis=-1)
