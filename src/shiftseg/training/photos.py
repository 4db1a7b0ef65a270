"""Fit the photo rule's two networks, from a seed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shiftseg.arrays import Array, Floats
from shiftseg.filters.run import run_filter
from shiftseg.merging.graph import SIZE, RegionGraph
from shiftseg.merging.leaves import even_patches
from shiftseg.merging.reduction import working_shape
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.networks.byte_network import in_bytes
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.pipeline.planning import sketch_plan
from shiftseg.rules.photo import PICTURES, PhotoModel
from shiftseg.rules.photo_cues import photo_cues
from shiftseg.rules.photo_network import AFFINITIES, REACHES
from shiftseg.rules.photo_sums import LENGTH, LOG_ODDS, PhotoSums
from shiftseg.runtime.compiling import kernel
from shiftseg.training.optimisers import Adam, randomise
from shiftseg.training.pairs import Case, train_pair_network
from shiftseg.training.photo_examples import Example
from shiftseg.training.pixels import compare_embeddings, misjudgement, train_pixel_network

_WINDOW = 190  # At this side, a layer's rows and their spare column fill whole vectors.
_FARTHEST_PAIR = 96  # Embeddings are compared up to so many pixels apart.
# For so many steps of the pixel network, the pair network gets one case, or takes one step.
_STEPS_PER_CASE = 25
_STEPS_PER_PAIR_STEP = 5


def fit_photos(
    examples: Sequence[Example], steps: int, seed: int, start: PhotoModel | None
) -> PhotoModel:
    """Train the pixel network for `steps`, then the pair network with effort in proportion."""
    for_pixels, for_pairs = np.random.default_rng(seed).spawn(2)
    model = start or PhotoModel.blank(PICTURES, of_photos=True)
    floats, window = model.pixels.trainable(), partial(_varied_window, examples)
    if not start:
        randomise(floats.layers, for_pixels)
    optimiser = Adam(floats.layers, steps, rate=4e-4 if start else 2e-3, decay=0.03)
    batches = [[for_pixels]] * steps  # Each has one window, and all share one generator.
    train_pixel_network(floats, optimiser, batches, window, _loss_gradient)
    seen = (window(for_pixels) for _ in range(32))
    pixels = in_bytes(floats, ((each.planes, each.valid) for each in seen))
    pairs = fit_pairs(examples, pixels, steps, for_pairs, start.pairs if start else None)
    return replace(model, pixels=pixels, pairs=pairs)


def _varied_window(examples: Sequence[Example], rng: np.random.Generator) -> Example:
    factor = min(1.0, rng.uniform(0.55, 1.35)) if rng.random() < 0.95 else rng.uniform(0.1, 0.55)
    side = round(_WINDOW / factor)
    example = examples[int(rng.integers(len(examples)))].cropped(rng, side, side).scaled(factor)
    return example.repainted(rng, flat_share=0.03).turned(int(rng.integers(8))).recoloured(rng)


def _loss_gradient(outputs: Floats, example: Example, rng: np.random.Generator) -> Floats:
    """Differentiate the cross-entropy of "these two pixels lie in different segments"."""
    error, truths = np.zeros_like(outputs), example.truths
    _compare_sides(outputs, truths, np.array(REACHES), error)
    height, width = (side // 2 for side in truths.shape[1:])
    blocks = rng.integers(0, [max(height, 1), max(width, 1)], (height * width // 2, 2))
    partners = blocks + rng.integers(-_FARTHEST_PAIR // 2, _FARTHEST_PAIR // 2 + 1, blocks.shape)
    compare_embeddings(outputs, AFFINITIES, truths, blocks, partners, error)
    error *= np.float32(4 / _WINDOW**2)
    return error


@kernel
def _compare_sides(outputs: Floats, truths: Array, reaches: Array, error: Floats) -> None:
    """Set in `error` the gradient for the outputs that compare the opposite sides of a block."""
    _, height, width = truths.shape
    for index, reach in enumerate(reaches):
        for y in range(0, height - 1, 2):
            above, below = max(y - reach, 0), min(y + 1 + reach, height - 1)
            for x in range(0, width - 1, 2):
                left, right = max(x - reach, 0), min(x + 1 + reach, width - 1)
                down = index, y // 2 + MARGIN, x // 2
                across = index + len(reaches), y // 2 + MARGIN, x // 2
                error[down] = misjudgement(outputs[down], truths, above, x, below, x)
                error[across] = misjudgement(outputs[across], truths, y, left, y, right)


def fit_pairs(
    examples: Sequence[Example],
    pixels: PixelNetwork,
    steps: int,
    rng: np.random.Generator,
    start: PairNetwork | None = None,
) -> PairNetwork:
    """Train the pair network on variations of the examples, taken in turn."""
    order = rng.permutation(len(examples))
    # `segment` finds its leaves in Luv. The model's channels have the same scale, so they serve.
    plan = sketch_plan({"content": "photo"}, 3, DEFAULT_GROUPING, (1, 1))

    def vary(index: int, rng: np.random.Generator) -> Case:
        example = examples[order[index % len(order)]]
        height, width = working_shape(example.valid.shape)
        if rng.random() < 0.3:
            height, width = (round(side * rng.uniform(0.6, 1) + 0.5) for side in (height, width))
        example = example.cropped(rng, height, width)
        if rng.random() < 0.5:
            # Thumbnails are made too, so that a small photo is cut like a large one.
            factor = 0.06 ** rng.uniform(0.15, 1) if rng.random() < 0.4 else rng.uniform(0.65, 1)
            example = example.scaled(factor)
        example = example.repainted(rng, flat_share=0.08)
        if rng.random() < 0.7:
            example = example.recoloured(rng)
        upright = rng.random() < 0.85
        values, valid, truths = example.turned(int(rng.integers(2 if upright else 8)))
        leaves = even_patches(run_filter(values, valid, plan)[0], valid, plan)
        cues = partial(photo_cues, channels=len(values), frame=valid.shape if upright else None)
        return Case(leaves, PhotoSums(values, valid, pixels.apply(values, valid)), cues, truths)

    cases, pair_steps = max(12, steps // _STEPS_PER_CASE), max(200, steps // _STEPS_PER_PAIR_STEP)
    return train_pair_network(vary, _by_strength, cases, pair_steps, rng, start)


def _by_strength(graph: RegionGraph) -> Floats:
    """A simple cost, under which weak boundaries and small regions merge first."""
    strength = graph.boundaries[:, LOG_ODDS + 1] / graph.boundaries[:, LENGTH]
    smaller = graph.regions[graph.pairs, SIZE].min(axis=1).astype(np.float32)
    return np.asarray(strength + 0.5 * np.log(smaller) - 2)
