"""The two guided cuts: labels from markers, and one object from clicks or a box."""

import numpy as np

from shiftseg.arrays import Labels, Valid
from shiftseg.lattice.windows import Window
from shiftseg.merging.guided.flooding import flood
from shiftseg.merging.guided.marks import INSIDE, OUTSIDE, Marks
from shiftseg.merging.guided.seeding import Leaves


def grown(leaves: Leaves, marks: Marks) -> Labels:
    """Give each pixel the value of a mark. An island that has no mark stays 0."""
    seeded = leaves.seeded(marks)
    patches = seeded.patches
    return seeded.painted(flood(patches.neighbours, patches.barriers, seeded.seeds).labels)


def selected(leaves: Leaves, marks: Marks, box: Window | None) -> Valid:
    """The object that holds the INSIDE marks and none of the OUTSIDE ones, within the box."""
    seeded = leaves.seeded(marks)
    patches, seeds = seeded.patches, seeded.seeds.copy()
    is_ground = patches.sums[:, 1] > 0
    if box:
        starts, stops = np.array([(side.start, side.stop) for side in box]).T[..., None]
        offsets = abs(2 * patches.centres[-len(box) :] - starts - stops) / (stops - starts)
        is_ground = offsets.max(axis=0) > 0.95
        if INSIDE not in seeds:
            seeds[np.argmin(np.where(seeds, np.inf, offsets.max(axis=0)))] = INSIDE
    seeds[is_ground & (seeds == 0)] = OUTSIDE
    mask = seeded.painted(flood(patches.neighbours, patches.barriers, seeds).labels == INSIDE)
    if not box:
        return mask
    boxed = np.zeros_like(mask)
    boxed[box] = mask[box]
    return boxed
