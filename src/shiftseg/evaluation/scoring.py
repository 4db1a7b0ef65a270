"""Which measures to take of a segmentation, and taking them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftseg import metrics
from shiftseg.arrays import Array
from shiftseg.errors import ImageError, LimitError, OptionError

MEASURES = ("regions", "displacement", "boundary_f", "objects")
_OF_WHOLE_TRUTHS = {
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


def with_ground(labels: Array) -> Array:
    """Labels whose 0 counts as the ground, even if their file declares that it is no data."""
    values = np.ma.getdata(labels)
    return np.ma.masked_array(values, np.ma.getmask(labels) & (values != 0))


@dataclass
class Scorer:
    """Scores any number of segmentations against the truths of one image."""

    maps: list[Array]
    measures: tuple[str, ...]
    painted: bool
    """Whether the truth is one object, so that Weizmann's measures apply too."""
    ignore_label: int | None = None
    mask: Array | None = None

    @cached_property
    def truths(self) -> metrics.Truths:
        return self._prepared(self.maps)

    @cached_property
    def _objects(self) -> metrics.Truths:
        return self._prepared([with_ground(each) for each in self.maps])

    def _prepared(self, maps: list[Array]) -> metrics.Truths:
        axes = "tzyx"[-maps[0].ndim :]
        return metrics.Truths(maps, ignore_label=self.ignore_label, mask=self.mask, axes=axes)

    def __call__(self, labels: Array) -> dict[str, float]:
        scores: dict[str, float] = {}
        for name in self.measures:
            if name == "objects":
                scores |= self._object_scores(with_ground(labels))
            elif name == "regions" or labels.ndim == 2:  # A volume has no boundary measures.
                scores |= _OF_WHOLE_TRUTHS[name](labels, self.truths)
        if self.truths.valid is not None:
            labels = np.ma.masked_where(~self.truths.valid, labels)
        if self.painted:
            found = metrics.object_scores(labels, self.maps[0])
            scores |= {name: found[name] for name in ("object_f", "fragmentation")}
        labels = labels.reshape(-1, labels.shape[-1])
        count, size = metrics.count_segments(labels), metrics.mean_segment_size(labels)
        return {"segments": count, "mean_segment_size": size, **scores}

    def _object_scores(self, labels: Array) -> dict[str, float]:
        found = metrics.object_scores(labels, self._objects)
        return {
            "object_covering": metrics.object_covering(labels, self._objects),
            **{f"object_{name}": found[name] for name in ("precision", "recall", "f1")},
            "count_error": found["count_error"],
        }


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
