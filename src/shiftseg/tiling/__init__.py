"""Images larger than memory, tile by tile on Dask.

`tiled_jobs` says what is done, in passes over the tiles. A `passes.Engine` does it:
at once for a file (`batch.tile_engine`), or as a graph to compute later (`dask_graph`).
"""
