"""Cuts that a user steers: `growing` makes labels from markers, and `selecting` one object.

Both work on a graph of `patches`, which `seeding` keeps fine around the marks. A `network` judges
each patch by its `cues`. Two steps work on pixels: `marked_objects` tells marked objects from
their background, and `matting` gives a selection soft edges.

A *leaf* is one of the smallest regions of a hierarchy. A *patch* is a leaf, a piece of one, or a
union of leaves. A patch's *looks* are its mean colours and its roughness.
"""
