"""Fit the weights that tell a photo from a scene: `python weights/content_rule.py DATA`.

The photos are BSDS500's `train`. The scenes are drawings, the micrographs that the scene rule is
fitted on, four public-domain scenes and a Sentinel-2 one.
"""

import sys
from pathlib import Path

import cv2
import drawing
import numpy as np
import skimage.data
from drawing import shapes
from drawing.canvas import Canvas, blurred
from fitted_images import fitted_samples
from numpy.random import Generator
from sklearn.neural_network import MLPClassifier

import shiftseg
from shiftseg.arrays import Array
from shiftseg.image.intake import as_raster
from shiftseg.image.survey import LazySurvey
from shiftseg.rules import content

CUE_NOISE = 1.0  # in standard deviations; 200 photos are easily learnt by heart
MISSED_PHOTOS = 0.02  # the share of held-out variations of photos that may pass for scenes
FOLDS = 5


def varied(pixels: Array, rng: Generator, least_side: float, upright: bool) -> Array:
    """The cues of a random crop, at another size and in other colours."""
    pixels = np.atleast_3d(pixels)
    shape = np.array(pixels.shape[:2]) * rng.uniform(least_side, 1) * rng.uniform(0.8, 1.25, 2)
    height, width = np.minimum(shape.astype(int), pixels.shape[:2])
    top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
    crop = pixels[top : top + height, left : left + width, :][:, :: rng.choice((1, -1))]
    crop = np.ascontiguousarray(np.rot90(crop, 0 if upright else rng.integers(4)), np.float32)
    zoom = np.exp(rng.uniform(-0.8, 0.7))
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    crop = np.atleast_3d(cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=how))
    crop = (crop / (crop.max() + 1e-9)) ** np.exp(rng.normal(0, 0.2))
    if crop.shape[2] == 3:
        grey = crop.mean(axis=2, keepdims=True)
        coloured = (grey + (crop - grey) * np.exp(rng.normal(0, 0.25))) * rng.normal(1, 0.04, 3)
        crop = grey if rng.random() < 0.25 else coloured
    return content.layout_cues(LazySurvey(as_raster(crop, channel_axis=2)))


def drawn(rng: Generator) -> Array:
    """A drawing, in colours as muted as those of a real picture."""
    left_out = drawing.materials.diagram, drawing.land.terrain
    families = {each: about for each, about in drawing.FAMILIES.items() if each not in left_out}
    shares = np.array([share for share, _, _ in families.values()])
    family = list(families)[rng.choice(len(families), p=shares / shares.sum())]
    bands = 1 if rng.random() < families[family][2] else 3
    pixels = family(Canvas(rng, int(rng.choice([256, 384, 512])), bands)).pixels
    if family is not drawing.cells.stained_tissue:
        pixels = (pixels - pixels.mean(axis=(0, 1))) / pixels.std()
        grey = pixels.mean(axis=2, keepdims=True)
        pixels = (grey + (pixels - grey) * rng.uniform(0.15, 0.7)) * rng.uniform(0.08, 0.25)
        pixels += rng.uniform(0.25, 0.6) + rng.normal(0, 0.04, bands)
    return pixels.clip(0, None)


def patchwork(photo: Array, rng: Generator) -> Array:
    """Small pieces of a photo, turned every way: real textures, but with no layout."""
    count, side = rng.integers(5, 14), rng.integers(50, 130)
    parts = shapes.voronoi(Canvas(rng, 320, 1), 320 / count, 0.1)
    pixels = np.zeros((320, 320, 3), np.float32)
    centre = rng.uniform(side / 2, np.subtract(photo.shape[1::-1], side / 2))
    for part in range(5):
        moved = centre + rng.normal(0, side / 2, 2)
        turning = cv2.getRotationMatrix2D(tuple(moved), rng.uniform(0, 360), rng.uniform(0.4, 1))
        turning[:, 2] += 160 - moved
        turned = cv2.warpAffine(photo, turning, (320, 320), borderMode=cv2.BORDER_REFLECT)
        turned = turned - 0.8 * (cv2.GaussianBlur(turned * 1.0, (0, 0), 12) - photo.mean((0, 1)))
        pixels += turned * blurred(parts % 5 == part, 1.5)[..., None]
    return pixels.clip(0, None)


def scene_cues(data: Path, photos: list[Array], rng: Generator) -> Array:
    def read(name: str, **options: str) -> Array:
        return shiftseg.read_image(data / name, **options).pixels

    micrographs = [
        each.read_image().pixels for part in fitted_samples(data).values() for each in part
    ]
    others = [
        read("geo/m_4709963_se_14_1_20200831.tif", bands="1-3"),
        read("geo/RGB.byte.tif")[180:560, 200:600],
        read("geo/Spain_7370579_S2Hand.tif", bands="4,3,2").clip(0, 2500),
        read("bio/skin.tif"),
        skimage.data.immunohistochemistry(),
    ]
    cues = [varied(each, rng, 0.5, upright=False) for each in micrographs * 12]
    cues += [varied(each, rng, 0.25, upright=False) for each in others * 250]
    cues += [varied(patchwork(each, rng), rng, 0.8, upright=False) for each in photos * 6]
    for _ in range(2000):
        pixels = drawn(rng)
        cues += [varied(pixels, rng, 0.7, upright=False) for _ in range(2)]
    return np.array(cues)


def fitted(photos: Array, scenes: Array, rng: Generator) -> dict[str, Array]:
    """The weights of a network whose output is the log-odds of a photo."""
    cues, is_photo = np.vstack([photos, scenes]), np.arange(len(photos) + len(scenes)) < len(photos)
    mean, spread = cues.mean(axis=0), cues.std(axis=0)
    noisy = np.tile((cues - mean) / spread, (8, 1))
    noisy += CUE_NOISE * rng.normal(size=noisy.shape)
    network = MLPClassifier((128,), alpha=0.01, max_iter=12, random_state=0)
    network.fit(noisy, np.tile(is_photo, 8))
    hidden = network.coefs_[0] / spread[:, None]
    return {
        "hidden": hidden,
        "hidden_bias": network.intercepts_[0] - mean @ hidden,
        "output": network.coefs_[1][:, 0],
        "output_bias": network.intercepts_[1][0],
    }


def main(data: Path) -> None:
    rng = np.random.default_rng(0)
    samples = shiftseg.load_dataset(data / "BSDS500", split="train")
    images = [sample.read_image().pixels for sample in samples]
    photos = np.array(
        [[varied(each, rng, 0.65, upright=True) for _ in range(30)] for each in images]
    )
    scenes, held_out = scene_cues(data, images, rng), []
    for fold in range(FOLDS):
        tested = np.arange(len(photos)) % FOLDS == fold
        weights = fitted(np.vstack(photos[~tested]), scenes, rng)
        held_out += [content.log_odds(cues, weights) for cues in np.vstack(photos[tested])]
    weights = fitted(np.vstack(photos), scenes, rng)
    weights["output_bias"] -= np.quantile(held_out, MISSED_PHOTOS)
    output = Path(content.__file__).with_name("content.npz")
    np.savez_compressed(output, **{name: np.float32(each) for name, each in weights.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
