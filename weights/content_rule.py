"""Fit the weights that tell a photo from a scene: `python weights/content_rule.py DATA WORK`.

The photos are BSDS500's `train`, and the unscored COCO images. The scenes
are drawings, the scene model's real images, and a few that are in the public domain or from
Sentinel-2. Run it again whenever the scene model changes.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import drawing
import numpy as np
import skimage.data
from drawing import figures, shapes, surroundings
from drawing.canvas import Canvas, Drawing, blurred, depth, mixed
from fitted_images import fitted_samples
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scene_rule import kept
from sklearn.neural_network import MLPClassifier

import shiftseg
from shiftseg.arrays import Array
from shiftseg.image.intake import as_raster
from shiftseg.rules import content
from shiftseg.rules.content import colours_of, content_cues, sureness
from shiftseg.runtime import threads

CUE_NOISE = 1.0  # in standard deviations; 200 photos are easily learnt by heart
MISSED_PHOTOS = 0.03  # the share of held-out variations of photos that may pass for scenes
OVERRULED = 0.01  # the share of them that the scene model's sureness may turn into scenes
FOLDS = 5
NETWORKS = 3  # Their mean is kept. With one, the seed would decide doubtful pictures.


def varied(pixels: Array, rng: Generator, least_side: float, upright: bool) -> Array:
    """A view of a random crop, in other colours, and at times in a frame."""
    pixels = np.atleast_3d(pixels)
    shape = np.array(pixels.shape[:2]) * rng.uniform(least_side, 1) * rng.lognormal(0, 0.2, 2)
    height, width = np.minimum(shape.astype(int), pixels.shape[:2])
    top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
    crop = pixels[top : top + height, left : left + width, :][:, :: rng.choice((1, -1))]
    # A view is as sharp as its image, which may have been of any size.
    zoom = min(rng.uniform(90, 125) / np.sqrt(height * width), 1.5)
    how = (
        cv2.INTER_AREA if rng.random() < 0.3 else rng.choice([cv2.INTER_LINEAR, cv2.INTER_NEAREST])
    )
    crop = cv2.resize(np.ascontiguousarray(crop), None, fx=zoom, fy=zoom, interpolation=how)
    crop = np.rot90(np.atleast_3d(crop), 0 if upright else rng.integers(4)).astype(np.float32)
    crop = (crop / (crop.max() + 1e-9)) ** np.exp(rng.normal(0, 0.2))
    if crop.shape[2] == 3:
        grey = crop.mean(axis=2, keepdims=True)
        coloured = (grey + (crop - grey) * np.exp(rng.normal(0, 0.25))) * rng.normal(1, 0.04, 3)
        crop = grey if rng.random() < 0.25 else coloured
    if rng.random() < 0.2:
        nothing = np.zeros(crop.shape[:2], bool)
        crop = surroundings.framed(rng, Drawing(crop, nothing, nothing)).pixels
    return np.rint(255 * crop).astype(np.int16)


def layout(view: Array) -> Array:
    return content_cues(view, colours_of(view))


def sureness_of(view: Array) -> float:
    return sureness(as_raster(view, channel_axis=2), colours_of(view))


def each_of(views: list[Array], measure: Callable[[Array], Any]) -> Array:
    return np.array(threads.run_all(measure, views))


def cut_out(photo: Array, truth: Array, rng: Generator) -> Array:
    """The photo with all but its middle segments painted over, as in a catalogue."""
    rows, columns = rng.normal(0.5, 0.1, (2, 40)).clip(0, 0.99) * np.array(truth.shape)[:, None]
    at_frame = np.bincount(
        np.hstack([truth[0], truth[:, 0], truth[:, -1]]), minlength=truth.max() + 1
    )
    subject = np.isin(truth, truth[rows.astype(int), columns.astype(int)]) & (at_frame[truth] < 60)
    if subject.mean() < 0.04:
        return photo
    return mixed(photo.astype("f4"), 255 if rng.random() < 0.8 else rng.uniform(0, 255), ~subject)


def drawn(rng: Generator) -> Array:
    """A drawing, in colours as muted as those of a real picture."""
    family = drawing.any_family(rng)
    bands = 1 if rng.random() < drawing.FAMILIES[family].grey_share else 3
    pixels = family(Canvas(rng, int(rng.choice([128, 192, 256])), bands)).pixels
    if family is not drawing.cells.stained_tissue:
        pixels = (pixels - pixels.mean(axis=(0, 1))) / (pixels.std() + 1e-9)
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


def textures_of(photo: Array, truth: Array) -> list[Array]:
    """The largest squares that lie within single segments."""
    inward, found = depth(truth) * np.pad(np.ones(np.subtract(truth.shape, 80)), 40), []
    for label in np.unique(truth[inward > 30]):
        row, column = np.unravel_index(np.argmax(inward * (truth == label)), truth.shape)
        half = int(min(0.7 * inward[row, column], 40))
        found.append(photo[row - half : row + half, column - half : column + half].astype("f4"))
    return found


def collage(textures: list[Array], rng: Generator) -> Array:
    """Land, stones or plants from above: drawn outlines that are filled with real textures."""
    c, size = Canvas(rng, 160, 3), np.exp(rng.uniform(2.3, 3.8))
    outlines = (
        lambda: shapes.patches(c, 3 * size, 4),
        lambda: shapes.patches(c, 3 * size, 3) + 3 * shapes.ribbons(c, 90, size / 8, 0.05),
        lambda: shapes.parcels(c, size) % 6,
        lambda: shapes.scatter(c, size, c.scale(0.05, 0.8), wobble=0.12).labels,
        lambda: figures.rosettes(c, min(size, 35)).labels,
    )
    labels, pixels = outlines[kind := rng.integers(5)](), np.zeros((160, 160, 3), "f4")
    common, own = textures[rng.integers(len(textures))].mean(axis=(0, 1)), c.between(0.3, 1)
    for label in range(6):
        if label < 2 or kind < 3:  # All objects share one texture.
            texture = textures[rng.integers(len(textures))]
        turning = cv2.getRotationMatrix2D((0, 0), c.between(0, 360), c.scale(0.35, 1.2))
        filling = cv2.warpAffine(texture, turning, (160, 160), borderMode=cv2.BORDER_REFLECT)
        filling += (1 - own) * (common - texture.mean(axis=(0, 1)))
        cover = (labels - 1) % 5 + 1 == label if label else labels == 0
        cover = blurred(cover & ((labels > 0) == (label > 0)), c.scale(0.4, 1.5))
        pixels += filling * c.scale(0.8, 1.25) * cover[..., None]
    return (pixels * np.exp(c.fractal(4, 90, 0.8) * c.between(0, 0.25))[..., None]).clip(0)


def page(rng: Generator) -> Array:
    """Print under uneven light."""
    c = Canvas(rng, int(rng.choice([200, 300, 500])), 1)
    sheet, font = Image.new("L", c.shape), ImageFont.load_default(size := int(c.between(10, 24)))
    for top in range(0, c.side, int(size * c.between(1.1, 1.7))):
        line = "".join(
            rng.choice(list("eeettaaooinshrdlcumwfgypbT,.     "), int(c.between(0, 200)))
        )
        ImageDraw.Draw(sheet).text((c.side // 30, top), line * c.chance(0.8), 255, font)
    ink = np.asarray(sheet) / 255
    slope = c.turned(c.between(0, 7), c.y / c.side - 0.5, c.x / c.side - 0.5)[0]
    light = np.exp(c.noise(c.side) * c.scale(0.01, 0.3) + slope * c.between(0, 2))
    light = np.minimum(light, c.between(1, 2)) + c.noise(0) * c.scale(0.002, 0.04)
    return (light * (1 - c.between(0.4, 1) * ink)).clip(0)


def few_objects(rng: Generator) -> Array:
    """A few objects on a plain background, which could pass for the subject of a photo."""
    c = Canvas(rng, int(rng.choice([96, 128, 200])), int(rng.choice([1, 1, 3])))
    pixels = rng.choice([drawing.cells.silhouettes, drawing.cells.objects_on_ground])(c).pixels
    return pixels - pixels.min() + np.ptp(pixels) * c.between(0, 0.5)


def real_scenes(data: Path) -> dict[str, list[Array]]:
    """Real scenes, by their kind."""

    def read(name: str, **options: str) -> Array:
        return shiftseg.read_image(data / name, **options).pixels

    kinds = {
        name: [each.read_image().pixels for each in samples]
        for name, samples in fitted_samples(data).items()
        if name != "coco"
    }
    return kinds | {
        "aerial": [read("geo/m_4709963_se_14_1_20200831.tif", bands="1-3")],
        "Landsat": [read("geo/RGB.byte.tif")[180:560, 200:600]],
        "Sentinel-2": [read("geo/Spain_7370579_S2Hand.tif", bands="4,3,2").clip(0, 2500)],
        "tissue": [read("bio/skin.tif"), skimage.data.immunohistochemistry()],
        "surfaces": [skimage.data.brick(), skimage.data.grass()],
    }


def all_views(data: Path, rng: Generator) -> tuple[list[list[Array]], dict[str, list[Array]]]:
    """The variations of each photo, and of each kind of scene."""
    samples = [
        *shiftseg.load_dataset(data / "BSDS500", split="train"),
        *fitted_samples(data)["coco"],
    ]
    photos, patchworks, textures = [], [], []
    for sample in samples:
        pixels, truths = np.atleast_3d(sample.read_image().pixels), sample.read_truths()
        shown = [pixels] * 20 + [cut_out(pixels, truths[n % len(truths)], rng) for n in range(4)]
        photos.append([varied(each, rng, 0.65, upright=True) for each in shown])
        if pixels.shape[2] == 3:
            textures += textures_of(pixels, truths[0])
            pieced = patchwork(pixels, rng)
            patchworks += [varied(pieced, rng, 0.5, upright=False) for _ in range(4)]
    scenes = {
        name: [varied(images[n % len(images)], rng, 0.3, upright=False) for n in range(250)]
        for name, images in real_scenes(data).items()
    }
    drawings = (drawn(rng) for _ in range(900))
    scenes["drawn"] = [varied(each, rng, 0.6, upright=False) for each in drawings for _ in range(3)]
    scenes["patchworks"] = patchworks
    scenes["collages"] = [varied(collage(textures, rng), rng, 0.6, False) for _ in range(1500)]
    scenes["few objects"] = [varied(few_objects(rng), rng, 0.7, False) for _ in range(1500)]
    scenes["pages"] = [varied(page(rng), rng, 0.4, upright=True) for _ in range(1000)]
    return photos, scenes


def fitted(photos: Array, scenes: Array, rng: Generator) -> dict[str, Array]:
    """The weights of a network whose output is the log-odds of a photo."""
    cues, is_photo = np.vstack([photos, scenes]), np.arange(len(photos) + len(scenes)) < len(photos)
    mean, spread = cues.mean(axis=0), cues.std(axis=0) + 0.01
    networks = []
    for seed in range(NETWORKS):
        noisy = np.tile((cues - mean) / spread, (6, 1))
        noisy += CUE_NOISE * rng.normal(size=noisy.shape)
        network = MLPClassifier((128,), alpha=0.01, max_iter=10, random_state=seed)
        networks.append(network.fit(noisy.astype("f4"), np.tile(is_photo, 6)))
    hidden = np.hstack([each.coefs_[0] for each in networks]) / spread[:, None]
    return {
        "hidden": hidden,
        "hidden_bias": np.hstack([each.intercepts_[0] for each in networks]) - mean @ hidden,
        "output": np.hstack([each.coefs_[1][:, 0] for each in networks]) / NETWORKS,
        "output_bias": np.mean([each.intercepts_[1] for each in networks]),
    }


def main(data: Path, work: Path) -> None:
    views, kinds = kept(work / "content.pickle", lambda: all_views(data, np.random.default_rng(0)))
    photos, sure = (np.array([each_of(each, f) for each in views]) for f in (layout, sureness_of))
    scenes = np.vstack([each_of(each, layout) for each in kinds.values()])
    held_out, rng = np.zeros(sure.shape), np.random.default_rng(1)
    for fold in range(FOLDS):
        tested = np.arange(len(photos)) % FOLDS == fold
        weights = fitted(np.vstack(photos[~tested]), scenes, rng)
        held_out[tested] = np.apply_along_axis(content.log_odds, 2, photos[tested], weights)
    weights = fitted(np.vstack(photos), scenes, rng)
    margin = np.quantile(held_out, MISSED_PHOTOS)
    weights["output_bias"] -= margin
    weights["usual_odds"] = np.median(held_out) - margin
    weights["too_sure"] = np.quantile(sure, 1 - OVERRULED)
    output = Path(content.__file__).with_name("content.npz")
    np.savez_compressed(output, **{name: np.float32(each) for name, each in weights.items()})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
