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
    segment_sizes: Indices
    region_sizes: Indices
    pixel: Indices
    """The flat index of one pixel of each cell."""


def contingencies(labels: Array, truths: Truths) -> Iterator[Contingency]:
    """Yield the table of `labels` against each truth, without that truth's unlabelled pixels."""
    starts = truths._run_starts.copy()
    mark_run_starts(labels, starts)
    first_pixels = np.flatnonzero(starts)
    segments = small_numbers(labels.take(first_pixels))
    runs = _runs_by_segment(segments, first_pixels, truths._run_starts)
    for regions in truths._run_regions:
        yield Contingency(*_tabulate(*runs, regions, int(regions.max()) + 1))


@kernel
def _runs_by_segment(
    segments: Indices, first_pixels: Indices, truth_starts: Array
) -> tuple[Indices, Indices, Indices, Indices]:
    """Sort the runs by segment. Return where each segment's end, and three facts of each run."""
    n_segments = 0
    for segment in segments:
        n_segments = max(n_segments, segment + 1)
    cursor = np.zeros(n_segments + 1, np.intp)
    for segment in segments:
        cursor[segment + 1] += 1
    for segment in range(n_segments):
        cursor[segment + 1] += cursor[segment]

    truth_runs = np.empty(segments.size, np.intp)
    lengths = np.empty(segments.size, np.intp)
    starts = np.empty(segments.size, np.intp)
    truth_run = -1
    for run in range(segments.size):
        truth_run += truth_starts[first_pixels[run]]
        end = first_pixels[run + 1] if run + 1 < segments.size else truth_starts.size
        place = cursor[segments[run]]
        cursor[segments[run]] += 1
        truth_runs[place] = truth_run
        lengths[place], starts[place] = end - first_pixels[run], first_pixels[run]
    return cursor[:n_segments], truth_runs, lengths, starts


@kernel
def _tabulate(
    ends: Indices,
    truth_runs: Indices,
    lengths: Indices,
    starts: Indices,
    regions: Indices,
    n_regions: int,
) -> tuple[Indices, Indices, Indices, Indices, Indices, Indices]:
    cell_segment = np.empty(lengths.size, np.intp)
    cell_region = np.empty(lengths.size, np.intp)
    overlap = np.empty(lengths.size, np.intp)
    pixel = np.empty(lengths.size, np.intp)
    segment_sizes = np.zeros(ends.size, np.intp)
    region_sizes = np.zeros(n_regions, np.intp)
    cells_so_far = np.zeros(n_regions, np.intp)  # This is `cells` after each region's last cell.
    cells = start = 0
    for segment in range(ends.size):
        earlier_cells = cells
        for run in range(start, ends[segment]):
            region = regions[truth_runs[run]]
            if region == UNLABELLED:
                continue
            if cells_so_far[region] <= earlier_cells:
                cell_segment[cells] = segment
                cell_region[cells] = region
                overlap[cells], pixel[cells] = 0, starts[run]
                cells += 1
                cells_so_far[region] = cells
            overlap[cells_so_far[region] - 1] += lengths[run]
            segment_sizes[segment] += lengths[run]
            region_sizes[region] += lengths[run]
        start = ends[segment]
    return (
        cell_segment[:cells],
        cell_region[:cells],
        overlap[:cells],
        segment_sizes,
        region_sizes,
        pixel[:cells],
    )
