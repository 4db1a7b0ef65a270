"""Fit the cost of a merge in volumes: `python weights/volume_rule.py WORK_FOLDER`.

It learns from drawn stacks alone. It reads the bundled scene model's votes, so it must be fitted
again whenever that changes.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from drawing.volumes import Stack, draw_stack
from scene_rule import kept

from shiftseg.arrays import Floats, Indices
from shiftseg.hierarchies.building import rule_of
from shiftseg.image.intake import take_in
from shiftseg.merging.graph import RegionGraph
from shiftseg.pipeline.one_image import planned
from shiftseg.rules import models, volume, volume_cues
from shiftseg.runtime import threads
from shiftseg.training.pairs import Case, train_pair_network, with_truths

STACKS, STEPS = 460, 12_000


def case_of(stack: Stack) -> Case:
    given = {"axes": "zyx", "spacing": (stack.spacing, 1, 1), "object_size": 24}
    modes = planned(*take_in(stack.voxels, given), "merge")
    leaves, sums = rule_of(modes.plan).measure(modes)
    judged = with_truths(
        RegionGraph.of(leaves, sums), leaves, stack.labels[None] + 1, stack.is_object
    )
    return Case(*judged, partial(volume_cues.VolumeCues, steps=modes.plan.steps), by_strength)


def by_strength(graph: RegionGraph, _changed: Indices) -> Floats:
    sums = graph.boundaries
    chances = sums[:, volume_cues.WITHIN_CHANCES] + sums[:, volume_cues.BETWEEN_CHANCES]
    return np.asarray(8 * chances / sums[:, volume_cues.AREA] - 4)


def main(work: Path) -> None:
    rng = np.random.default_rng(2)
    seeds = rng.spawn(STACKS)
    stacks = kept(work / "stacks.pickle", lambda: threads.run_all(draw_stack, seeds))
    cases = threads.run_all(case_of, stacks)
    # The first fifth of the turns is merged by strength, and so each stack once by a network.
    network = train_pair_network(lambda turn, _: cases[turn % STACKS], STACKS * 5 // 4, STEPS, rng)
    models.save_network(network, Path(volume.__file__).with_name("volumes.npz"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
