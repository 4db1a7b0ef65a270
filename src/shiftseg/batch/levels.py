"""Several nested levels from one run: where their labels go, and their rows in one table."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from shiftseg.batch.job import Job
from shiftseg.batch.workspace import Segments
from shiftseg.disk.paths import stem_of
from shiftseg.lattice.windows import Window
from shiftseg.measure.columns import Table
from shiftseg.measure.segment_tables import Rows, Wanted
from shiftseg.options import Settings

_ENDINGS = (".ome", ".labels")


def coarser_outputs(job: Job) -> dict[str, Path]:
    """The labels of each level but the finest, by kind: out.level-0.5.tif beside out.tif."""
    if not job.levels:
        return {}
    path = job.outputs["labels"]
    stem = stem_of(path)
    for ending in _ENDINGS:
        stem = stem.removesuffix(ending)
    rest = path.name[len(stem) :]
    return {kind: path.with_name(f"{stem}.{kind}{rest}") for kind in job.label_kinds[1:]}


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
