"""A few small views of a plane's data: its middle from close by, from farther off, and the whole.

A view takes every n-th row and column, where n is its stride. So it costs the same in an image of
any size, and the pieces from tiles make up exactly the view of the whole image. A volume's views
are of its middle slice. The size of objects is estimated from these views.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Shape, Window, corner_of, shape_of
from shiftseg.runtime.devices import CPU

_SIDE, _SIDE_OF_WHOLE = 94, 126  # in pixels of a close view, and of the widest
_LONGEST = 4 * _SIDE_OF_WHOLE  # Of a long strip, even the widest view shows only the middle.
_ZOOM = 3  # from one view to the next


class ViewPiece(NamedTuple):
    stride: int
    place: Window
    """Where it lies in its view."""
    raster: Raster


def view_lines(shape: Shape) -> dict[int, list[range]]:
    """The rows and the columns of a plane that each view holds, keyed by rising stride."""
    widest = math.ceil(math.sqrt(math.prod(shape)) / _SIDE_OF_WHOLE)
    closer = [_ZOOM**n for n in range(widest.bit_length()) if 2 * _ZOOM**n <= widest]

    def middle(length: int, stride: int, most: int) -> range:
        extent = (min(most, -(-length // stride)) - 1) * stride + 1
        return range((length - extent) // 2, (length + extent) // 2, stride)

    sides = dict.fromkeys(closer, _SIDE) | {widest: _LONGEST}
    return {stride: [middle(n, stride, most) for n in shape] for stride, most in sides.items()}


def sampled_in(core: Window, box: Window, lines: Sequence[range]) -> tuple[Window, Window]:
    """The part of a sample that lies in a tile: its place in the sample, and in the tile's `core`.

    `lines` has the sample's coordinates along each axis, counted from the corner of `box`.
    """
    place, where = [], []
    for line, side, first in zip(lines, core, corner_of(box), strict=True):
        start, stop = side.start - first, side.stop - first
        place.append(slice(bisect_left(line, start), bisect_left(line, stop)))
        own = line[place[-1]]
        where.append(slice(own.start - start, own.stop - start, own.step))
    return tuple(place), tuple(where)


def view_pieces(raster: Raster, core: Window, box: Window) -> list[ViewPiece]:
    """What a tile adds to the views of `box`. The raster starts where the tile's `core` does."""
    shape, pieces = shape_of(box), []
    slices = [range(count // 2, count // 2 + 1) for count in shape[:-2]]
    for stride, lines in view_lines(shape[-2:]).items():
        place, where = sampled_in(core, box, [*slices, *lines])
        if all(shape_of(place)):
            in_plane: Any = (*corner_of(where[:-2]), *where[-2:])
            pixels = CPU.take(raster.pixels[in_plane]).copy()
            valid = CPU.take(raster.valid[in_plane]).copy()
            pieces.append(ViewPiece(stride, place[-2:], Raster(pixels, valid)))
    return pieces


def joined_views(pieces: Sequence[ViewPiece]) -> dict[int, Raster]:
    """The views, keyed by rising stride. Where frames' pieces overlap, the last with data wins."""
    views = {}
    for stride in sorted({piece.stride for piece in pieces}):
        own = [piece for piece in pieces if piece.stride == stride]
        shape = np.max([[side.stop for side in piece.place] for piece in own], axis=0)
        pixels = np.zeros((*shape, own[0].raster.bands), own[0].raster.pixels.dtype)
        valid = np.zeros(shape, np.bool_)
        for _, place, raster in own:
            np.copyto(pixels[place], raster.pixels, where=raster.valid[..., None])
            valid[place] |= raster.valid
        views[stride] = Raster(pixels, valid)
    return views
