"""Statistics of each segment, as sums that add across runs of pixels, bands of rows and tiles.

*Framed* labels have a border of one more pixel on every side. It holds the labels of the
neighbouring tiles, or 0 outside the image.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array
from shiftseg.lattice.neighbours import forward_offsets


class Runs(NamedTuple):
    """The stretches of one label along the rows of a label image, in raster order."""

    starts: Array
    """The flat index of each run's first pixel."""
    lengths: Array
    labels: Array

    @classmethod
    def of(cls, labels: Array) -> Self:
        """Find the runs of (H, W) or (Z, H, W) labels."""
        first = np.ones(labels.shape, bool)
        np.not_equal(labels[..., 1:], labels[..., :-1], out=first[..., 1:])
        starts = np.flatnonzero(first)
        return cls(starts, np.diff(starts, append=labels.size), labels.ravel()[starts])

    def sums(self, values: Array) -> Array:
        """Sum values of the labels' shape over each run."""
        return np.add.reduceat(values.ravel(), self.starts, dtype=np.float64)


class RegionSums(NamedTuple):
    """A row of sums for each region, or for each part of one."""

    label: NDArray[np.int64]
    size: NDArray[np.int64]
    position: NDArray[np.float64]
    """(N, D) sums of the pixels' indices along each of the D axes."""
    first: NDArray[np.int64]
    """(N, D) least indices."""
    last: NDArray[np.int64]
    """(N, D) greatest indices."""
    products: NDArray[np.float64]
    """(N, D, D) sums of the products of the pixels' offsets from `first`, or (N, 0, 0) if unwanted.

    Counted from there, they are whole numbers that floats hold exactly. So a symmetric region has
    the same orientation however it was cut into tiles.
    """
    exits: NDArray[np.int64]
    """For each of `directions`, how many pixels have a neighbour of another label that way."""
    counts: NDArray[np.float64]
    """(N, C) counts of the pixels that have a value in each band."""
    total: NDArray[np.float64]
    scatter: NDArray[np.float64]
    """(N, C) sums of squares about the mean. Plain squares would lose the 5 of 1e9 ± 5."""
    minimum: NDArray[np.float64]
    maximum: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Add up `parts`, to one row for each label but 0, in rising order."""

        def whole(columns: Sequence[Array]) -> Array:
            return np.concatenate(columns) if len(parts) > 1 else columns[0]

        labels = whole([part.label for part in parts])
        order = np.argsort(labels, kind="stable")
        order = order[labels[order] != 0]
        rows = cls._make(whole(each).take(order, axis=0) for each in zip(*parts, strict=True))
        labels, starts, repeats = np.unique(rows.label, return_index=True, return_counts=True)

        first, products = np.minimum.reduceat(rows.first, starts), rows.products
        if products.size:  # A part's offsets must count from the corner of the whole region.
            move, offsets = rows.first - np.repeat(first, repeats, axis=0), rows.offsets
            moved = offsets + rows.size[:, None] * move
            products = products + _outer(move, moved) + _outer(offsets, move)
        counts, total = np.add.reduceat(rows.counts, starts), np.add.reduceat(rows.total, starts)
        # Chan's rule: a part's scatter grows by its distance from the common mean.
        common_mean = np.repeat(total / np.maximum(counts, 1), repeats, axis=0)
        gap = rows.total / np.maximum(rows.counts, 1) - common_mean
        return cls(
            label=labels,
            size=np.add.reduceat(rows.size, starts),
            position=np.add.reduceat(rows.position, starts),
            first=first,
            last=np.maximum.reduceat(rows.last, starts),
            products=np.add.reduceat(products, starts),
            exits=np.add.reduceat(rows.exits, starts),
            counts=counts,
            total=total,
            scatter=np.add.reduceat(rows.scatter + rows.counts * gap**2, starts),
            minimum=np.fmin.reduceat(rows.minimum, starts),
            maximum=np.fmax.reduceat(rows.maximum, starts),
        )

    def rows(self, span: slice) -> "RegionSums":
        return RegionSums._make(column[span] for column in self)

    @property
    def offsets(self) -> Array:
        """(N, D) sums of the pixels' offsets from `first`."""
        return np.asarray(self.position - self.size[:, None] * self.first)

    @property
    def mean(self) -> Array:
        """(N, C), and NaN where a band has no value."""
        return np.asarray(self.total / np.where(self.counts > 0, self.counts, np.nan))

    @property
    def variance(self) -> Array:
        return np.asarray(self.scatter / np.where(self.counts > 0, self.counts, np.nan))

    def covariance(self, sizes: Array) -> Array:
        """(N, D, D), of the pixels' centres, if a region's pixels have these (N, D) sizes."""
        count, offsets = self.size[:, None, None].astype(float), self.offsets
        scatter = count * self.products - _outer(offsets, offsets)
        return np.asarray(scatter / count**2 * _outer(sizes, sizes))


@cache
def directions(dimensions: int) -> Array:
    """The offsets to half of a pixel's neighbours, with one of each opposite pair."""
    return forward_offsets(dimensions, connectivity=dimensions)


def shifted(framed: Array, offset: Iterable[int]) -> Array:
    """For each pixel inside the border of framed labels, the label at this offset from it."""
    sides = zip(offset, framed.shape, strict=True)
    return framed[tuple(slice(1 + step, length - 1 + step) for step, length in sides)]


def inside(framed: Array) -> Array:
    """Framed labels without their border."""
    return shifted(framed, [0] * framed.ndim)


def as_floats(band: Array) -> Array:
    """A float64 copy of a band, with NaN wherever it is masked or not finite."""
    values = np.array(band, np.float64, order="C")
    if band.dtype.kind == "f":
        values[np.isinf(values)] = np.nan
    if hasattr(band, "mask"):
        np.copyto(values, np.nan, where=band.mask)
    return values


def _outer(first: Array, second: Array) -> Array:
    return np.asarray(first[:, :, None] * second[:, None])
