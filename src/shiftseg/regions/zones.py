"""Keeping segments inside zones, such as parcels or cells."""

import numpy as np

from shiftseg.arrays import Array, Labels
from shiftseg.lattice.edges import Edges
from shiftseg.regions.pieces import pieces_of_both


def split_by_zones(labels: Labels, zones: Array | None, connectivity: int = 1) -> Labels:
    """Cut the regions along the zones' edges."""
    return labels if zones is None else pieces_of_both(labels, zones, connectivity)


def within_zones(edges: Edges, zones: Array | None) -> Edges:
    """Give an infinite weight, in place, to each edge that leads from one zone to another."""
    if zones is not None:
        flat = zones.ravel()
        for weights, stride in zip(edges.weights, edges.strides.tolist(), strict=True):
            before = max(len(flat) - stride, 0)
            weights[:before][flat[:before] != flat[stride:]] = np.inf
    return edges
