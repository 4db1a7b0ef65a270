"""Labels from markers. Every piece of a label stays connected to one of its marks."""

import numpy as np

from shiftseg.arrays import Floats, Indices, Labels
from shiftseg.guiding.cues import Cues
from shiftseg.guiding.flooding import flood
from shiftseg.guiding.marks import Marks
from shiftseg.guiding.network import bundled_network
from shiftseg.guiding.seeding import Leaves
from shiftseg.runtime.threads import run_all

MOST_CLASSES = 6
"""The network runs once for each marked value, but at most this often. The values with the fewest
marks share the last run, and only boundaries tell them apart."""
_TOLL = 30.0  # Entering a patch against the odds costs this much for each unit of log-odds.
_LEANING = 0.5  # An object gets these extra log-odds, since parts are more often missed than added.


def grown(leaves: Leaves, marks: Marks) -> Labels:
    """Give each pixel the value of a mark. An island that has no mark stays 0."""
    seeded = leaves.seeded(marks)
    cues, marked = seeded.cues, np.flatnonzero(seeded.seeds)
    values, firsts, numbers, counts = np.unique(
        seeded.seeds[marked], return_index=True, return_inverse=True, return_counts=True
    )
    seeds = np.zeros_like(seeded.seeds)
    seeds[marked] = numbers + 1
    # Classes are ranked by their marks, not by value, so renumbering the markers moves no outline.
    ranks = np.argsort(np.lexsort((firsts, -counts)))
    classes = np.insert(np.minimum(ranks, MOST_CLASSES - 1), 0, -1).astype(np.int32)
    odds = _odds_of_classes(cues, classes[seeds])
    tolls = np.float32(_TOLL) * (odds.max(axis=0) - odds), classes
    labels = flood(cues.patches.neighbours, cues.patches.barriers, seeds, tolls=tolls).labels
    return seeded.painted(np.insert(values, 0, 0)[labels])


def _odds_of_classes(cues: Cues, classes: Indices) -> Floats:
    """(classes, N): the log-odds of each against all others. Unmarked patches have class -1."""
    count, network, pools = classes.max() + 1, bundled_network(), cues.pools
    if count == 1:
        return np.zeros((1, len(classes)), np.float32)

    def against_others(own: int) -> Floats:
        inside, outside = classes == own, (classes != own) & (classes >= 0)
        return network.log_odds(cues.of(cues.reach(inside), cues.reach(outside), False), pools)

    if count > 2:
        return np.array(run_all(against_others, range(count)))
    # With two classes, one's odds give the other's. The network was trained with the object as
    # "inside", so that is taken to be the class that is farther from the frame.
    inner = int(np.argmax([cues.frame_distances[classes == each].mean() for each in range(2)]))
    odds = np.zeros((2, len(classes)), np.float32)
    odds[inner] = against_others(inner) + _LEANING
    return odds
