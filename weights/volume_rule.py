"""Fit the two networks for volumes: `python weights/volume_rule.py WORK_FOLDER [STAGE ...]`.

They learn from drawn stacks alone, and build on the bundled scene model. The stages are `voxels`,
`adapt` and `pairs`. When that model has only been trained further, the last two are enough.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import voxel_network
from drawing.volumes import Stack, draw_stack
from scene_rule import kept, save_bundled

from shiftseg.arrays import Floats
from shiftseg.filters.modes import Modes
from shiftseg.hierarchies.building import rule_of
from shiftseg.image.intake import take_in
from shiftseg.merging.graph import RegionGraph
from shiftseg.networks.layers import Layer
from shiftseg.pipeline.one_image import planned
from shiftseg.rules import volume_cues
from shiftseg.rules.models import bundled_layers
from shiftseg.runtime import threads
from shiftseg.training.pairs import Case, train_pair_network

STACKS, PAIR_STEPS = 600, 12_000


def modes_of(stack: Stack) -> Modes:
    given = {"axes": "zyx", "spacing": (stack.spacing, 1, 1)}
    return planned(*take_in(stack.voxels, given), "merge")


def case_of(stack: Stack) -> Case:
    modes = modes_of(stack)
    leaves, sums = rule_of(modes.plan).measure(modes)
    # Only clean phantoms give objects extra weight. With blur and noise, that would keep specks.
    is_clear = stack.is_object & (stack.kind == "phantom")
    cues = partial(volume_cues.volume_cues, steps=modes.plan.steps)
    return Case(leaves, sums, cues, stack.labels[None] + 1, is_clear)


def by_strength(graph: RegionGraph) -> Floats:
    sums = graph.boundaries
    chances = sums[:, volume_cues.WITHIN_CHANCES] + sums[:, volume_cues.BETWEEN_CHANCES]
    return np.asarray(8 * chances / sums[:, volume_cues.AREA] - 4)


def fit_voxels(stacks: list[Stack], rng: np.random.Generator, afresh: bool) -> list[Layer]:
    examples = threads.run_all(
        lambda each: voxel_network.example_of(each[0], modes_of(each[0]), each[1]),
        zip(stacks, rng.spawn(STACKS), strict=True),
    )
    layers = voxel_network.random_layers(rng) if afresh else bundled_layers("voxels")
    voxel_network.train(layers, examples, *((5000, 0.015) if afresh else (1300, 0.006)), rng)
    return layers


def fit_pairs(stacks: list[Stack], rng: np.random.Generator) -> list[Layer]:
    cases = threads.run_all(case_of, stacks)
    # The first fifth of the turns is merged by strength. In the rest, a network merges each stack.
    turns = STACKS * 5 // 4
    network = train_pair_network(
        lambda turn, _: cases[turn % STACKS], by_strength, turns, PAIR_STEPS, rng
    )
    return network.layers


STAGES = {
    "voxels": (partial(fit_voxels, afresh=True), "voxels"),
    "adapt": (partial(fit_voxels, afresh=False), "voxels"),
    "pairs": (fit_pairs, "volumes"),
}


def main(work: Path, stages: list[str]) -> None:
    seeds = np.random.default_rng(2).spawn(STACKS)
    stacks = kept(work / "stacks.pickle", lambda: threads.run_all(draw_stack, seeds))
    for stage in stages:
        fit, name = STAGES[stage]
        save_bundled(name, fit(stacks, np.random.default_rng(0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(STAGES))
