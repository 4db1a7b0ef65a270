"""Which measures to take of a segmentation, and taking them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from shiftseg import metrics
from shiftseg.arrays import Array
from shiftseg.errors import ImageError, LimitError, OptionError

MEASURES = ("regions", "displacement", "boundary_f", "objects")


def checked_measures(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the named groups of measures in a fixed order."""
    if names is None:
        return ("regions", "displacement")
    names = [names] if isinstance(names, str) else list(names)
    if not names or any(name not in (*MEASURES, "all") for name in names):
        raise OptionError(f"measures must be among {', '.join(MEASURES)} and all, not {names}")
    return tuple(name for name in MEASURES if name in names or "all" in names)


def with_ground(labels: Array) -> Array:
    """Labels whose 0 counts as the background, even if their file declares that it is no data."""
    values = np.ma.getdata(labels)
    return np.ma.masked_array(values, np.ma.getmask(labels) & (values != 0))


class Scorer:
    """Scores any number of segmentations against the truths of one image."""

    def __init__(
        self,
        maps: list[Array],
        measures: tuple[str, ...],
        painted: bool,
        ignore_label: int | None,
        mask: Array | None = None,
    ) -> None:
        """A `painted` truth is one object, so Weizmann's measures apply too."""
        axes = "tzyx"[-maps[0].ndim :]
        prepared = partial(metrics.Truths, ignore_label=ignore_label, mask=mask, axes=axes)
        self._truths = prepared(maps)
        self._measures, self._painted = measures, maps[0] if painted else None
        if "objects" in measures:
            self._objects = prepared([with_ground(each) for each in maps])

    def __call__(self, labels: Array) -> dict[str, float]:
        scores: dict[str, float] = {}
        if "regions" in self._measures:
            scores |= metrics.region_scores(labels, self._truths)
        if "displacement" in self._measures and labels.ndim == 2:
            scores |= metrics.displacement_scores(labels, self._truths)
        if "boundary_f" in self._measures and labels.ndim == 2:
            scores |= metrics.boundary_scores(labels, self._truths)
        if "objects" in self._measures:
            found = metrics.object_scores(objects := with_ground(labels), self._objects)
            scores["object_covering"] = metrics.object_covering(objects, self._objects)
            scores |= {f"object_{name}": found[name] for name in ("precision", "recall", "f1")}
            scores["count_error"] = found["count_error"]
        if self._truths._valid is not None:
            labels = np.ma.masked_where(~self._truths._valid, labels)
        if self._painted is not None:
            found = metrics.object_scores(labels, self._painted)
            scores |= {name: found[name] for name in ("object_f", "fragmentation")}
        labels = labels.reshape(-1, labels.shape[-1])
        count, size = metrics.count_segments(labels), metrics.mean_segment_size(labels)
        return {"segments": count, "mean_segment_size": size, **scores}

    def share_scored(self, labels: Array) -> float:
        """The share of the pixels that have data on both sides, and a true label."""
        counted = self._truths._labelled & ~np.ma.getmaskarray(labels)
        valid = self._truths._valid
        return float(np.mean(counted if valid is None else counted & valid))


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
