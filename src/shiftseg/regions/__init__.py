"""Tools for sets of pixels: union-find, sums over regions, adjacency."""
