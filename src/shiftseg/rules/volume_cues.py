"""What is summed over a volume's regions and boundaries, and the cues that are made of it.

Cracks within a slice and cracks between slices are summed apart, since thick slices say much less
about the second kind.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, logistic
from shiftseg.lattice.cracks import Cracks
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph, Totals
from shiftseg.regions.sums import region_sums
from shiftseg.rules.arithmetic import chance, log
from shiftseg.rules.pair_cues import Cues, smaller_first
from shiftseg.rules.volume_network import ACROSS, BESIDE, ON_OBJECT
from shiftseg.runtime.compiling import kernel

# A region's columns, after SIZE and OBJECT_SIZE.
EDGINESS, BRIGHTNESS, SQUARES = range(2, 5)
# A boundary's columns: its area, and then these sums for the cracks WITHIN and BETWEEN slices.
# `_DIPS` sums the brightness, and its cue is how that differs from the regions' mean. `_LIKELY` and
# `_PLAUSIBLE` are the areas whose log-odds of a boundary are above 0 and -2.
_AREA, _DIPS, _CHANCES, _LIKELY, _PLAUSIBLE, _OBJECT_STEPS, _OBJECTS, _PER_KIND = range(8)
AREA, WITHIN, BETWEEN = 0, 1, 1 + _PER_KIND
WITHIN_CHANCES, BETWEEN_CHANCES = WITHIN + _CHANCES, BETWEEN + _CHANCES
_RIM_COLUMNS = np.array([AREA, BETWEEN + _AREA, WITHIN_CHANCES, BETWEEN_CHANCES])
# A profile's columns. `_FLATNESS` is the share of the rim that lies between slices. The cues give
# the rim relative to the pair's boundary, and the variance relative to a sum of variances.
_LOG_SIZE, _RAGGEDNESS, _OBJECT, _EDGINESS, _FLATNESS, _RIM_STRENGTH, _RIM, _VARIANCE = range(8)
_TRAITS = _MEAN = 8
# The cues of how two regions differ, and of what shape they have together.
_BRIGHTER, _CONTRAST, _OBJECT_STEP, _NECK, _RAGGED_AS_ONE, _LOG_THICKNESS, _DIFFERENCES = range(7)
CUE_COUNT = 2 * _TRAITS + 2 * _PER_KIND + _DIFFERENCES
# Limits for the logs of size and raggedness, beyond which training had no examples.
_LARGEST, _RAGGEDEST = np.float32(12), np.float32(5)
_DOUBT = 0.8  # This is taken off the log-odds of an object, or specks of noise would count.


@dataclass(frozen=True)
class VolumeSums:
    brightness: Floats
    odds: Floats
    """(3, Z, H, W): the result of `odds_in_depth`."""
    steps: tuple[float, ...]
    normal: int
    """The axis across the slices."""

    def of_regions(self, labels: Labels, count: int) -> Totals:
        chances = logistic(self.odds[ON_OBJECT] - _DOUBT), logistic(self.odds[BESIDE])
        terms = *chances, self.brightness, self.brightness**2
        width = labels.shape[-1]
        return region_sums(labels.reshape(-1, width), count, np.reshape(terms, (4, -1, width)))

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        sums = np.zeros((count, BETWEEN + _PER_KIND), np.float32)
        areas = np.array([math.prod(self.steps) / step for step in self.steps], np.float32)
        maps = self.brightness.ravel(), self.odds.reshape(len(self.odds), -1)
        _add_cracks(*maps, areas, self.normal, cracks.first, cracks.second, cracks.axes, rows, sums)
        return sums


@kernel
def _add_cracks(
    brightness: Floats,
    voxels: Floats,
    areas: Floats,
    normal: int,
    first: Indices,
    second: Indices,
    axes: Array,
    rows: Indices,
    sums: Floats,
) -> None:
    for index in range(len(rows)):
        one, other, axis, out = first[index], second[index], axes[index], sums[rows[index]]
        area, at = areas[axis], BETWEEN if axis == normal else WITHIN
        beside = np.float32(0.5) * (voxels[BESIDE, one] + voxels[BESIDE, other])
        odds = voxels[ACROSS, one] if axis == normal else beside
        here, there = chance(voxels[ON_OBJECT, one]), chance(voxels[ON_OBJECT, other])
        out[AREA] += area
        out[at + _AREA] += area
        out[at + _LIKELY] += area * (odds > 0)
        out[at + _PLAUSIBLE] += area * (odds > -2)
        out[at + _CHANCES] += area * chance(odds)
        out[at + _OBJECT_STEPS] += area * abs(here - there)
        out[at + _OBJECTS] += area * min(here, there)
        out[at + _DIPS] += area * np.float32(0.5) * (brightness[one] + brightness[other])


def volume_cues(graph: RegionGraph, steps: tuple[float, ...]) -> Cues:
    profiles = np.zeros((len(graph.regions), _MEAN + 1))
    voxel = math.prod(steps)  # its volume
    compare = partial(_compare, voxel, max(steps))
    return Cues(CUE_COUNT, _RIM_COLUMNS, profiles, partial(_profile, voxel), compare)


@kernel
def _profile(
    voxel: float, regions: Totals, changed: Indices, rims: Totals, profiles: Array
) -> None:
    for region in changed:
        sums, out = regions[region], profiles[region]
        rim, flat_area = max(rims[region, 0], 1.0), rims[region, 1]
        size, mean = sums[SIZE], sums[BRIGHTNESS] / sums[SIZE]
        out[_LOG_SIZE] = min(log(size * voxel), _LARGEST)
        out[_RAGGEDNESS] = min(log(rim) - 2 / 3 * log(size * voxel), _RAGGEDEST)  # least in a ball
        out[_OBJECT], out[_EDGINESS] = sums[OBJECT_SIZE] / size, sums[EDGINESS] / size
        chances = rims[region, 2] + rims[region, 3]
        out[_FLATNESS], out[_RIM_STRENGTH] = flat_area / rim, chances / rim
        out[_RIM], out[_MEAN], out[_VARIANCE] = rim, mean, abs(sums[SQUARES] / size - mean * mean)


@kernel
def _compare(
    voxel: float,
    thickness: float,
    regions: Totals,
    pairs: Indices,
    boundaries: Floats,
    profiles: Array,
    out: Floats,
) -> None:
    for edge in range(len(pairs)):
        one, other = smaller_first(regions, pairs, edge)
        a, b = profiles[one], profiles[other]
        sums, cues = boundaries[edge], out[:, edge]
        at, spread = 0, 1e-3
        for own in (a, b):
            for trait in range(_RIM):
                cues[at + trait] = own[trait]
            spread += own[_VARIANCE]  # For `a`, the sum is still without the variance of `b`.
            cues[at + _RIM] = np.sqrt(sums[AREA] / own[_RIM])
            cues[at + _VARIANCE] = log(own[_VARIANCE] / spread + 0.01)
            at += _TRAITS
        brighter, mean = a[_MEAN] - b[_MEAN], (a[_MEAN] + b[_MEAN]) / 2
        unit = np.sqrt(spread + brighter * brighter)
        for kind in (WITHIN, BETWEEN):
            area = sums[kind + _AREA] + 1e-3
            dip = (sums[kind + _DIPS] - mean * sums[kind + _AREA]) / area
            cues[at + _AREA] = area / sums[AREA]
            cues[at + _DIPS] = dip / np.sqrt(unit * unit + dip * dip)
            for column in range(_CHANCES, _PER_KIND):
                cues[at + column] = sums[kind + column] / area
            at += _PER_KIND
        joint_rim = max(a[_RIM] + b[_RIM] - 2 * sums[AREA], 6.0)
        joint_side = log((regions[one, SIZE] + regions[other, SIZE]) * voxel) / 3
        cues[at + _BRIGHTER], cues[at + _CONTRAST] = brighter / unit, abs(brighter) / unit
        cues[at + _OBJECT_STEP] = abs(cues[_OBJECT] - cues[_TRAITS + _OBJECT])
        cues[at + _NECK] = log(sums[AREA]) - 2 / 3 * log(regions[one, SIZE] * voxel)
        cues[at + _RAGGED_AS_ONE] = min(log(joint_rim) - 2 * joint_side, _RAGGEDEST)
        cues[at + _LOG_THICKNESS] = log(thickness)
