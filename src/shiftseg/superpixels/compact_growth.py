"""Grow compact regions from a lattice of seeds, always by the pixel that costs least.

A pixel costs its distance from the region's centre, its difference from the region's colour, and
the edges on the way to it. The first two are as in SNIC (Achanta and Süsstrunk, 2017). Growing on a
sample of the pixels first moves each seed to a typical pixel of its region.
"""

import math
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes, Valid
from shiftseg.lattice.neighbours import as_volume
from shiftseg.lattice.windows import Shape
from shiftseg.runtime.compiling import inline, kernel
from shiftseg.superpixels.seed_lattice import SeedLattice

# In cells at least this wide, regions grow on every second pixel. `_filled_in` labels the rest.
_HALVED_FROM = 12
_TRIALS = 2  # how often regions are grown on a coarse sample, to place the seeds
_SAMPLES_PER_SIDE = 4.5  # In that sample, a cell is at least this many pixels wide.
# Costs are queued as the whole numbers _COSTS_PER_ROOT × √cost, which stay below _COSTS.
_COSTS, _COSTS_PER_ROOT = 4096, np.float32(64)
_NEAR, _FAR = np.float32(1.2), np.float32(0.8)  # the weights of distance² and distance⁴, in cells
# A step costs the chance of a boundary × (_CREST + _STEP × the change of colour).
_CREST, _STEP = np.float32(1.0), np.float32(5.0)
_MOST_UNLIKE = np.float32(4)  # Colours differ by at most this, or contrast would decide the sizes.
# In the choice of a seed, the weights of distance² from the centre and of the chance of a boundary.
_CENTRAL, _OFF_EDGES = np.float32(4.5), np.float32(2.0)
_MEMORY = 0.05  # The means of the last trial count as this share of a region.
_GOLDEN = (math.sqrt(5) - 1) / 2
_POSITION = 3  # A region's row of `means` holds (z, y, x), then the colours, then a pixel count.
_PIXEL, _NEXT = range(2)  # the columns of the queue
_ZERO = np.float32(0)
_STEPS = np.array([(-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)])
_LOWEST_BIT = np.array([(bits & -bits).bit_length() - 1 for bits in range(64)])

_Factors = tuple[np.float32, ...]  # A kernel keeps a tuple in registers, unlike an array.


class _Sample:
    """The pixels of a volume whose coordinates in the whole image are multiples of the strides."""

    def __init__(
        self, planes: Planes, zones: Labels, origin: Array, strides: Array, units: Array
    ) -> None:
        """`units` is the length in cells of a step of one pixel along each axis."""
        self.firsts, self.strides, self._units = -origin % strides, strides, units * strides
        self.window = tuple(map(slice, self.firsts, zones.shape, strides))
        self.zones = zones[self.window].copy()
        self._pixels = np.stack(list(planes[:, *self.window]), axis=-1)
        """(Z, H, W, C + 1): the colours, and then the chance of a boundary."""

    def centred(self, regions: Labels, count: int) -> tuple[Indices, Array]:
        """Each region's most typical pixel, and its mean position and colours."""
        # In float32, rounding would depend on where the window starts, and tiles would disagree.
        means = np.zeros((count, _POSITION + self._pixels.shape[-1]))
        _average(self._pixels, regions, means)
        seeds, least = np.zeros(count, np.int32), np.full(count, np.inf, np.float32)
        _find_typical(self._pixels, regions, means, _as_tuple(self._units), seeds, least)
        return seeds, means

    def grown(self, seeds: Indices, means: Array, cell_size: float, compactness: float) -> Labels:
        """Each pixel's seed, numbered from 1, or 0 if none reaches it. `cell_size` is in pixels."""
        means[:, -1] = _MEMORY * cell_size / self.strides.prod()
        regions, paths = np.zeros(self.zones.size, np.int32), np.zeros(self.zones.size, np.float32)
        offers = (self.zones.ravel() != 0) * np.uint16(_COSTS)
        queue = np.empty((_COSTS + len(seeds) + 3 * regions.size, 2), np.uint32)
        state = regions, paths, offers, queue, np.arange(_COSTS, dtype=np.uint32)
        weights = np.array([compactness, 1]) / max(compactness, 1)
        factors = self._units, np.exp(-self._units), self.strides * _CREST, weights
        flat = self._pixels.reshape(regions.size, self._pixels.shape[-1])
        _grow(flat, self.zones, seeds, means, tuple(map(_as_tuple, factors)), state)
        return regions.reshape(self.zones.shape)


def grown_compactly(
    planes: Planes,
    zones: Labels,
    lattice: SeedLattice,
    origin: Shape,
    steps: tuple[float, ...],
    compactness: float,
) -> Labels:
    """Label each pixel with its seed's cell + 1: -1 where no seed reaches, and 0 without data.

    `planes` are the colours, scaled so that a clear edge is about 0.6, and last the chance of a
    boundary. Regions stay within one value of `zones`, which is 0 where there is no data. Along its
    edges a region may come in pieces. A `compactness` of 1 is the usual balance.
    """
    shape, lengths = zones.shape, lattice.spacing * steps
    # The unit of distance is a cell's side. If slices are thick, it is the side within a slice.
    side = max(lengths.prod() ** (1 / len(shape)), np.sort(lengths)[-2])
    # From here on, a plane is a volume of one slice.
    units = np.array((0, *np.divide(steps, side))[-3:])
    spacing, corner = np.array((1, *lattice.spacing)[-3:]), np.array((0, *origin)[-3:])
    zones = as_volume(zones)
    planes = planes.reshape(-1, *zones.shape)
    fine = _Sample(planes, zones, corner, 1 + (spacing >= _HALVED_FROM), units)
    factors = np.maximum(spacing / fine.strides // _SAMPLES_PER_SIDE, 1).astype(np.intp)
    coarse = _Sample(planes, zones, corner, fine.strides * factors, units)

    lines = list(map(np.arange, corner + coarse.firsts, corner + zones.shape, coarse.strides))
    lines = lines[-len(shape) :]
    cells, regions = _seeded_cells(lattice.cells_at(lines), lattice.holds(lines), coarse.zones != 0)
    for _ in range(_TRIALS):
        regions = coarse.grown(*coarse.centred(regions, len(cells)), spacing.prod(), compactness)
    seeds, means = coarse.centred(regions, len(cells))

    # The seeds and means are carried over to the fine sample, where the final regions grow.
    shift = (coarse.firsts - fine.firsts) // fine.strides
    means[:, :_POSITION] = means[:, :_POSITION] * factors + shift
    places = np.transpose(np.unravel_index(seeds, coarse.zones.shape)) * factors + shift
    seeds = np.ravel_multi_index(tuple(places.T), fine.zones.shape).astype(np.int32)
    regions = fine.grown(seeds, means, spacing.prod(), compactness)
    found = np.insert(cells + 1, 0, -1).astype(np.int32).take(regions)
    return _filled_in(found, fine, planes, zones).reshape(shape)


def _filled_in(found: Labels, sample: _Sample, planes: Planes, zones: Labels) -> Labels:
    """From labels at every second pixel to labels at all, along one axis after another."""
    labels = np.full(zones.shape, -1, np.int32)
    labels[sample.window] = found
    firsts, strides = sample.firsts.copy(), sample.strides.copy()
    for axis in np.flatnonzero(strides == 2).tolist():
        firsts[axis] = 1 - firsts[axis]
        _join_a_side(planes.reshape(len(planes), -1), zones, firsts, strides, axis, labels.ravel())
        firsts[axis], strides[axis] = 0, 1
    labels *= zones != 0
    return labels


def _seeded_cells(cells: Array, inside: Valid, valid: Valid) -> tuple[Array, Labels]:
    """The cells that get a seed, and for each pixel its cell's number among them, from 1, or 0.

    A cell's chance of a seed is the share of its pixels `inside` the lattice that have data. In
    place of random numbers, multiples of the golden ratio spread the seeds evenly.
    """
    lowest = cells.min(initial=np.iinfo(np.int32).max)
    flat = cells.ravel() - lowest
    sizes, with_data = np.bincount(flat, inside.ravel()), np.bincount(flat, valid.ravel())
    chosen = with_data > sizes * ((np.arange(len(sizes)) + lowest) * _GOLDEN % 1)
    places = (np.cumsum(chosen) * chosen).astype(np.int32)
    return np.flatnonzero(chosen) + lowest, places.take(flat).reshape(valid.shape) * valid


def _as_tuple(values: Array) -> _Factors:
    return tuple(values.astype(np.float32))


@kernel
def _average(pixels: Floats, regions: Labels, means: Array) -> None:
    """Fill in each region's row of `means`, which starts as zeros."""
    for z, y, x in np.ndindex(regions.shape):
        row = regions[z, y, x] - 1
        if row >= 0:
            means[row, -1] += 1
            for axis, place in enumerate((z, y, x)):
                means[row, axis] += (place - means[row, axis]) / means[row, -1]
            for band in range(pixels.shape[3] - 1):
                change = pixels[z, y, x, band] - means[row, _POSITION + band]
                means[row, _POSITION + band] += change / means[row, -1]


@inline
def _distance_squared(
    means: Array, row: Any, z: int, y: int, x: int, units: _Factors
) -> np.float32:
    dz = np.float32(z - means[row, 0]) * units[0]
    dy = np.float32(y - means[row, 1]) * units[1]
    dx = np.float32(x - means[row, 2]) * units[2]
    return np.float32(dz * dz + dy * dy + dx * dx)


@kernel
def _find_typical(
    pixels: Floats, regions: Labels, means: Array, units: _Factors, seeds: Indices, least: Floats
) -> None:
    for pixel, (z, y, x) in enumerate(np.ndindex(regions.shape)):
        row, unlike = regions[z, y, x] - 1, _ZERO
        if row >= 0:
            for band in range(pixels.shape[3] - 1):
                unlike += (pixels[z, y, x, band] - means[row, _POSITION + band]) ** 2
            cost = min(np.sqrt(unlike), _MOST_UNLIKE) + _OFF_EDGES * pixels[z, y, x, -1]
            cost += _CENTRAL * _distance_squared(means, row, z, y, x, units)
            if cost < least[row]:
                least[row], seeds[row] = cost, pixel


@inline
def _crossing(crest: np.float32, squared_step: np.float32, chances: np.float32) -> np.float32:
    """The cost of a step between two pixels whose chances of a boundary add up to `chances`."""
    height = min(np.sqrt(squared_step), _MOST_UNLIKE)
    return np.float32(np.float32(0.5) * chances * (crest + _STEP * height))


@kernel
def _join_a_side(
    planes: Floats, volume: Labels, firsts: Array, strides: Array, axis: int, labels: Labels
) -> None:
    """Give pixels the label of whichever of their two neighbours on `axis` is cheaper to reach.

    The pixels are those from `firsts` on, `strides` apart. `volume` holds the zones.
    """
    (depth, height, width), zones = volume.shape, volume.ravel()
    stride = (height * width, width, 1)[axis]
    for z in range(firsts[0], depth, strides[0]):
        for y in range(firsts[1], height, strides[1]):
            for x in range(firsts[2], width, strides[2]):
                pixel = (z * height + y) * width + x
                place = z if axis == 0 else y if axis == 1 else x
                before = pixel - stride * (place > 0)
                after = pixel + stride * (place + 1 < volume.shape[axis])
                if labels[before] == labels[after] and zones[before] == zones[pixel]:
                    labels[pixel] = labels[before]
                    continue
                least = np.float32(np.inf)
                for other in (before, after):
                    step = _ZERO
                    for band in range(len(planes) - 1):
                        step += (planes[band, other] - planes[band, pixel]) ** 2
                    cost = _crossing(_CREST, step, planes[-1, other] + planes[-1, pixel])
                    if cost < least and labels[other] > 0 and zones[other] == zones[pixel]:
                        least, labels[pixel] = cost, labels[other]


@kernel
def _grow(
    pixels: Floats,
    volume: Labels,
    seeds: Indices,
    means: Array,
    factors: tuple[_Factors, ...],
    state: tuple[Array, ...],
) -> None:
    """Let regions make offers for their free neighbours, and grant the cheapest offer first.

    For each pixel, `offers` holds the cost of the best offer, or 0 once the pixel is taken, and
    `regions` holds the region that made it. `paths` holds the cost of the edges on the way there.
    The queue has a linked list for each cost. Row `cost` heads it, and row `tails[cost]` ends it.

    For a step along each axis, `units` is its length in cells, `fading` the share of a path's cost
    that it keeps, and `crests` its `_CREST`. `weights` are those of distance and of appearance.
    """
    units, fading, crests, weights = factors
    regions, paths, offers, queue, tails = state
    (depth, height, width), zones, bands = volume.shape, volume.ravel(), pixels.shape[1] - 1
    free = np.uint32(_COSTS)
    for region in range(len(seeds)):
        regions[seeds[region]], offers[seeds[region]] = region + 1, 1
        queue[free, _PIXEL], queue[tails[1], _NEXT], tails[1] = seeds[region], free, free
        free += np.uint32(1)
    for reached in range(1, _COSTS):
        entry = np.uint32(reached)
        while entry != tails[reached]:
            entry = queue[entry, _NEXT]
            pixel = queue[entry, _PIXEL]
            if not offers[pixel]:
                continue
            offers[pixel], region = 0, regions[pixel]
            row, line = np.uint32(region - 1), np.uint32(pixel // np.uint32(width))
            z = np.int64(line // np.uint32(height))
            y, x = line - z * height, pixel - line * width

            means[row, _POSITION + bands] += 1
            share = 1 / means[row, _POSITION + bands]
            for axis, place in enumerate((z, y, x)):
                means[row, axis] += share * (place - means[row, axis])
            for band in range(bands):
                change = pixels[pixel, band] - means[row, _POSITION + band]
                means[row, _POSITION + band] += share * change

            # A bit for each neighbour that is free, and whose best offer is not this region's.
            asked = 0
            for bit, (is_there, stride) in enumerate((
                (z > 0, -height * width), (z + 1 < depth, height * width),
                (y > 0, -width), (y + 1 < height, width), (x > 0, -1), (x + 1 < width, 1),
            )):  # fmt: skip
                other = np.uint32(pixel + stride * is_there)
                is_open = (offers[other] > reached) & (zones[other] == zones[pixel])
                asked |= (is_open & (regions[other] != region)) << bit
            while asked:
                bit, asked = _LOWEST_BIT[asked], asked & (asked - 1)
                k, j, i = z + _STEPS[bit, 0], y + _STEPS[bit, 1], x + _STEPS[bit, 2]
                other, unlike, step = np.uint32((k * height + j) * width + i), _ZERO, _ZERO
                for band in range(bands):
                    unlike += np.float32(pixels[other, band] - means[row, _POSITION + band]) ** 2
                    step += (pixels[other, band] - pixels[pixel, band]) ** 2
                chances = pixels[pixel, bands] + pixels[other, bands]
                path = paths[pixel] * fading[bit >> 1] + _crossing(crests[bit >> 1], step, chances)
                away = _distance_squared(means, row, k, j, i, units)
                cost = weights[0] * away * (_NEAR + _FAR * away)
                cost += weights[1] * (path + min(np.sqrt(unlike), _MOST_UNLIKE))
                rounded = min(_COSTS_PER_ROOT * np.sqrt(cost), np.float32(_COSTS - 1))
                offer = np.uint32(max(reached, int(rounded)))
                if offer < offers[other]:
                    offers[other], regions[other], paths[other] = offer, region, path
                    queue[free, _PIXEL], queue[tails[offer], _NEXT] = other, free
                    tails[offer] = free
                    free += np.uint32(1)
