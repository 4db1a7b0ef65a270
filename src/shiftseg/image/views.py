"""A few small views of a plane: its middle from close by, then from farther off, then the whole.

A view holds every so manyth pixel. So it costs the same in an image of any size, and the pieces
that tiles give make up exactly the view of the whole. Those of a volume are of its middle slice.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Shape, Tile, Window
from shiftseg.runtime.devices import CPU

_SIDE, _SIDE_OF_WHOLE = 94, 126
_LONGEST = 4 * _SIDE_OF_WHOLE  # Of a long strip, even the widest view shows only the middle.
_ZOOM = 3  # from one view to the next


class ViewPiece(NamedTuple):
    stride: int
    place: Window
    """Where it lies in its view."""
    raster: Raster


def view_lines(shape: Shape) -> dict[int, list[range]]:
    """By stride, from 1 up, the rows and columns that each view of a plane holds."""
    widest = math.ceil(math.sqrt(math.prod(shape)) / _SIDE_OF_WHOLE)
    closer = [_ZOOM**n for n in range(widest.bit_length()) if 2 * _ZOOM**n <= widest]

    def middle(length: int, stride: int, most: int) -> range:
        extent = (min(most, -(-length // stride)) - 1) * stride + 1
        return range((length - extent) // 2, (length + extent) // 2, stride)

    sides = dict.fromkeys(closer, _SIDE) | {widest: _LONGEST}
    return {stride: [middle(n, stride, most) for n in shape] for stride, most in sides.items()}


def view_pieces(raster: Raster, tile: Tile) -> list[ViewPiece]:
    """What a tile adds to the views. The raster starts where the tile's core does."""
    slices = [range(count // 2, count // 2 + 1) for count in tile.image_shape[:-2]]
    pieces = []
    for stride, lines in view_lines(tile.image_shape[-2:]).items():
        axes = list(zip([*slices, *lines], tile.core, strict=True))
        place = [slice(*np.searchsorted(line, (side.start, side.stop))) for line, side in axes]
        if all(part.stop > part.start for part in place):
            own = [(line[part], side.start) for (line, side), part in zip(axes, place, strict=True)]
            where = tuple(slice(line[0] - at, line[-1] - at + 1, line.step) for line, at in own)
            where = (*(side.start for side in where[:-2]), *where[-2:])
            pixels, valid = (CPU.take(each[where]).copy() for each in (raster.pixels, raster.valid))
            pieces.append(ViewPiece(stride, tuple(place[-2:]), Raster(pixels, valid)))
    return pieces


def joined_views(pieces: Sequence[ViewPiece]) -> dict[int, Raster]:
    """By stride, from 1 up. Of pieces in one place, as of frames, the last with data counts."""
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
