"""The sums over pixels and cracks from which the photo rule takes its cues."""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, Valid
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.windows import Shape
from shiftseg.merging.graph import Totals
from shiftseg.networks.layers import MARGIN
from shiftseg.rules.arithmetic import chance, run_end
from shiftseg.rules.photo_network import AFFINITIES, EMBEDDING, REACHES
from shiftseg.runtime.compiling import inline, kernel

BINS = 16  # of each channel's histogram
_ORIENTATIONS, _MAGNITUDES = 4, 6  # The texture is a histogram of the gradient of lightness.
TEXTURE_BINS = _ORIENTATIONS * _MAGNITUDES

# A region's columns. The `ON` columns count its pixels on the image's border. ROUGHNESS sums the
# root of the gradient, and EDGINESS the network's chance of a boundary.
SIZE, ROW, COLUMN, ROW_SQUARED, COLUMN_SQUARED, ON_TOP, ON_BOTTOM, ON_SIDE = range(8)
ROUGHNESS, EDGINESS, EMBEDDED_SQUARED, EMBEDDED = range(8, 12)
TEXTURE = EMBEDDED + EMBEDDING
CHANNELS = TEXTURE + TEXTURE_BINS
# From CHANNELS on, each channel has a sum, and at these offsets a sum of squares and a histogram.
SQUARES, HISTOGRAM = 1, 2
PER_CHANNEL = HISTOGRAM + BINS

# A boundary's columns. UPRIGHT counts its vertical cracks. STEPS has the steps in lightness and in
# the other channels, between adjacent pixels and then between those one further out. LOG_ODDS and
# CHANCES have the network's output across the crack at each reach, and CHANCES_ALONG has its
# output along the crack at two of them.
_REACHES = len(REACHES)
LENGTH, UPRIGHT, STEPS = range(3)
LOG_ODDS = STEPS + 4
CHANCES = LOG_ODDS + _REACHES
CHANCES_ALONG = CHANCES + _REACHES
BOUNDARY_COLUMNS = CHANCES_ALONG + 2


@dataclass(frozen=True)
class PhotoSums:
    """Measures a window whose first pixel lies at `origin`. `outputs` are the pixel network's."""

    values: Floats
    valid: Valid
    outputs: Floats
    origin: Shape = (0, 0)

    def of_regions(self, labels: Labels, count: int) -> Totals:
        sums = np.zeros((count, CHANNELS + PER_CHANNEL * len(self.values)))
        _add_runs(self.outputs, labels, self.origin[0], self.origin[1], sums)
        _add_colours(self.values, labels, sums)
        _add_texture(self.values[0], self.valid, labels, sums)
        return sums

    def of_boundaries(self, cracks: Cracks, rows: Labels, count: int) -> Floats:
        sums = np.zeros((count, BOUNDARY_COLUMNS), np.float32)
        _add_cracks(self.values, self.valid, self.outputs, cracks.first, cracks.axes, rows, sums)
        return sums


@kernel
def _add_runs(outputs: Floats, labels: Labels, top: int, left: int, sums: Totals) -> None:
    """Add the pixels' positions and the network's outputs, a run of equal labels at a time."""
    height, width = labels.shape
    # Running totals of the outputs along a row. A run's sum is the difference of two of them.
    running = np.zeros((width + 2, TEXTURE))
    for y in range(height):
        if y % 2 == 0:  # Two rows of pixels share one row of outputs.
            _fill_running(outputs, y // 2 + MARGIN, width, running)
        end = 0
        while end < width:
            start, end = end, run_end(labels[y], end)
            region, run = labels[y, start] - 1, float(end - start)
            if region < 0:
                continue
            row, middle = top + y + 0.5, left + (start + end) / 2
            sums[region, SIZE] += run
            sums[region, ROW] += run * row
            sums[region, COLUMN] += run * middle
            sums[region, ROW_SQUARED] += run * row * row
            sums[region, COLUMN_SQUARED] += run * (middle * middle + (run * run - 1) / 12)
            sums[region, ON_TOP] += run * (y == 0)
            sums[region, ON_BOTTOM] += run * (y == height - 1)
            sums[region, ON_SIDE] += (start == 0) + (end == width)
            for column in range(EDGINESS, TEXTURE):
                sums[region, column] += running[end, column] - running[start, column]


@inline
def _fill_running(outputs: Floats, row: int, width: int, running: Totals) -> None:
    for block in range((width + 1) // 2):
        x, squared = 2 * block, np.float32(0)
        for axis in range(EMBEDDING):
            value = outputs[AFFINITIES + axis, row, block]
            running[x + 1, EMBEDDED + axis] = value
            squared += value * value
        edge = max(outputs[0, row, block], outputs[_REACHES, row, block])  # at the nearest reach
        running[x + 1, EDGINESS], running[x + 1, EMBEDDED_SQUARED] = chance(edge), squared
        for column in range(EDGINESS, TEXTURE):
            term = running[x + 1, column]
            running[x + 1, column] = running[x, column] + term
            running[x + 2, column] = running[x, column] + 2 * term


@kernel
def _add_colours(values: Floats, labels: Labels, sums: Totals) -> None:
    height, width = labels.shape
    bins, half = np.empty(width, np.int32), np.float32(BINS / 2)
    for y in range(height):
        for channel in range(len(values)):
            row, first = values[channel, y], CHANNELS + PER_CHANNEL * channel
            # Lightness has even bins. Other channels crowd near zero, and so do their bins.
            knee, slope = np.float32(24 if channel else 52), np.float32(0.75 if channel else 0)
            for x in range(width):
                place = row[x] / (knee + slope * abs(row[x])) * half + np.float32(BINS / 2 + 0.5)
                bins[x] = np.int32(min(max(place, np.float32(0)), np.float32(BINS - 1)))
            for x in range(width):
                region = labels[y, x] - 1
                if region >= 0:
                    sums[region, first] += row[x]
                    sums[region, first + SQUARES] += row[x] * row[x]
                    sums[region, first + HISTOGRAM + bins[x]] += 1


@kernel
def _add_texture(lightness: Floats, valid: Valid, labels: Labels, sums: Totals) -> None:
    height, width = labels.shape
    bins, roughness = np.empty(width, np.int32), np.empty(width, np.float32)
    across, zero = np.zeros(width, np.float32), np.float32(0)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width - 2):
            step = lightness[y, x + 2] - lightness[y, x]
            across[x + 1] = step if valid[y, x + 2] & valid[y, x] else zero
        for x in range(width):
            step = lightness[below, x] - lightness[above, x]
            dy, dx = step if valid[below, x] & valid[above, x] else zero, across[x]
            slope = np.sqrt(dy * dy + dx * dx)
            magnitude = (slope > 1.25) + (slope > 2.5) + (slope > 5) + (slope > 10) + (slope > 20)
            is_level, is_upright = abs(dy) > 2.4 * abs(dx), abs(dx) > 2.4 * abs(dy)
            orientation = int(is_upright) if is_level | is_upright else 2 + (dy * dx > 0)
            bins[x], roughness[x] = magnitude * _ORIENTATIONS + orientation, np.sqrt(slope)
        for x in range(width):
            region = labels[y, x] - 1
            if region >= 0:
                sums[region, ROUGHNESS] += roughness[x]
                sums[region, TEXTURE + bins[x]] += 1


@kernel
def _add_cracks(
    values: Floats,
    valid: Valid,
    outputs: Floats,
    first: Array,
    axes: Array,
    rows: Labels,
    sums: Floats,
) -> None:
    height, width = valid.shape
    for index in range(len(rows)):
        row, dx = rows[index], int(axes[index])
        dy, y = 1 - dx, first[index] // width
        x = first[index] - y * width
        sums[row, LENGTH] += 1
        sums[row, UPRIGHT] += dx
        y0, x0, y1, x1 = y, x, y + dy, x + dx
        for column in (STEPS, STEPS + 2):
            chroma = np.float32(0)
            for channel in range(1, len(values)):
                chroma += (values[channel, y1, x1] - values[channel, y0, x0]) ** 2
            sums[row, column] += np.sqrt(abs(values[0, y1, x1] - values[0, y0, x0]))
            sums[row, column + 1] += np.sqrt(np.sqrt(chroma))
            if y0 >= dy and x0 >= dx and valid[y0 - dy, x0 - dx]:
                y0, x0 = y0 - dy, x0 - dx
            if y1 + dy < height and x1 + dx < width and valid[y1 + dy, x1 + dx]:
                y1, x1 = y1 + dy, x1 + dx
        # The two pixels may lie in one block or in two, whose outputs are then averaged.
        y0, x0, y1, x1 = y // 2 + MARGIN, x // 2, (y + dy) // 2 + MARGIN, (x + dx) // 2
        for reach in range(_REACHES):
            plane = dx * _REACHES + reach
            log_odds = np.float32(0.5) * (outputs[plane, y0, x0] + outputs[plane, y1, x1])
            sums[row, LOG_ODDS + reach] += log_odds
            sums[row, CHANCES + reach] += chance(log_odds)
        sums[row, CHANCES_ALONG] += chance(outputs[dy * _REACHES, y0, x0])
        sums[row, CHANCES_ALONG + 1] += chance(outputs[dy * _REACHES + 2, y0, x0])
