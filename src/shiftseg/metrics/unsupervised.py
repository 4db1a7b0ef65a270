"""Measures that need no ground truth: segment size, entropies, uniformity and distortion.

Images are (H, W) or (H, W, C). Pixels that are masked or NaN, in the image or the labels, are
left out.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftseg.arrays import Array
from shiftseg.errors import ImageError
from shiftseg.image.intake import as_shown
from shiftseg.metrics.label_maps import (
    Indices,
    Mask,
    as_label_map,
    both,
    check_same_shape,
    open_to_ctrl_c,
    small_numbers,
)

Floats = NDArray[np.float64]


@open_to_ctrl_c
def count_segments(labels: ArrayLike) -> int:
    """Return the number of different labels.

    Example:
        >>> count_segments([[0, 0, 5, 9]])
        3
    """
    return int(np.count_nonzero(np.bincount(_segment_of_each_pixel(*as_label_map(labels)))))


def mean_segment_size(labels: ArrayLike) -> float:
    """Return pixels / segments.

    Example:
        >>> mean_segment_size([[1, 1, 1, 2]])
        2.0
    """
    values, valid = as_label_map(labels)
    return (values.size if valid is None else int(valid.sum())) / count_segments(labels)


@open_to_ctrl_c
def color_entropy(image: ArrayLike) -> float:
    """Return the entropy in bits of an 8-bit image's colours, with a bin for each colour.

    Flatter regions give less. Floats on the scale 0 to 255 are rounded.

    Example:
        >>> color_entropy([[0, 0, 9, 9]])
        1.0
    """
    values, valid = _eight_bit(image)
    return _entropy(np.rint(values[valid]))


@open_to_ctrl_c
def gradient_entropy(image: ArrayLike) -> float:
    """Return the entropy in bits of an 8-bit image's gradients. Flatter regions give less.

    A pixel's gradient is the pair of steps to its right and lower neighbours, in the mean of the
    channels rounded to a whole number. Each pair has its own bin.

    Example:
        >>> gradient_entropy([[0, 0, 9], [0, 0, 9]])
        1.0
    """
    values, valid = _eight_bit(image)
    gray = np.rint(values.mean(axis=2))
    steps = np.stack([gray[:-1, 1:], gray[1:, :-1]], axis=2) - gray[:-1, :-1, None]
    return _entropy(steps[valid[:-1, :-1] & valid[:-1, 1:] & valid[1:, :-1]])


@open_to_ctrl_c
def uniformity(labels: ArrayLike, image: ArrayLike) -> float:
    """Return U = 1 - mean(variance of each segment) / max_variance (Backhouse et al.); 1 is best.

    Every segment weighs the same, whatever its size. Variances are summed over the channels, and
    max_variance is half the sum of the channels' squared ranges.

    Example:
        >>> uniformity([[1, 1, 2, 2]], [[0, 4, 4, 4]])
        0.75
    """
    colors, squared_errors, sizes = _segment_errors(labels, image, None)
    max_variance = (np.ptp(colors, axis=0) ** 2).sum() / 2
    return float(1 - (squared_errors / sizes).mean() / max_variance) if max_variance else 1.0


@open_to_ctrl_c
def evaluation_function(
    labels: ArrayLike, image: ArrayLike, filtered: ArrayLike | None = None
) -> float:
    """Return E = sqrt(segments) * sum(e² / sqrt(size)) (Backhouse et al.); lower is better.

    e² is a segment's summed squared colour error between `image` and `filtered`, or without
    `filtered` between `image` and the segment's mean. It grows with the image's size and scale.

    Example:
        >>> evaluation_function([[1, 1, 1, 1]], [[0, 0, 2, 2]])
        2.0
    """
    _, squared_errors, sizes = _segment_errors(labels, image, filtered)
    return float(np.sqrt(sizes.size) * (squared_errors / np.sqrt(sizes)).sum())


def _segment_errors(
    labels: ArrayLike, image: ArrayLike, filtered: ArrayLike | None
) -> tuple[Floats, Floats, Indices]:
    """Return the (pixels, C) colours, and each segment's summed squared error and size."""
    label_map, labelled = as_label_map(labels)
    values, valid = _as_colors(image)
    check_same_shape(label_map.shape, valid.shape, "the labels and the image")
    valid = np.asarray(both(valid, labelled))
    if filtered is not None:
        fitted, fitted_valid = _as_colors(filtered)
        check_same_shape(fitted.shape, values.shape, "the filtered image and the image")
        valid = valid & fitted_valid
    segments, colors = _segment_of_each_pixel(label_map, valid), values[valid]
    sizes = np.bincount(segments)
    if filtered is None:
        sums = np.stack([np.bincount(segments, channel) for channel in colors.T], axis=1)
        errors = colors - sums[segments] / sizes[segments, None]
    else:
        errors = colors - fitted[valid]
    squared_errors = np.bincount(segments, (errors**2).sum(axis=1)).astype(np.float64)
    return colors, squared_errors[sizes > 0], sizes[sizes > 0]


def _segment_of_each_pixel(labels: Array, valid: Mask | None) -> Indices:
    if valid is not None and not valid.any():
        raise ImageError("nothing to measure: no pixel has data")
    return small_numbers(labels.reshape(-1) if valid is None else labels[valid])


def _as_colors(image: ArrayLike) -> tuple[Floats, Mask]:
    values = np.ma.filled(np.ma.asarray(as_shown(image), dtype=np.float64), np.nan)
    if values.ndim not in (2, 3):
        raise ImageError(f"an image must be (H, W) or (H, W, C), not {values.shape}")
    values = np.atleast_3d(values)
    valid = np.asarray(np.isfinite(values).all(axis=2))
    return np.where(valid[..., None], values, 0), valid


def _eight_bit(image: ArrayLike) -> tuple[Floats, Mask]:
    values, valid = _as_colors(image)
    low, high = values.min(initial=0), values.max(initial=0)
    unit_scale = np.asarray(image).dtype.kind == "f" and 0 < high < 1.5
    if low < -0.5 or high > 255.5 or unit_scale:
        raise ImageError(
            f"entropies are defined on the scale 0 to 255, but the values span {low:g} to "
            f"{high:g}: rescale the image, or pass it as uint8"
        )
    return values, valid


def _entropy(samples: Floats) -> float:
    """Return the entropy of the rows of `samples`, whole numbers from -256 to 256."""
    names = np.zeros(len(samples), dtype=np.intp)  # Equal rows end up with equal names.
    for column in samples.T.astype(np.intp):
        names = np.unique(names * 1024 + column, return_inverse=True)[1]
    shares = np.bincount(names) / max(len(samples), 1)
    return float((shares * np.log2(1 / shares)).sum())
