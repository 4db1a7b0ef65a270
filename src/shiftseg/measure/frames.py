"""The rows that measuring yields, and those of a series, frame by frame."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from shiftseg.files.metadata.header import Header
from shiftseg.files.vectors.drivers import Features
from shiftseg.lattice.windows import Window
from shiftseg.measure.columns import Table
from shiftseg.runtime import progress

Position = Mapping[str, int]
"""Which frame of a series is meant, as the columns that say so: `{"t": 3}`."""
NO_SERIES: Position = {}
_CENTROID = ("centroid_slice", "centroid_row", "centroid_col")


class Rows(NamedTuple):
    """Some segments, in order of label."""

    table: Table
    polygons: Features | None
    adjacency: Table | None


def positions(header: Header) -> Iterator[Position]:
    """Each frame of a series, in order. Further axes `i` are called `i2`, `i3` and so on."""
    axes = header.axes[: len(header.series_shape)]
    names = [f"i{n + 1}" if n and axis == "i" else axis for n, axis in enumerate(axes)]
    return (dict(zip(names, index, strict=True)) for index in np.ndindex(header.series_shape))


def in_series(window: Window, at: Position) -> Window:
    """A window of one frame, as a window of the whole series."""
    return (*(slice(index, index + 1) for index in at.values()), *window)


def over_frames(measure: Callable[[Position], Iterable[Rows]], header: Header) -> Iterator[Rows]:
    """Yield what `measure` gives for each frame. Frames in time get the column `parent`."""
    if not header.series_shape:
        yield from measure(NO_SERIES)
        return
    from shiftseg.tracking.divisions import Lineage

    ndim = len(header.frame_shape)
    steps = np.broadcast_to(header.spacing or 1.0, ndim)
    for at in progress.track(positions(header), math.prod(header.series_shape), "measuring"):
        if "t" not in at:
            yield from measure(at)
            continue
        if at["t"] == 0:
            lineage = Lineage()
        parts = list(measure(at))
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
