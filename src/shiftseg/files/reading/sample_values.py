"""What stored samples stand for: opacity, no data, or whole numbers."""

from functools import reduce

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError


def count_translucent(alpha: Array) -> int:
    """How many pixels are not fully opaque."""
    return int(np.count_nonzero(alpha < opaque(alpha)))


def opaque(alpha: Array) -> int:
    """The value of full opacity in an array of this type."""
    return int(np.iinfo(alpha.dtype).max) if alpha.dtype.kind in "iu" else 1


def straightened(samples: Array, alpha: Array) -> Array:
    """Colours as they were before they were multiplied by alpha."""
    full, result = opaque(alpha), samples.copy()
    faded = (alpha > 0) & (alpha < full)
    colors = samples[faded] * (full / alpha[faded, None])
    result[faded] = colors if samples.dtype.kind == "f" else np.rint(colors).clip(max=full)
    return result


def all_of(*masks: Valid | None) -> Valid | None:
    """Where all masks are true, with None for everywhere."""
    kept = [mask for mask in masks if mask is not None and not mask.all()]
    return reduce(np.logical_and, kept) if kept else None


def equal(samples: Array, value: float | None) -> Array:
    """Where samples hold a nodata value, which may be None, NaN or out of their range."""
    if value is None:
        return np.zeros(samples.shape, bool)
    with np.errstate(over="ignore"):
        return np.asarray(np.isnan(samples) if np.isnan(value) else samples == float(value))


def whole_numbers(what: object, samples: Array, valid: Valid | None) -> tuple[Array, Valid]:
    """Each pixel of (..., C) samples as one number, even a colour, and where there is data."""
    valid = np.ones(samples.shape[:-1], bool) if valid is None else valid
    if samples.dtype.kind == "f":
        valid = valid & np.isfinite(samples).all(axis=-1)
        samples = np.where(valid[..., None], samples, 0)
        if (samples != np.rint(samples)).any():
            raise ImageError(f"{what} holds fractions, so it is no label image")
        samples = samples.astype(np.int64)
    if (samples == samples[..., :1]).all():
        labels = samples[..., 0].astype(np.uint8) if samples.dtype == bool else samples[..., 0]
    elif samples.shape[-1] == 3 and samples.dtype in (np.uint8, np.uint16):
        # Red, green and blue are packed into one integer, with red in the highest bits.
        labels = samples @ 256 ** (samples.itemsize * np.arange(2, -1, -1))
    else:
        raise ImageError(f"{what} has {samples.shape[-1]} bands, and a label image has one")
    return labels, valid
