"""The rule for scenes: fields, cells, membranes and grains, in any number of bands."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shiftseg.arrays import Floats, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.image.blur import blur
from shiftseg.image.projection import Projection, overall_contrast
from shiftseg.image.raster import Raster
from shiftseg.image.resizing import resized
from shiftseg.image.wild_pixels import tamed
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.graph import Cost, RegionGraph, Sums
from shiftseg.merging.leaves import basins, even_patches
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.regions.pieces import pieces_of_both
from shiftseg.rules.scene_cues import CUE_COUNT, scene_cues
from shiftseg.rules.scene_network import BOUNDARY, OBJECT, STRIDE, blank_network, by_pixel
from shiftseg.rules.scene_sums import SceneSums

SCENE_LEVEL = 0.45  # of the default cut
UNZOOMED = 1.0, 1.0
# The odds of a block's four pixels differ a little. Without this blur, each dip would be a basin.
_SMOOTHING = 0.6
_SURE = 2.0  # Beyond these log-odds, a pixel is surely on an object, or surely not.
_LEVELS_PER_UNIT = 30.0  # A clear edge is about 1 high in a `Projection`, and this in 8 bits.


@dataclass(frozen=True)
class SceneModel:
    """Two networks: one finds boundaries and objects, the other prices a merge from their sums."""

    pixels: PixelNetwork
    pairs: PairNetwork
    leanings: Floats
    """Three weights, by which `scene_cues` corrects the costs of objects on a background."""
    object_size: Floats
    """One number: the width of the objects that it was fitted to, or 0 for objects of any size."""
    adapts: bool = True
    """False for file format 2, whose models saw images at their own size, with outliers kept."""

    @classmethod
    def blank(cls) -> "SceneModel":
        numbers = np.zeros(3, np.float32), np.zeros(1, np.float32)
        return cls(blank_network(), PairNetwork.blank(CUE_COUNT), *numbers)

    def sums(self, planes: Planes, valid: Valid, zoom: tuple[float, float] = UNZOOMED) -> SceneSums:
        """Run the pixel network on an image in the planes of its `Projection`.

        With `zoom`, the network sees it so many times as high and as wide.
        """
        seen, there = planes, valid
        if zoom != UNZOOMED:
            shape = tuple(np.ceil(np.multiply(valid.shape, zoom)).astype(int))
            both = resized(np.concatenate([planes, valid[None]]), zoom, shape)
            there = both[-1] > 0.25
            seen = both[:-1] * (there / np.maximum(both[-1], np.float32(0.25)))
        outputs = self.pixels.apply(seen, there)
        boundary, objects = (by_pixel(outputs, each, there.shape) for each in (BOUNDARY, OBJECT))
        if zoom != UNZOOMED:
            back = 1 / zoom[0], 1 / zoom[1]
            boundary, objects = resized(np.array([boundary, objects]), back, valid.shape)
            blocks = outputs[:, MARGIN:-MARGIN, : -(-there.shape[1] // 2)]
            blocks = resized(blocks, back, tuple(-(-side // 2) for side in valid.shape))
            outputs = np.pad(blocks, [(0, 0), (MARGIN, MARGIN), (0, 0)])
        return SceneSums(planes, boundary, objects, outputs)

    def measure(
        self, planes: Planes, valid: Valid, zoom: tuple[float, float] = UNZOOMED
    ) -> tuple[Labels, SceneSums]:
        """The leaves and the sums of an image, for the same arguments as `sums`."""
        sums = self.sums(planes, valid, zoom)
        if self.adapts and min(zoom) > 1:
            # At the image's own size, a tiny object is all boundary and has no basin of its own. So
            # the odds of an object count as one more colour.
            planes = np.concatenate([planes, 2 * sums.objects[None].clip(-_SURE, _SURE)])
        return basins(blur(sums.boundary[None], valid, _SMOOTHING)[0], planes, valid), sums

    def cost(self, graph: RegionGraph) -> Cost:
        return partial(scene_cues(graph, self.leanings).price, self.pairs)


@dataclass(frozen=True)
class SceneRule:
    """A `Rule` whose leaves are the basins of the network's odds of a boundary."""

    model: SceneModel
    projection: Projection
    zoom: tuple[float, float] = UNZOOMED
    """Factors for height and width, which enlarge tiny objects and make oblong pixels square."""
    halo: Halo = Halo(2 * STRIDE, STRIDE)  # noqa: RUF009

    def plain(self) -> Projection:
        return self.projection.times(_LEVELS_PER_UNIT)

    def planes(self, raster: Raster) -> Planes:
        """What the networks read."""
        planes = self.projection.encode(raster)
        return tamed(planes) * raster.valid if self.model.adapts else planes

    def to_reduce(self, raster: Raster) -> Planes:
        return self.planes(raster) * np.float32(_LEVELS_PER_UNIT)

    def reduced(self, planes: Planes, valid: Valid) -> tuple[Raster, "SceneRule"]:
        # Reducing makes blurred edges steeper, and noise weaker.
        projection = self.projection.times(_LEVELS_PER_UNIT / overall_contrast(planes, valid))
        return Raster(self.plain().pixels_of(planes), valid), replace(self, projection=projection)

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        leaves, sums = self.model.measure(self.planes(modes._raster), modes.mask, self.zoom)
        return split_by_filter(leaves, modes), sums

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        return self.model.cost(graph)


def split_by_filter(leaves: Labels, modes: Modes) -> Labels:
    """Split the leaves along the filter's edges, if a filter was asked for."""
    if not modes.plan.filter_row:
        return leaves
    return pieces_of_both(leaves, even_patches(modes.planes, modes.mask, modes.plan))
