"""The rule for scenes: fields, cells, membranes and grains, in any number of bands."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shiftseg.arrays import Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.image.blur import blur
from shiftseg.image.projection import Projection
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.graph import Cost, RegionGraph
from shiftseg.merging.leaves import basins, even_patches
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.regions.pieces import pieces
from shiftseg.rules.scene_cues import CUE_COUNT, SceneCues
from shiftseg.rules.scene_network import BOUNDARY, OBJECT, STRIDE, blank_network, by_pixel
from shiftseg.rules.scene_sums import SceneSums

SCENE_LEVEL = 0.5
_SMOOTHING = 0.6  # The four pixels of a block differ a little, and each dip would be a basin.
_LEVELS_PER_UNIT = 30.0  # A clear edge of an 8-bit picture is about so many levels high.


@dataclass(frozen=True)
class SceneModel:
    """Two networks: one finds boundaries and objects, the other prices a merge from their sums."""

    pixels: PixelNetwork
    pairs: PairNetwork

    @classmethod
    def blank(cls) -> "SceneModel":
        return cls(blank_network(), PairNetwork.blank(CUE_COUNT))

    def measure(self, planes: Planes, valid: Valid) -> tuple[Labels, SceneSums]:
        """The leaves and the sums of an image in the planes of its `Projection`."""
        outputs = self.pixels.apply(planes, valid)
        boundary, objects = (by_pixel(outputs, each, valid.shape) for each in (BOUNDARY, OBJECT))
        leaves = basins(blur(boundary[None], valid, _SMOOTHING)[0], planes, valid)
        return leaves, SceneSums(planes, boundary, objects, outputs)


@dataclass(frozen=True)
class SceneRule:
    """A `Rule` whose leaves are the basins of the network's odds of a boundary."""

    model: SceneModel
    projection: Projection
    halo: Halo = Halo(3 * STRIDE, STRIDE)  # noqa: RUF009

    def plain(self) -> Projection:
        return self.projection.times(_LEVELS_PER_UNIT)

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, SceneSums]:
        leaves, sums = self.model.measure(self.projection.encode(modes.raster), modes.mask)
        if modes.plan.filter_row:  # The filter's edges split the basins.
            patches = even_patches(modes.planes, modes.mask, modes.plan)
            leaves = pieces(leaves * np.int64(patches.max() + 1) + patches)
        return leaves, sums

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        return partial(self.model.pairs.price, SceneCues(graph))
