"""Fit the bundled rule for scenes: `python weights/scene_rule.py DATA WORK_FOLDER`.

It learns from drawings, and from part of two openly licensed sets of micrographs. The examples and
the pixel network are kept in the work folder, so a run that was stopped repeats only one stage.
"""

import argparse
import pickle
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import drawing
import numpy as np
from fitted_images import fitted_samples
from numpy.random import Generator

from shiftseg.arrays import Array
from shiftseg.evaluation.datasets import Sample
from shiftseg.image.intake import as_raster
from shiftseg.image.projection import Projection, estimate_bands
from shiftseg.image.survey import LazySurvey
from shiftseg.rules import models
from shiftseg.rules.scene import SceneModel
from shiftseg.runtime import progress, threads
from shiftseg.training import scenes
from shiftseg.training.scene_examples import SceneExample

REAL_SHARES = {"nuclei": 0.2, "alloy": 0.025}
"""Beside the drawings' shares, which add up to 1."""
LARGEST_SIDE = 384


def example_of(pixels: Array, labels: Array, is_object: Array) -> SceneExample:
    raster = as_raster(pixels, channel_axis=2)
    survey = LazySurvey(raster)
    planes = Projection.of(survey, *estimate_bands(survey)).encode(raster)
    numbered = np.unique(labels, return_inverse=True)[1].reshape(labels.shape) + 1
    return SceneExample.of(planes, raster.valid, numbered, is_object)


def drawn_examples(family: Callable[..., Any], count: int, rng: Generator) -> list[SceneExample]:
    return threads.run_all(lambda rng: example_of(*drawing.draw(family, rng)), rng.spawn(count))


def real_examples(samples: list[Sample], count: int, rng: Generator) -> list[SceneExample]:
    """Each image at other sizes, in other colours and with more noise. Stains count twice."""
    images = [(np.atleast_3d(each.read_image().pixels), each.read_truths()[0]) for each in samples]
    images += [each for each in images if each[0].shape[2] == 3]

    def varied(index: int, rng: Generator) -> SceneExample:
        pixels, truth = images[index % len(images)]
        pixels, zoom = (
            (pixels / 255 + 0.01) ** np.exp(rng.normal(0, 0.2)),
            np.exp(rng.normal(0, 0.25)),
        )
        how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        pixels = np.atleast_3d(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=how))
        if pixels.shape[2] == 3:
            pixels = pixels @ rng.normal(np.eye(3), 0.12)
        if rng.random() < 0.35:
            pixels += rng.normal(0, pixels.std() * np.exp(rng.uniform(-4, -1)), pixels.shape)
        size, nearest = pixels.shape[1::-1], cv2.INTER_NEAREST_EXACT
        labels = cv2.resize(truth.astype(np.int32), size, interpolation=nearest)
        whole = example_of(pixels, labels, labels > 0)
        top, left = rng.integers(np.maximum(np.subtract(labels.shape, LARGEST_SIDE), 0) + 1)
        window = np.s_[..., top : top + LARGEST_SIDE, left : left + LARGEST_SIDE]
        return SceneExample(*(array[window].copy() for array in vars(whole).values()))

    return threads.run_all(lambda job: varied(*job), enumerate(rng.spawn(count)))


def kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.with_suffix(".part").write_bytes(pickle.dumps(make(), 5))
        path.with_suffix(".part").replace(path)
    with path.open("rb") as file:
        return pickle.load(file)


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
    shares = np.array([*(about[0] for about in drawing.FAMILIES.values()), *REAL_SHARES.values()])

    def pick(rng: Generator) -> SceneExample:
        chosen = pools[rng.choice(len(pools), p=shares / shares.sum())]
        return chosen[rng.integers(len(chosen))]

    return pick


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--drawings", type=int, default=9_000)
    parser.add_argument("--steps", type=int, default=120_000, help="windows to train on")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--output", type=Path, default=Path(models.__file__).with_name("scenes.npz")
    )
    given = parser.parse_args()
    given.work.mkdir(exist_ok=True)
    pick = picker(given.data, given.work, given.drawings, given.seed)
    for_pixels, for_pairs = np.random.default_rng(given.seed).spawn(2)
    with progress.showing():
        pixels = kept(
            given.work / f"pixels-{given.steps}.pickle",
            lambda: scenes.fit_pixels(pick, given.steps, for_pixels, start=None),
        )
        model = replace(SceneModel.blank(), pixels=pixels)
        pairs = scenes.fit_pairs(model, pick, given.steps, for_pairs, start=None)
    models.save_model(replace(model, pairs=pairs), given.output)


if __name__ == "__main__":
    main()
