"""Whether a fourth channel is opacity or data, where only its values can tell."""

from collections.abc import Iterable

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.options import Settings

WHITES = (1, 255, 4095, 65535)
"""The values that usually stand for full scale."""
_SURELY_ALPHA = 0.9
"""A channel is opacity only if at least this share of it is 0 or full scale."""
_LEAST_OPAQUE = 0.2
"""Also, this share of its values other than 0 must be full scale. That rules out a band of data
which is mostly 0 and saturated in a few spots."""


def may_have_alpha(bands: int, given: Settings) -> bool:
    """Whether only the pixels can tell if there is alpha. An impossible `alpha` is refused."""
    if given.get("alpha") and bands not in (2, 4):
        raise OptionError(f"alpha needs an image of 2 or 4 channels, not {bands}")
    return bands == 4 and "alpha" not in given


def alpha_counts(values: Array) -> Array:
    """How many values are 0, how many are each of the `WHITES`, and how many there are."""
    whites = (255,) if values.dtype == np.uint8 else WHITES
    with np.errstate(over="ignore"):  # The highest white does not fit float16.
        counts = [int((values == white).sum()) if white in whites else 0 for white in WHITES]
    return np.array([int((values == 0).sum()), *counts, values.size])


def is_alpha(counts: Array) -> bool:
    """Whether nearly all of a channel is 0 or full scale, and enough is full.

    `counts` is from `alpha_counts`, or is the sum of its results for the parts of the channel.
    """
    clear, full, total = counts[0], counts[1:-1].max(), counts[-1]
    return bool(full > _LEAST_OPAQUE * (total - clear) and clear + full >= _SURELY_ALPHA * total)


def last_band_is_alpha(parts: Iterable[Array], pixels: int, premultiplied: bool) -> bool:
    """Judge an image of so many `pixels` from its (H, W, C) parts. Stop once the answer is no.

    Where the file says `premultiplied`, it is enough that no colour exceeds the last band.
    """
    counts = np.zeros(len(WHITES) + 2, int)
    for part in parts:
        last = part[..., -1]
        premultiplied = premultiplied and bool((part <= last[..., None]).all())
        counts += alpha_counts(last[np.isfinite(last)])
        pixels -= last.size
        if_rest_is_opaque = counts + pixels * (np.arange(len(counts)) > 0)
        if not (premultiplied or is_alpha(if_rest_is_opaque)):
            return False
    return True
