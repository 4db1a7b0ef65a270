"""Images with regions that a user might want, for the network that guides cuts."""

from typing import NamedTuple

import cv2
import drawing
import numpy as np
from scipy import ndimage

import shiftseg
from shiftseg.guiding.patches import Patches
from shiftseg.regions.pieces import pieces as connected_pieces

STRIDE = 3
"""Clicks and strokes are placed on every third pixel, which is faster and as good."""


class Target(NamedTuple):
    shares: np.ndarray
    """The share of each leaf that is in the region."""
    mask: np.ndarray
    """The region, at the sampled pixels."""
    box: np.ndarray
    """(2, 2): the corners of the tightest box around it."""
    chance: float
    """How often it is chosen, relative to the other targets of its example."""


class Example(NamedTuple):
    patches: Patches
    leaves: np.ndarray
    """Each sampled pixel's leaf, from 0."""
    targets: list[Target]


def example_of(pixels, regions, **options):
    """`regions` are pairs of a mask and how often it should be drawn."""
    measured = shiftseg.hierarchy(pixels, threads=1, **options)._measured_leaves
    patches, targets = measured.cues.patches, []
    leaves = measured.labels[::STRIDE, ::STRIDE] - 1
    for mask, chance in regions:
        shares = np.bincount(measured.labels[mask] - 1, minlength=len(patches)) / patches.sizes
        sampled = mask[::STRIDE, ::STRIDE].copy()
        if np.count_nonzero(sampled & (shares[leaves] > 0.5)) > 2 and sampled.mean() < 0.9:
            left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
            box = np.array([[top, left], [top + height, left + width]])
            targets.append(Target(shares.astype(np.float16), sampled, box, chance))
    return Example(patches, leaves.astype(np.int16), targets)


def whole_objects(truth):
    """Masks of whole objects, which BSDS500's people outline part by part.

    Segments with much contact to the frame are background, and each piece of the rest is an object.
    """
    frame = np.concatenate([truth[0], truth[-1], truth[:, 0], truth[:, -1]])
    sizes = np.bincount(truth.ravel())
    contact = np.bincount(frame, minlength=len(sizes))
    pieces = ndimage.label(ndimage.binary_opening((contact < 0.6 * np.sqrt(sizes))[truth]))[0]
    shares = np.bincount(pieces.ravel()) / truth.size
    masks = [pieces == n for n in np.flatnonzero((shares > 0.025) & (shares < 0.65)) if n]
    return [mask for mask in masks if _is_stout(mask)]


def _is_stout(mask):
    """Whether it is more like a thing than like a strip of landscape."""
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))))
    return mask.sum() > 0.45 * hull and not (mask[:, 0].any() and mask[:, -1].any())


def _segments(truth, count, smallest, rng):
    """Single segments. Larger ones are chosen more often."""
    sizes = np.bincount(truth.ravel())
    chances = np.sqrt(sizes) * (sizes >= smallest)
    return [truth == n for n in rng.choice(len(sizes), count, p=chances / chances.sum())]


def _view(pixels, labels, rng):
    """A crop, perhaps mirrored or grey, at about the size of the original."""
    height, width = (np.array(pixels.shape[:2]) * rng.uniform(0.7, 1, 2)).astype(int)
    top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
    step, zoom = rng.choice([-1, 1]), rng.uniform(0.85, 1.3)
    pixels, labels = (
        cv2.resize(
            each[top : top + height, left : left + width][:, ::step], None, None, zoom, zoom, how
        )
        for each, how in ((pixels, cv2.INTER_CUBIC), (labels, cv2.INTER_NEAREST_EXACT))
    )
    return (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if rng.random() < 0.07 else pixels), labels


def photo_example(pixels, truths, rng):
    pixels, truths = _view(pixels, np.dstack(truths).astype(np.uint16), rng)
    regions = []
    for person in rng.permutation(truths.shape[2])[:3]:
        truth = truths[..., person]
        regions += [(mask, 3.0) for mask in whole_objects(truth)]
        regions += [(mask, 0.2) for mask in _segments(truth, 2, 500, rng)]
    return example_of(pixels, regions, content="photo")


def collage_example(photos, objects, rng):
    """Objects pasted on another photo: nothing but the outline says that their parts belong."""
    ground = photos[rng.integers(len(photos))]
    if rng.random() < 0.5:  # A close-up has a calm ground.
        height, width = (np.array(ground.shape[:2]) * rng.uniform(0.25, 0.7)).astype(int)
        top, left = rng.integers(np.subtract(ground.shape[:2], (height, width)))
        crop = ground[top : top + height, left : left + width]
        ground = cv2.resize(crop, ground.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    canvas, size = ground.astype(np.float32), np.array(ground.shape[1::-1])
    for _ in range(rng.choice([1, 1, 2])):  # The last is the target, and may hide the other.
        pixels, mask = objects[rng.integers(len(objects))]
        if rng.random() < 0.25:  # The outline is filled with several things, like a dressed person.
            pixels = cv2.resize(photos[rng.integers(len(photos))], mask.shape[::-1])
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        zoom = min(rng.uniform(0.4, 0.92) * (size / (width, height)).min(), 2.2)
        centre = np.array([left + width / 2, top + height / 2])
        move = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 15), zoom)
        room = (size - zoom * np.array([width, height])) / 2
        move[:, 2] += size / 2 - centre + rng.normal(0, 0.4, 2).clip(-1.1, 1.1) * room
        pasted, opacity = (
            cv2.warpAffine(each.astype(np.float32), move, size.tolist(), borderMode=mode)
            for each, mode in ((pixels, cv2.BORDER_REFLECT), (mask, cv2.BORDER_CONSTANT))
        )
        opacity = cv2.GaussianBlur(opacity, None, rng.uniform(0.5, 1.3))
        mask = opacity > 0.5
        if rng.random() < 0.5:  # It casts a shadow.
            shadow = cv2.GaussianBlur(opacity, None, rng.uniform(2, 7))
            shadow = np.roll(shadow, rng.integers(-12, 13, 2), (0, 1))
            canvas *= 1 - rng.uniform(0.1, 0.6) * shadow[..., None]
        # One light falls on both, so their colours differ less than those of two photos.
        pasted += rng.uniform(0, 0.7) * (canvas[mask].mean(axis=0) - pasted[mask].mean(axis=0))
        canvas += opacity[..., None] * (pasted - canvas)
    canvas += rng.uniform(0, 3) * rng.standard_normal(canvas.shape, np.float32)
    return example_of(canvas.clip(0, 255).astype(np.uint8), [(mask, 1.0)], content="photo")


def scene_example(rng):
    family = drawing.any_family(rng)
    pixels, labels, _ = (each[:192, :192] for each in drawing.draw(family, rng))
    pieces = connected_pieces(labels.astype(np.int32) + 1)
    regions = [(mask, 1.0) for mask in _segments(pieces, 12, 30, rng)]
    return example_of(pixels, regions, content="scene", channel_axis=2)


def flat_example(rng):
    """Shapes in flat colours, as in a logo or a chart. They may make as few as two leaves."""
    shape = np.exp(rng.uniform(3.5, 5.8) + rng.normal(0, 0.2, 2)).astype(int)
    labels, count = np.zeros(shape, np.uint8), int(np.exp(rng.uniform(0, 2.6)))
    for label in range(1, count + 1):
        centre = rng.uniform(0.2, 0.8, 2) * shape[::-1]
        sides = shape.min() * rng.uniform(0.2, 0.7, 2) / count**0.3
        if rng.random() < 0.12:  # A band that reaches the frame.
            sides[rng.integers(2)] *= 9
        box = centre.tolist(), sides.tolist(), rng.choice([0, rng.uniform(0, 180)])
        if rng.random() < 0.5:
            cv2.ellipse(labels, box, label, cv2.FILLED)
        else:
            cv2.fillConvexPoly(labels, cv2.boxPoints(box).astype(np.int32), label)
    colours = rng.uniform(0, 255, (count + 1, rng.choice([1, 3, 3])))
    if rng.random() < 0.3:  # Like objects have one colour, and a click still means one of them.
        colours[1:] = colours[1]
    pixels = colours[labels]
    pixels += rng.normal(0, rng.choice([0, 0, 2, 8]), pixels.shape)
    pieces = connected_pieces(np.unique(colours[:, 0], return_inverse=True)[1][labels] + 1)
    regions = [(pieces == n, 1 if labels[pieces == n].any() else 0.15) for n in np.unique(pieces)]
    content = "photo" if rng.random() < 0.7 else "scene"
    return example_of(pixels.clip(0, 255).astype(np.uint8), regions, content=content)


def make_examples(samples, rng, views=3, collages=1100, scenes=300):
    """Lists of photos, collages and scenes."""
    photos = [sample.read_image().pixels for sample in samples]
    truths = [sample.read_truths() for sample in samples]
    # An object is real if two people agree on its outline.
    objects = []
    for pixels, people in zip(photos, truths, strict=True):
        masks = [mask for truth in people[:4] for mask in whole_objects(truth)]
        agreed = [
            one
            for n, one in enumerate(masks)
            if any((one & other).sum() > 0.85 * (one | other).sum() for other in masks[:n])
        ]
        objects += [(pixels, mask) for mask in agreed[:2]]
    kinds = (
        [photo_example(*each, rng) for each in [*zip(photos, truths, strict=True)] * views],
        [collage_example(photos, objects, rng) for _ in range(collages)],
        [scene_example(rng) for _ in range(scenes)],
    )
    return [[example for example in kind if example.targets] for kind in kinds]
