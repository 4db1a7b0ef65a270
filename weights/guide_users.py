"""Simulated users, who mark a region and then correct the network's errors one by one."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from guide_examples import STRIDE

from shiftseg.guiding.clicks import Click, Selection, distance_to
from shiftseg.guiding.cues import Box, Cues


class Task(NamedTuple):
    cues: Cues
    rows: np.ndarray
    shares: np.ndarray
    """The share of each patch that is in the region."""
    settled: np.ndarray
    """1 or -1 for a patch that the marks have put in the region or out of it, and else 0."""


def _depths(mask):
    """Each pixel's distance from the outside of a mask, or from the frame."""
    return cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]


def _point(depths, rng, least=0.4):
    """A random pixel that is at least this share as deep as the deepest."""
    deep = np.flatnonzero(depths >= least * depths.max())
    return np.unravel_index(deep[rng.integers(len(deep))], depths.shape)


def _stroke(mask, rng, bends, least):
    """The pixels of a line through a mask that keeps away from its edge."""
    depths, canvas = _depths(mask), np.zeros(mask.shape, np.uint8)
    points = np.array([_point(depths, rng, least)[::-1] for _ in range(bends + 2)])
    points = points[np.argsort(points @ rng.normal(size=2))]
    cv2.polylines(canvas, [points.astype(np.int32)], False, 1, int(rng.choice([1, 2])))
    return canvas.view(bool) & (depths >= min(rng.uniform(1.5, 4), least * depths.max()))


def _dashes(mask, count, rng):
    """Short straight strokes, well inside a mask and far from each other."""
    depths, canvas = _depths(mask), np.zeros(mask.shape, np.uint8)
    inner, free = depths >= min(0.4 * depths.max(), 5), depths.copy()
    length = np.sqrt(mask.sum()) * rng.uniform(0.25, 0.7 if count == 1 else 0.45)
    for _ in range(count):
        middle = np.array(_point(free, rng, 0.6 if count == 1 else 0.3)[::-1])
        half = rng.normal(size=2)
        half *= length / 2 / np.hypot(*half)
        cv2.polylines(canvas, [np.int32([middle - half, middle + half])], False, 1)
        cv2.circle(free, middle.tolist(), min(mask.shape) // 3, 0, cv2.FILLED)
    return canvas.view(bool) & inner


def _spine(mask, rng):
    """Strokes along the middle of each part of a mask that is not too thin, with some gaps."""
    depths = _depths(mask)
    ridge = depths > cv2.blur(depths, (3, 3)) + 0.22
    return ridge & (depths >= rng.uniform(0.1, 0.5) * depths.max()) & _patchy(mask.shape, 0.9, rng)


def _ring(mask, rng):
    """Strokes around a mask, at a distance that wavers."""
    away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
    wanted = rng.uniform(4, 14) * np.exp(0.5 * _smooth_noise(mask.shape, rng))
    return (abs(away - wanted) < 0.8) & ~mask & _patchy(mask.shape, rng.uniform(0.35, 0.9), rng)


def _smooth_noise(shape, rng):
    return cv2.resize(rng.standard_normal((5, 5), np.float32), shape[::-1])


def _patchy(shape, share, rng):
    noise = _smooth_noise(shape, rng)
    return noise <= np.quantile(noise[::4, ::4], share)


def episode(example, hasty, rng):
    """Yield a `Task` for each of a user's actions, and be sent the network's log-odds for it.

    `hasty` is the share of the users of markers who draw only a few short strokes.
    """
    chances = np.array([target.chance for target in example.targets])
    target = example.targets[rng.choice(len(chances), p=chances / chances.sum())]
    # Other images have boundaries that the tree is more or less sure of.
    levels = example.patches.levels ** np.float32(np.exp(rng.normal(0, 0.12)))
    cues = Cues(replace(example.patches, levels=levels))
    if rng.random() < 0.34:
        return _clicking(cues, example, target, rng)
    return _marking(cues, example, target, hasty and rng.random() < hasty, rng)


def _larger_error(wrong, region):
    errors = wrong & ~region, wrong & region
    return max(errors, key=lambda error: _depths(error).max())


def _clicking(cues, example, target, rng):
    leaves, region = example.leaves.astype(np.intp), target.mask
    box = _box(example, target, rng) if rng.random() < 0.25 else None
    selection, carved, is_careful = Selection(cues, box), np.zeros_like(region), rng.random() < 0.6

    def click_in(mask, least):
        place = np.array(_point(_depths(mask), rng, least))
        is_inside = bool(region[tuple(place)])
        depth = distance_to(selection.chosen == is_inside, leaves, place, (STRIDE, STRIDE))
        return Click(place * STRIDE, leaves[tuple(place)], is_inside, depth)

    def idle_click():  # Clicks that are given all at once need not be on errors.
        return click_in(region if rng.random() < 0.5 else ~region, 0.15)

    first = [] if box else [click_in(region, 1 if is_careful else 0.3)]
    first += [idle_click() for _ in range(rng.integers(12) * (rng.random() < 0.08))]
    selection.add(*(click._replace(depth=np.inf) for click in first))
    for _ in range(rng.integers(1, 5) if box else rng.integers(3, 11)):
        task = Task(cues, selection.rows(), target.shares.astype(np.float32), selection.settled)
        selection.accept((yield task))
        error = _larger_error((selection.chosen[leaves] != region) & ~carved, region)
        if not error.any():
            return
        if is_careful or rng.random() < 0.7:
            click = click_in(error, 1 if is_careful else 0.3)
        else:
            click = idle_click()
        selection.add(click)
        # If the click does not take its whole leaf, it takes about this much of it.
        near = np.zeros(region.shape, np.uint8)
        radius = round(min(2 * click.depth / STRIDE, 99))
        cv2.circle(near, (click.place[::-1] // STRIDE).tolist(), radius, 1, cv2.FILLED)
        carved |= near.view(bool) & (leaves == click.patch)


def _marking(cues, example, target, is_hasty, rng):
    leaves, shares, region = example.leaves.astype(np.intp), target.shares.astype("f4"), target.mask
    if rng.random() < 0.15:  # A marker's value may be that of the ground.
        shares, region = 1 - shares, ~region
    marked = np.zeros((2, len(shares)), bool)  # outside, and inside

    def mark(pixels):
        marked[region[pixels].astype(int), leaves[pixels]] = True
        disputed = marked.all(axis=0)  # Such a leaf would be split. Here its larger part stays.
        marked[:, disputed] = shares[disputed] <= 0.5, shares[disputed] > 0.5

    if is_hasty:
        mark(_dashes(target.mask, 1, rng) | _dashes(~target.mask, rng.integers(2, 5), rng))
    elif rng.random() < 0.82:
        for side, careful, most in ((target.mask, _spine, 2), (~target.mask, _ring, 4)):
            if rng.random() < 0.5:
                mark(careful(target.mask, rng))
                continue
            for _ in range(rng.integers(most) + 1):
                mark(_stroke(side, rng, rng.integers(3), rng.uniform(0.1, 0.6)))
    else:  # Other objects have seeds too.
        many = np.exp(rng.uniform(0, 3 if cues.patches.is_photo else 5))
        marked[0, rng.choice(leaves[~region], int(many))] = True
    for side, pixels in enumerate((~region, region)):
        if not marked[side].any():
            mark(_point(_depths(pixels), rng))
    for _ in range(rng.choice([1, 1, 1, 3])):
        rows = cues.of(cues.reach(marked[1]), cues.reach(marked[0]), False)
        odds = yield Task(cues, rows, shares, marked[1] - marked[0].astype(np.float32))
        wrong = ((odds > 0)[leaves] != region) & ~marked.any(axis=0)[leaves]
        if not wrong.any():
            return
        mark(_stroke(_larger_error(wrong, region), rng, 0, 0.6))


def _box(example, target, rng):
    """A box that is tight or loose."""
    slack = rng.choice([0.02, 0.1, 0.3]) * rng.uniform(-0.05, 1, (2, 2)) * np.ptp(target.box, 0)
    corners = (target.box + slack * [[-1], [1]]).clip(0, np.multiply(example.leaves.shape, STRIDE))
    window = tuple(map(slice, *(-(-corners // STRIDE)).astype(int)))
    boxed, whole = (
        np.bincount(each.ravel(), minlength=len(example.patches))
        for each in (example.leaves[window], example.leaves)
    )
    # A leaf may be too small to have been sampled.
    centres = example.patches.centres[1:].T
    holds = ((corners[0] < centres) & (centres < corners[1])).all(axis=1)
    return Box(((boxed + 0.1 * holds) / (whole + 0.1)).astype(np.float32), corners)
