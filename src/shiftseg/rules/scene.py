"""The rule for scenes: fields, cells, membranes and grains, in any number of bands."""

from dataclasses import dataclass
from functools import partial

from shiftseg.arrays import Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.image.blur import blur
from shiftseg.image.projection import Projection
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.graph import Cost, RegionGraph, Sums
from shiftseg.merging.leaves import basins, even_patches
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.regions.pieces import pieces_of_both
from shiftseg.rules.scene_cues import CUE_COUNT, SceneCues
from shiftseg.rules.scene_network import BOUNDARY, OBJECT, STRIDE, blank_network, by_pixel
from shiftseg.rules.scene_sums import SceneSums

SCENE_LEVEL = 0.45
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

    def sums(self, planes: Planes, valid: Valid) -> SceneSums:
        """Run the pixel network on an image in the planes of its `Projection`."""
        outputs = self.pixels.apply(planes, valid)
        boundary, objects = (by_pixel(outputs, each, valid.shape) for each in (BOUNDARY, OBJECT))
        return SceneSums(planes, boundary, objects, outputs)

    def measure(self, planes: Planes, valid: Valid) -> tuple[Labels, SceneSums]:
        """The leaves and the sums of such an image."""
        sums = self.sums(planes, valid)
        return basins(blur(sums.boundary[None], valid, _SMOOTHING)[0], planes, valid), sums

    def cost(self, graph: RegionGraph) -> Cost:
        cues = SceneCues(graph)
        return partial(self.pairs.price, cues, lean=cues.leanings)


@dataclass(frozen=True)
class SceneRule:
    """A `Rule` whose leaves are the basins of the network's odds of a boundary."""

    model: SceneModel
    projection: Projection
    halo: Halo = Halo(2 * STRIDE, STRIDE)  # noqa: RUF009

    def plain(self) -> Projection:
        return self.projection.times(_LEVELS_PER_UNIT)

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, Sums]:
        leaves, sums = self.model.measure(self.projection.encode(modes.raster), modes.mask)
        return split_by_filter(leaves, modes), sums

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        return self.model.cost(graph)


def split_by_filter(leaves: Labels, modes: Modes) -> Labels:
    """Split the leaves along the filter's edges, if a filter was asked for."""
    if not modes.plan.filter_row:
        return leaves
    return pieces_of_both(leaves, even_patches(modes.planes, modes.mask, modes.plan))
