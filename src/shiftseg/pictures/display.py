"""How an image of any bands, depth and range is shown on a screen."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shiftseg.arrays import Array, Valid
from shiftseg.image.encoding import in_chunks
from shiftseg.runtime.devices import CPU

_SAMPLES = 1 << 17  # About this many pixels are looked at to find a stretch.
# A band's *stretch* maps these percentiles to these grey levels, and is linear between them. So
# the darkest and brightest 1% stay visible, but take only a few levels from the rest.
_PERCENTILES, _LEVELS = (0.01, 1, 99, 99.99), (0, 8, 215, 255)
_LEAST_SPAN = 1 / 3
"""The least share of a band's range in the middle of its stretch, so that noise stays dark."""
_TRUE_COLORS = (
    (r"(?i)\bred\b", r"(?i)\bgreen\b", r"(?i)\bblue\b"),
    (r"B0?4$", r"B0?3$", r"B0?2$"),  # Sentinel-2 and Landsat 8 and 9; not our own b2, b3 and b4
)


def shown_bands(names: Sequence[str]) -> list[int]:
    """The bands to show as red, green and blue: true colours if the names tell, else the first."""
    for patterns in _TRUE_COLORS:
        found = [[name for name in names if re.search(pattern, name)] for pattern in patterns]
        if all(found):
            return [names.index(min(matches, key=len)) for matches in found]
    return list(range(min(3, len(names))))


def stretch_of(bands: Array, valid: Valid, value_range: tuple[float, float] | None = None) -> Array:
    """(C, 4): for each of the (..., C) bands, the values that are shown at `_LEVELS`.

    8-bit colour is shown as it is.
    """
    if value_range is None and bands.dtype == np.uint8 and bands.shape[-1] == 3:
        value_range = (0, 255)
    if value_range:
        return np.tile(np.interp(_LEVELS, (0, 255), value_range), (bands.shape[-1], 1))
    step = max(1, round((valid.size / _SAMPLES) ** (1 / valid.ndim)))
    lattice = (slice(None, None, step),) * valid.ndim
    sample = np.asarray(bands[lattice][valid[lattice]], float)
    return np.array([_knots(values[np.isfinite(values)]) for values in sample.T])


def _knots(values: Array) -> Array:
    """The values of one band that are shown at `_LEVELS`."""
    least, low, high, most = np.percentile(values if len(values) else [0], _PERCENTILES)
    if least == most:  # The band is almost flat, so show the few pixels that differ.
        least, most = values.min(initial=least), values.max(initial=most)
    if least == most:  # A flat band is shown in mid-grey.
        return np.asarray(least + (1 + abs(least)) * np.interp(_LEVELS, (0, 255), (-1, 1)))
    # If the middle is too narrow, both its ends move outwards by this share of the way.
    widening = max(0, _LEAST_SPAN * (most - least) - (high - low))
    widening /= low - least + most - high or 1
    return np.array([least, low - widening * (low - least), high + widening * (most - high), most])


def displayed(bands: Array, valid: Valid, stretch: Array) -> NDArray[np.uint8]:
    """(H, W, 3) uint8 of one to three (H, W, C) bands, black where they have no data."""
    if bands.dtype == np.uint8 and np.array_equal(stretch, [_LEVELS] * 3) and valid.all():
        return np.array(bands, order="C")  # It is shown as it is.
    picture = np.empty((*valid.shape, 3), np.uint8)
    tables = None
    if bands.dtype in (np.uint8, np.uint16):
        tables = [_levels(np.arange(np.iinfo(bands.dtype).max + 1), knots) for knots in stretch]

    def show(rows: slice) -> None:
        for channel in range(3):
            band = channel % len(stretch)
            if band < channel:  # With fewer than three bands, they repeat.
                picture[rows, :, channel] = picture[rows, :, band]
                continue
            values = np.asarray(bands[rows, :, band])
            levels = tables[band].take(values) if tables else _levels(values, stretch[band])
            picture[rows, :, channel] = levels * valid[rows]

    in_chunks(show, picture, CPU)
    return picture


def _levels(values: Array, knots: Array) -> NDArray[np.uint8]:
    # Where knots coincide, the darkest value must still be black.
    levels = np.where(values > knots[0], np.interp(values, knots, _LEVELS), 0)
    return np.asarray(np.rint(levels), np.uint8)
