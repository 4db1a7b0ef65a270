"""What is summed over a volume's regions and boundaries, and the cues that price a merge from that.

Cracks within a slice and cracks between slices are summed apart, since thick slices say much less
about the second kind.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Floats, Indices, Labels, logistic
from shiftseg.lattice.cracks import Cracks
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph
from shiftseg.networks.layers import aligned
from shiftseg.regions.sums import region_sums
from shiftseg.rules.arithmetic import chance, log, sum_rims
from shiftseg.runtime.compiling import kernel

# A region's columns, after SIZE and OBJECT_SIZE.
EDGINESS, BRIGHTNESS, SQUARES = range(2, 5)
# A boundary's columns: its area, its apartness, and then these sums for each kind of crack.
AREA, APARTNESS, _KINDS = range(3)
_AREA, _VOTERS, _VOTES, _VOTES_APART, _CHANCES, _OBJECT_STEPS, _DIPS, _PER_KIND = range(8)
WITHIN, BETWEEN = _KINDS, _KINDS + _PER_KIND
WITHIN_CHANCES, BETWEEN_CHANCES = WITHIN + _CHANCES, BETWEEN + _CHANCES
_RIM_COLUMNS = np.array([AREA, BETWEEN + _AREA, WITHIN_CHANCES, BETWEEN_CHANCES])
_TRAITS, _OF_KIND, _DIFFERENCES = 8, 8, 8
CUE_COUNT = 2 * _TRAITS + 2 * _OF_KIND + _DIFFERENCES
# Regions and boundaries that are larger than any seen in training look alike.
_LARGEST, _MOST_VOTERS, _RAGGEDEST = np.float32(12), np.float32(7), np.float32(5)


@dataclass(frozen=True)
class VolumeSums:
    brightness: Floats
    """(Z, H, W), like all but the votes and their counts."""
    boundary: Floats
    """The log-odds that a voxel lies beside a boundary."""
    objects: Floats
    votes: Floats
    """(3, Z, H, W): for the crack after each voxel along each axis, the sum of slices' levels."""
    counts: Array
    apartness: Floats
    """From 0 to 1, how little a voxel's segment overlaps the one in the next slice."""
    steps: tuple[float, ...]
    normal: int
    """The axis across the slices."""

    def of_regions(self, labels: Labels, count: int) -> NDArray[np.float64]:
        terms = logistic(self.objects), logistic(self.boundary), self.brightness, self.brightness**2
        width = labels.shape[-1]
        return region_sums(labels.reshape(-1, width), count, np.reshape(terms, (4, -1, width)))

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        sums = np.zeros((count, BETWEEN + _PER_KIND), np.float32)
        areas = np.array([math.prod(self.steps) / step for step in self.steps], np.float32)
        maps = self.brightness.ravel(), self.boundary.ravel(), self.objects.ravel()
        ballots = self.votes.reshape(3, -1), self.counts.reshape(3, -1)
        where = cracks.first, cracks.second, cracks.axes, rows
        _add_cracks(*maps, self.apartness.ravel(), *ballots, areas, self.normal, *where, sums)
        return sums


@kernel
def _add_cracks(
    brightness: Floats,
    boundary: Floats,
    objects: Floats,
    apartness: Floats,
    votes: Floats,
    counts: Array,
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
        voters, vote = counts[axis, one], votes[axis, one]
        out[AREA] += area
        out[APARTNESS] += area * apartness[one] * (axis == normal)
        out[at + _AREA] += area
        out[at + _VOTERS] += area * voters
        out[at + _VOTES] += area * vote
        out[at + _VOTES_APART] += area * voters * (2 * vote > voters)
        out[at + _CHANCES] += area * chance(np.float32(0.5) * (boundary[one] + boundary[other]))
        out[at + _OBJECT_STEPS] += area * abs(chance(objects[one]) - chance(objects[other]))
        out[at + _DIPS] += area * np.float32(0.5) * (brightness[one] + brightness[other])


class VolumeCues:
    """The `Cues` of one graph."""

    def __init__(self, graph: RegionGraph, steps: tuple[float, ...]) -> None:
        self._rims = np.zeros((len(graph.regions), len(_RIM_COLUMNS)))
        self._voxel, self._thickness = math.prod(steps), max(steps)

    def update(self, graph: RegionGraph, changed: Indices) -> None:
        sum_rims(graph.pairs, graph.boundaries, _RIM_COLUMNS, changed, self._rims)

    def of(self, regions: Array, pairs: Indices, boundaries: Floats) -> Floats:
        out = np.zeros((CUE_COUNT, aligned(len(pairs))), np.float32)
        _compare(regions, pairs, boundaries, self._rims, self._voxel, self._thickness, out)
        return out


@kernel
def _compare(
    regions: Array,
    pairs: Indices,
    boundaries: Floats,
    rims: Array,
    voxel: float,
    thickness: float,
    out: Floats,
) -> None:
    for edge in range(len(pairs)):
        one, other = pairs[edge, 0], pairs[edge, 1]
        if regions[one, SIZE] > regions[other, SIZE]:
            one, other = other, one
        sums, cues, at = boundaries[edge], out[:, edge], 0
        means, spread = 0.0, 1e-3
        for region in (one, other):
            own, rim = regions[region], max(rims[region, 0], 1.0)
            size, mean = own[SIZE], own[BRIGHTNESS] / own[SIZE]
            variance = abs(own[SQUARES] / size - mean * mean)
            means, spread = means + mean / 2, spread + variance
            cues[at] = min(log(size * voxel), _LARGEST)
            cues[at + 1] = min(
                log(rim) - 2 / 3 * log(size * voxel), _RAGGEDEST
            )  # how far from a ball
            cues[at + 2], cues[at + 3] = own[OBJECT_SIZE] / size, own[EDGINESS] / size
            cues[at + 4] = rims[region, 1] / rim  # how flat it lies
            cues[at + 5] = (rims[region, 2] + rims[region, 3]) / rim  # how clear its outline is
            cues[at + 6], cues[at + 7] = np.sqrt(sums[AREA] / rim), log(variance / spread + 0.01)
            at += _TRAITS
        small, large = regions[one], regions[other]
        brighter = small[BRIGHTNESS] / small[SIZE] - large[BRIGHTNESS] / large[SIZE]
        unit = np.sqrt(spread + brighter * brighter)
        for kind in (WITHIN, BETWEEN):
            area, voters = sums[kind + _AREA] + 1e-3, sums[kind + _VOTERS] + 1e-3
            level = (sums[kind + _VOTES] + 5e-4) / voters
            cues[at], cues[at + 1] = area / sums[AREA], min(log(1 + voters), _MOST_VOTERS)
            cues[at + 2], cues[at + 3] = level, log((level + 0.01) / (1.01 - min(level, 1)))
            cues[at + 4] = sums[kind + _VOTES_APART] / voters
            cues[at + 5] = sums[kind + _CHANCES] / area
            cues[at + 6] = sums[kind + _OBJECT_STEPS] / area
            dip = (sums[kind + _DIPS] - means * sums[kind + _AREA]) / area
            cues[at + 7] = dip / np.sqrt(unit * unit + dip * dip)
            at += _OF_KIND
        voters = sums[WITHIN + _VOTERS] + sums[BETWEEN + _VOTERS] + 1e-3
        joint_rim = max(rims[one, 0] + rims[other, 0] - 2 * sums[AREA], 6.0)
        cues[at] = (sums[WITHIN + _VOTES] + sums[BETWEEN + _VOTES] + 5e-4) / voters
        cues[at + 1] = sums[APARTNESS] / (sums[BETWEEN + _AREA] + 1e-3)
        cues[at + 2], cues[at + 3] = brighter / unit, abs(brighter) / unit
        cues[at + 4] = abs(cues[2] - cues[_TRAITS + 2])
        cues[at + 5] = log(sums[AREA]) - 2 / 3 * log(small[SIZE] * voxel)  # how wide the neck is
        cues[at + 6] = min(
            log(joint_rim) - 2 / 3 * log((small[SIZE] + large[SIZE]) * voxel), _RAGGEDEST
        )
        cues[at + 7] = log(thickness)
