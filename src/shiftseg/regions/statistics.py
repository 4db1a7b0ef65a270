"""Statistics of each segment, as sums that add across runs of pixels, bands of rows and tiles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftseg.errors import ImageError
from shiftseg.image.intake import as_shown


class Scale(NamedTuple):
    """The size of a pixel, and the unit's name as it appears in column names."""

    height: float
    width: float
    area: float
    unit: str


class Runs(NamedTuple):
    """The stretches of one label along the rows of a label image, in raster order."""

    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]
    labels: NDArray[Any]

    @classmethod
    def of(cls, labels: NDArray[Any]) -> Self:
        """Find the runs of (H, W) or (Z, H, W) labels."""
        first = np.ones(labels.shape, bool)
        np.not_equal(labels[..., 1:], labels[..., :-1], out=first[..., 1:])
        starts = np.flatnonzero(first)
        return cls(starts, np.diff(starts, append=labels.size), labels.ravel()[starts])

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Sum values of the labels' shape over each run."""
        return np.add.reduceat(values.ravel(), self.starts, dtype=np.float64)

    def exits(self, frame: NDArray[Any]) -> NDArray[Any]:
        """How often a run's pixels, inside a frame, have another label next in each direction."""
        from shiftseg.regions.run_sums import count_flags  # Reading a file needs no Numba.

        labels = inside(frame)
        is_first = np.zeros(labels.size, bool)
        is_first[self.starts] = True
        counts = np.empty((len(directions(frame.ndim)), len(self.starts) + 1), np.int32)
        for offset, row in zip(directions(frame.ndim), counts, strict=True):
            count_flags((labels != shifted(frame, offset)).ravel(), is_first, row)
        return np.subtract(counts[:, 1:].T, counts[:, :-1].T, order="C")


@dataclass(frozen=True)
class ByLabel:
    """A table whose fields are arrays, with a row for each region or part of one."""

    label: NDArray[np.int64]

    def rows(self, span: slice) -> Self:
        return type(self)(*(getattr(self, field.name)[span] for field in fields(self)))

    @classmethod
    def gathered(cls, parts: Sequence[Self]) -> tuple[Self, NDArray[np.intp], NDArray[np.intp]]:
        """All rows but those of 0 in order of label, with each label's first row and its count."""

        def whole(name: str) -> NDArray[Any]:
            columns = [getattr(part, name) for part in parts]
            return np.concatenate(columns) if len(parts) > 1 else np.asarray(columns[0])

        labels = whole("label")
        order = np.argsort(labels, kind="stable")
        order = order[labels[order] != 0]
        rows = cls(*(whole(field.name).take(order, axis=0) for field in fields(cls)))
        return rows, *np.unique(rows.label, return_index=True, return_counts=True)[1:]


@dataclass(frozen=True)
class RegionSums(ByLabel):
    """What the plain statistics are made from. `joined` adds the rows that share a label."""

    size: NDArray[np.int64]
    position: NDArray[np.float64]
    """(N, D) sums of the pixels' indices along each of the D axes."""
    first: NDArray[np.int64]
    """(N, D) least indices."""
    last: NDArray[np.int64]
    exits: NDArray[np.int64]
    """For each of `directions`, how many of the pixels have their next one outside the region."""
    count: NDArray[np.float64]
    """(N, C) counts of the pixels that have a value in each band."""
    total: NDArray[np.float64]
    scatter: NDArray[np.float64]
    """(N, C) sums of squares about the mean. Plain squares would lose the 5 of 1e9 ± 5."""
    minimum: NDArray[np.float64]
    maximum: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Add up `parts`, to one row for each label but 0, in rising order."""
        rows, starts, repeats = cls.gathered(parts)
        count = np.add.reduceat(rows.count, starts)
        total = np.add.reduceat(rows.total, starts)
        # Chan's rule: a part's scatter grows by its distance from the common mean.
        gap = _mean(rows.total, rows.count) - np.repeat(_mean(total, count), repeats, axis=0)
        return cls(
            label=rows.label[starts],
            size=np.add.reduceat(rows.size, starts),
            position=np.add.reduceat(rows.position, starts),
            first=np.minimum.reduceat(rows.first, starts),
            last=np.maximum.reduceat(rows.last, starts),
            exits=np.add.reduceat(rows.exits, starts),
            count=count,
            total=total,
            scatter=np.add.reduceat(rows.scatter + rows.count * gap**2, starts),
            minimum=np.fmin.reduceat(rows.minimum, starts),
            maximum=np.fmax.reduceat(rows.maximum, starts),
        )

    @property
    def centroid(self) -> NDArray[np.float64]:
        return self.position / self.size[:, None]

    @property
    def mean(self) -> NDArray[np.float64]:
        """(N, C), and NaN where a band has no value."""
        return self.total / np.where(self.count > 0, self.count, np.nan)

    @property
    def variance(self) -> NDArray[np.float64]:
        return self.scatter / np.where(self.count > 0, self.count, np.nan)


@cache
def directions(dimensions: int) -> NDArray[np.int64]:
    """The offsets to half of a pixel's neighbours, with one of each opposite pair."""
    return np.array([*product((-1, 0, 1), repeat=dimensions)][3**dimensions // 2 + 1 :])


def shifted(frame: NDArray[Any], offset: Iterable[int]) -> NDArray[Any]:
    """For each pixel inside a frame that is one pixel wide, the label at this offset from it."""
    sides = zip(offset, frame.shape, strict=True)
    return frame[tuple(slice(1 + step, length - 1 + step) for step, length in sides)]


def inside(frame: NDArray[Any]) -> NDArray[Any]:
    """The labels without their frame."""
    return shifted(frame, [0] * frame.ndim)


def checked_labels(labels: ArrayLike, axes: str = "yx") -> NDArray[Any]:
    """`labels` as an array of integers with these axes, in which masked pixels are 0."""
    array = np.asarray(labels.filled(0) if hasattr(labels, "filled") else labels)
    if array.ndim != len(axes) or array.size == 0 or array.dtype.kind not in "iub":
        shape = "of shape (H, W)" if axes == "yx" else f"with the axes {axes}"
        stack = ", and a volume or a series needs axes" * (array.ndim > len(axes))
        raise ImageError(
            f"labels must be integers {shape}, not {array.dtype} of shape {array.shape}; "
            f"they come before the image{stack}"
        )
    if array.dtype == np.uint64 and array.max() >= 1 << 63:
        raise ImageError("labels must be below 2**63: number them anew")
    return array


def bands_like(labels: NDArray[Any], image: ArrayLike, channel_axis: int = -1) -> NDArray[Any]:
    """A view of `image` as (H, W, C), which must cover the same pixels as `labels`."""
    array: NDArray[Any] = np.asanyarray(as_shown(image))
    bands = np.moveaxis(array, channel_axis, -1) if array.ndim == 3 else array[..., None]
    if bands.shape[:-1] != labels.shape:
        raise ImageError(
            f"labels of shape {labels.shape} don't fit an image of shape {array.shape}: "
            "pass the image that was segmented, and channel_axis if its channels aren't last"
        )
    return bands


def as_floats(band: NDArray[Any]) -> NDArray[np.float64]:
    """A float64 copy of a band, with NaN wherever it is masked or not finite."""
    values = np.array(band, np.float64, order="C")
    if band.dtype.kind == "f":
        values[np.isinf(values)] = np.nan
    if hasattr(band, "mask"):
        np.copyto(values, np.nan, where=band.mask)
    return values


def sum_runs(
    runs: Runs, firsts: NDArray[Any], exits: NDArray[Any], bands: Iterable[NDArray[Any]]
) -> RegionSums:
    """A row for each run. `firsts` are the indices of their first pixels in the image.

    `bands` are from `as_floats`.
    """
    lasts = firsts.copy()
    lasts[:, -1] += runs.lengths - 1
    sums = [_sum_band(runs, band) for band in bands]
    return RegionSums(
        runs.labels.astype(np.int64),
        runs.lengths,
        (firsts + lasts) / 2 * runs.lengths[:, None],
        firsts,
        lasts,
        exits,
        *(np.column_stack(each) for each in zip(*sums, strict=True)),
    )


def _sum_band(runs: Runs, band: NDArray[Any]) -> NDArray[np.float64]:
    from shiftseg.regions.run_sums import sum_values

    sums = np.empty((5, len(runs.starts)))
    sum_values(band.ravel(), runs.starts, runs.lengths, sums)
    return sums


def _mean(total: NDArray[Any], count: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(total / np.maximum(count, 1))
