"""Fitted models as files of plain numbers.

Format 1 holds a `PhotoModel`, and format 3 a `SceneModel`. Format 2 holds only the two networks of
a `SceneModel`: see its `adapts`. The pixel network runs on bytes if the file has its `limits`.
"""

import os
import zipfile
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import FileError, OptionError
from shiftseg.networks.byte_network import LEAST_LIMIT, ByteNetwork
from shiftseg.networks.layers import Layer
from shiftseg.rules.photo import PhotoModel
from shiftseg.rules.scene import SceneModel

Model = PhotoModel | SceneModel
_PHOTO_FORMAT, _PLAIN_SCENE_FORMAT, _SCENE_FORMAT = 1, 2, 3
_PLAIN_LEANINGS = 0.9, 10.0, 0.0  # of every model of format 2
_MOST_BANDS = 32  # of a model of format 1
_LARGEST_FILE = 1 << 24  # in bytes when unpacked, which is several times the largest model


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


def save_model(model: Model, path: Path) -> None:
    """Write an .npz file of numbers only."""
    stored: dict[str, Any] = parameters(model)
    if isinstance(model.pixels, ByteNetwork):
        stored["limits"] = model.pixels.limits
    if isinstance(model, PhotoModel):
        about = {"bands": model.bands, "of_photos": model.of_photos}
        stored = {"shiftseg_model": _PHOTO_FORMAT, **about, **stored}
    else:
        # Half precision halves the file, and the pixel network does not need more.
        halved = {name: stored[name].astype("f2") for name in stored if name.startswith("pixels")}
        stored = {"shiftseg_model": _SCENE_FORMAT, **stored, **halved}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **stored)


def read_model(path: str | os.PathLike[str]) -> Model:
    """Read and check a file that `save_model` wrote."""
    try:
        with (
            Path(path).open("rb") as file,
            np.lib.npyio.NpzFile(file, allow_pickle=False) as stored,
        ):
            members = stored.zip.infolist() if stored.zip else []
            if sum(member.file_size for member in members) > _LARGEST_FILE:
                raise ValueError("too large")
            version = int(stored["shiftseg_model"])
            if version in (_PHOTO_FORMAT, _PLAIN_SCENE_FORMAT, _SCENE_FORMAT):
                _fill(parameters(model := _blank(version, stored)), stored)
                return _with_limits(model, stored) if "limits" in stored else model
    except OSError as error:
        raise FileError(f"cannot read the model {path}: {error.strerror or error}") from None
    except (ValueError, TypeError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        raise OptionError(
            f"{path} is not a model, or is damaged: make one with shiftseg fit"
        ) from None
    raise OptionError(
        f"the model {path} has format {version}, and this shiftseg reads up to {_SCENE_FORMAT}: "
        "upgrade shiftseg"
    )


def _blank(version: int, stored: "np.lib.npyio.NpzFile") -> Model:
    if version == _SCENE_FORMAT:
        return SceneModel.blank()
    if version == _PLAIN_SCENE_FORMAT:
        return replace(SceneModel.blank(), leanings=np.array(_PLAIN_LEANINGS, "f4"), adapts=False)
    if not 0 <= int(stored["bands"]) <= _MOST_BANDS:
        raise ValueError("bands")
    return PhotoModel.blank(int(stored["bands"]), bool(stored["of_photos"]))


def _with_limits(model: Model, stored: "np.lib.npyio.NpzFile") -> Model:
    floats = model.pixels
    limits = np.empty(sum(layer.weights.shape[1] for layer in floats.layers), np.float32)
    _fill({"limits": limits}, stored)
    if limits.min() < LEAST_LIMIT:
        raise ValueError("limits")
    return replace(model, pixels=ByteNetwork(floats.groups, floats.describe, limits))


def _fill(arrays: dict[str, Array], stored: "np.lib.npyio.NpzFile") -> None:
    for name, array in arrays.items():
        found = stored[name]
        # The kernels trust these shapes, and check no bounds.
        if found.shape != array.shape or found.dtype.kind != "f" or not np.isfinite(found).all():
            raise ValueError(name)
        array[...] = found


@cache
def bundled_model(content: str) -> Any:
    """The `PhotoModel` or `SceneModel` that comes with shiftseg for this content."""
    return read_model(Path(__file__).with_name(f"{content}s.npz"))


@cache
def bundled_arrays(name: str) -> dict[str, Array]:
    """The weights of one of the small networks that come with shiftseg."""
    with np.load(Path(__file__).with_name(f"{name}.npz")) as stored:
        return dict(stored)


def bundled_layers(name: str) -> list[Layer]:
    """The layers of a bundled file of `named_arrays`. All but the last are rectified."""
    arrays = list(bundled_arrays(name).values())
    pairs = zip(arrays[::2], arrays[1::2], strict=True)
    return [Layer(weights, bias, bias is not arrays[-1]) for weights, bias in pairs]
