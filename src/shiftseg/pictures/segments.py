"""Pictures of a segmentation: region means, outlines, and a preview that shows both."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftseg.arrays import Array
from shiftseg.image.intake import as_shown, has_alpha
from shiftseg.regions.painting import painted
from shiftseg.regions.statistics import Runs, as_floats, bands_like, checked_labels
from shiftseg.runtime.threads import run_all

_STRETCH_PERCENTILES = (1, 99)
_STRETCH_SAMPLES = 1 << 16
_LUMA = (0.299, 0.587, 0.114)
_DARK = 60
_SCREEN_PIXELS = 1200
_NO_DATA = (0, 0, 0)


def region_means(labels: ArrayLike, image: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Return the image, in its own shape and dtype, with each segment painted in its mean.

    Args:
        labels: (H, W) integers. Pixels with the label 0 are left unchanged.
        image: (H, W), or with bands along `channel_axis`.

    Example:
        >>> region_means([[1, 1, 2, 0]], [[10, 20, 7, 99]]).tolist()
        [[15, 15, 7, 99]]
    """
    labels = checked_labels(labels)
    result: Array = np.array(as_shown(image), subok=True)
    regions, bands = _Regions(labels), bands_like(labels, result, channel_axis)
    means = regions.means(bands)
    means = means if result.dtype.kind == "f" else np.rint(np.nan_to_num(means))
    np.copyto(bands, regions.paint(means.astype(result.dtype)), where=labels[..., None] != 0)
    return result


def outlines(labels: ArrayLike) -> NDArray[np.bool_]:
    """Return where (H, W) labels differ from the pixel to the right or below, as booleans.

    Example:
        >>> outlines([[1, 1, 2, 2]]).tolist()
        [[False, True, False, False]]
    """
    labels = checked_labels(labels)
    marked = np.zeros(labels.shape, bool)
    np.not_equal(labels[:, :-1], labels[:, 1:], out=marked[:, :-1])
    marked[:-1] |= labels[:-1] != labels[1:]
    return marked


def preview(
    labels: ArrayLike,
    image: ArrayLike,
    *,
    channel_axis: int = -1,
    value_range: tuple[float, float] | None = None,
    min_outlined: int = 0,
) -> NDArray[np.uint8]:
    """Return segments in their mean colours with outlines, as (H, W, 3) uint8.

    Args:
        labels: (H, W) integers. The label 0 is drawn black.
        image: As for `region_means`. Its first three bands are shown as RGB, or one band as grey.
        value_range: The values of black and white. Without it, 8-bit colour is shown as it is, and
            other images are stretched band by band.
        min_outlined: Segments of fewer pixels get no outline.

    Example:
        >>> preview([[1, 2]], np.uint8([[(200, 80, 40), (0, 90, 0)]])).tolist()
        [[[50, 20, 10], [0, 90, 0]]]
    """
    labels = checked_labels(labels)
    bands = bands_like(labels, image, channel_axis)
    bands = (bands[..., :-1] if has_alpha(image) else bands)[..., :3]
    if value_range is None and bands.dtype == np.uint8 and bands.shape[2] == 3:
        value_range = (0, 255)
    low, high = value_range or stretch(labels, bands)
    regions = _Regions(labels)
    levels = np.nan_to_num((regions.means(bands) - low) / (high - low)).clip(0, 1)
    colors = 255 * levels[:, np.arange(3) % bands.shape[2]]
    colors[regions.labels == 0] = _NO_DATA
    # A dark line would vanish on a dark region, so that gets a light one.
    lines = np.where((colors @ _LUMA)[:, None] < _DARK, 0.5 * colors + 128, 0.25 * colors)
    lines[regions.labels == 0] = _NO_DATA
    palette = np.rint(np.stack([colors, lines], axis=1)).astype(np.uint8).reshape(-1, 3)
    outlined = labels
    if min_outlined:
        outlined = regions.paint(np.where(regions.sizes < min_outlined, -1, regions.labels))
    entries = regions.paint(np.arange(0, len(palette), 2, dtype=np.min_scalar_type(len(palette))))
    entries += _visible_outlines(outlined)
    return painted(palette, entries)


def _visible_outlines(labels: Array) -> NDArray[np.bool_]:
    """Outlines that still show when a large picture is shrunk to fit a screen."""
    marked = outlines(labels)
    for _ in range(min(labels.shape) // _SCREEN_PIXELS):
        marked[1:] |= marked[:-1].copy()
        marked[:, 1:] |= marked[:, :-1].copy()
    return marked


class _Regions:
    """A label image as runs, each with its row in a table that has one row for each label."""

    def __init__(self, labels: Array) -> None:
        self._shape = labels.shape
        self._runs = Runs.of(labels)
        self.labels, self._rows = np.unique(self._runs.labels, return_inverse=True)
        self.sizes = np.bincount(self._rows, self._runs.lengths)

    def means(self, bands: Array) -> NDArray[np.float64]:
        def band_means(index: int) -> Any:
            band = bands[..., index]
            if band.dtype.kind != "f" and not hasattr(band, "mask"):
                return self._totals(band) / self.sizes
            values = as_floats(band)
            missing = np.isnan(values)
            values[missing] = 0
            with np.errstate(invalid="ignore"):
                return self._totals(values) / (self.sizes - self._totals(missing))

        return np.column_stack(run_all(band_means, range(bands.shape[2])))

    def paint(self, table: Array) -> Array:
        pixels = np.repeat(table[self._rows], self._runs.lengths, axis=0)
        return pixels.reshape(self._shape + table.shape[1:])

    def _totals(self, values: Array) -> Array:
        return np.bincount(self._rows, self._runs.sums(values))


def stretch(labels: Array, bands: Array) -> tuple[Any, Any]:
    """Each band's black and white, from an even sample of the pixels that have data."""
    step = max(1, round((labels.size / _STRETCH_SAMPLES) ** 0.5))
    sample = as_floats(bands[::step, ::step])[labels[::step, ::step] != 0]
    sample = sample[~np.isnan(sample).any(axis=1)]
    if not len(sample):
        return 0.0, 1.0
    low, high = np.percentile(sample, _STRETCH_PERCENTILES, axis=0)
    # Where nearly all pixels are equal, the few others are the picture.
    low, high = np.where(low < high, (low, high), (sample.min(axis=0), sample.max(axis=0)))
    return np.where(low < high, low, low - 1), np.where(low < high, high, high + 1)
