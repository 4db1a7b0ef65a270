"""Which measures to take of a segmentation, and taking them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from shiftseg import metrics
from shiftseg.arrays import Array
from shiftseg.errors import ImageError, LimitError, OptionError
from shiftseg.evaluation.datasets import Sample

MEASURES = ("regions", "displacement", "boundary_f", "objects")
ONLY_OBJECTS = ("objects",)


def checked_measures(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the named groups of measures in a fixed order."""
    if names is None:
        return ("regions", "displacement")
    names = [names] if isinstance(names, str) else list(names)
    if not names or any(name not in (*MEASURES, "all") for name in names):
        raise OptionError(f"measures must be among {', '.join(MEASURES)} and all, not {names}")
    return tuple(name for name in MEASURES if name in names or "all" in names)


def with_background(labels: Array) -> Array:
    """Unmask the label 0, so that it is the background even if its file declares it as no data."""
    values = np.ma.getdata(labels)
    return np.ma.masked_array(values, np.ma.getmask(labels) & (values != 0))


class Scorer:
    """Scores any number of segmentations against the truths of one sample."""

    def __init__(
        self,
        sample: Sample,
        measures: tuple[str, ...],
        ignore_label: int | None,
        *,
        mask: Array | None = None,
        warn: bool = True,
    ) -> None:
        """`mask` is False where the image has no data. `warn` is that of `read_truths`."""
        self._measures = measures
        # If only objects are scored, 0 is the background for everything, even the segments' count.
        only_objects = measures == ONLY_OBJECTS
        maps = sample.read_truths(warn=warn and not only_objects)
        self._painted_object = maps[0] if sample.painted else None
        axes = "tzyx"[-maps[0].ndim :]
        prepared = partial(metrics.Truths, ignore_label=ignore_label, mask=mask, axes=axes)
        if "objects" in measures:
            self._objects = prepared([with_background(each) for each in maps])
        self._truths = self._objects if only_objects else prepared(maps)

    def __call__(self, labels: Array) -> dict[str, float]:
        scores: dict[str, float] = {}
        if "regions" in self._measures:
            scores |= metrics.region_scores(labels, self._truths)
        if "displacement" in self._measures and labels.ndim == 2:
            scores |= metrics.displacement_scores(labels, self._truths)
        if "boundary_f" in self._measures and labels.ndim == 2:
            scores |= metrics.boundary_scores(labels, self._truths)
        if "objects" in self._measures:
            scores |= self._object_scores(with_background(labels))
        if self._truths._valid is not None:
            labels = np.ma.masked_where(~self._truths._valid, labels)
        if self._painted_object is not None:  # These are the Weizmann benchmark's measures.
            found = metrics.object_scores(labels, self._painted_object)
            scores |= {name: found[name] for name in ("object_f", "fragmentation")}
        plane = labels.reshape(-1, labels.shape[-1])
        count, size = metrics.count_segments(plane), metrics.mean_segment_size(plane)
        return {"segments": count, "mean_segment_size": size, **scores}

    def share_scored(self, labels: Array) -> float:
        """The share of the pixels that have data in `labels` and the truth, and a true label."""
        counted = self._truths._labelled & ~np.ma.getmaskarray(labels)
        valid = self._truths._valid
        return float(np.mean(counted if valid is None else counted & valid))

    def _object_scores(self, labels: Array) -> dict[str, float]:
        found = metrics.object_scores(labels, self._objects)
        return {
            "object_covering": metrics.object_covering(labels, self._objects),
            "object_precision": found["precision"],
            "object_recall": found["recall"],
            "object_f1": found["f1"],
            "count_error": found["count_error"],
        }


def as_columns(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Turn rows into columns, with None where a row lacks a key."""
    table = list(rows)
    names = dict.fromkeys(name for row in table for name in row)
    return {name: [row.get(name) for row in table] for name in names}


@contextmanager
def naming(what: object) -> Iterator[None]:
    """Put `what`, such as a file's name, before the message of any error in the block."""
    try:
        yield
    except (ImageError, LimitError, OptionError) as error:
        if str(what) in str(error):
            raise
        raise type(error)(f"{what}: {error}") from error
