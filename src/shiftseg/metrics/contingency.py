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


class Contingency(NamedTuple):
    """The non-empty cells of the table of segments against one truth's regions, and its margins."""

    segment: Indices
    region: Indices
    overlap: Indices
    pixel: Indices
    """The flat index of one pixel of each cell."""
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
        margins = np.zeros(len(counts), np.intp), np.zeros(regions.max() + 1, np.intp)
        yield Contingency._make([*_tabulate(runs, regions, *margins), *margins])


@kernel
def _sort_runs(
    segments: Indices, first_pixels: Indices, truth_starts: Array, places: Indices
) -> Indices:
    """Sort the runs by segment, from the rows in `places` on, into a table of four columns.

    Those are the run's segment, the truths' run in which it lies, its length and its first pixel.
    """
    runs = np.empty((len(segments), 4), np.intp)
    truth_run = -1
    for run in range(len(segments)):
        segment, start = segments[run], first_pixels[run]
        end = first_pixels[run + 1] if run + 1 < len(segments) else truth_starts.size
        truth_run += truth_starts[start]
        row = runs[places[segment]]
        row[0], row[1], row[2], row[3] = segment, truth_run, end - start, start
        places[segment] += 1
    return runs


@kernel
def _tabulate(
    runs: Indices, regions: Indices, segment_sizes: Indices, region_sizes: Indices
) -> Indices:
    """Add up the margins, and return the first four fields of a `Contingency` as rows."""
    cells, count = np.empty((4, len(runs)), np.intp), 0
    segments, cell_regions, overlaps, pixels = cells[0], cells[1], cells[2], cells[3]
    last_cell, last_segment = np.full(len(region_sizes), -1), np.full(len(region_sizes), -1)
    for run in range(len(runs)):
        segment, truth_run, length, start = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        region = regions[truth_run]
        if region == UNLABELLED:
            continue
        if last_segment[region] != segment:
            last_cell[region], last_segment[region] = count, segment
            segments[count], cell_regions[count] = segment, region
            overlaps[count], pixels[count] = 0, start
            count += 1
        overlaps[last_cell[region]] += length
        segment_sizes[segment] += length
        region_sizes[region] += length
    return cells[:, :count]
