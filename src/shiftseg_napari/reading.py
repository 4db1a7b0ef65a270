"""Opening files through shiftseg's readers, which know their axes, channels and scale."""

from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.files.metadata.units import spelled
from shiftseg.files.reading.readers import open_image
from shiftseg_napari.picked import Array, Options, check_loadable

_TINTS = ("green", "magenta", "cyan", "yellow", "red", "blue")  # More channels are bands, in grey.


def reader_for(path: str | list[str]) -> Any:
    """napari passes a list for "open as stack", which its own reader does."""
    return read_layers if isinstance(path, str) else None


def read_layers(path: str) -> list[tuple[Array, Options, str]]:
    """One layer for a colour picture, and otherwise one for each channel."""
    source, name = open_image(path), Path(path).stem
    check_loadable(path, source.header.size * source.header.count)
    image = source.read()
    header, names = image.header, image.band_names
    axes = [header.axis(letter) for letter in header.axes]
    place = {
        "axis_labels": tuple(header.axes),
        "scale": [axis.step for axis in axes],
        "units": [spelled(axis.unit) or "pixel" for axis in axes],
    }
    if header.color_bands == (0, 1, 2) and len(names) == 3 and header.dtype == np.uint8:
        pixels = image.samples
        if image.alpha is not None:
            pixels = np.concatenate([pixels, image.alpha[..., None]], axis=-1)
        return [(pixels, place | {"name": name, "rgb": True}, "image")]
    layers = []
    for band, own in enumerate(names):
        looks: Options = {"name": own if len(names) > 1 else name, "rgb": False}
        if 1 < len(names) <= len(_TINTS):
            looks |= {"colormap": own if own in _TINTS else _TINTS[band], "blending": "additive"}
        layers.append((image.samples[..., band], place | looks, "image"))
    return layers
