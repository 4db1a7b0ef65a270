"""The scene rule in a volume. Its network sees slices from above and from one side.

A small network in 3-D joins the two views, and the leaves are basins of its odds of a boundary.
A third network prices a merge from those odds, and from the regions' shapes.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shiftseg.arrays import Floats, Labels, Planes, Valid
from shiftseg.filters.modes import Modes
from shiftseg.image.blur import blur
from shiftseg.lattice.sheets import Sheet
from shiftseg.lattice.windows import Halo, Shape
from shiftseg.merging.graph import Cost, RegionGraph
from shiftseg.merging.leaves import basins
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.rules.models import bundled_layers
from shiftseg.rules.scene import SceneRule, split_by_filter
from shiftseg.rules.volume_cues import VolumeSums, volume_cues
from shiftseg.rules.volume_network import BESIDE, THIN, odds_in_depth
from shiftseg.runtime.threads import run_all

_MOST_STRETCH = 3  # A side view is stretched at most so many times, since more adds nothing.
_THICKEST = 10.0  # in pixels; the networks know no thicker slices
_SMOOTHING = 0.6  # Without this blur, each small dip in a block's odds would be a basin.
_CAUTION = 2.5  # This is added to the log-odds, since one doubtful voxel would join two basins.
_COLOUR_WEIGHT = 0.3  # Colour tells a voxel's side of a boundary less surely than a pixel's.


@dataclass(frozen=True)
class VolumeRule(SceneRule):
    halo: Halo = Halo(16, 16)  # noqa: RUF009
    steps: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The distance between voxels along each axis, in units of the smallest."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(min(step, _THICKEST) for step in self.steps))

    def look(self, planes: Planes, valid: Valid) -> list[Floats]:
        """The five maps that `volume_network.inputs` takes as `seen`.

        There are two views, since a boundary that is parallel to one shows only in the other.
        """
        normal = int(np.argmax(self.steps))
        top, side = (self._odds(planes, valid, axis % 3) for axis in (normal, normal + 1))
        return [planes[0], *top, *side]

    def measure(self, modes: Modes, origin: Shape = (0, 0)) -> tuple[Labels, VolumeSums]:
        planes, valid, normal = self.planes(modes._raster), modes.mask, int(np.argmax(self.steps))
        odds = odds_in_depth(self.look(planes, valid), valid, self.steps, normal)
        height = blur(odds[None, BESIDE], valid, _SMOOTHING, self.steps)[0] + _CAUTION
        # An object may begin and end between two thick slices, so no leaf reaches across those.
        not_along = normal if max(self.steps) > THIN else None
        leaves = basins(height, planes * _COLOUR_WEIGHT, valid, not_along)
        return split_by_filter(leaves, modes), VolumeSums(planes[0], odds, self.steps, normal)

    def cost(self, graph: RegionGraph, shape: Shape | None) -> Cost:
        return partial(volume_cues(graph, self.steps).price, PairNetwork(bundled_layers("volumes")))

    def _odds(self, planes: Planes, valid: Valid, normal: int) -> Floats:
        """The log-odds of a boundary and of an object, as seen in the slices across one axis."""
        sides = np.delete(self.steps, normal)
        stretch = tuple(np.rint(sides / sides.min()).clip(max=_MOST_STRETCH).astype(int).tolist())
        # Of thin slices, every second one is enough. Stretched slices take longer, so even fewer
        # of those are looked at.
        stride = 1 if self.steps[normal] > THIN else 2 * max(stretch)
        if stride > 1:  # Averaging across slices halves the noise, and blurs none of them.
            planes = _averaged(planes, valid, normal, stride)
        stack, kept = np.moveaxis(planes, normal + 1, 1), np.moveaxis(valid, normal, 0)[::stride]
        odds = np.empty((2, valid.shape[normal], *kept.shape[1:]), np.float32)
        seen = odds[:, ::stride]

        def look_at(sheet: Sheet) -> None:
            there = sheet.laid_out(kept)
            values = sheet.laid_out(stack) * there
            for axis in np.flatnonzero(np.array(stretch) > 1).tolist():
                # Stretching repeats lines, which would look like stairs if left unsmoothed.
                values = _averaged(values, there, axis, 1) * there
            sums = self.model.sums(np.ascontiguousarray(values), there, self.zoom)
            sheet.put_back(np.array([sums.boundary, sums.objects]), seen)

        run_all(look_at, Sheet.for_stack(kept.shape, stretch))
        for first in range(1, stride):  # Interpolate the slices that were skipped.
            between, share = odds[:, first::stride], first / stride
            between[:, : len(kept) - 1] = (1 - share) * seen[:, :-1] + share * seen[:, 1:]
            between[:, len(kept) - 1 :] = seen[:, -1:]
        return np.moveaxis(odds, 1, normal + 1)


def _averaged(values: Floats, valid: Valid, axis: int, stride: int) -> Floats:
    """Every `stride`-th slice of (C, ...) values, averaged with the two beside it."""
    weights = valid[None].astype(np.float32)
    both = np.concatenate([values * weights, weights]).swapaxes(0, axis + 1)
    sums = 2 * both[::stride]
    before, after = both[stride - 1 : -1 : stride], both[1::stride]
    sums[1:] += before
    sums[: len(after)] += after
    sums = sums.swapaxes(0, axis + 1)
    return np.asarray(sums[:-1] / np.maximum(sums[-1], 1))
