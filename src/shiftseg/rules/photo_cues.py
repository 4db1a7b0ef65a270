"""Turn the sums of two neighbouring regions into the cues that the pair network reads.

What depends on one region alone is worked out when that region changes, and kept as its
profile. The cues of a pair are the smaller region's traits, the larger one's, their
differences, and the means along their boundary.
"""

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Floats, Indices
from shiftseg.lattice.windows import Shape
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.reduction import WORKING_PIXELS
from shiftseg.networks.layers import aligned
from shiftseg.rules import photo_sums as m
from shiftseg.rules.arithmetic import log, sum_rims
from shiftseg.rules.photo_network import EMBEDDING
from shiftseg.runtime.compiling import inline, kernel

# A profile's columns. Traits come first, and each channel adds its mean and its spread to them.
_LOG_SIZE, _LOG_RIM, _LOG_HEIGHT, _LOG_WIDTH, _ROUGHNESS, _EDGINESS, _LOG_SCATTER = range(7)
_RIM_NEAR, _RIM_FAR = 7, 8
_IN_FRAME = 9  # place, contact with the frame, and distance from the whole photo: 0 in a scene
_EMBEDDED = _IN_FRAME + 8
_COLOURS = _EMBEDDED + EMBEDDING
_RIM_COLUMNS = np.array([m.LENGTH, m.CHANCES, m.CHANCES + 2])
_DIFFERENCES = 12
_OF_PHOTO = 5
_LARGEST = np.float32(np.log(WORKING_PIXELS))  # larger regions than any seen in training look alike


def cue_count(channels: int) -> int:
    """How many cues a pair has."""
    return 2 * (_COLOURS + 2 * channels) + _DIFFERENCES + m.BOUNDARY_COLUMNS + _OF_PHOTO + channels


class PhotoCues:
    """The cues of one graph, kept up to date as it is merged.

    `frame` is a photo's shape. A scene has none, and no cue then looks beyond the two regions.
    """

    def __init__(self, graph: RegionGraph, channels: int, frame: Shape | None) -> None:
        self._channels, self._frame = channels, np.array(frame or (0, 0), np.float64)
        columns = _COLOURS + 2 * channels + m.TEXTURE_BINS + m.BINS * channels
        # One more row describes the whole photo.
        self._profiles = np.zeros((len(graph.regions) + 1, columns), np.float32)
        self._rims = np.zeros((len(graph.regions) + 1, 3))
        if frame:
            whole, first = graph.regions.sum(axis=0, keepdims=True), np.zeros(1, np.int32)
            _profile(whole, first, self._rims, channels, self._frame, self._profiles[-1:])

    def update(self, graph: RegionGraph, changed: Indices) -> None:
        """Take note of changed regions; `graph` has all their boundaries."""
        sum_rims(graph.pairs, graph.boundaries, _RIM_COLUMNS, changed, self._rims)
        _profile(graph.regions, changed, self._rims, self._channels, self._frame, self._profiles)

    def of(self, regions: NDArray[np.float64], pairs: Indices, boundaries: Floats) -> Floats:
        """Cues (cue_count, aligned(len(pairs))), zero in the padding."""
        out = np.zeros((cue_count(self._channels), aligned(len(pairs))), np.float32)
        _compare(
            regions, pairs, boundaries, self._profiles, self._channels, self._frame[0] > 0, out
        )
        return out


@inline
def _squared_distance(profiles: Floats, a: int, b: int, first: int, count: int) -> np.float32:
    total = np.float32(0)
    for column in range(first, first + count):
        total += (profiles[a, column] - profiles[b, column]) ** 2
    return total


@kernel
def _profile(
    regions: NDArray[np.float64],
    changed: Indices,
    rims: NDArray[np.float64],
    channels: int,
    frame: NDArray[np.float64],
    profiles: Floats,
) -> None:
    texture, whole = _COLOURS + 2 * channels, len(profiles) - 1
    colours = texture + m.TEXTURE_BINS
    for region in changed:
        sums, out = regions[region], profiles[region]
        share, rim = 1 / sums[m.SIZE], max(rims[region, 0], 1.0)
        row, column = sums[m.ROW] * share, sums[m.COLUMN] * share
        out[_LOG_SIZE] = min(log(sums[m.SIZE]), _LARGEST)
        out[_LOG_RIM] = min(log(rim), 0.7 * _LARGEST)
        out[_LOG_HEIGHT] = min(log(1 + abs(sums[m.ROW_SQUARED] * share - row**2)), 0.85 * _LARGEST)
        out[_LOG_WIDTH] = min(
            log(1 + abs(sums[m.COLUMN_SQUARED] * share - column**2)), 0.85 * _LARGEST
        )
        out[_ROUGHNESS], out[_EDGINESS] = (
            sums[m.ROUGHNESS] * share,
            np.sqrt(abs(sums[m.EDGINESS]) * share),
        )
        out[_RIM_NEAR], out[_RIM_FAR] = rims[region, 1] / rim, rims[region, 2] / rim
        scatter = sums[m.EMBEDDED_SQUARED] * share
        for axis in range(EMBEDDING):
            out[_EMBEDDED + axis] = sums[m.EMBEDDED + axis] * share
            scatter -= out[_EMBEDDED + axis] ** 2
        out[_LOG_SCATTER] = log(0.02 + abs(scatter))
        # With square roots of the shares, Hellinger's distance is the Euclidean one.
        for index in range(m.TEXTURE_BINS):
            out[texture + index] = np.sqrt(np.float32(sums[m.TEXTURE + index] * share))
        for channel in range(channels):
            first = m.CHANNELS + m.PER_CHANNEL * channel
            mean = sums[first] * share
            out[_COLOURS + channel] = mean
            out[_COLOURS + channels + channel] = log(1 + abs(sums[first + 1] * share - mean**2))
            for index in range(m.BINS):
                out[colours + m.BINS * channel + index] = np.sqrt(
                    np.float32(sums[first + 2 + index] * share)
                )
        if frame[0] > 0:
            out[_IN_FRAME] = row / frame[0] - 0.5
            out[_IN_FRAME + 1] = abs(column / frame[1] - 0.5) - 0.25
            out[_IN_FRAME + 2] = np.sqrt(sums[m.ON_TOP] / frame[1])
            out[_IN_FRAME + 3] = np.sqrt(sums[m.ON_BOTTOM] / frame[1])
            out[_IN_FRAME + 4] = np.sqrt(sums[m.ON_SIDE] / frame[0])
            out[_IN_FRAME + 5] = np.sqrt(
                _squared_distance(profiles, region, whole, texture, m.TEXTURE_BINS)
            )
            out[_IN_FRAME + 6] = np.sqrt(
                _squared_distance(profiles, region, whole, colours, m.BINS * channels)
            )
            out[_IN_FRAME + 7] = np.sqrt(
                _squared_distance(profiles, region, whole, _EMBEDDED, EMBEDDING)
            )


@kernel
def _compare(
    regions: NDArray[np.float64],
    pairs: Indices,
    boundaries: Floats,
    profiles: Floats,
    channels: int,
    framed: bool,
    out: Floats,
) -> None:
    traits, whole = _COLOURS + 2 * channels, len(profiles) - 1
    for edge in range(len(pairs)):
        a, b = pairs[edge, 0], pairs[edge, 1]
        if regions[a, m.SIZE] > regions[b, m.SIZE]:
            a, b = b, a
        for trait in range(traits):
            out[trait, edge], out[traits + trait, edge] = profiles[a, trait], profiles[b, trait]

        at, length = 2 * traits, boundaries[edge, m.LENGTH]
        log_length = min(log(length), np.float32(0.6) * _LARGEST)
        lightness = _squared_distance(profiles, a, b, _COLOURS, 1)
        chroma = _squared_distance(profiles, a, b, _COLOURS + 1, channels - 1)
        embedded = _squared_distance(profiles, a, b, _EMBEDDED, EMBEDDING)
        down = regions[a, m.ROW] / regions[a, m.SIZE] - regions[b, m.ROW] / regions[b, m.SIZE]
        aside = (
            regions[a, m.COLUMN] / regions[a, m.SIZE] - regions[b, m.COLUMN] / regions[b, m.SIZE]
        )
        apart = down * down + aside * aside + 1
        out[at, edge] = log(1 + lightness)
        out[at + 1, edge] = log(1 + chroma)
        out[at + 2, edge] = log(0.02 + embedded)
        out[at + 3, edge] = np.sqrt(embedded)
        out[at + 4, edge] = np.sqrt(_squared_distance(profiles, a, b, traits, m.TEXTURE_BINS))
        out[at + 5, edge] = abs(profiles[a, _ROUGHNESS] - profiles[b, _ROUGHNESS])
        out[at + 6, edge] = abs(profiles[a, _EDGINESS] - profiles[b, _EDGINESS])
        out[at + 7, edge] = min(log(apart), _LARGEST)
        out[at + 8, edge] = down / np.sqrt(apart) if framed else 0
        out[at + 9, edge] = abs(down) / np.sqrt(apart)
        out[at + 10, edge] = np.exp(log_length - profiles[a, _LOG_RIM])
        out[at + 11, edge] = np.exp(log_length - profiles[b, _LOG_RIM])

        at += _DIFFERENCES
        out[at, edge] = log_length
        for column in range(1, m.BOUNDARY_COLUMNS):
            out[at + column, edge] = boundaries[edge, column] / length

        at += m.BOUNDARY_COLUMNS
        for channel in range(channels):
            first = traits + m.TEXTURE_BINS + m.BINS * channel
            out[at + channel, edge] = np.sqrt(_squared_distance(profiles, a, b, first, m.BINS))

        at += channels
        if framed:
            out[at, edge] = 1
            out[at + 1, edge] = max(profiles[whole, _LOG_SIZE] - _LARGEST, -6)
            out[at + 2, edge] = profiles[whole, _EDGINESS]
            out[at + 3, edge] = profiles[whole, _ROUGHNESS]
            out[at + 4, edge] = profiles[whole, _LOG_SCATTER]
