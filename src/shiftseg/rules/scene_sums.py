"""The sums over pixels and cracks from which the scene rule takes its cues."""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Floats, Indices, Labels, Planes
from shiftseg.image.projection import MOST_PLANES
from shiftseg.lattice.cracks import Cracks
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, Totals
from shiftseg.networks.layers import MARGIN
from shiftseg.rules import scene_network as network
from shiftseg.rules.arithmetic import chance, run_end
from shiftseg.runtime.compiling import kernel

# A region's columns, after SIZE and OBJECT_SIZE. EDGINESS and NEARNESS sum the chances that a pixel
# is beside and near a boundary. ROUGHNESS sums its steps to neighbours in the same region.
EDGINESS, ROUGHNESS, SQUARES, NEARNESS, EMBEDDED_SQUARES, EMBEDDED = range(2, 8)
PLANES = EMBEDDED + network.EMBEDDING
REGION_COLUMNS = PLANES + MOST_PLANES

# A boundary's columns: its length, and five sums of the network's odds of a boundary. PLAUSIBLE
# counts, softly, the cracks whose odds are not low. The last three compare each crack's two pixels.
LENGTH, LOG_ODDS, CHANCES, SQUARED_CHANCES, PLAUSIBLE, NEAR = range(6)
STEPS, OBJECT_STEPS, OBJECT_CHANCES = range(6, 9)
BOUNDARY_COLUMNS = 9


@dataclass(frozen=True)
class SceneSums:
    """Measures an image in the planes of its `Projection`, given the network's outputs."""

    planes: Planes
    boundary: Floats
    """(H, W): the log-odds that a pixel lies beside a boundary."""
    objects: Floats
    """(H, W): the log-odds that it is on an object."""
    outputs: Floats
    """All the outputs, for each block, padded as `Layer` describes."""

    def of_regions(self, labels: Labels, count: int) -> Totals:
        sums = np.zeros((count, REGION_COLUMNS))
        lines = np.zeros((REGION_COLUMNS, labels.shape[1] + 1), np.float32)
        _add_pixels(self.planes, self.boundary, self.objects, self.outputs, labels, lines, sums)
        return sums

    def of_boundaries(self, cracks: Cracks, rows: Indices, count: int) -> Floats:
        sums = np.zeros((count, BOUNDARY_COLUMNS), np.float32)
        maps = self.planes, self.boundary, self.objects, self.outputs[network.NEAR_BOUNDARY]
        _add_cracks(*maps, cracks.first, cracks.second, rows, sums)
        return sums


@kernel
def _add_pixels(
    planes: Planes,
    boundary: Floats,
    objects: Floats,
    outputs: Floats,
    labels: Labels,
    lines: Floats,
    sums: Totals,
) -> None:
    """Work out a row's terms in `lines`, where loops vectorise, and add them up run by run."""
    channels, height, width = planes.shape
    rough, squares = lines[ROUGHNESS], lines[SQUARES]
    for y in range(height):
        row, below = labels[y], min(y + 1, height - 1)
        for x in range(width):
            lines[OBJECT_SIZE, x] = chance(objects[y, x])
            lines[EDGINESS, x] = chance(boundary[y, x])
            rough[x] = squares[x] = 0
        for channel in range(channels):
            values, next_values = planes[channel, y], planes[channel, below]
            for x in range(width):
                lines[PLANES + channel, x] = values[x]
                squares[x] += values[x] ** 2
                rough[x] += (next_values[x] - values[x]) ** 2 * (labels[below, x] == row[x])
            for x in range(width - 1):
                rough[x] += (values[x + 1] - values[x]) ** 2 * (row[x + 1] == row[x])
        for x in range(width):
            rough[x] = np.sqrt(np.sqrt(rough[x]))
        if y % 2 == 0:
            at, blocks = y // 2 + MARGIN, (width + 1) // 2
            for x in range(blocks):
                near = chance(outputs[network.NEAR_BOUNDARY, at, x])
                lines[NEARNESS, 2 * x] = lines[NEARNESS, 2 * x + 1] = near
                lines[EMBEDDED_SQUARES, 2 * x] = lines[EMBEDDED_SQUARES, 2 * x + 1] = 0
            for axis in range(network.EMBEDDING):
                source, line = outputs[network.EMBEDDED + axis, at], lines[EMBEDDED + axis]
                for x in range(blocks):
                    line[2 * x] = line[2 * x + 1] = source[x]
                for x in range(width):
                    lines[EMBEDDED_SQUARES, x] += line[x] ** 2
        end = 0
        while end < width:
            start, end = end, run_end(row, end)
            if row[start]:
                region = sums[row[start] - 1]
                region[SIZE] += end - start
                for column in range(1, PLANES + channels):
                    total = 0.0
                    for x in range(np.uint64(start), np.uint64(end)):
                        total += lines[column, x]
                    region[column] += total


@kernel
def _add_cracks(
    planes: Planes,
    boundary: Floats,
    objects: Floats,
    near: Floats,
    first: Indices,
    second: Indices,
    rows: Indices,
    sums: Floats,
) -> None:
    width, half = np.uint32(boundary.shape[1]), np.float32(0.5)
    for index in range(len(rows)):
        y, x = divmod(np.uint32(first[index]), width)
        j, i = divmod(np.uint32(second[index]), width)
        log_odds, squared_step = half * (boundary[y, x] + boundary[j, i]), np.float32(0)
        for channel in range(len(planes)):
            squared_step += (planes[channel, y, x] - planes[channel, j, i]) ** 2
        likely, one, other = chance(log_odds), chance(objects[y, x]), chance(objects[j, i])
        out = sums[rows[index]]
        out[LENGTH] += 1
        out[LOG_ODDS] += log_odds
        out[CHANCES] += likely
        out[SQUARED_CHANCES] += likely * likely
        out[PLAUSIBLE] += chance(np.float32(4) * (log_odds + np.float32(1.7)))
        out[NEAR] += chance(near[y // 2 + MARGIN, x // 2])
        out[STEPS] += np.sqrt(np.sqrt(squared_step))
        out[OBJECT_STEPS] += abs(one - other)
        out[OBJECT_CHANCES] += half * (one + other)
