"""The sparse table of overlaps that every region measure is read from.

Label images are mostly long runs of one value, so the table is built from runs, not pixels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.metrics.label_maps import Indices, mark_run_starts, small_numbers
from shiftseg.metrics.truths import UNLABELLED, Truths
from shiftseg.runtime.compiling import kernel

# The columns of a table of runs. A run has one segment, and lies within one of the truths' runs.
_SEGMENT, _TRUTH_RUN, _LENGTH, _FIRST_PIXEL = range(4)


class Contingency(NamedTuple):
    """The overlaps of the segments with one truth's regions.

    A *cell* is a segment and a region that overlap. The first four fields have an entry for each.
    """

    segment: Indices
    region: Indices
    overlap: Indices
    """How many pixels the two share."""
    pixel: Indices
    """The flat index of one of those pixels."""
    segment_sizes: Indices
    region_sizes: Indices

    def iou(self) -> Array:
        """Each cell's intersection over union."""
        sizes = self.segment_sizes[self.segment] + self.region_sizes[self.region]
        return self.overlap / (sizes - self.overlap)


def contingencies(labels: Array, truths: Truths) -> Iterator[Contingency]:
    """Yield the table of `labels` against each truth, without that truth's unlabelled pixels."""
    starts = truths._run_starts.copy()
    mark_run_starts(labels, starts)
    first_pixels = np.flatnonzero(starts)
    segments = small_numbers(labels.take(first_pixels))
    counts = np.bincount(segments)
    runs = _sort_runs(segments, first_pixels, truths._run_starts, counts.cumsum() - counts)
    for regions in truths._run_regions:
        segment_sizes = np.zeros(len(counts), np.intp)
        region_sizes = np.zeros(regions.max() + 1, np.intp)
        segment, region, overlap, pixel = _tabulate(runs, regions, segment_sizes, region_sizes)
        yield Contingency(segment, region, overlap, pixel, segment_sizes, region_sizes)


@kernel
def _sort_runs(
    segments: Indices, first_pixels: Indices, truth_starts: Array, next_row: Indices
) -> Indices:
    """Return the table of runs, sorted by segment. `next_row` holds each segment's first row."""
    runs = np.empty((len(segments), 4), np.intp)
    truth_run = -1
    for run in range(len(segments)):
        segment, start = segments[run], first_pixels[run]
        end = first_pixels[run + 1] if run + 1 < len(segments) else truth_starts.size
        truth_run += truth_starts[start]
        row = runs[next_row[segment]]
        row[_SEGMENT], row[_TRUTH_RUN] = segment, truth_run
        row[_LENGTH], row[_FIRST_PIXEL] = end - start, start
        next_row[segment] += 1
    return runs


@kernel
def _tabulate(
    runs: Indices, regions: Indices, segment_sizes: Indices, region_sizes: Indices
) -> Indices:
    """Add up the sizes, and return the first four fields of a `Contingency` as rows."""
    cells = np.empty((4, len(runs)), np.intp)
    cell_segments, cell_regions, overlaps, pixels = cells[0], cells[1], cells[2], cells[3]
    # The runs are sorted by segment, so only a region's latest cell can still grow.
    last_cell = np.full(len(region_sizes), -1)
    last_segment = np.full(len(region_sizes), -1)
    count = 0
    for run in range(len(runs)):
        segment, length = runs[run, _SEGMENT], runs[run, _LENGTH]
        region = regions[runs[run, _TRUTH_RUN]]
        if region == UNLABELLED:
            continue
        if last_segment[region] != segment:
            last_cell[region], last_segment[region] = count, segment
            cell_segments[count], cell_regions[count] = segment, region
            overlaps[count], pixels[count] = 0, runs[run, _FIRST_PIXEL]
            count += 1
        overlaps[last_cell[region]] += length
        segment_sizes[segment] += length
        region_sizes[region] += length
    return cells[:, :count]
