"""Which measures to take of a segmentation, and taking them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Scorer:
    """Scores any number of segmentations of one image."""

    truths: metrics.Truths
    measures: tuple[str, ...]
    painted: bool = False
    """The truth is one object, so the Weizmann measures apply too."""

    def __call__(self, labels: Array) -> dict[str, float]:
        scores: dict[str, float] = {}
        for name in self.measures:
            scores |= MEASURES[name](labels, self.truths)
        if self.truths.valid is not None:
            labels = np.ma.masked_where(~self.truths.valid, labels)
        if self.painted:
            scores |= metrics.object_scores(labels, self.truths.maps[0])
        return {
            "segments": metrics.count_segments(labels),
            "mean_segment_size": metrics.mean_segment_size(labels),
            **scores,
        }


def as_columns(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Turn rows into columns, with None where a row lacks a key."""
    table = list(rows)
    names = dict.fromkeys(name for row in table for name in row)
    return {name: [row.get(name) for row in table] for name in names}


@contextmanager
def naming(what: object) -> Iterator[None]:
    """Say which of many files an error is about."""
    try:
        yield
    except (ImageError, LimitError, OptionError) as error:
        if str(what) in str(error):
            raise
        raise type(error)(f"{what}: {error}") from error
