"""Pictures of a segmentation: region means, outlines, and a preview."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftseg.arrays import Array, Valid
from shiftseg.files.metadata.stored_axes import Layout
from shiftseg.files.reading import xarrays
from shiftseg.files.reading.handed_in import checked_labels, paired
from shiftseg.files.reading.source import Image
from shiftseg.image.axes import axes_of
from shiftseg.image.intake import as_raster, as_shown, has_alpha, is_lazy
from shiftseg.options import Settings
from shiftseg.pictures.display import displayed, shown_bands, stretch_of
from shiftseg.pictures.stacks import draw_tracks, montage
from shiftseg.regions.painting import painted
from shiftseg.regions.statistics import Runs, as_floats
from shiftseg.runtime.devices import on_host
from shiftseg.runtime.threads import run_all

_LUMA = (0.299, 0.587, 0.114)
_DARK = 60  # A colour of lower luma gets a light outline.
_SCREEN_PIXELS = 1200  # Outlines get a pixel thicker for each multiple of this in the shorter side.
_LINE_COLORS = np.array([(255, 235, 0), (0, 255, 255), (0, 0, 170)], np.uint8)


@on_host
def region_means(
    labels: ArrayLike, image: ArrayLike, *, axes: str | None = None, channel_axis: int = -1
) -> Array:
    """Return the image, in its own shape and dtype, with each segment painted in its mean.

    Args:
        labels: Integers, as `segment` returns them. Pixels with the label 0 are left unchanged.
        image: (H, W), or with bands along `channel_axis`, or with these `axes`. A DataArray gives
            a DataArray.

    Example:
        >>> region_means([[1, 1, 2, 0]], [[10, 20, 7, 99]]).tolist()
        [[15, 15, 7, 99]]
    """
    layout: Settings = {"axes": axes, "channel_axis": None if channel_axis == -1 else channel_axis}
    labels = paired(labels, image, **layout).labels
    plain, options, wrapper = xarrays.unwrapped(image, layout)
    pixels = plain.compute() if is_lazy(plain) else as_shown(plain)
    result: Array = np.array(pixels, subok=True)
    axes = (image.options if isinstance(image, Image) else options).get("axes") or axes
    axes = axes or axes_of(result.shape, None, channel_axis if result.ndim > 2 else None)
    stored = Layout(axes, result.shape)
    bands = stored.as_samples(result).reshape(*labels.shape, -1)
    regions = _Regions(labels)
    means = regions.means(bands)
    means = means if result.dtype.kind == "f" else np.rint(np.nan_to_num(means))
    np.copyto(bands, regions.paint(means.astype(result.dtype)), where=labels[..., None] != 0)
    return cast(Array, wrapper.as_smoothed(stored.as_stored(bands)))


@on_host
def outlines(labels: ArrayLike) -> NDArray[np.bool_]:
    """Return where labels differ from the next pixel along any axis, as booleans.

    Example:
        >>> outlines([[1, 1, 2, 2]]).tolist()
        [[False, True, False, False]]
    """
    labels = checked_labels(labels)
    marked = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        lines, marks = labels.swapaxes(0, axis), marked.swapaxes(0, axis)
        marks[:-1] |= lines[:-1] != lines[1:]
    return marked


@on_host
def preview(
    labels: ArrayLike,
    image: ArrayLike,
    *,
    means: bool = False,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int = -1,
    value_range: tuple[float, float] | None = None,
    min_outlined: int = 0,
) -> NDArray[np.uint8]:
    """Return the image with the segments' outlines on it, as (H, W, 3) uint8.

    Of a volume it shows three orthogonal slices through the middle. Of a series it shows a few
    frames, with the tracks.

    Args:
        labels: Integers, as `segment` returns them.
        image: As for `region_means`. It is shown in true colours if it is from `read_image` and its
            bands' names tell which those are, and otherwise by its first three bands.
        means: Show each segment in its mean colour, and the label 0 in black.
        axes, spacing: As for `segment`, if the image is an array that is no plane.
        value_range: The values of black and white. Without it, 8-bit colour is shown as it is, and
            other images are stretched band by band.
        min_outlined: Segments of fewer pixels get no outline.

    Example:
        >>> preview([[1, 2]], np.uint8([[(200, 80, 40), (0, 90, 0)]]), means=True).tolist()
        [[[50, 20, 10], [0, 90, 0]]]
    """
    band_axis = None if channel_axis == -1 else channel_axis
    pair = paired(labels, image, axes=axes, spacing=spacing, channel_axis=band_axis)
    labels, bands = pair.labels, shown_pixels(pair.read())
    if pair.header.stack_axes:
        labels, bands = montage(pair.header, labels.__getitem__, bands.__getitem__)
    bands = bands[..., :1] if has_alpha(image) and bands.shape[-1] == 2 else bands
    valid = as_raster(bands, channel_axis=2).valid
    stretch = stretch_of(bands, valid & ~_likely_nodata(labels, bands), value_range)
    outlined = labels
    if min_outlined:
        regions = _Regions(labels)
        outlined = regions.paint(np.where(regions.sizes < min_outlined, -1, regions.labels))
    lines = _visible_outlines(outlined)
    if means:
        picture = _in_mean_colors(_Regions(labels), bands, stretch, lines)
    else:
        picture = displayed(bands, valid, stretch)
        pixels, on_lines = picture.reshape(-1, 3), np.flatnonzero(lines)
        pixels[on_lines] = _line_color(pixels.take(on_lines, axis=0))
    draw_tracks(picture, pair.header, pair.labels.__getitem__)
    return picture


def _line_color(under: Array) -> Array:
    """The colour for outlines that stands out most from the (N, 3) colours that they cover."""
    if not len(under):
        return np.asarray(_LINE_COLORS[0])
    # The winner is the one that is farthest from its nearest fifth of a sample of those colours.
    sample = under[:: len(under) // 2000 + 1].astype(float)
    distances = np.square(sample[:, None] - _LINE_COLORS) @ _LUMA
    return np.asarray(_LINE_COLORS[np.argmax(np.quantile(distances, 0.2, axis=0))])


def shown_pixels(image: Image) -> Array:
    """The picked bands that a preview shows of a file's image, masked where it has no data."""
    picks = image.source.picks
    shown = [picks[band] for band in shown_bands([image.band_names[band] for band in picks])]
    bands = image.samples[..., :3] if shown == [0, 1, 2] else image.samples[..., shown]
    if image.valid is None:
        return bands
    return np.ma.masked_array(bands, np.broadcast_to(~image.valid[..., None], bands.shape))


def _likely_nodata(labels: Array, bands: Array) -> Valid:
    """Where unlabelled pixels hold the least or greatest value, which may stand for no data."""
    if labels.all():
        return np.zeros(labels.shape, bool)
    first = np.asarray(bands[..., 0])
    extremes = np.fmin.reduce(first, None), np.fmax.reduce(first, None)
    return np.asarray((labels == 0) & np.isin(first, extremes))


def _in_mean_colors(regions: "_Regions", bands: Array, stretch: Array, lines: Valid) -> Array:
    labelled = regions.labels != 0
    colors = displayed(regions.means(bands)[None], labelled[None], stretch)[0].astype(float)
    # A dark line would vanish on a dark region, so that gets a light one.
    inks = np.where((colors @ _LUMA)[:, None] < _DARK, 0.5 * colors + 128, 0.25 * colors)
    inks[~labelled] = 0
    # A region has two entries in the palette: its colour, and then that of its outline.
    palette = np.rint(np.stack([colors, inks], axis=1)).astype(np.uint8).reshape(-1, 3)
    entries = regions.paint(np.arange(0, len(palette), 2, dtype=np.min_scalar_type(len(palette))))
    return painted(palette, entries + lines)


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
        """(labels, C) means of (..., C) bands, without masked and NaN values."""

        def band_means(index: int) -> Any:
            band = bands[..., index]
            if band.dtype.kind != "f" and not hasattr(band, "mask"):
                return self._totals(band) / self.sizes
            values = as_floats(band)
            missing = np.isnan(values)
            values[missing] = 0
            with np.errstate(invalid="ignore"):
                return self._totals(values) / (self.sizes - self._totals(missing))

        return np.column_stack(run_all(band_means, range(bands.shape[-1])))

    def paint(self, table: Array) -> Array:
        """An image in which each pixel holds its label's row of the table."""
        pixels = np.repeat(table[self._rows], self._runs.lengths, axis=0)
        return pixels.reshape(self._shape + table.shape[1:])

    def _totals(self, values: Array) -> Array:
        return np.bincount(self._rows, self._runs.sums(values))
