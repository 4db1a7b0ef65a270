"""Fitted models as files of plain numbers.

Format 1 holds a `PhotoModel`, and format 3 a `SceneModel`. Format 2 holds only the two networks of
a `SceneModel`: see its `adapts`. The pixel network runs on bytes if the file has its `limits`.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.archives import Archive, Stored, expect
from shiftseg.disk.array_files import arrays_in
from shiftseg.disk.output import StrPath
from shiftseg.errors import OptionError
from shiftseg.networks.byte_network import LEAST_LIMIT, ByteNetwork
from shiftseg.networks.layers import Layer
from shiftseg.rules.photo import PhotoModel
from shiftseg.rules.scene import SceneModel

Model = PhotoModel | SceneModel
_PHOTO_FORMAT, _PLAIN_SCENE_FORMAT, _SCENE_FORMAT = 1, 2, 3
_PLAIN_LEANINGS = 0.9, 10.0, 0.0  # of every model of format 2
_MOST_BANDS = 32  # of a model of format 1
_FILE = Archive("model", _SCENE_FORMAT, "shiftseg fit", OptionError, most_bytes=1 << 24)


def parameters(model: Model) -> dict[str, Array]:
    """The model's own arrays, by their names in a file."""
    named = named_arrays("pixels", model.pixels.layers) | named_arrays("pairs", model.pairs.layers)
    if isinstance(model, SceneModel) and model.adapts:
        named |= {"leanings": model.leanings, "object_size": model.object_size}
    return named


def named_arrays(name: str, layers: list[Layer]) -> dict[str, Array]:
    return {
        f"{name}_{index}_{part}": getattr(layer, part)
        for index, layer in enumerate(layers)
        for part in ("weights", "bias")
    }


def save_model(model: Model, path: StrPath, overwrite: bool = True) -> None:
    stored: dict[str, Any] = parameters(model)
    if isinstance(model.pixels, ByteNetwork):
        stored["limits"] = model.pixels.limits
    if isinstance(model, PhotoModel):
        stored |= {"bands": model.bands, "of_photos": model.of_photos}
        _FILE.write(path, _PHOTO_FORMAT, stored, overwrite)
    else:
        # Half precision halves the file, and the pixel network does not need more.
        stored |= {name: stored[name].astype("f2") for name in stored if name.startswith("pixels")}
        _FILE.write(path, _SCENE_FORMAT, stored, overwrite)


def read_model(path: StrPath) -> Model:
    return _FILE.read(path, _restored)


def _restored(version: int, stored: Stored) -> Model:
    _fill(parameters(model := _blank(version, stored)), stored)
    if "limits" not in stored:
        return model
    floats = model.pixels
    limits = np.empty(sum(layer.weights.shape[1] for layer in floats.layers), np.float32)
    _fill({"limits": limits}, stored)
    expect(limits.min() >= LEAST_LIMIT)
    return replace(model, pixels=ByteNetwork(floats.groups, floats.describe, limits))


def _blank(version: int, stored: Stored) -> Model:
    if version == _SCENE_FORMAT:
        return SceneModel.blank()
    if version == _PLAIN_SCENE_FORMAT:
        return replace(SceneModel.blank(), leanings=np.array(_PLAIN_LEANINGS, "f4"), adapts=False)
    expect(0 <= int(stored["bands"]) <= _MOST_BANDS)
    return PhotoModel.blank(int(stored["bands"]), bool(stored["of_photos"]))


def _fill(arrays: dict[str, Array], stored: Stored) -> None:
    for name, array in arrays.items():
        found = stored[name]
        expect(found.shape == array.shape and found.dtype.kind == "f" and np.isfinite(found).all())
        array[...] = found


@cache
def bundled_model(content: str) -> Any:
    """The `PhotoModel` or `SceneModel` that comes with shiftseg for this content."""
    return read_model(Path(__file__).with_name(f"{content}s.npz"))


@cache
def bundled_arrays(name: str) -> dict[str, Array]:
    """The weights of one of the small networks that come with shiftseg."""
    return arrays_in(Path(__file__).with_name(f"{name}.npz"))


def bundled_layers(name: str) -> list[Layer]:
    """The layers of a bundled file of `named_arrays`. All but the last are rectified."""
    arrays = list(bundled_arrays(name).values())
    pairs = zip(arrays[::2], arrays[1::2], strict=True)
    return [Layer(weights, bias, bias is not arrays[-1]) for weights, bias in pairs]
