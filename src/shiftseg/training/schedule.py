"""Fit a whole model, from a seed."""

from collections.abc import Sequence

import numpy as np

from shiftseg.merging.reduction import working_shape
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.rules.photo import PICTURES, Model
from shiftseg.training.examples import Example
from shiftseg.training.pairs import Case, FindLeaves, make_case, train_pair_network
from shiftseg.training.pixels import train_pixel_network

GREY_SHARE = 0.15
_STEPS_PER_CASE = 25
_STEPS_PER_PAIR_STEP = 5


def fit_model(
    examples: Sequence[Example],
    bands: int,
    photos: bool,
    find_leaves: FindLeaves,
    steps: int,
    seed: int,
) -> Model:
    """Train the pixel network for `steps`, then the pair network with effort in proportion."""
    for_pixels, for_pairs = np.random.default_rng(seed).spawn(2)
    grey_share = GREY_SHARE * (bands == PICTURES)
    pixels = train_pixel_network(examples, steps, photos, grey_share, for_pixels)
    pairs = fit_pairs(examples, pixels, photos, grey_share, find_leaves, steps, for_pairs)
    return Model(bands, photos, pixels, pairs)


def fit_pairs(
    examples: Sequence[Example],
    pixels: PixelNetwork,
    photos: bool,
    grey_share: float,
    find_leaves: FindLeaves,
    steps: int,
    rng: np.random.Generator,
) -> PairNetwork:
    """Train the pair network on variations of the examples, taken in turn."""
    order = rng.permutation(len(examples))

    def vary(index: int, rng: np.random.Generator) -> Case:
        example = examples[order[index % len(order)]]
        height, width = working_shape(example.valid.shape)
        if rng.random() < 0.3:
            height, width = (round(side * rng.uniform(0.6, 1) + 0.5) for side in (height, width))
        example = example.cropped(rng, height, width)
        if rng.random() < 0.5:
            # Thumbnails too, so that a small photo is cut like a large one.
            small = photos and rng.random() < 0.4
            example = example.scaled(
                0.06 ** rng.uniform(0.15, 1) if small else rng.uniform(0.65, 1)
            )
        if photos:
            example = example.repainted(rng, flat_share=0.08)
        if rng.random() < 0.7:
            example = example.recoloured(rng, grey_share)
        as_photo = photos and rng.random() < 0.85
        example = example.turned(int(rng.integers(2 if as_photo else 8)))
        return make_case(example, pixels, find_leaves, as_photo)

    cases, pair_steps = max(12, steps // _STEPS_PER_CASE), max(200, steps // _STEPS_PER_PAIR_STEP)
    return train_pair_network(vary, cases, pair_steps, rng)
