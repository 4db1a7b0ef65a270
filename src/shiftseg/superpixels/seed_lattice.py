"""The cells in which superpixels start. They divide the whole image, so that tiles agree."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from shiftseg.arrays import Array
from shiftseg.lattice.windows import Shape, Window, shape_of

_STAGGER = 0.25  # Rows are shifted in turn by this share of a cell, to the left and to the right.


@dataclass(frozen=True)
class SeedLattice:
    """Rows of cells, laid like bricks. Some rows have one cell more, to make `count` in all."""

    bounds: Window
    count: int
    divisions: Shape
    """About how many cells there are along each axis."""

    @classmethod
    def of(cls, bounds: Window, size: float, steps: tuple[float, ...]) -> "SeedLattice":
        """Cells of `size` pixels, as nearly square as `steps` and the bounds allow."""
        shape = shape_of(bounds)
        count = max(1, round(math.prod(shape) / max(size, 1)))
        lengths, divisions = np.multiply(shape, steps), [1] * len(shape)
        order = np.argsort(lengths, kind="stable")
        # Short axes come first, so that the longer ones can make up for their rounding.
        for done, axis in enumerate(order):
            left = count / math.prod(divisions)
            side = (lengths[order[done:]].prod() / left) ** (1 / (len(shape) - done))
            divisions[axis] = max(1, min(round(lengths[axis] / side), shape[axis], int(left)))
        return cls(bounds, count, tuple(divisions))

    @property
    def spacing(self) -> Array:
        """A cell's length in pixels along each axis."""
        return np.divide(shape_of(self.bounds), self.divisions)

    def holds(self, lines: list[Array]) -> Array:
        """Which pixels of a grid lie within the bounds. `lines` is its coordinates on each axis."""
        sides = zip(np.ix_(*lines), self.bounds, strict=True)
        inside = ((at >= side.start) & (at < side.stop) for at, side in sides)
        return np.asarray(reduce(np.logical_and, inside))

    def cells_at(self, lines: list[Array]) -> Array:
        """The cell, from 0, of each pixel of a grid. `lines` is its coordinates on each axis."""
        # Positions run from 0 to 1. `along` is that within a row of cells, on the last axis.
        *across, along = (
            ((line + 0.5 - side.start) / (side.stop - side.start)).clip(0, 1 - 1e-9)
            for line, side in zip(np.ix_(*lines), self.bounds, strict=True)
        )
        layers = self.divisions[:-1]
        places = [(at * n).astype(np.intp) for at, n in zip(across, layers, strict=True)]
        rows = np.ravel_multi_index(places, layers)
        first, stop = (each * self.count // math.prod(layers) for each in (rows, rows + 1))
        shift = _STAGGER * (2 * (sum(places) % 2) - 1) * (math.prod(layers) > 1)
        shift *= np.minimum(1, (self.spacing[-1] - 1) / 4)  # A narrow cell would be pushed out.
        cells: Array = (along * (stop - first) + shift).astype(np.intp)
        return first + np.minimum(cells, stop - first - 1)  # type: ignore[no-any-return]
