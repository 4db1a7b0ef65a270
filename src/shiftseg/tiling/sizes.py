"""The size of tiles. It does not depend on the machine, so every machine gives the same labels."""

import math

from shiftseg.errors import LimitError
from shiftseg.hierarchies.building import tile_side
from shiftseg.lattice.windows import Grid, Halo, Shape, shape_of
from shiftseg.limits import is_too_large
from shiftseg.option_types import Number, cleaned

USUAL_SIDE = 1024
_SIDE_PER_HALO = 4  # A tile should be at least so many times as wide as its halo.
_MOST_TILES = 1_000_000
_MEMORY_FOR_TILES = 2.2e9  # bytes, for all the tiles that one process works on at once
_PADDED_SLICES = 8  # The network for volumes adds so many, which matters in a thin stack.
_BYTES_PER_PIXEL, _BYTES_PER_SAMPLE = 70, 20


def working_bytes(*shape: int) -> int:
    """About the most memory that segmenting a whole image takes. `shape` has the bands last."""
    *space, bands = shape
    padding = _PADDED_SLICES * math.prod(sorted(space)[1:]) * (len(space) == 3)
    return (math.prod(space) + padding) * (_BYTES_PER_PIXEL + _BYTES_PER_SAMPLE * bands)


def tiles_at_once(grid: Grid, halo: Halo, bands: int) -> int:
    """How many tiles one process works on at most. Any further threads share those tiles' work."""
    side = max(shape_of(grid.tiles[0].core)) + 2 * halo.width
    window = (min(side, length) for length in grid.shape)
    return max(1, int(_MEMORY_FOR_TILES // working_bytes(*window, bands)))


def check_tile_size(tile_size: object) -> int:
    return int(cleaned("tile_size", Number(16, whole=True), tile_size))


def choose_grid(shape: Shape, halo: Halo, tile_size: int | None) -> Grid:
    """The tiles of an image whose bands come last."""
    *space, bands = shape
    if tile_size is not None:
        side = check_tile_size(tile_size)
    elif len(space) == 3:
        side = tile_side(tuple(space)) >> (bands > 8)
    else:
        # Tiles shrink for many bands, to save memory, and grow for a wide halo, to save work.
        side = USUAL_SIDE >> ((bands > 24) + (bands > 100))
        side *= min(4, max(1, -(-_SIDE_PER_HALO * halo.width // side)))
    if (count := math.prod(-(-length // side) for length in space)) > _MOST_TILES:
        raise LimitError(f"{count:,} tiles are past the limit of {_MOST_TILES:,}: raise tile_size")
    if is_too_large((*(min(length, side + 2 * halo.width + 1) for length in space), bands)):
        raise LimitError(
            f"tiles of {side} pixels with a halo of {halo.width} are too large for memory: lower "
            "tile_size, or max_iter or spatial_bandwidth, whose product is the halo"
        )
    return (Grid.even if tile_size is None else Grid.regular)(tuple(space), side)
