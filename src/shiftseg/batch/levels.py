"""Several nested levels from one run, and their rows in one table."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from shiftseg.batch.job import Job
from shiftseg.batch.workspace import Segments
from shiftseg.lattice.windows import Window
from shiftseg.measure.columns import Table
from shiftseg.measure.frames import Rows
from shiftseg.measure.segment_tables import Wanted
from shiftseg.options import Settings


def nested_rows(
    job: Job, levels: Sequence[Segments], whole: Window, wanted: Wanted, kinds: Collection[str]
) -> Iterator[Rows]:
    """Every level's rows, finest first, each with its level and its parent at the next one."""
    for at, (segments, detail) in enumerate(zip(levels, job.levels, strict=True)):
        labels, firsts = np.unique(segments.read(whole), return_index=True)
        is_last = at + 1 == len(levels)
        parents = 0 * labels if is_last else levels[at + 1].read(whole).flat[firsts]
        for table, polygons, adjacency in segments.measure(wanted, kinds):
            own = {"parent": parents[np.searchsorted(labels, table["label"])]}
            yield Rows(_at(detail, table, own), polygons, adjacency and _at(detail, adjacency, {}))


def _at(detail: Settings, table: Table, more: Table) -> Table:
    level = {name: np.full(len(table["label"]), value) for name, value in detail.items()}
    return {"label": table["label"]} | level | more | table
