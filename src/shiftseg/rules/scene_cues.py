"""Turn the sums of two neighbouring regions of a scene into the cues that the pair network reads.

The cues are the smaller region's traits, the larger one's, the means along their boundary, and
their differences. None depends on where the regions are, or on anything far from them.
"""

from functools import partial

import numpy as np

from shiftseg.arrays import Floats, Indices
from shiftseg.image.projection import MOST_PLANES
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph, Totals
from shiftseg.rules import scene_sums as s
from shiftseg.rules.arithmetic import log, squared_distance
from shiftseg.rules.pair_cues import LEANING, Cues, smaller_first
from shiftseg.rules.scene_network import EMBEDDING
from shiftseg.runtime.compiling import inline, kernel

# A profile's columns. The first ones are the region's traits, which the network reads as they are.
# Raggedness is the squared rim over the size. `_ON_GROUND` says, from 0 to 1, how surely the region
# is an object with background around it.
_LOG_SIZE, _LOG_RAGGEDNESS, _THINNESS, _RIM_STRENGTH, _OBJECT, _EDGINESS, _NEARNESS = range(7)
_LOG_ROUGHNESS, _LOG_VARIANCE, _LOG_SCATTER, _TRAITS = range(7, 11)
_RIM, _VARIANCE, _ON_GROUND, _EMBEDDED = range(_TRAITS, _TRAITS + 4)
_PLANES = _EMBEDDED + EMBEDDING
# How two regions differ, how sharp the step between them is, and what shape they have together.
_LOG_EMBEDDING, _EMBEDDING, _LOG_COLOUR, _TINTED, _LOG_CONTRAST, _BRIGHTER, _OBJECT_STEP = range(7)
_BOTH_OBJECTS, _ROUGHER, _LOG_STEP, _RAGGED_AS_ONE, _OF_SMALLER_RIM, _OF_LARGER_RIM = range(7, 13)
_DIFFERENCES = 13
CUE_COUNT = 2 * _TRAITS + s.BOUNDARY_COLUMNS + _DIFFERENCES
_RIM_COLUMNS = np.array([s.LENGTH, s.CHANCES, s.OBJECT_STEPS])
_PIECE, _WAIST, _ROUND_WAIST = range(3)  # the weights of `_leaning`
_LEAST_ROUND = 3.35  # A region is round only below this `_LOG_RAGGEDNESS`. A disc has 3.0.
_GROUNDED = 5.0  # An object is on a background if the chance of an object falls by 1/5 at its rim.
# Limits for the logs of size, length and raggedness, beyond which training had no examples.
_LARGEST, _LONGEST, _RAGGEDEST = np.float32(11), np.float32(7), np.float32(6)


def scene_cues(graph: RegionGraph, leanings: Floats) -> Cues:
    profiles = np.zeros((len(graph.regions), _PLANES + MOST_PLANES), np.float32)
    return Cues(CUE_COUNT, _RIM_COLUMNS, profiles, _profile, partial(_compare, leanings))


@inline
def _leaning(weights: Floats, a: Floats, b: Floats, ragged_as_one: np.float32) -> float:
    """What is added to the network's log-odds, so that objects on a background are counted rightly.

    `a` and `b` are profiles. A doubtful piece of an object joins more readily, since alone it
    would count as one more object. But two round objects that would be less round as one stay
    apart, even where no line shows between them. Models of format 2 keep objects of any shape
    apart in this way, which breaks up rods.
    """
    leaning: float = -weights[_PIECE] * max(a[_ON_GROUND] * b[_OBJECT], b[_ON_GROUND] * a[_OBJECT])
    both = min(a[_ON_GROUND], b[_ON_GROUND])
    if both > 0.1:
        apart = max(a[_LOG_RAGGEDNESS], b[_LOG_RAGGEDNESS])
        are_round = min(max((_LEAST_ROUND - apart) / 0.2, 0.0), 1.0)
        weight = weights[_WAIST] + weights[_ROUND_WAIST] * are_round
        leaning += weight * both * max(ragged_as_one - apart, np.float32(0))
    return leaning


@kernel
def _profile(regions: Totals, changed: Indices, rims: Totals, profiles: Floats) -> None:
    for region in changed:
        sums, out = regions[region], profiles[region]
        rim, chances, object_steps = max(rims[region, 0], 1.0), rims[region, 1], rims[region, 2]
        share = 1 / sums[SIZE]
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
        out[_THINNESS], out[_RIM_STRENGTH] = min(rim * share, 2.0), chances / rim
        out[_OBJECT], out[_EDGINESS] = sums[OBJECT_SIZE] * share, sums[s.EDGINESS] * share
        out[_ON_GROUND] = min(_GROUNDED * object_steps / rim, 1.0) * out[_OBJECT]
        out[_NEARNESS] = sums[s.NEARNESS] * share
        out[_LOG_ROUGHNESS] = log(sums[s.ROUGHNESS] * share + 0.05)
        out[_LOG_VARIANCE], out[_LOG_SCATTER] = log(out[_VARIANCE]), log(abs(scatter) + 0.02)


@kernel
def _compare(
    leanings: Floats,
    regions: Totals,
    pairs: Indices,
    boundaries: Floats,
    profiles: Floats,
    out: Floats,
) -> None:
    for edge in range(len(pairs)):
        one, other = smaller_first(regions, pairs, edge)
        a, b = profiles[one], profiles[other]
        cues, length = out[:, edge], boundaries[edge, s.LENGTH]
        for trait in range(_TRAITS):
            cues[trait], cues[_TRAITS + trait] = a[trait], b[trait]

        at = 2 * _TRAITS
        cues[at] = min(log(length), _LONGEST)
        for column in range(1, s.BOUNDARY_COLUMNS):
            cues[at + column] = boundaries[edge, column] / length

        at += s.BOUNDARY_COLUMNS
        embedded = squared_distance(a, b, _EMBEDDED, EMBEDDING)
        tint = squared_distance(a, b, _PLANES + 1, MOST_PLANES - 1)
        brighter, spread = a[_PLANES] - b[_PLANES], a[_VARIANCE] + b[_VARIANCE]
        colour = brighter * brighter + tint + np.float32(1e-4)
        roughness = np.float32(0.5) * (a[_LOG_ROUGHNESS] + b[_LOG_ROUGHNESS])
        joint_rim = max(a[_RIM] + b[_RIM] - 2 * length, np.float32(4))
        ragged_as_one = log(joint_rim * joint_rim / (regions[one, SIZE] + regions[other, SIZE]))
        cues[at + _LOG_EMBEDDING] = log(embedded + 0.02)
        cues[at + _EMBEDDING] = np.sqrt(embedded)
        cues[at + _LOG_COLOUR] = log(colour)
        cues[at + _TINTED] = tint / colour
        cues[at + _LOG_CONTRAST] = log(colour / spread + 0.01)
        cues[at + _BRIGHTER] = brighter / np.sqrt(brighter * brighter + spread)
        cues[at + _OBJECT_STEP] = abs(a[_OBJECT] - b[_OBJECT])
        cues[at + _BOTH_OBJECTS] = min(a[_OBJECT], b[_OBJECT])
        cues[at + _ROUGHER] = abs(a[_LOG_ROUGHNESS] - b[_LOG_ROUGHNESS])
        cues[at + _LOG_STEP] = log(boundaries[edge, s.STEPS] / length + 0.05) - roughness
        cues[at + _RAGGED_AS_ONE] = min(ragged_as_one, _RAGGEDEST)
        cues[at + _OF_SMALLER_RIM] = np.sqrt(length / a[_RIM])
        cues[at + _OF_LARGER_RIM] = np.sqrt(length / b[_RIM])
        cues[LEANING] = _leaning(leanings, a, b, ragged_as_one)
