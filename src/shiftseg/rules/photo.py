"""The fitted rule, and the plain-data file that holds it."""

import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Planes, Valid
from shiftseg.errors import FileError, OptionError
from shiftseg.lattice.windows import Shape
from shiftseg.merging.graph import PHOTO_LEVEL, SCENE_LEVEL, Cost, RegionGraph
from shiftseg.merging.mumford_shah import Energy
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.rules.photo_cues import Cues, cue_count
from shiftseg.rules.photo_sums import CHANNELS, LENGTH, PER_CHANNEL, SIZE, CueSums
from shiftseg.runtime.threads import run_all

FORMAT_VERSION = 1
PICTURES, GREY = 0, 1
"""A model's `bands`, if it is for colour and grey pictures, or for grey ones alone."""
MAX_MODEL_BANDS = 32

_LARGEST_FILE = 1 << 24  # unpacked; several times the largest model
_PAIRS_AT_ONCE = 1008  # their cues stay in the cache, and no two planes share its sets
# People outline whole objects in photos, but even patches in scenes. So in a scene, a model of
# photos gives this share of the cost to Mumford and Shah's energy, and cuts at a lower level.
_ENERGY_SHARE = 0.4
_ENERGY_WEIGHT, _LIGHTNESS_NOISE, _CHROMA_NOISE = 100.0, 40.0, 8.0
_CHROMA_GAIN = 1.5
_NATIVE_GAIN = 1 / 3
_FARTHEST = 170.0  # beyond any colour, but within reach of what the networks have seen
# The networks have seen nothing brighter than white, so out there the energy's share rises to 1.
_WHITE, _UNSEEN = 50.0, 60.0


def model_channels(planes: Planes, valid: Valid, bands: int) -> Planes:
    """What a model reads: a lightness around 0, then channels that are 0 for grey.

    A picture's planes are Lab, or L alone; those of other images are native.
    """
    if bands <= GREY:
        values = np.zeros((channel_count(bands), *valid.shape), np.float32)
        np.subtract(planes[0], 50, out=values[0], where=valid)
        np.multiply(planes[1:], _CHROMA_GAIN, out=values[1 : len(planes)], where=valid)
    else:
        cosines = np.cos(np.outer(np.arange(bands), np.arange(bands) + 0.5) * np.pi / bands)
        cosines *= _NATIVE_GAIN / np.linalg.norm(cosines, axis=1, keepdims=True)
        values = np.einsum("cb,byx->cyx", cosines.astype(np.float32), planes) * valid
    if _has_far(values):
        # Far values grow as a logarithm. Clipping would hide the edges between them.
        far = abs(values) > _FARTHEST
        tamed = _FARTHEST * (1 + np.log(abs(values[far]) / _FARTHEST))
        values[far] = np.copysign(tamed, values[far])
    return values


def _has_far(values: Planes) -> bool:
    return bool(max(values.max(), -values.min()) > _FARTHEST)


def channel_count(bands: int) -> int:
    """How many planes `model_channels` makes."""
    return 3 if bands == PICTURES else bands


@dataclass(frozen=True)
class Model:
    """Two networks: one looks at pixels, the other prices a merge from sums of what it saw."""

    bands: int
    of_photos: bool
    """Whether it was fitted to photos, and so has only a rough idea of scenes."""
    pixels: PixelNetwork
    pairs: PairNetwork

    def sums(self, planes: Planes, valid: Valid, origin: Shape = (0, 0)) -> CueSums:
        values = model_channels(planes, valid, self.bands)
        # One far pixel would sway the network's outputs for all around it.
        near = values.clip(-_FARTHEST, _FARTHEST) if _has_far(values) else values
        return CueSums(values, valid, self.pixels.apply(near, valid), origin)

    def default_level(self, is_photo: bool) -> float:
        if not self.of_photos:
            return 0.5  # even odds, by the labels that it was fitted to
        return PHOTO_LEVEL if is_photo else SCENE_LEVEL

    def cost(self, graph: RegionGraph, frame: Shape | None) -> Cost:
        channels = channel_count(self.bands)
        learned = partial(self._price, Cues(graph, channels, frame))
        if frame or not self.of_photos:
            return learned
        noise = np.array([_LIGHTNESS_NOISE] + [_CHROMA_NOISE] * (channels - 1))
        energy = Energy(CHANNELS + PER_CHANNEL * np.arange(channels), noise, LENGTH, _ENERGY_WEIGHT)

        def blended(graph: RegionGraph, changed: Indices) -> Floats:
            costs = learned(graph, changed)
            sides = graph.pairs.T
            lightness = abs(graph.regions[sides, CHANNELS] / graph.regions[sides, SIZE]).max(axis=0)
            share = np.interp(lightness, (_WHITE, _UNSEEN), (_ENERGY_SHARE, 1))
            costs += share * (energy.costs(graph) - costs)
            return costs

        return blended

    def _price(self, cues: Cues, graph: RegionGraph, changed: Indices) -> Floats:
        cues.update(graph, changed)

        def price_some(start: int) -> Floats:
            some = slice(start, start + _PAIRS_AT_ONCE)
            pairs, boundaries = graph.pairs[some], graph.boundaries[some]
            return self.pairs.costs(cues.of(graph.regions, pairs, boundaries))[: len(pairs)]

        if len(graph.pairs) <= _PAIRS_AT_ONCE:
            return price_some(0)
        return np.concatenate(run_all(price_some, range(0, len(graph.pairs), _PAIRS_AT_ONCE)))

    def arrays(self) -> dict[str, Array]:
        """The parameters, by their names in a file."""
        return {
            f"{name}_{index}_{part}": getattr(layer, part)
            for name, layers in (("pixels", self.pixels.layers), ("pairs", self.pairs.layers))
            for index, layer in enumerate(layers)
            for part in ("weights", "bias")
        }

    def save(self, path: Path) -> None:
        """Write an .npz file of numbers only."""
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                allow_pickle=False,
                shiftseg_model=FORMAT_VERSION,
                bands=self.bands,
                of_photos=self.of_photos,
                **self.arrays(),
            )


def read_model(path: str | os.PathLike[str]) -> Model:
    """Read and check a file that `Model.save` wrote."""
    try:
        with (
            Path(path).open("rb") as file,
            np.lib.npyio.NpzFile(file, allow_pickle=False) as stored,
        ):
            members = stored.zip.infolist() if stored.zip else []
            if sum(member.file_size for member in members) > _LARGEST_FILE:
                raise ValueError("too large")
            version = int(stored["shiftseg_model"])
            if version == FORMAT_VERSION:
                return _filled(stored)
    except OSError as error:
        raise FileError(f"cannot read the model {path}: {error.strerror or error}") from None
    except (ValueError, TypeError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        raise OptionError(
            f"{path} is not a model, or is damaged: make one with shiftseg fit"
        ) from None
    raise OptionError(
        f"the model {path} has format {version}, and this shiftseg reads {FORMAT_VERSION}: "
        "upgrade shiftseg"
    )


def _filled(stored: "np.lib.npyio.NpzFile") -> Model:
    bands = int(stored["bands"])
    if not 0 <= bands <= MAX_MODEL_BANDS:
        raise ValueError("bands")
    channels = channel_count(bands)
    model = Model(
        bands,
        bool(stored["of_photos"]),
        PixelNetwork.blank(channels),
        PairNetwork.blank(cue_count(channels)),
    )
    for name, array in model.arrays().items():
        found = stored[name]
        # The kernels trust these shapes, and check no bounds.
        if found.shape != array.shape or found.dtype.kind != "f" or not np.isfinite(found).all():
            raise ValueError(name)
        array[...] = found
    return model


@cache
def bundled_model() -> Model:
    """The model for pictures that `shiftseg fit` makes of BSDS500's `train` split."""
    return read_model(Path(__file__).with_name("pictures.npz"))
