"""The rows of a series, frame by frame. Those in time get the column `parent`."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from shiftseg.files.metadata.header import Header
from shiftseg.lattice.windows import Shape
from shiftseg.runtime import progress

Rows = TypeVar("Rows", bound=Any)  # those of `segment_tables`, which imports this module

_CENTROID = ("centroid_slice", "centroid_row", "centroid_col")


def over_frames(measure: Callable[[Shape], Iterable[Rows]], header: Header) -> Iterator[Rows]:
    """Yield what `measure` gives for each frame's index. In tiles, that is several `Rows`."""
    from shiftseg.tracking.divisions import Lineage

    shape, ndim = header.series_shape, len(header.frame_shape)
    steps = np.broadcast_to(header.spacing or 1.0, ndim)
    for index in progress.track(np.ndindex(shape), math.prod(shape), "measuring"):
        if "t" not in header.axes:
            yield from measure(index)
            continue
        if index[-1] == 0:
            lineage = Lineage()
        parts = list(measure(index))
        labels, sizes, *centres = (
            np.concatenate([part.table[name] for part in parts])
            for name in ("label", "pixels", *_CENTROID[-ndim:])
        )
        parents = lineage.parents(labels, np.column_stack(centres) * steps, sizes * steps.prod())
        for part in parts:
            own, parents = np.split(parents, [len(part.table["label"])])
            columns = list(part.table.items())
            columns.insert(list(part.table).index("t") + 1, ("parent", own))
            yield part._replace(table=dict(columns))
