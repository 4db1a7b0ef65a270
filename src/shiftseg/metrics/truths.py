"""The ground truth of one image, prepared once so that each score against it is cheap."""

from collections.abc import Iterable
from itertools import chain
from numbers import Real
from typing import TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.lattice.distances import distance_map
from shiftseg.metrics.boundary_pixels import gradient_edges, thin_edges
from shiftseg.metrics.label_maps import (
    Indices,
    Mask,
    as_label_map,
    both,
    check_same_shape,
    count_axes,
    mark_run_starts,
    small_numbers,
)
from shiftseg.runtime.caching import cached_property

UNLABELLED = -1


class Scoring(TypedDict, total=False):
    """The options of every measure of regions, which `region_scores` describes."""

    ignore_label: int | None
    axes: str | None


class Truths:
    """One or more true segmentations of an image.

    Every measure takes plain arrays too. Build this yourself to score many segmentations of one
    image: what depends on the truth alone is then worked out once, when first needed.

    Args:
        truths: One (H, W) label image, or a list of them.
        ignore_label: The value that marks a truth's unlabelled pixels, which no score then counts.
        mask: False where the image has no data. Masked and NaN pixels of any truth are added to it.
        axes: Such as "zyx", if each truth is a volume or a series.
    """

    def __init__(
        self,
        truths: ArrayLike | Iterable[ArrayLike],
        *,
        ignore_label: int | None = None,
        mask: ArrayLike | None = None,
        axes: str | None = None,
    ) -> None:
        if not isinstance(cast(object, ignore_label), Real | None):
            raise OptionError(
                f"ignore_label must be one number, not {ignore_label!r}: "
                "for several, pass the truth as a masked array"
            )
        self._axes = axes
        ndim = count_axes([], axes)
        checked = [as_label_map(truth, "a truth", ndim) for truth in _one_by_one(truths, ndim)]
        self._maps = [values for values, _ in checked]
        self._shape = self._maps[0].shape
        self._ignore_label = ignore_label
        self._valid = None if mask is None else np.asarray(mask, dtype=bool)
        if self._valid is not None:
            check_same_shape(self._valid.shape, self._shape, "the mask and the truth")
        for values, valid in checked:
            check_same_shape(values.shape, self._shape, "the truths")
            self._valid = both(self._valid, valid)

    @cached_property
    def _run_starts(self) -> Mask:
        """For each pixel in raster order, whether any truth or the mask changes there."""
        starts = np.zeros(self._maps[0].size, dtype=bool)
        for values in self._maps if self._valid is None else [*self._maps, self._valid]:
            mark_run_starts(values, starts)
        return starts

    @cached_property
    def _run_regions(self) -> list[Indices]:
        """For each truth, the region that each run lies in, or UNLABELLED."""
        first_pixels = np.flatnonzero(self._run_starts)
        found = []
        for values in self._maps:
            run_labels = values.take(first_pixels)
            regions = small_numbers(run_labels)
            if self._ignore_label is not None:
                regions[run_labels == self._ignore_label] = UNLABELLED
            if self._valid is not None:
                regions[~self._valid.take(first_pixels)] = UNLABELLED
            if (regions == UNLABELLED).all():
                raise ImageError("nothing to score: every pixel is unlabelled or has no data")
            found.append(regions)
        return found

    @cached_property
    def _labelled(self) -> Mask:
        """Where at least one truth has a label."""
        if self._ignore_label is None:
            return np.ones(self._shape, dtype=bool)
        return np.asarray(np.any([values != self._ignore_label for values in self._maps], axis=0))

    @cached_property
    def _gradient_edges(self) -> list[Indices]:
        """For each truth, the flat indices of its boundary pixels for the displacement error."""
        return [np.flatnonzero(gradient_edges(values, self._valid)) for values in self._maps]

    @cached_property
    def _mean_edge_distance(self) -> NDArray[np.float64]:
        """For each pixel in raster order, its mean distance to the truths' boundaries."""
        total = np.zeros(self._maps[0].size)
        for values in self._maps:
            total += distance_map(gradient_edges(values, self._valid)).reshape(-1)
        return total / len(self._maps)

    @cached_property
    def _thin_edges(self) -> list[Indices]:
        """For each truth, the (row, column) of its boundary pixels for the BSDS500 benchmark."""
        flat = (np.flatnonzero(thin_edges(values, self._valid)) for values in self._maps)
        return [np.column_stack(np.divmod(pixels, self._shape[1])) for pixels in flat]


TruthsLike: TypeAlias = Truths | ArrayLike | Iterable[ArrayLike]


def pair_up(
    labels: ArrayLike, truths: TruthsLike, ignore_label: int | None = None, axes: str | None = None
) -> tuple[Array, Truths]:
    """Check labels against their truths, and mask the truths where the labels have no data."""
    axes = axes or (truths._axes if isinstance(truths, Truths) else None)
    values, valid = as_label_map(labels, ndim=count_axes(labels, axes))
    axes = axes or "tzyx"[-values.ndim :]
    if not isinstance(truths, Truths):
        shape = getattr(truths, "shape", ())
        if len(shape) == 3 and shape[:2] == values.shape != shape[1:]:
            raise ImageError(f"a truth must have one number a pixel, not the shape {shape}")
        truths = Truths(truths, ignore_label=ignore_label, axes=axes)
    elif ignore_label not in (None, truths._ignore_label):
        raise OptionError("ignore_label must be given to Truths(), not with prepared truths")
    check_same_shape(values.shape, truths._shape, "the labels and the truth")
    if valid is not None:
        valid = both(valid, truths._valid)
        truths = Truths(truths._maps, ignore_label=truths._ignore_label, mask=valid, axes=axes)
    return values, truths


def _one_by_one(truths: ArrayLike | Iterable[ArrayLike], ndim: int) -> Iterable[ArrayLike]:
    """List the label images. The first item tells whether `truths` holds images or only rows."""
    if not isinstance(truths, Iterable) or getattr(truths, "ndim", ndim + 1) != ndim + 1:
        return [cast(ArrayLike, truths)]
    items = iter(cast(Iterable[ArrayLike], truths))
    first = next(items, None)
    if first is None:
        raise ImageError("no truth was given: pass a label image, or a list of them")
    return chain([first], items) if np.ndim(first) >= ndim else [cast(ArrayLike, truths)]
