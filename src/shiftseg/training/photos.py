"""Fit the photo rule's two networks, from a seed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shiftseg.arrays import Floats, Indices
from shiftseg.filters.run import run_filter
from shiftseg.merging.graph import SIZE, RegionGraph
from shiftseg.merging.leaves import even_patches
from shiftseg.merging.reduction import working_shape
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.networks.byte_network import in_bytes
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.pipeline.planning import sketch_plan
from shiftseg.rules.photo import PICTURES, PhotoModel
from shiftseg.rules.photo_cues import PhotoCues
from shiftseg.rules.photo_sums import LENGTH, LOG_ODDS, CueSums
from shiftseg.training.pairs import Case, train_pair_network, with_truths
from shiftseg.training.photo_examples import Example
from shiftseg.training.photo_pixels import train_pixel_network, varied_window

_STEPS_PER_CASE = 25
_STEPS_PER_PAIR_STEP = 5


def fit_photos(
    examples: Sequence[Example], steps: int, seed: int, start: PhotoModel | None
) -> PhotoModel:
    """Train the pixel network for `steps`, then the pair network with effort in proportion."""
    for_pixels, for_pairs = np.random.default_rng(seed).spawn(2)
    model = start or PhotoModel.blank(PICTURES, of_photos=True)
    model = replace(model, pixels=model.pixels.trainable())
    for layer in model.pixels.layers * (not start):
        layer.randomise(for_pixels)
    train_pixel_network(model.pixels, examples, steps, 4e-4 if start else 2e-3, for_pixels)
    seen = (varied_window(examples, for_pixels) for _ in range(32))
    pixels = in_bytes(model.pixels, ((each.values, each.valid) for each in seen))
    pairs = fit_pairs(examples, pixels, steps, for_pairs, start and start.pairs)
    return replace(model, pixels=pixels, pairs=pairs)


def fit_pairs(
    examples: Sequence[Example],
    pixels: PixelNetwork,
    steps: int,
    rng: np.random.Generator,
    start: PairNetwork | None = None,
) -> PairNetwork:
    """Train the pair network on variations of the examples, taken in turn."""
    order = rng.permutation(len(examples))
    # The default leaves are found in the model's channels, whose scale is that of Luv.
    plan = sketch_plan({"content": "photo"}, 3, DEFAULT_GROUPING, (1, 1))

    def vary(index: int, rng: np.random.Generator) -> Case:
        example = examples[order[index % len(order)]]
        height, width = working_shape(example.valid.shape)
        if rng.random() < 0.3:
            height, width = (round(side * rng.uniform(0.6, 1) + 0.5) for side in (height, width))
        example = example.cropped(rng, height, width)
        if rng.random() < 0.5:
            # Thumbnails are made too, so that a small photo is cut like a large one.
            small = rng.random() < 0.4
            example = example.scaled(
                0.06 ** rng.uniform(0.15, 1) if small else rng.uniform(0.65, 1)
            )
        example = example.repainted(rng, flat_share=0.08)
        if rng.random() < 0.7:
            example = example.recoloured(rng)
        upright = rng.random() < 0.85
        example = example.turned(int(rng.integers(2 if upright else 8)))
        values, valid = example.values, example.valid
        leaves = even_patches(run_filter(values, valid, plan)[0], valid, plan)
        graph = RegionGraph.of(leaves, CueSums(values, valid, pixels.apply(values, valid)))
        cues = partial(PhotoCues, channels=len(values), frame=valid.shape if upright else None)
        return Case(*with_truths(graph, leaves, example.truths), cues, _by_strength)

    cases, pair_steps = max(12, steps // _STEPS_PER_CASE), max(200, steps // _STEPS_PER_PAIR_STEP)
    return train_pair_network(vary, cases, pair_steps, rng, start)


def _by_strength(graph: RegionGraph, _changed: Indices) -> Floats:
    strength = graph.boundaries[:, LOG_ODDS + 1] / graph.boundaries[:, LENGTH]
    smaller = graph.regions[graph.pairs, SIZE].min(axis=1).astype(np.float32)
    return np.asarray(strength + 0.5 * np.log(smaller) - 2)
