"""Images larger than memory, tile by tile on Dask.

`tiled_jobs` lays out the work as passes over the tiles, and a `passes.Engine` runs them: at once
for a file (`batch.tile_engine`), or as a graph to compute later (`dask_graph`).

A tile's *core* is its own pixels. Its *span* also has the first line of the next tile on each axis,
and its *halo* is the margin that is read with it. A *seam* is the border between two tiles.
A *sketch* is a plan that was made from the options alone, before any pixel was read.
"""
