"""Fit the network that estimates `object_size`: `python weights/size_rule.py DATA WORK_FOLDER`.

It reads the bundled scene model's activations, so it must be fitted again whenever that changes. It
learns from the same examples, mirrored to fill images of any size and enlarged up to 30 times.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from drawing.canvas import Canvas
from drawing.textures import any_texture
from numpy.random import Generator
from scene_rule import DRAWINGS, kept, picker, save_bundled

from shiftseg.arrays import Array
from shiftseg.image.views import view_lines
from shiftseg.image.wild_pixels import tamed
from shiftseg.networks.layers import aligned
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.rules import glance
from shiftseg.runtime import threads
from shiftseg.training.optimisers import Adam, randomise
from shiftseg.training.scene_examples import typical_width
from shiftseg.training.scenes import Pick

IMAGES, STEPS, BATCH = 6000, 6000, 8
TOO_LARGE = 1.5  # An estimate that is too large loses objects, so it costs this much more.


class Seen(NamedTuple):
    """One image: the cues and the view's stride of each square, and the true object width."""

    cues: Array
    log_strides: Array
    log_width: float


def sampled(planes: Array, zoom: float, corner: Array, lines: list[range]) -> Array:
    """Some rows and columns of planes that are enlarged, and mirrored without end."""
    (top, left), step = (
        corner + np.array([line.start for line in lines]) / zoom,
        lines[0].step / zoom,
    )
    moving, size = np.array([[step, 0, left], [0, step, top]]), (len(lines[1]), len(lines[0]))
    how = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REFLECT}
    return np.array([cv2.warpAffine(plane.astype("f4"), moving, size, **how) for plane in planes])


def cover(c: Canvas, shape: tuple[int, int]) -> Callable[[Array, Array], Array]:
    """A random dish, frame, caption bar or fill, as a test of whether it hides the pixel (y, x)."""
    if c.chance(0.45):
        radius = c.between(0.38, 0.6) * min(shape)
        return lambda y, x: np.hypot(y - shape[0] / 2, x - shape[1] / 2) > radius
    top, bottom, left, right = (c.scale(0.01, 0.3) * c.chance(0.5) for _ in range(4))
    return lambda y, x: (
        (y < top * shape[0])
        | (y > (1 - bottom) * shape[0])
        | (x < left * shape[1])
        | (x > (1 - right) * shape[1])
    )


def seen(pick: Pick, rng: Generator) -> Seen:
    example = pick(rng)
    c, objects = Canvas(rng, 200, len(example.planes)), example.labels * example.is_object
    width = typical_width(objects if objects.any() else example.labels)
    zoom = c.scale(0.8, 1.2) if c.chance(0.55) else c.scale(1.2, min(30, 2000 / width))
    side = c.scale(max(100, 1.8 * width * zoom), max(3000, 20 * zoom * width * c.chance(0.5)))
    shape = int(side), int(side * c.scale(0.6, 1.6))
    # The middle of the image lies near an object, or else anywhere.
    places = np.argwhere(objects if objects.any() else example.valid)
    corner = places[rng.integers(len(places))] - np.array(shape) * rng.normal(0.5, 0.1, 2) / zoom
    layers = [(example.planes, zoom, corner)]
    if zoom < 2 and objects.any() and c.chance(0.45):  # large structures behind small objects
        behind = pick(rng).planes[: c.bands].astype("f4")
        gain = example.planes.astype("f4").std() / (behind.std() + 1e-3) * c.scale(0.3, 2.5)
        layers.append((gain * behind, c.scale(6, 40), corner))
    spread = np.median(abs(np.diff(example.planes[0].astype("f4")))) + 0.05
    if zoom > 2 and c.chance(0.3):  # a fine texture on large objects
        layers.append((any_texture(c, 4).transpose(2, 0, 1) * spread * c.scale(0.2, 2), 1, corner))
    noise = spread * c.scale(0.1, 2) * (zoom > 1.5 and c.chance(0.7))
    is_covered = cover(c, shape) if c.chance(0.35) and side > 5 * width * zoom else None
    beyond = min(example.planes.astype("f4").std() * c.scale(1, c.rng.choice([10, 1000])), 3000)
    beyond, grain = beyond * c.sign(), c.between(0, 0.2) * c.chance(0.6)
    cues, strides = [], []
    for stride, lines in view_lines(shape).items():
        planes = rng.normal(0, noise, (c.bands, *map(len, lines))).astype("f4")
        for layer in layers:
            planes[: len(layer[0])] += sampled(*layer, lines)
        if is_covered:
            outside = is_covered(*np.ix_(*lines))
            planes[:, outside] *= grain
            planes[0, outside] += beyond
        cues.append(glance.square_cues(tamed(planes), np.ones(planes.shape[1:], bool)))
        strides += [stride] * cues[-1].shape[1]
    is_blank = example.labels.max() == example.labels.min()
    wanted = glance.USUAL_SIZE if is_blank else width * zoom
    return Seen(np.hstack(cues).astype("f2"), np.log(strides), float(np.log(wanted)))


def fitted(images: list[Seen], rng: Generator) -> PairNetwork:
    network = PairNetwork.blank(glance.CUE_COUNT)
    randomise(network.layers, rng)
    some = np.hstack([each.cues for each in images[:500]]).astype("f4")
    means, scales = some.mean(axis=1, keepdims=True), 1 / (some.std(axis=1, keepdims=True) + 0.02)
    network.layers[-1].bias[glance.LOG_WIDTH] = np.log(glance.USUAL_SIZE)
    optimiser = Adam(network.layers, STEPS, rate=2e-3, decay=0.1)
    for chosen in rng.integers(len(images), size=(STEPS, BATCH)):
        batch = [images[index] for index in chosen]
        ends = np.cumsum([0, *(len(each.log_strides) for each in batch)])
        cues = np.zeros((glance.CUE_COUNT, aligned(ends[-1])), "f4")
        cues[:, : ends[-1]] = (np.hstack([each.cues for each in batch]) - means) * scales
        activations = network.activations(cues)
        error = np.zeros_like(activations[-1])
        for image, part in zip(batch, map(slice, ends, ends[1:]), strict=False):
            outputs = activations[-1][:, part]
            estimate, shares = glance.weighed(outputs, image.log_strides)
            slope = np.clip((estimate - image.log_width) / 0.3, -1, TOO_LARGE)
            own = outputs[glance.LOG_WIDTH] + image.log_strides
            # Each square that counts should also be right by itself, or errors would only cancel.
            miss = (own - image.log_width).clip(-2, 2)
            error[glance.LOG_WIDTH, part] = shares * (slope + miss)
            costs = slope * (own - estimate) + 0.5 * (miss**2 - (shares * miss**2).sum())
            error[glance.LOG_WEIGHT, part] = shares * costs + 1e-5 * outputs[glance.LOG_WEIGHT]
        optimiser.update(network.gradients(activations, error / np.float32(BATCH)))
    first = network.layers[0]
    first.weights *= scales
    first.bias -= (first.weights * means).sum(axis=(1, 2))
    return network


def main(data: Path, work: Path) -> None:
    pick, rng = picker(data, work, DRAWINGS, seed=0), np.random.default_rng(1)
    seeds = rng.spawn(IMAGES)
    images = kept(work / "views.pickle", lambda: threads.run_all(lambda r: seen(pick, r), seeds))
    save_bundled("sizes", fitted(images, rng).layers)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
