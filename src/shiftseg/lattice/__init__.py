"""The geometry of pixels: neighbours, the cracks between them, windows and tile grids."""
