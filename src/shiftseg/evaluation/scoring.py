"""Which measures to take of a segmentation, and taking them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from shiftseg import metrics
from shiftseg.arrays import Array
from shiftseg.errors import ImageError, LimitError, OptionError

MEASURES = {
    "regions": metrics.region_scores,
    "displacement": metrics.displacement_scores,
    "boundary_f": metrics.boundary_scores,
}


def checked_measures(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the named groups of measures in a fixed order."""
    if names is None:
        return ("regions", "displacement")
    names = [names] if isinstance(names, str) else list(names)
    if not names or any(name not in (*MEASURES, "all") for name in names):
        raise OptionError(f"measures must be among {', '.join(MEASURES)} and all, not {names}")
    return tuple(name for name in MEASURES if name in names or "all" in names)


def score(
    labels: Array, truths: metrics.Truths, measures: Iterable[str], painted: bool
) -> dict[str, float]:
    """Score one segmentation. A `painted` truth is one object, so Weizmann's measures apply too."""
    scores: dict[str, float] = {}
    for name in measures:
        scores |= MEASURES[name](labels, truths)
    if truths.valid is not None:
        labels = np.ma.masked_where(~truths.valid, labels)
    if painted:
        scores |= metrics.object_scores(labels, truths.maps[0])
    count, size = metrics.count_segments(labels), metrics.mean_segment_size(labels)
    return {"segments": count, "mean_segment_size": size, **scores}


def as_columns(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Turn rows into columns, with None where a row lacks a key."""
    table = list(rows)
    names = dict.fromkeys(name for row in table for name in row)
    return {name: [row.get(name) for row in table] for name in names}


@contextmanager
def naming(what: object) -> Iterator[None]:
    """Add the name of a file to the errors of the block, as there are many files."""
    try:
        yield
    except (ImageError, LimitError, OptionError) as error:
        if str(what) in str(error):
            raise
        raise type(error)(f"{what}: {error}") from error
