"""The rule for photos. It also runs all models of file format 1, of which some are for scenes."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from shiftseg.arrays import Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.image.encoding import Encoding
from shiftseg.image.projection import cosine_basis
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.graph import Cost, RegionGraph, Sums, side_by_side
from shiftseg.merging.leaves import even_patches
from shiftseg.merging.reduction import WORKING_PIXELS
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.rules.mumford_shah import BandSums, mumford_shah
from shiftseg.rules.photo_cues import cue_count, photo_cues
from shiftseg.rules.photo_network import blank_network
from shiftseg.rules.photo_sums import PhotoSums

PICTURES, GREY = 0, 1
"""A model's `bands`, if it is for colour and grey pictures, or for grey ones alone."""
PHOTO_LEVEL = 0.45  # of the default cut

_CHROMA_GAIN = 1.5
_NATIVE_GAIN = 1 / 3
_FARTHEST = 170.0  # No colour's channel is this large, and the networks know no larger values.
_ENERGY_WEIGHT = 70.0  # for Mumford and Shah's cost, in a photo of the working size


def model_channels(planes: Planes, valid: Valid, bands: int) -> Planes:
    """What a model reads: a lightness around 0, then channels that are 0 for grey.

    A picture's planes are Lab, or L alone. Other images come in their native bands, and a cosine
    transform turns those into a mean and differences.
    """
    if bands <= GREY:
        values = np.zeros((channel_count(bands), *valid.shape), np.float32)
        np.subtract(planes[0], 50, out=values[0], where=valid)
        np.multiply(planes[1:], _CHROMA_GAIN, out=values[1 : len(planes)], where=valid)
    else:
        cosines = (_NATIVE_GAIN * cosine_basis(bands)).astype(np.float32)
        values = np.einsum("cb,byx->cyx", cosines, planes) * valid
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
class PhotoModel:
    """Two networks: one looks at pixels, and the other prices a merge from sums of its outputs."""

    bands: int
    """PICTURES, GREY, or the number of native bands that it was fitted to."""
    of_photos: bool
    """Whether it was fitted to photos. Release 0.1.0 fitted such models to scenes too."""
    pixels: PixelNetwork
    pairs: PairNetwork

    @classmethod
    def blank(cls, bands: int, of_photos: bool) -> "PhotoModel":
        channels = channel_count(bands)
        pixels, pairs = blank_network(channels), PairNetwork.blank(cue_count(channels))
        return cls(bands, of_photos, pixels, pairs)

    def sums(self, planes: Planes, valid: Valid, origin: Shape = (0, 0)) -> PhotoSums:
        values = model_channels(planes, valid, self.bands)
        # One far pixel would sway the network's outputs for all around it.
        near = values.clip(-_FARTHEST, _FARTHEST) if _has_far(values) else values
        return PhotoSums(values, valid, self.pixels.apply(near, valid), origin)

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        return partial(photo_cues(graph, channel_count(self.bands), shape).price, self.pairs)


@dataclass(frozen=True)
class PhotoRule:
    """A `Rule` whose leaves follow the filtered colours."""

    model: PhotoModel | None
    """None for a photo in native bands, whose cost is then Mumford and Shah's."""
    view: Encoding
    """How the model sees the unfiltered image: a picture in Lab, and any other natively."""
    halo: Halo = Halo(64, 16)  # noqa: RUF009

    def plain(self) -> Encoding:
        return self.view.unconverted

    def to_reduce(self, raster: Raster) -> Planes:
        return self.plain().encode(raster)

    def reduced(self, planes: Planes, valid: Valid) -> tuple[Raster, "PhotoRule"]:
        pixels = planes.transpose(1, 2, 0) / np.array(self.view.scale) + np.array(self.view.offset)
        return Raster(pixels, valid), self

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        def sums() -> Sums:
            planes = self.view.encode(modes._raster)
            return self.model.sums(planes, modes.mask, origin) if self.model else BandSums(planes)

        # Finding leaves is mostly serial, so the model looks at the pixels meanwhile.
        return side_by_side(partial(even_patches, modes.planes, modes.mask, modes.plan), sums)

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        if self.model:
            return self.model.cost(graph, shape)
        # Area over length grows with a photo's side, so the weight does too.
        return mumford_shah(_ENERGY_WEIGHT * math.sqrt(math.prod(shape or ()) / WORKING_PIXELS))
