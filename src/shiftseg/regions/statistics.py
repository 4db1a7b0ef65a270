"""Statistics of each segment, as sums that add across runs of pixels, bands of rows and tiles."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftseg.errors import ImageError
from shiftseg.image.intake import as_shown
from shiftseg.lattice.windows import Shape
from shiftseg.runtime.threads import run_all

# The size of a block is fixed, so that sums are rounded alike for any number of threads.
_PIXELS_PER_BLOCK = 1 << 18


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
        """Find the runs of (H, W) labels."""
        first = np.ones(labels.shape, bool)
        np.not_equal(labels[:, 1:], labels[:, :-1], out=first[:, 1:])
        starts = np.flatnonzero(first)
        return cls(starts, np.diff(starts, append=labels.size), labels.ravel()[starts])

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Sum (H, W) values over each run."""
        return np.add.reduceat(values.ravel(), self.starts, dtype=np.float64)


@dataclass(frozen=True)
class RegionSums:
    """One row for each region or part of one. `joined` adds the rows that share a label."""

    label: NDArray[np.int64]
    size: NDArray[np.int64]
    position: NDArray[np.float64]
    """(N, 2) sums of rows and columns."""
    first: NDArray[np.int64]
    """(N, 2) least row and column."""
    last: NDArray[np.int64]
    edges: NDArray[np.float64]
    """(N, 2) counts of the vertical and of the horizontal sides of pixels on the outline."""
    count: NDArray[np.float64]
    """(N, C) counts of the pixels that have a value in each band."""
    total: NDArray[np.float64]
    scatter: NDArray[np.float64]
    """(N, C) sums of squares about the mean. Plain squares would lose the 5 of 1e9 ± 5."""
    minimum: NDArray[np.float64]
    maximum: NDArray[np.float64]

    def rows(self, span: slice) -> Self:
        return type(self)(*(getattr(self, field.name)[span] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Add up `parts`, to one row for each label but 0, in rising order."""
        labels = np.concatenate([part.label for part in parts])
        order = np.argsort(labels, kind="stable")
        order = order[labels[order] != 0]
        rows = cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts]).take(order, axis=0)
                for field in fields(cls)
            )
        )
        label, starts, repeats = np.unique(rows.label, return_index=True, return_counts=True)
        count = np.add.reduceat(rows.count, starts)
        total = np.add.reduceat(rows.total, starts)
        # Chan's rule: a part's scatter grows by its distance from the common mean.
        gap = _mean(rows.total, rows.count) - np.repeat(_mean(total, count), repeats, axis=0)
        return cls(
            label=label,
            size=np.add.reduceat(rows.size, starts),
            position=np.add.reduceat(rows.position, starts),
            first=np.minimum.reduceat(rows.first, starts),
            last=np.maximum.reduceat(rows.last, starts),
            edges=np.add.reduceat(rows.edges, starts),
            count=count,
            total=total,
            scatter=np.add.reduceat(rows.scatter + rows.count * gap**2, starts),
            minimum=np.fmin.reduceat(rows.minimum, starts),
            maximum=np.fmax.reduceat(rows.maximum, starts),
        )

    def columns(
        self, band_names: Sequence[str], scale: Scale | None = None
    ) -> dict[str, NDArray[Any]]:
        """The statistics of joined rows, as named columns."""
        table: dict[str, NDArray[Any]] = {
            "label": self.label,
            "pixels": self.size,
            "perimeter": self.edges.sum(axis=1).astype(np.int64),
        }
        if scale:
            table[f"area_{scale.unit}2"] = self.size * scale.area
            table[f"perimeter_{scale.unit}"] = self.edges @ (scale.height, scale.width)
        table["centroid_row"], table["centroid_col"] = self.position.T / self.size
        table["row_start"], table["col_start"] = self.first.T
        table["row_stop"], table["col_stop"] = self.last.T + 1
        count = np.where(self.count > 0, self.count, np.nan)
        measures = {
            "mean": self.total / count,
            "std": np.sqrt(self.scatter / count),
            "min": self.minimum,
            "max": self.maximum,
        }
        for band, name in enumerate(band_names):
            # The band's name comes last, so that a spreadsheet takes no header for a formula.
            table |= {f"{measure}_{name}": values[:, band] for measure, values in measures.items()}
        return table


def measure(
    labels: NDArray[Any],
    bands: NDArray[Any],
    origin: Shape = (0, 0),
    *,
    framed: bool = False,
) -> RegionSums:
    """Sum (H, W, C) bands over labels, leaving out values that are masked or not finite.

    For a tile, `origin` is its first row and column in the image, and with `framed` the labels
    are (H + 2, W + 2): the tile's, inside a frame of its neighbours' (0 outside the image).
    """
    frame = labels if framed else np.pad(labels, 1)
    height, width = bands.shape[:2]
    step = max(1, _PIXELS_PER_BLOCK // width)

    def measure_block(top: int) -> RegionSums:
        corner = (origin[0] + top, origin[1])
        runs = _sum_runs(frame[top : top + step + 2], bands[top : top + step], corner)
        return RegionSums.joined([runs])

    return RegionSums.joined(run_all(measure_block, range(0, height, step)))


def checked_labels(labels: ArrayLike) -> NDArray[Any]:
    """`labels` as a 2-D array of integers, in which masked pixels are 0."""
    array = np.asarray(labels.filled(0) if hasattr(labels, "filled") else labels)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "iub":
        raise ImageError(
            f"labels must be integers of shape (H, W), not {array.dtype} of shape {array.shape}; "
            "they come before the image"
        )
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


def _sum_runs(frame: NDArray[Any], bands: NDArray[Any], origin: Shape) -> RegionSums:
    labels = frame[1:-1, 1:-1]
    runs = Runs.of(labels)
    row, column = np.divmod(runs.starts, labels.shape[1])
    upright = (frame[row + 1, column] != runs.labels).astype(np.float64)
    upright += frame[row + 1, column + runs.lengths + 1] != runs.labels
    level = runs.sums((labels != frame[:-2, 1:-1]).view(np.uint8) + (labels != frame[2:, 1:-1]))
    first = np.column_stack([row, column]) + origin
    last = first + np.outer(runs.lengths - 1, (0, 1))
    sums = [_sum_band(runs, as_floats(bands[..., band])) for band in range(bands.shape[2])]
    return RegionSums(
        runs.labels.astype(np.int64),
        runs.lengths,
        (first + last) / 2 * runs.lengths[:, None],
        first,
        last,
        np.column_stack([upright, level]),
        *(np.column_stack(each) for each in zip(*sums, strict=True)),
    )


def _sum_band(runs: Runs, band: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    values = band.ravel()
    minimum = np.fmin.reduceat(values, runs.starts)
    maximum = np.fmax.reduceat(values, runs.starts)
    missing = np.isnan(values)
    count = runs.lengths - (runs.sums(missing) if missing.any() else 0.0)
    values[missing] = 0
    total = runs.sums(values)
    values -= np.repeat(_mean(total, count), runs.lengths)
    values[missing] = 0
    return count, total, runs.sums(np.square(values, out=values)), minimum, maximum


def _mean(total: NDArray[Any], count: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(total / np.maximum(count, 1))
