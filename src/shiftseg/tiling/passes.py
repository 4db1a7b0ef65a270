"""What the passes over the tiles need from whatever runs them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import getitem
from typing import Any, NamedTuple, Protocol

from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Grid, Halo, Tile, Window, corner_of
from shiftseg.plan import Plan
from shiftseg.tiling.spill import Spill


class Patch(NamedTuple):
    """A tile, with the pixels of a window around it."""

    tile: Tile
    window: Window
    raster: Raster

    def prepared(self, plan: Plan) -> Raster:
        """The pixels with their gaps filled, as for the whole image."""
        return plan.prepared(replace(self.raster, origin=corner_of(self.window)))


class Engine(Protocol):
    """Runs functions now or later.

    A result may be a placeholder, and so is typed `Any`. Only pass it on to other calls.
    """

    grid: Grid
    bands: int
    spill: Spill

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Make one call between passes. An argument may be a result, or a list of results."""

    def each(self, function: Callable[..., Any], calls: Sequence[Any], what: str) -> list[Any]:
        """Call the function with each tuple of arguments. The calls may run side by side."""

    def on_tiles(
        self, function: Callable[..., Any], halo: Halo, *arguments: Any, what: str
    ) -> list[Any]:
        """Call `function(patch, *arguments)` for each tile. `what` names a progress bar."""


def parts(engine: Engine, result: Any, count: int) -> list[Any]:
    """Split a result that is a sequence into a result for each of its items."""
    return [engine.call(getitem, result, index) for index in range(count)]


def unzipped(engine: Engine, results: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Split results that are pairs, so that each half is sent only to the tasks that need it."""
    pairs = [parts(engine, result, 2) for result in results]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
