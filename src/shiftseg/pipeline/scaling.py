"""The size at which a scene is cut, so that its objects are of a size that the networks know."""

import math

from shiftseg.lattice.windows import Window, shape_of

SMALLEST_SIZE, LARGEST_SIZE = 7.0, 72.0
"""A scene whose typical object has a width between these is cut at its own size."""
_REDUCED_SIZE, _LEAST_REDUCED_SIZE = 32.0, 16.0
"""Larger objects are reduced to the first width, or as far as the second to fit the limits."""
_FEWEST_PIXELS, _MOST_PIXELS = 96**2, 1 << 22  # of a reduced plane, which is merged in one piece
_MOST_VALUES = 1 << 25


def scale_of_scene(
    object_size: float | None, bounds: Window | None, bands: int
) -> tuple[float, int | None]:
    """The zoom at which the network sees a scene, and how many pixels it is first reduced to.

    `bounds` is the box around the scene's data. The second value is None if it is not reduced.
    """
    if not (object_size and bounds) or SMALLEST_SIZE <= object_size <= LARGEST_SIZE:
        return 1.0, None
    if object_size < SMALLEST_SIZE:
        return 2.0, None
    if len(bounds) == 3:  # A power of two keeps the pixels of all blocks in step.
        return max(0.5 ** round(math.log2(object_size / _REDUCED_SIZE)), 0.25), None
    pixels, most = math.prod(shape_of(bounds)), min(_MOST_PIXELS, _MOST_VALUES // bands)
    wanted = pixels * (_REDUCED_SIZE / object_size) ** 2
    if wanted * (_LEAST_REDUCED_SIZE / _REDUCED_SIZE) ** 2 > most:
        return 1.0, None
    return 1.0, round(min(max(wanted, _FEWEST_PIXELS), most))


def least_size(object_size: float | None, usual: int, ndim: int) -> int:
    """The default `min_size`: the usual one, but at most about a third of a round object."""
    return min(usual, max(round((object_size or usual) ** ndim / 4), 3))
