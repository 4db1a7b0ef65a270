"""What a grouping returns."""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.filters.modes import Modes
from shiftseg.lattice.edges import Edges
from shiftseg.regions.pieces import pieces


class Regions(NamedTuple):
    """Segments before `min_size`, which the caller applies in memory or across tiles."""

    labels: Labels
    """Connected regions from 1 in raster order, and 0 where there is no data."""
    edges: Edges | None
    """A small region joins across its lightest edge. None if the labels obey `min_size` already."""

    @classmethod
    def of(cls, classes: Array, modes: Modes) -> "Regions":
        """A region for each connected patch of equal `classes`: (H, W) whole numbers from 0."""
        connectivity = modes.plan.connectivity
        labels = pieces((classes.astype(np.int64) + 1) * modes.mask, connectivity)
        return cls(labels, Edges.of(modes.planes, modes.mask, connectivity))
