"""Turn the sums of two neighbouring regions of a photo into the cues that the pair network reads.

The cues are the smaller region's traits, the larger one's, how they differ, the means along their
boundary, how each channel's histograms differ, and a few traits of the whole photo.
"""

from functools import partial

import numpy as np

from shiftseg.arrays import Floats, Indices
from shiftseg.lattice.windows import Shape
from shiftseg.merging.graph import RegionGraph, Totals
from shiftseg.merging.reduction import WORKING_PIXELS
from shiftseg.rules import photo_sums as s
from shiftseg.rules.arithmetic import log, squared_distance
from shiftseg.rules.pair_cues import Cues, smaller_first
from shiftseg.rules.photo_network import EMBEDDING
from shiftseg.runtime.compiling import kernel

# A profile's columns. From `_COLOURS` on come each channel's mean, and then each one's spread. The
# columns so far are the region's *traits*, which are cues as they are. Histograms of texture and
# of each channel follow. The `_ODD` columns are distances from the whole photo's profile.
_LOG_SIZE, _LOG_RIM, _LOG_HEIGHT, _LOG_WIDTH, _ROUGHNESS, _EDGINESS, _LOG_SCATTER = range(7)
_RIM_NEAR, _RIM_FAR, _DOWN, _OFF_CENTRE, _ON_TOP, _ON_BOTTOM, _ON_SIDE = range(7, 14)
_ODD_TEXTURE, _ODD_COLOURS, _ODD_EMBEDDING, _EMBEDDED = range(14, 18)
_COLOURS = _EMBEDDED + EMBEDDING
_RIM_COLUMNS = np.array([s.LENGTH, s.CHANCES, s.CHANCES + 2])  # chances at a near and a far reach
# How two regions differ, where they lie, and how much of each one's rim they share.
_LOG_LIGHTNESS, _LOG_CHROMA, _LOG_EMBEDDING, _EMBEDDING, _TEXTURE, _ROUGHER, _EDGIER = range(7)
_LOG_DISTANCE, _BELOW, _UPRIGHT, _OF_SMALLER_RIM, _OF_LARGER_RIM, _DIFFERENCES = range(7, 13)
# The cues of the whole photo.
_IS_FRAMED, _PHOTO_SIZE, _PHOTO_EDGINESS, _PHOTO_ROUGHNESS, _PHOTO_SCATTER, _OF_PHOTO = range(6)
_LARGEST = np.float32(np.log(WORKING_PIXELS))  # Logs of sizes stop at the largest in training.


def cue_count(channels: int) -> int:
    """How many cues a pair has."""
    return 2 * (_COLOURS + 2 * channels) + _DIFFERENCES + s.BOUNDARY_COLUMNS + channels + _OF_PHOTO


def photo_cues(graph: RegionGraph, channels: int, frame: Shape | None) -> Cues:
    """`frame` is the photo's shape. With None, no cue depends on more than the two regions."""
    columns = _COLOURS + 2 * channels + s.TEXTURE_BINS + s.BINS * channels
    # One more row describes the whole photo.
    profiles = np.zeros((len(graph.regions) + 1, columns), np.float32)
    profile = partial(_profile, channels, frame or (0, 0))
    if frame:
        whole = graph.regions.sum(axis=0, keepdims=True)
        profile(whole, np.zeros(1, np.int32), np.zeros((1, len(_RIM_COLUMNS))), profiles[-1:])
    compare = partial(_compare, channels, bool(frame))
    return Cues(cue_count(channels), _RIM_COLUMNS, profiles, profile, compare)


@kernel
def _profile(
    channels: int, frame: Shape, regions: Totals, changed: Indices, rims: Totals, profiles: Floats
) -> None:
    height, width = frame
    whole = profiles[-1]
    texture = _COLOURS + 2 * channels  # the first columns of the histograms
    colours = texture + s.TEXTURE_BINS
    for region in changed:
        sums, out = regions[region], profiles[region]
        rim, near, far = max(rims[region, 0], 1.0), rims[region, 1], rims[region, 2]
        share = 1 / sums[s.SIZE]
        y, x = sums[s.ROW] * share, sums[s.COLUMN] * share
        out[_LOG_SIZE] = min(log(sums[s.SIZE]), _LARGEST)
        out[_LOG_RIM] = min(log(rim), 0.7 * _LARGEST)
        out[_LOG_HEIGHT] = min(log(1 + abs(sums[s.ROW_SQUARED] * share - y**2)), 0.85 * _LARGEST)
        out[_LOG_WIDTH] = min(log(1 + abs(sums[s.COLUMN_SQUARED] * share - x**2)), 0.85 * _LARGEST)
        out[_ROUGHNESS] = sums[s.ROUGHNESS] * share
        out[_EDGINESS] = np.sqrt(abs(sums[s.EDGINESS]) * share)
        out[_RIM_NEAR], out[_RIM_FAR] = near / rim, far / rim
        scatter = sums[s.EMBEDDED_SQUARED] * share
        for axis in range(EMBEDDING):
            out[_EMBEDDED + axis] = sums[s.EMBEDDED + axis] * share
            scatter -= out[_EMBEDDED + axis] ** 2
        out[_LOG_SCATTER] = log(0.02 + abs(scatter))
        # With square roots of the shares, Hellinger's distance is the Euclidean one.
        for index in range(s.TEXTURE_BINS):
            out[texture + index] = np.sqrt(np.float32(sums[s.TEXTURE + index] * share))
        for channel in range(channels):
            first, bins = s.CHANNELS + s.PER_CHANNEL * channel, colours + s.BINS * channel
            mean, mean_square = sums[first] * share, sums[first + s.SQUARES] * share
            out[_COLOURS + channel] = mean
            out[_COLOURS + channels + channel] = log(1 + abs(mean_square - mean**2))
            for index in range(s.BINS):
                out[bins + index] = np.sqrt(np.float32(sums[first + s.HISTOGRAM + index] * share))
        if height:
            out[_DOWN], out[_OFF_CENTRE] = y / height - 0.5, abs(x / width - 0.5) - 0.25
            out[_ON_TOP] = np.sqrt(sums[s.ON_TOP] / width)
            out[_ON_BOTTOM] = np.sqrt(sums[s.ON_BOTTOM] / width)
            out[_ON_SIDE] = np.sqrt(sums[s.ON_SIDE] / height)
            out[_ODD_TEXTURE] = np.sqrt(squared_distance(out, whole, texture, s.TEXTURE_BINS))
            out[_ODD_COLOURS] = np.sqrt(squared_distance(out, whole, colours, s.BINS * channels))
            out[_ODD_EMBEDDING] = np.sqrt(squared_distance(out, whole, _EMBEDDED, EMBEDDING))


@kernel
def _compare(
    channels: int,
    framed: bool,
    regions: Totals,
    pairs: Indices,
    boundaries: Floats,
    profiles: Floats,
    out: Floats,
) -> None:
    traits, whole = _COLOURS + 2 * channels, profiles[-1]
    for edge in range(len(pairs)):
        one, other = smaller_first(regions, pairs, edge)
        a, b, small, large = profiles[one], profiles[other], regions[one], regions[other]
        cues, length = out[:, edge], boundaries[edge, s.LENGTH]
        for trait in range(traits):
            cues[trait], cues[traits + trait] = a[trait], b[trait]

        at = 2 * traits
        log_length = min(log(length), np.float32(0.6) * _LARGEST)
        embedded = squared_distance(a, b, _EMBEDDED, EMBEDDING)
        down = small[s.ROW] / small[s.SIZE] - large[s.ROW] / large[s.SIZE]
        aside = small[s.COLUMN] / small[s.SIZE] - large[s.COLUMN] / large[s.SIZE]
        apart = down * down + aside * aside + 1
        cues[at + _LOG_LIGHTNESS] = log(1 + squared_distance(a, b, _COLOURS, 1))
        cues[at + _LOG_CHROMA] = log(1 + squared_distance(a, b, _COLOURS + 1, channels - 1))
        cues[at + _LOG_EMBEDDING] = log(0.02 + embedded)
        cues[at + _EMBEDDING] = np.sqrt(embedded)
        cues[at + _TEXTURE] = np.sqrt(squared_distance(a, b, traits, s.TEXTURE_BINS))
        cues[at + _ROUGHER] = abs(a[_ROUGHNESS] - b[_ROUGHNESS])
        cues[at + _EDGIER] = abs(a[_EDGINESS] - b[_EDGINESS])
        cues[at + _LOG_DISTANCE] = min(log(apart), _LARGEST)
        cues[at + _BELOW] = down / np.sqrt(apart) if framed else 0
        cues[at + _UPRIGHT] = abs(down) / np.sqrt(apart)
        cues[at + _OF_SMALLER_RIM] = np.exp(log_length - a[_LOG_RIM])
        cues[at + _OF_LARGER_RIM] = np.exp(log_length - b[_LOG_RIM])

        at += _DIFFERENCES
        cues[at] = log_length
        for column in range(1, s.BOUNDARY_COLUMNS):
            cues[at + column] = boundaries[edge, column] / length

        at += s.BOUNDARY_COLUMNS
        for channel in range(channels):
            first = traits + s.TEXTURE_BINS + s.BINS * channel
            cues[at + channel] = np.sqrt(squared_distance(a, b, first, s.BINS))

        at += channels
        if framed:
            cues[at + _IS_FRAMED] = 1
            cues[at + _PHOTO_SIZE] = max(whole[_LOG_SIZE] - _LARGEST, -6)
            cues[at + _PHOTO_EDGINESS] = whole[_EDGINESS]
            cues[at + _PHOTO_ROUGHNESS] = whole[_ROUGHNESS]
            cues[at + _PHOTO_SCATTER] = whole[_LOG_SCATTER]
