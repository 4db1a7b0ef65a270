"""The limits that the docs state, and the errors for images that exceed them."""

import math

from shiftseg.errors import LimitError

MAX_PIXELS = 250_000_000
"""The most pixels that an image in memory may have. An image in tiles has no such limit."""
MAX_VALUES = 2_000_000_000
"""The most pixels × bands that an image in memory may have."""
MAX_SPECKS = 10_000_000
"""The most pieces into which an image is split when a cut needs more segments than leaves."""
MAX_BANDS = 512
MAX_SPATIAL_BANDWIDTH = 100
MAX_ITERATIONS = 10_000


def check_bands(bands: int) -> None:
    if bands > MAX_BANDS:
        raise LimitError(
            f"the image has {bands} bands and the limit is {MAX_BANDS}: "
            "pick some (--bands), or reduce them to principal components first"
        )


def is_too_large(shape: tuple[int, ...]) -> bool:
    """Whether an image with its bands last is past the limits in memory."""
    return math.prod(shape[:-1]) > MAX_PIXELS or math.prod(shape) > MAX_VALUES


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a plane or a volume, with its bands last, that is too large to work on whole."""
    *space, bands = shape
    check_bands(bands)
    if is_too_large(shape):
        raise LimitError(
            f"{'×'.join(map(str, space[::-1]))} pixels of {bands} band(s) are past the limit "
            f"in memory ({MAX_PIXELS:,} pixels, {MAX_VALUES:,} values): work in tiles, from a "
            "tiled TIFF or Zarr file on the command line or from a Dask array in Python"
        )
