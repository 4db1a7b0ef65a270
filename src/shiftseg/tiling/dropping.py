"""Dropping segments from labels in tiles: one more pass finds their sizes."""

from typing import Any, NamedTuple

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.windows import Shape, Window
from shiftseg.pipeline.dropping import Dropping, Sizes, relabelled
from shiftseg.tiling.passes import Engine
from shiftseg.tiling.stitching import LabelledTile


class _ThinnedTile(NamedTuple):
    tile: LabelledTile
    changes: tuple[Array, Array]

    def load(self, part: Window = ()) -> Labels:
        return relabelled(self.tile.load(part), *self.changes)


def thinned(engine: Engine, tiles: list[Any], dropping: Dropping) -> list[Any]:
    """Tiles that load like these, but without the segments that are dropped."""
    if not dropping:
        return tiles
    grid = engine.grid
    calls = [
        (dropping, *pair, grid.shape)
        for pair in zip(tiles, (t.core for t in grid.tiles), strict=True)
    ]
    changes = engine.call(dropping.new_labels, engine.each(_sizes, calls, "dropping"), True)
    return [engine.call(_ThinnedTile, tile, changes) for tile in tiles]


def _sizes(dropping: Dropping, tile: LabelledTile, core: Window, shape: Shape) -> Sizes:
    return dropping.sizes(tile.load(), core, shape)
