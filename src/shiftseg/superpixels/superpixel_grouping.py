"""The grouping `superpixels`: compact regions of even size, which stop at the rule's boundaries."""

import math

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid, logistic
from shiftseg.filters.modes import Modes
from shiftseg.grouping.regions import Regions
from shiftseg.hierarchies.building import rule_of
from shiftseg.image.blur import blur
from shiftseg.image.raster import Raster
from shiftseg.lattice.edges import Edges
from shiftseg.lattice.windows import Grid, Shape, Tile, corner_of, within
from shiftseg.merging.reduction import Reduction
from shiftseg.methods import GROUPINGS
from shiftseg.networks.layers import MARGIN
from shiftseg.plan import Plan
from shiftseg.regions.min_size import with_min_size
from shiftseg.regions.pieces import pieces
from shiftseg.regions.zones import split_by_zones, within_zones
from shiftseg.rules.photo import PhotoRule
from shiftseg.rules.photo_network import REACHES
from shiftseg.rules.scene import SceneRule
from shiftseg.runtime import threads
from shiftseg.superpixels.compact_growth import grown_compactly
from shiftseg.superpixels.seed_lattice import SeedLattice

COMPACTNESS = GROUPINGS["superpixels"].defaults["compactness"]
TILE_SIZE, BLOCK_SIZE = 768, 128
"""A larger image is grown in tiles even in memory, where the work stays in the cache."""
_HALO_CELLS = 3  # A region depends on the pixels up to about this many cells away.
_SMALLEST_REDUCED = 100  # A photo is not reduced if its superpixels would have fewer pixels.
_FRAGMENT = 1 / 16  # of a superpixel's size
# These factors bring each kind of plane to the scale of `grown_compactly`.
_LIGHTNESS_GAIN, _CHROMA_GAIN, _LEVEL_GAIN, _SCENE_GAIN = 0.05, 0.1, 0.02, 0.4
_SMOOTHING = 0.6  # the sigma of a blur, in pixels
_SHARPNESS = 1.5  # a factor on the network's log-odds
_EVEN_CHANCE = 0.04  # the chance of a boundary at every pixel of an image that has no network
_WITHOUT_NETWORK = 0.3  # a factor on the compactness of such an image


def superpixels(modes: Modes) -> Regions:
    """Grow a region from each cell of a lattice on `plan.bounds`, or else on the whole raster."""
    raster, plan = modes._raster, modes.plan
    if not modes.mask.any():
        labels, may_be_torn = np.zeros(raster.shape, np.int32), False
    elif reduction := _reduction(plan, raster):
        labels, may_be_torn = _grown_reduced(modes, reduction), True
    else:
        labels, may_be_torn = _grown_in_tiles(modes)
    labels = pieces(labels) if raster.zones is None else split_by_zones(labels, raster.zones)
    if not may_be_torn and plan.min_size <= 1:
        return Regions(labels, None)
    edges = within_zones(Edges.of(_colours(modes), modes.mask, 1), raster.zones)
    return Regions(with_min_size(labels, edges, fragment_size(plan) * may_be_torn), edges)


def by_seed(modes: Modes) -> Regions:
    """Label a tile's pixels by seed, or -1 if none reaches. All tiles number the seeds alike."""
    labels = _grown_in_tiles(modes)[0] if modes.mask.any() else np.zeros(modes.mask.shape, np.int32)
    return Regions(labels, Edges.of(_colours(modes), modes.mask, 1))


def halo(plan: Plan) -> int:
    """How many pixels around a tile are needed for its superpixels to match the whole image's."""
    side: float = (_size(plan) * math.prod(plan.steps)) ** (1 / len(plan.steps))
    return math.ceil(_HALO_CELLS * side) + (24 if len(plan.steps) == 2 else 2)


def fragment_size(plan: Plan) -> int:
    """Smaller pieces join a neighbour. They were torn off, for instance where tiles disagree."""
    return round(_FRAGMENT * _size(plan))


def _size(plan: Plan) -> float:
    return max(plan.superpixel_size or 1, 1)


def _reduction(plan: Plan, raster: Raster) -> Reduction | None:
    reduction = Reduction.planned(plan) if raster.zones is None else None
    if reduction and 1 < reduction.area <= _size(plan) / _SMALLEST_REDUCED:
        return reduction
    return None


def _grown_reduced(modes: Modes, reduction: Reduction) -> Labels:
    """A large photo is grown at the size that its network knows."""
    plan, origin = modes.plan, modes._raster.origin or (0, 0)
    seen = _seen(modes._raster, plan)
    small, valid = reduction.means(reduction.sums(seen, modes.mask, origin))
    colours = small
    if plan.filter_row:
        colours = reduction.means(reduction.sums(modes.planes, modes.mask, origin))[0]
    bounds = Tile.whole(valid.shape).core
    lattice = SeedLattice.of(bounds, _size(plan) / reduction.area, plan.steps)
    labels = _grown(small, colours, _islands(valid), lattice, (0, 0), plan)
    return reduction.refine(seen, modes.mask, small, labels, origin)


def _grown_in_tiles(modes: Modes) -> tuple[Labels, bool]:
    """The labels, and whether seams or the edges of the data may have torn pieces off them."""
    raster, plan = modes._raster, modes.plan
    origin = raster.origin or (0,) * len(raster.shape)
    bounds = plan.bounds or Tile.whole(tuple(np.add(origin, raster.shape).tolist())).core
    lattice, reach = SeedLattice.of(bounds, _size(plan), plan.steps), halo(plan)
    side = max(TILE_SIZE if len(origin) == 2 else BLOCK_SIZE, 8 * reach)
    tiles, labels = Grid.regular(raster.shape, side).tiles, np.empty(raster.shape, np.int32)
    filtered = modes.planes if plan.filter_row else None

    def grow(tile: Tile) -> None:
        part = raster.part(window := tile.around(reach))
        zones = _islands(part.valid if part.zones is None else part.zones * part.valid)
        seen = _seen(part, plan)
        colours = seen if filtered is None else filtered[:, *window]
        corner = tuple(np.add(origin, corner_of(window)).tolist())
        grown = _grown(seen, colours, zones, lattice, corner, plan)
        labels[tile.core] = grown[within(tile.core, window)]

    threads.run_all(grow, tiles)
    return labels, len(tiles) > 1 or raster.zones is not None or not raster.valid.all()


def _islands(zones: Array) -> Labels:
    """Number the connected parts, since a sample of the pixels may miss a gap between two."""
    return np.ones(zones.shape, np.int32) if zones.dtype == bool and zones.all() else pieces(zones)


def _seen(raster: Raster, plan: Plan) -> Planes:
    """The planes that the rule's network reads."""
    rule = rule_of(plan)
    assert isinstance(rule, PhotoRule | SceneRule)
    return rule.view.encode(raster) if isinstance(rule, PhotoRule) else rule.planes(raster)


def _colours(modes: Modes) -> Planes:
    return modes.planes if modes.plan.filter_row else _seen(modes._raster, modes.plan)


def _grown(
    seen: Planes, colours: Planes, zones: Labels, lattice: SeedLattice, origin: Shape, plan: Plan
) -> Labels:
    valid, planes = zones != 0, np.empty((len(colours) + 1, *zones.shape), np.float32)
    for plane, colour, gain in zip(planes, colours, _gains(plan, len(colours)), strict=False):
        np.multiply(colour, np.float32(gain), out=plane)
    chances = _chances(seen, valid, origin, plan)
    planes[-1] = _EVEN_CHANCE if chances is None else chances
    planes = blur(planes, valid, _SMOOTHING, plan.steps)
    compactness = (plan.compactness or 0) / COMPACTNESS
    if chances is None:  # Colours alone must then hold a region back.
        compactness *= _WITHOUT_NETWORK
    return grown_compactly(planes, zones, lattice, origin, plan.steps, compactness)


def _gains(plan: Plan, count: int) -> list[float]:
    """The factor for each plane of the filter, or else of the rule, for `grown_compactly`."""
    rule = rule_of(plan)
    if not plan.filter_row and isinstance(rule, SceneRule):
        return [_SCENE_GAIN] * count
    encoding = rule.view if isinstance(rule, PhotoRule) and not plan.filter_row else plan.encoding
    if encoding.color_space in ("lab", "luv"):
        return [_LIGHTNESS_GAIN, _CHROMA_GAIN, _CHROMA_GAIN]
    return [_LEVEL_GAIN] * count


def _chances(seen: Planes, valid: Valid, origin: Shape, plan: Plan) -> Floats | None:
    """The chance that each pixel lies on a boundary, if there is a network for the image."""
    rule = rule_of(plan)
    assert isinstance(rule, PhotoRule | SceneRule)
    if valid.ndim == 3 or not rule.model:
        return None
    # The network pools blocks of pixels, which must be the same in every tile.
    before = [(start % rule.halo.multiple, 0) for start in origin]
    if any(count for count, _ in before):
        seen, valid = np.pad(seen, [(0, 0), *before]), np.pad(valid, before)
    if isinstance(rule, SceneRule):
        chances = logistic(_SHARPNESS * rule.model.sums(seen, valid, rule.zoom).boundary)
    else:
        outputs = rule.model.sums(seen, valid).outputs[:, MARGIN:-MARGIN]
        chances = logistic(_SHARPNESS * np.maximum(outputs[0], outputs[len(REACHES)]))
        chances = chances.repeat(2, axis=1).repeat(2, axis=0)
    return chances[before[0][0] : valid.shape[0], before[1][0] : valid.shape[1]]
