"""When an image is worked on in tiles, and how large they are.

Neither depends on the machine, so that every machine gives the same labels.
"""

from importlib.util import find_spec

from shiftseg.batch.one_file import Job
from shiftseg.errors import LimitError, OptionError
from shiftseg.files.source import Source
from shiftseg.lattice.windows import Grid, shape_of
from shiftseg.limits import MAX_PIXELS, MAX_VALUES
from shiftseg.option_types import Number
from shiftseg.pipeline.planning import DEFAULT_GROUPING, content_of
from shiftseg.tiling.engine import Halo

_TILE_SIZE = Number(16, whole=True)
USUAL_SIDE = 1024
_SIDE_PER_HALO = 4
_MOST_TILES = 1_000_000
_MEMORY_FOR_WHOLE = 4e9
_MEMORY_FOR_TILES = 2e9


def _working_bytes(height: int, width: int, bands: int) -> int:
    """About the most memory that segmenting these pixels at once takes."""
    return height * width * (70 + 20 * bands)


def needs_tiles(job: Job, source: Source) -> bool:
    """Whether a file is worked on in tiles, as judged from its header."""
    if job.tile_size is not None:
        return True
    header, options = source.header, source.with_options(job.method_options)
    needed = _working_bytes(header.height, header.width, header.count)
    merges = "labels" in job.outputs and options.get("grouping", DEFAULT_GROUPING) == "merge"
    if merges and content_of(options, len(source.picks)) == "photo":
        needed //= 3  # most of the work is on a thumbnail
    pixels = header.height * header.width
    if options.get("update") == "in_place" or not find_spec("dask"):
        return pixels > MAX_PIXELS or pixels * header.count > MAX_VALUES  # and then say why not
    return needed > _MEMORY_FOR_WHOLE


def tiles_at_once(grid: Grid, halo: Halo, bands: int) -> int:
    """How many tiles one process works on at most. Further cores work within those."""
    side = max(shape_of(grid.tiles[0].core)) + 2 * halo.width
    height, width = (min(side, length) for length in grid.shape)
    return max(1, int(_MEMORY_FOR_TILES // _working_bytes(height, width, bands)))


def check_tile_size(tile_size: object) -> int:
    try:
        return int(_TILE_SIZE.clean(tile_size))
    except (TypeError, ValueError, OverflowError):
        raise OptionError(f"tile_size must be {_TILE_SIZE.wanted}, not {tile_size!r}") from None


def choose_grid(shape: tuple[int, int, int], halo: Halo, tiling: int | Grid | None) -> Grid:
    """The tiles of an (H, W, C) image. `tiling` is their side, or the grid itself."""
    if isinstance(tiling, Grid):
        return tiling
    height, width, bands = shape
    if tiling is None:
        # Halved while a tile of many bands would be large; and wide beside its halo.
        side = USUAL_SIDE >> ((bands > 24) + (bands > 100))
        side *= min(4, max(1, -(-_SIDE_PER_HALO * halo.width // side)))
    else:
        side = check_tile_size(tiling)
    if (count := -(-height // side) * -(-width // side)) > _MOST_TILES:
        raise LimitError(f"{count:,} tiles are past the limit of {_MOST_TILES:,}: raise tile_size")
    window = min(height, side + 2 * halo.width + 1) * min(width, side + 2 * halo.width + 1)
    if window > MAX_PIXELS or window * bands > MAX_VALUES:
        raise LimitError(
            f"tiles of {side} pixels with a halo of {halo.width} are too large for memory: lower "
            "tile_size, or max_iter or spatial_bandwidth, whose product is the halo"
        )
    return Grid.regular((height, width), side)
