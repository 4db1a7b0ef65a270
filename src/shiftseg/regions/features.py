"""Measuring labels: the plain statistics and whichever features are asked for, in one pass.

The result is a set of *parts*, each a table in order of label. Those of several blocks or tiles
are `joined` into those of the whole.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Shape
from shiftseg.regions.shapes import row_reaches
from shiftseg.regions.statistics import RegionSums, Runs, as_floats, inside, shifted
from shiftseg.regions.tallies import Tally
from shiftseg.runtime.threads import run_all

FEATURES = ("shape", "texture", "neighbours", "median", "sum")

Parts = dict[Any, Any]
"""Tables by name, each with `label`, `rows` and `joined`. All but "sums" are optional.

- "sums": `RegionSums` of the bands.
- "texture": `RegionSums` of pairs of neighbouring pixels, from `_pairs`.
- "reaches": a `Tally` from `row_reaches`.
- "neighbours": a `Tally` from `contacts`.
- ("median", band), and each overlay's name: a `Tally` of how often each value occurs.
"""

# The size of a block is fixed, so that sums are rounded alike for any number of threads.
_PIXELS_PER_BLOCK = 1 << 18  # A volume takes a quarter, since its runs have more sums.
_PIECES_AT_ONCE = 16  # `joined_in_turn` holds this many pieces before it joins them.
_KEYS_PER_SAMPLE = 512  # To bound the medians, it keeps one in this many distinct values.


class NormalisedDifference(NamedTuple):
    """(a − b) / (a + b) at each pixel, which is measured like one more band."""

    bands: tuple[int, int]
    scaling: tuple[tuple[float, float], ...]
    """The scale and offset that turn each of the two bands into reflectance."""

    def of(self, pixels: Array) -> Array:
        first, second = (
            as_floats(pixels[..., band]) * scale + offset
            for band, (scale, offset) in zip(self.bands, self.scaling, strict=True)
        )
        total = first + second
        return np.asarray((first - second) / np.where(total == 0, np.nan, total))


def measure(
    framed: Array,
    pixels: Array,
    origin: Shape,
    features: Collection[str],
    indices: Sequence[NormalisedDifference],
    overlays: Mapping[str, Array],
) -> Parts:
    """Measure a plane or a volume, or a tile of one, leaving out masked values and NaN.

    Args:
        framed: The labels with a border of one pixel, which is 0 outside the image.
        pixels: (..., C). For "texture", they include the row and the column after the tile,
            where the image has them.
        origin: The place in the image of the first pixel inside the border.
        overlays: Numbers to count, such as classes, for each pixel. NaN is left out.
    """
    length, *others = inside(framed).shape
    step = max(1, _PIXELS_PER_BLOCK // math.prod(others) // len(others) ** 2)

    def measure_block(top: int) -> Parts:
        block, corner = framed[top : top + step + 2], (origin[0] + top, *origin[1:])
        parts = _measure_block(block, pixels[top : top + step + 1], corner, features, indices)
        for name, overlay in overlays.items():
            parts[name] = _count_values(inside(block), overlay[top : top + step])
        return parts

    return joined(run_all(measure_block, range(0, length, step)))


def joined(pieces: Sequence[Parts]) -> Parts:
    """The parts of a whole, from those of its blocks or tiles."""
    if len(pieces) == 1:
        return pieces[0]
    return {name: part.joined([each[name] for each in pieces]) for name, part in pieces[0].items()}


def joined_in_turn(loaders: Sequence[Callable[[], Parts]]) -> Parts:
    """Like `joined`, for pieces that are too many to hold at once. Each is loaded twice.

    A huge segment may have as many values as pixels. So the first pass finds narrow bounds on each
    median, and the second keeps only the values between them.
    """
    samples = defaultdict(list)
    for load in loaders:
        for name, part in load().items():
            if name[0] == "median":
                samples[name].append(part.rounded(_KEYS_PER_SAMPLE))
    bounds = {}
    for name, pairs in samples.items():
        down, up = map(Tally.joined, zip(*pairs, strict=True))
        labels = np.unique(down.label)
        bounds[name] = labels, down.middles(labels)[0], up.middles(labels)[1]
    held: list[Parts] = []
    for load in loaders:
        parts = load()
        held.append(parts | {name: parts[name].clipped(*bounds[name]) for name in bounds})
        held = [joined(held)] if len(held) > _PIECES_AT_ONCE else held
    return joined(held)


def between(parts: Parts, first: int, last: int) -> Parts:
    """The rows of the labels from `first` to `last`."""

    def span(labels: Array) -> slice:
        return slice(np.searchsorted(labels, first), np.searchsorted(labels, last, "right"))

    return {name: part.rows(span(part.label)) for name, part in parts.items()}


def texture_measures(pairs: RegionSums) -> dict[str, Array]:
    """Haralick's measures, (N, C) each, of the symmetric co-occurrence of unquantised values."""
    # `_pairs` gives two columns for each band: the pairs' differences, and then their middles.
    difference, middle_variance = pairs.mean[:, ::2], pairs.variance[:, 1::2]
    contrast = pairs.variance[:, ::2] + difference**2
    variance = middle_variance + contrast / 4
    correlation = 1 - contrast / np.where(variance == 0, 1, 2 * variance)
    return {"contrast": contrast, "dissimilarity": difference, "correlation": correlation}


def _measure_block(
    framed: Array,
    pixels: Array,
    origin: Shape,
    features: Collection[str],
    indices: Sequence[NormalisedDifference],
) -> Parts:
    from shiftseg.regions.run_sums import count_exits, sum_runs  # --help needs no Numba.

    def bands(pixels: Array) -> Iterator[Array]:
        yield from (as_floats(pixels[..., band]) for band in range(pixels.shape[-1]))
        yield from (index.of(pixels) for index in indices)

    labels = inside(framed)
    runs, own = Runs.of(labels), pixels[tuple(map(slice, labels.shape))]
    firsts = np.column_stack(np.unravel_index(runs.starts, labels.shape)) + origin
    by_run = sum_runs(
        runs, firsts, count_exits(runs, framed), bands(own), shape="shape" in features
    )
    parts: Parts = {"sums": RegionSums.joined([by_run])}
    if "shape" in features and labels.ndim == 2:
        parts["reaches"] = row_reaches(by_run)
    if "texture" in features:
        ways = np.eye(labels.ndim, dtype=int)[-2:]  # Slices may be far apart, so they don't pair.
        no_exits = by_run.exits[:, :0]
        parts["texture"] = RegionSums.joined(
            [sum_runs(runs, firsts, no_exits, _pairs(framed, bands(pixels), way)) for way in ways]
        )
    if "neighbours" in features:
        parts["neighbours"] = contacts(framed)
    if "median" in features:
        for band, values in enumerate(bands(own)):
            # A band's own type holds its values exactly, and in less memory than float64.
            is_narrow = band < pixels.shape[-1] and pixels.dtype.itemsize <= 4
            dtype = pixels.dtype if is_narrow else None
            parts["median", band] = _count_values(labels, values, dtype)
    return parts


def _count_values(labels: Array, values: Array, dtype: Any = None) -> Tally:
    kept = (labels != 0) & ~np.isnan(values)
    return Tally.count(labels[kept], values[kept].astype(dtype))


def _pairs(framed: Array, bands: Iterator[Array], way: Array) -> Iterator[Array]:
    """For each band, yield each pixel's absolute difference from its neighbour, then their mean.

    The neighbour is at the offset `way`. Both values are NaN where it is in another region.
    """
    labels = inside(framed)
    together = labels == shifted(framed, way)
    for band in bands:
        own, others = band[tuple(map(slice, labels.shape))], np.full(labels.shape, np.nan)
        after = band[tuple(map(slice, way, labels.shape + way))]
        held = tuple(map(slice, after.shape))
        np.copyto(others[held], after, where=together[held])
        yield np.abs(own - others)
        yield (own + others) / 2


def contacts(framed: Array) -> Tally:
    """How many sides of pixels each label shares with each neighbour, counted for each axis."""
    labels, found = inside(framed), []
    for way in np.eye(framed.ndim, dtype=int):
        for others in (shifted(framed, way), shifted(framed, -way)):
            meet = (labels != others) & (labels != 0) & (others != 0)
            pairs = Tally.count(labels[meet], others[meet].astype(np.int64))
            found.append(Tally(pairs.label, pairs.key, np.outer(pairs.amount, way)))
    return Tally.joined(found)
