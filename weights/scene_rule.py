"""Fit the bundled rule for scenes: `python weights/scene_rule.py DATA WORK_FOLDER`.

It learns from drawings, and from part of seven openly licensed sets. The examples and the pixel
network are kept in the work folder, so a run that was stopped repeats only one stage. Afterwards
run `size_rule.py` and `volume_rule.py`, whose networks build on this one.
"""

import argparse
import pickle
import zlib
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import drawing
import numpy as np
from fitted_images import UNKNOWN, fitted_samples
from numpy.random import Generator

from shiftseg.arrays import Array
from shiftseg.evaluation.datasets import Sample
from shiftseg.image.intake import as_raster
from shiftseg.image.projection import Projection, estimate_bands
from shiftseg.image.survey import Survey
from shiftseg.image.wild_pixels import tamed
from shiftseg.networks.byte_network import in_bytes
from shiftseg.networks.layers import Layer
from shiftseg.rules import models
from shiftseg.rules.scene import SceneModel
from shiftseg.runtime import progress, threads
from shiftseg.training import scenes
from shiftseg.training.scene_examples import SceneExample, typical_width

REAL_SHARES = {"nuclei": 0.17, "fibroblasts": 0.03, "axons": 0.03, "powder": 0.03}
REAL_SHARES |= {"alloy": 0.02, "red_cells": 0.02, "mars_rocks": 0.015}
"""How often each real set is picked, on the scale of the drawings' shares. A set that leaves clear
objects unlabelled must not be among them: the networks would learn to take whatever is real and
crowded for background."""
LARGEST_SIDE = 320
DRAWINGS = 4_000


def example_of(pixels: Array, labels: Array, is_object: Array, window: Any = ()) -> SceneExample:
    """The contrast is that of the whole image, even if only a window of it is kept."""
    raster = as_raster(pixels, channel_axis=2)
    survey = Survey(raster)
    raster = raster.part(window) if window else raster
    planes = tamed(Projection.of(survey, *estimate_bands(survey)).encode(raster))
    labels, is_object = labels[window], is_object[window]
    numbered = np.unique(labels, return_inverse=True)[1].reshape(labels.shape) + 1
    return SceneExample.of(planes, raster.valid, numbered * (labels != UNKNOWN), is_object)


def drawn_examples(family: Callable[..., Any], count: int, rng: Generator) -> list[SceneExample]:
    return threads.run_all(lambda rng: example_of(*drawing.draw(family, rng)), rng.spawn(count))


def real_examples(samples: list[Sample], count: int, rng: Generator) -> list[SceneExample]:
    """Each image at other sizes, in other colours and with more noise. RGB images count twice."""
    images = [(np.atleast_3d(each.read_image().pixels), each.read_truths()[0]) for each in samples]
    images += [each for each in images if each[0].shape[2] == 3]
    widths = [typical_width(np.where(truth == UNKNOWN, 0, truth)) for _, truth in images]

    def varied(index: int, rng: Generator) -> SceneExample:
        pixels, truth = images[index % len(images)]
        width = widths[index % len(images)]
        zoom = np.exp(rng.normal(0, 0.25) if rng.random() < 0.7 else rng.uniform(-0.9, 1.1))
        if width > 48:
            zoom *= (48 / width) ** rng.random()  # Such an image is often cut at a smaller size.
        sides = np.minimum(truth.shape, int(1.4 * LARGEST_SIDE / zoom))
        part = _window(rng, truth.shape, sides)
        pixels = (pixels[part] / np.float32(pixels.max()) + 0.01) ** float(rng.lognormal(0, 0.2))
        how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        pixels = np.atleast_3d(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=how))
        if pixels.shape[2] == 3:
            pixels = pixels @ rng.normal(np.eye(3), 0.12)
        if rng.random() < 0.35:
            pixels += rng.normal(0, pixels.std() * np.exp(rng.uniform(-4, -1)), pixels.shape)
        size, nearest = pixels.shape[1::-1], cv2.INTER_NEAREST_EXACT
        labels = cv2.resize(truth[part].astype(np.int32), size, interpolation=nearest)
        window = _window(rng, labels.shape, np.minimum(labels.shape, LARGEST_SIDE))
        return example_of(pixels, labels, (labels > 0) & (labels != UNKNOWN), window)

    return threads.run_all(lambda job: varied(*job), enumerate(rng.spawn(count)))


def _window(rng: Generator, shape: tuple[int, ...], sides: Array) -> tuple[slice, ...]:
    corner = rng.integers(shape - sides + 1)
    return tuple(map(slice, corner, corner + sides))


def kept(path: Path, make: Callable[[], Any]) -> Any:
    """The result of `make`, from a file if an earlier run has left it there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(make(), 5))
        path.with_suffix(".part").replace(path)
    with path.open("rb") as file:
        return pickle.load(file)


def save_bundled(name: str, layers: list[Layer]) -> None:
    """Write the small network that `models.bundled_layers` reads."""
    path = Path(models.__file__).with_name(f"{name}.npz")
    np.savez_compressed(path, allow_pickle=False, **models.named_arrays("dense", layers))


def picker(data: Path, work: Path, count: int, seed: int) -> scenes.Pick:
    """A function that picks one of all the examples, each kind by its share."""

    def pool(name: str, make: Callable[..., Any], source: Any, share: float) -> Any:
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        return kept(work / f"{name}.pickle", lambda: make(source, round(count * share), rng))

    pools = [
        pool(family.__name__, drawn_examples, family, share * 256 / side)
        for family, (share, side, _) in drawing.FAMILIES.items()
    ]
    real = fitted_samples(data)
    pools += [pool(name, real_examples, real[name], share) for name, share in REAL_SHARES.items()]
    shares = np.array([*(each.share for each in drawing.FAMILIES.values()), *REAL_SHARES.values()])

    def pick(rng: Generator) -> SceneExample:
        chosen = pools[rng.choice(len(pools), p=shares / shares.sum())]
        return chosen[rng.integers(len(chosen))]

    return pick


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--drawings", type=int, default=DRAWINGS)
    parser.add_argument("--steps", type=int, default=120_000, help="windows to train on")
    parser.add_argument("--start", type=Path, help="a model to go on from")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--output", type=Path, default=Path(models.__file__).with_name("scenes.npz")
    )
    given = parser.parse_args()
    pick = picker(given.data, given.work, given.drawings, given.seed)
    for_pixels, for_pairs = np.random.default_rng(given.seed).spawn(2)
    start = given.start and models.read_model(given.start)
    with progress.showing():
        pixels = kept(
            given.work / f"pixels-{given.steps}.pickle",
            lambda: scenes.fit_pixels(pick, given.steps, for_pixels, start and start.pixels),
        )
        windows = (pick(for_pairs).varied(for_pairs, 256) for _ in range(100))
        pixels = in_bytes(pixels, ((each.planes, each.valid) for each in windows))
        model = replace(SceneModel.blank(), pixels=pixels)
        pairs = scenes.fit_pairs(model, pick, given.steps, for_pairs, start=None)
    examples = (pick(for_pairs) for _ in range(300))
    on_ground = (each for each in examples if 0.01 < each.is_object.mean() < 0.7)
    # With weaker leanings, evenly filled cells lose arms, and evenly filled discs run together.
    choices = product((1.5, 2), [0], (25, 30))
    model = scenes.with_best_leanings(replace(model, pairs=pairs), on_ground, choices)
    models.save_model(model, given.output)


if __name__ == "__main__":
    main()
