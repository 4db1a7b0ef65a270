"""Turn the sums of two neighbouring regions of a scene into the cues that the pair network reads.

The cues are the smaller region's traits, the larger one's, the means along their boundary, and
their differences. None depends on where the regions are, or on anything far from them.
"""

import numpy as np

from shiftseg.arrays import Array, Floats, Indices
from shiftseg.image.projection import MOST_PLANES
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph
from shiftseg.networks.layers import aligned
from shiftseg.rules import scene_sums as s
from shiftseg.rules.arithmetic import log, sum_rims
from shiftseg.rules.scene_network import EMBEDDING
from shiftseg.runtime.compiling import kernel

# A profile holds what depends on one region alone. Its traits come first.
_LOG_SIZE, _LOG_RAGGEDNESS, _THINNESS, _RIM_STRENGTH, _OBJECT, _EDGINESS, _NEARNESS = range(7)
_LOG_ROUGHNESS, _LOG_VARIANCE, _LOG_SCATTER, _TRAITS = range(7, 11)
_RIM, _VARIANCE, _ON_GROUND, _EMBEDDED = range(_TRAITS, _TRAITS + 4)
_PLANES = _EMBEDDED + EMBEDDING
_DIFFERENCES = 13
CUE_COUNT = 2 * _TRAITS + s.BOUNDARY_COLUMNS + _DIFFERENCES
_RIM_COLUMNS = np.array([s.LENGTH, s.CHANCES, s.OBJECT_STEPS])
PIECE, WAIST, ROUND_WAIST = range(3)  # the leanings
_LEAST_ROUND = 3.35  # in `_LOG_RAGGEDNESS`, which is 3.0 for a disc
_GROUNDED = 5.0  # An object is on a ground if its chance falls by a fifth across its outline.
# Regions and boundaries that are larger than any seen in training look alike.
_LARGEST, _LONGEST, _RAGGEDEST = np.float32(11), np.float32(7), np.float32(6)


class SceneCues:
    """The `Cues` of one graph."""

    def __init__(self, graph: RegionGraph) -> None:
        self._rims = np.zeros((len(graph.regions), len(_RIM_COLUMNS)))
        self._profiles = np.zeros((len(graph.regions), _PLANES + MOST_PLANES), np.float32)

    def update(self, graph: RegionGraph, changed: Indices) -> None:
        sum_rims(graph.pairs, graph.boundaries, _RIM_COLUMNS, changed, self._rims)
        _profile(graph.regions, changed, self._rims, self._profiles)

    def of(self, regions: Array, pairs: Indices, boundaries: Floats) -> Floats:
        out = np.zeros((CUE_COUNT, aligned(len(pairs))), np.float32)
        _compare(regions, pairs, boundaries, self._profiles, out)
        return out

    def leanings(
        self, weights: Floats, regions: Array, pairs: Indices, boundaries: Floats
    ) -> Floats:
        """What is added to the network's log-odds, so that objects on a ground count rightly.

        A doubtful piece of an object joins more readily, as it would count as one more. But two
        round objects that would be less round as one stay apart, even where no line shows between
        them. Models of format 2 do that for objects of any shape, which breaks up rods.
        """
        out = np.empty(len(pairs), np.float32)
        _lean(regions, pairs, boundaries, self._profiles, weights, out)
        return out


@kernel
def _lean(
    regions: Array,
    pairs: Indices,
    boundaries: Floats,
    profiles: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    for edge in range(len(pairs)):
        one, other = pairs[edge, 0], pairs[edge, 1]
        a, b = profiles[one], profiles[other]
        both = min(a[_ON_GROUND], b[_ON_GROUND])
        out[edge] = -weights[PIECE] * max(a[_ON_GROUND] * b[_OBJECT], b[_ON_GROUND] * a[_OBJECT])
        if both > 0.1:
            rim = max(a[_RIM] + b[_RIM] - 2 * boundaries[edge, s.LENGTH], np.float32(4))
            joint = log(rim * rim / (regions[one, SIZE] + regions[other, SIZE]))
            apart = max(a[_LOG_RAGGEDNESS], b[_LOG_RAGGEDNESS])
            are_round = min(max((_LEAST_ROUND - apart) / 0.2, 0.0), 1.0)
            weight = weights[WAIST] + weights[ROUND_WAIST] * are_round
            out[edge] += weight * both * max(joint - apart, np.float32(0))


@kernel
def _profile(regions: Array, changed: Indices, rims: Array, profiles: Floats) -> None:
    for region in changed:
        sums, out = regions[region], profiles[region]
        share, rim = 1 / sums[SIZE], max(rims[region, 0], 1.0)
        variance, scatter = sums[s.SQUARES] * share, sums[s.EMBEDDED_SQUARES] * share
        for plane in range(MOST_PLANES):
            out[_PLANES + plane] = sums[s.PLANES + plane] * share
            variance -= (sums[s.PLANES + plane] * share) ** 2
        for axis in range(EMBEDDING):
            out[_EMBEDDED + axis] = sums[s.EMBEDDED + axis] * share
            scatter -= out[_EMBEDDED + axis] ** 2
        out[_RIM], out[_VARIANCE] = rim, abs(variance) + 1e-4
        out[_LOG_SIZE] = min(log(sums[SIZE]), _LARGEST)
        out[_LOG_RAGGEDNESS] = min(log(rim * rim * share), _RAGGEDEST)
        out[_THINNESS], out[_RIM_STRENGTH] = min(rim * share, 2.0), rims[region, 1] / rim
        out[_OBJECT], out[_EDGINESS] = sums[OBJECT_SIZE] * share, sums[s.EDGINESS] * share
        out[_ON_GROUND] = min(_GROUNDED * rims[region, 2] / rim, 1.0) * out[_OBJECT]
        out[_NEARNESS] = sums[s.NEARNESS] * share
        out[_LOG_ROUGHNESS] = log(sums[s.ROUGHNESS] * share + 0.05)
        out[_LOG_VARIANCE], out[_LOG_SCATTER] = log(out[_VARIANCE]), log(abs(scatter) + 0.02)


@kernel
def _compare(
    regions: Array, pairs: Indices, boundaries: Floats, profiles: Floats, out: Floats
) -> None:
    for edge in range(len(pairs)):
        one, other = pairs[edge, 0], pairs[edge, 1]
        if regions[one, SIZE] > regions[other, SIZE]:
            one, other = other, one
        a, b, length = profiles[one], profiles[other], boundaries[edge, s.LENGTH]
        for trait in range(_TRAITS):
            out[trait, edge], out[_TRAITS + trait, edge] = a[trait], b[trait]

        at = 2 * _TRAITS
        out[at, edge] = min(log(length), _LONGEST)
        for column in range(1, s.BOUNDARY_COLUMNS):
            out[at + column, edge] = boundaries[edge, column] / length

        at += s.BOUNDARY_COLUMNS
        embedded = tint = np.float32(0)
        for column in range(_EMBEDDED, _PLANES):
            embedded += (a[column] - b[column]) ** 2
        for column in range(_PLANES + 1, _PLANES + MOST_PLANES):
            tint += (a[column] - b[column]) ** 2
        brighter, spread = a[_PLANES] - b[_PLANES], a[_VARIANCE] + b[_VARIANCE]
        colour = brighter * brighter + tint + np.float32(1e-4)
        roughness = np.float32(0.5) * (a[_LOG_ROUGHNESS] + b[_LOG_ROUGHNESS])
        joint_rim = max(a[_RIM] + b[_RIM] - 2 * length, np.float32(4))
        joint_size = regions[one, SIZE] + regions[other, SIZE]
        out[at, edge] = log(embedded + 0.02)
        out[at + 1, edge] = np.sqrt(embedded)
        out[at + 2, edge] = log(colour)
        out[at + 3, edge] = tint / colour
        out[at + 4, edge] = log(colour / spread + 0.01)
        out[at + 5, edge] = brighter / np.sqrt(brighter * brighter + spread)
        out[at + 6, edge] = abs(a[_OBJECT] - b[_OBJECT])
        out[at + 7, edge] = min(a[_OBJECT], b[_OBJECT])
        out[at + 8, edge] = abs(a[_LOG_ROUGHNESS] - b[_LOG_ROUGHNESS])
        out[at + 9, edge] = log(boundaries[edge, s.STEPS] / length + 0.05) - roughness
        out[at + 10, edge] = min(log(joint_rim * joint_rim / joint_size), _RAGGEDEST)
        out[at + 11, edge] = np.sqrt(length / a[_RIM])
        out[at + 12, edge] = np.sqrt(length / b[_RIM])
