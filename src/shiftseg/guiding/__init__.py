"""Cuts that a user steers: `growing` makes labels from markers, and `selecting` one object.

Both work on a graph of `patches`, which `seeding` keeps fine around the marks. A `network` judges
each patch by its `cues`. Two steps work on pixels: `marked_objects` tells marked objects from
their background, and `matting` gives a selection soft edges.
"""
