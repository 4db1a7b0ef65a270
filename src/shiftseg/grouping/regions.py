"""What a grouping returns."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.filters.modes import Modes
from shiftseg.lattice.edges import Edges
from shiftseg.regions.pieces import pieces


class Regions(NamedTuple):
    """A grouping's segments before the small ones are joined, which is left to the caller."""

    labels: Labels
    """Connected regions from 1 in raster order, and 0 where there is no data."""
    edges: Edges | None
    """A small region joins across its lightest edge. None if the labels obey `min_size` already."""

    @classmethod
    def of(cls, classes: Array, modes: Modes) -> "Regions":
        """Make a region of each connected patch of equal `classes`, which are whole numbers."""
        connectivity, numbers = modes.plan.connectivity, classes.astype(np.int64)
        labels = pieces((numbers - numbers.min() + 1) * modes.mask, connectivity)
        return cls(labels, Edges.of(modes.planes, modes.mask, connectivity))
