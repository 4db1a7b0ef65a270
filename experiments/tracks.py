"""How well labels follow objects through frames: python experiments/tracks.py [DATA]

The drawn series are those on which the constants of `shiftseg.tracking` were chosen. With DATA, the
public ones are scored too: the Cell Tracking Challenge's Fluo-N2DH-GOWT1, an embryo, and
still clips of BSDS500's photos.
"""

import argparse
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import tifffile
from common import print_table
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import shiftseg

# Lengths are in widths of a cell, and rates are for one cell and frame.
USUAL = dict.fromkeys(("glide", "drift", "shake", "blinks", "dies", "divides", "hides", "grain"), 0)
USUAL |= {"cells": 30, "wander": 0.15, "leap": 1.6}
KINDS = {
    "slow": {},
    "wandering": {"wander": 0.45},
    "crowded": {"cells": 110, "wander": 0.2},
    "few, fast": {"cells": 5, "wander": 0.3, "glide": 1.2},
    "gliding": {"glide": 0.7, "wander": 0.1},
    "drifting": {"drift": 2},
    "crowded, shaken": {"cells": 90, "shake": 1.5, "wander": 0.1},
    "blinking": {"blinks": 0.1},
    "coming and going": {"dies": 0.08},
    "dividing": {"cells": 20, "divides": 0.05},
    "dividing far": {"cells": 8, "divides": 0.08, "leap": 4},
    "dividing unseen": {"cells": 15, "divides": 0.06, "leap": 2.5, "hides": 2},
    "grainy": {"cells": 12, "grain": 0.2},
    "very grainy": {"cells": 6, "grain": 0.3},
}
SIDE, WIDTH, FRAMES = 256, 16, 12


def drawn(seed, *, cells, wander, glide, drift, shake, blinks, dies, divides, leap, hides, grain):
    """Frames of cells that come and go at the edges, their true tracks, and each one's mother.

    A daughter lands up to `leap` radii from her mother, who `hides` for up to so many frames first.
    `grain` mottles the cells and the ground, in units of a cell's brightness.
    """
    rng, field = np.random.default_rng(seed), 3 * SIDE  # The view is the middle of a torus.
    count = cells * 9
    places, heading = rng.uniform(0, field, (count, 2)), rng.uniform(0, 2 * np.pi, count + 1)
    moves = WIDTH * np.column_stack([np.sin(heading), np.cos(heading)])
    drifting, moves = drift * moves[-1], glide * moves[:-1]
    radii, shades = WIDTH / 2 * rng.lognormal(0, 0.12, count), rng.lognormal(0, 0.25, count)
    names, mothers, frames, truths = np.arange(1, count + 1), {}, [], []
    due = {}  # the time at which each cell that is dividing will be two
    specks = rng.gamma(0.1, 1, (SIDE, SIDE)) if grain else None  # Most last from frame to frame.
    for time in range(FRAMES):
        places = places + moves + drifting + rng.normal(0, shake * WIDTH, 2)
        places = (places + rng.normal(0, wander * WIDTH, places.shape)) % field
        for at in np.flatnonzero(rng.random(len(names)) < dies):  # Another appears elsewhere.
            names[at], places[at] = names.max() + 1, rng.uniform(0, field, 2)
        for at in np.flatnonzero((rng.random(len(names)) < divides) & (radii > 0.45 * WIDTH)):
            due.setdefault(names[at], time + rng.integers(hides + 1))
        for at in np.flatnonzero([due.get(name) == time for name in names]):
            angle, first = rng.uniform(0, np.pi), names.max() + 1
            apart = rng.uniform(0.8, leap) * radii[at] * np.array([np.sin(angle), np.cos(angle)])
            mothers |= {first: names[at], first + 1: names[at]}
            names[at], radii[at] = first, radii[at] * rng.uniform(0.68, 0.85)
            places, moves = np.vstack([places, places[at] + apart]), np.vstack([moves, moves[at]])
            places[at] -= apart
            names, radii, shades = (
                np.append(*each)
                for each in ((names, first + 1), (radii, radii[at]), (shades, shades[at]))
            )
        places = _pushed_apart(places, radii)
        truth, image = np.zeros((SIDE, SIDE), int), np.zeros((SIDE, SIDE))
        y, x = np.ogrid[SIDE : 2 * SIDE, SIDE : 2 * SIDE]
        in_view = (abs(places - field / 2) < SIDE / 2 + WIDTH).all(axis=1)
        in_view &= ~np.isin(names, list(due))
        for at in np.flatnonzero(in_view & (rng.random(len(names)) >= blinks)):
            tall, wide = radii[at] * rng.lognormal(0, 0.08, 2)
            inside = np.hypot((y - places[at, 0]) / tall, (x - places[at, 1]) / wide) < 1
            truth[inside], image[inside] = names[at], shades[at] * rng.lognormal(0, 0.08)
        truth[np.bincount(truth.ravel())[truth] < WIDTH**2 / 6] = 0  # a sliver at the edge
        if grain:
            specks = np.where(rng.random(image.shape) < 0.7, specks, rng.gamma(0.1, 1, image.shape))
            grains = ndimage.gaussian_filter(specks, 1.2)
            image += grain * (grains - grains.mean()) / grains.std() * (1 + image)
        image = ndimage.gaussian_filter(100 * image * 0.97**time, 1)
        frames.append(image + rng.normal(30, 7, image.shape))
        truths.append(truth)
    return np.array(frames, np.float32), np.array(truths), mothers


def _pushed_apart(places, radii):
    for _ in range(8):
        one, other = KDTree(places).query_pairs(2.2 * radii.max(), output_type="ndarray").T
        between = places[other] - places[one]
        distances = np.linalg.norm(between, axis=1)
        push = (
            between
            * (np.maximum(1.05 * (radii[one] + radii[other]) / distances - 1, 0) / 2)[:, None]
        )
        np.add.at(places, other, push)
        np.add.at(places, one, -push)
    return places


def found_under(labels, truth):
    """For each true track in a frame, the label that covers most of it. That may be 0."""
    marked = (truth > 0) & (truth != 65535)
    pairs = Counter(zip(truth[marked].tolist(), labels[marked].tolist(), strict=True))
    return {name: label for (name, label), _ in reversed(pairs.most_common())}


def false_objects(labels, truth):
    """How many of a frame's objects touch no cell. Slivers at the edge are not in the truth."""
    excused = np.pad(truth[1:-1, 1:-1] > 0, 1, constant_values=True)
    return len(np.setdiff1d(labels[labels > 0], labels[excused]))


def steps_kept(labels, truths):
    """Counts of the steps from one sighting of a true track to its next, by what became of them."""
    last, owners, counts = {}, {}, Counter()
    for time, found in enumerate(map(found_under, labels, truths)):
        for name, label in found.items():
            then, before = last.get(name, (-np.inf, 0))
            if time - then <= 3:
                counts[
                    "kept" if label == before != 0 else "changed" if label and before else "missed"
                ] += 1
            elif label:
                counts["inherited" if label in owners else "fresh"] += 1
            last[name] = time, label
        owners |= dict.fromkeys(found.values())
    return counts


def divisions_found(labels, truths, mothers, table):
    """How many true divisions are in view, how many of those are found, and how many in all."""
    parents = dict(zip(table["label"].tolist(), table["parent"].tolist(), strict=True))
    true, right, before = 0, 0, {}
    for last, now in pairwise(map(found_under, labels, truths)):
        before |= last
        for first in list(mothers)[::2]:
            is_new = first not in before and first + 1 not in before
            if is_new and mothers[first] in before and first in now and first + 1 in now:
                mother, daughters = before[mothers[first]], {now[first], now[first + 1]}
                true += 1
                right += any(parents.get(each) == mother != 0 for each in daughters - {mother})
    return np.array([true, right, np.count_nonzero(list(parents.values()))])


def row(name, counts, **more):
    steps = counts["kept"] + counts["changed"] + counts["missed"]
    shares = {each: counts[each] / steps for each in ("kept", "changed", "missed")}
    return {"series": name, "steps": steps, **shares, **more}


def score_drawn(seeds):
    rows = []
    for name, kind in KINDS.items():
        counts, divisions, false = Counter(), 0, 0
        for seed in seeds:
            frames, truths, mothers = drawn(seed, **USUAL | kind)
            labels = shiftseg.segment(frames, axes="tyx", background=True)
            table = shiftseg.region_statistics(labels, frames, axes="tyx")
            counts += steps_kept(labels, truths)
            divisions += divisions_found(labels, truths, mothers, table)
            false += sum(map(false_objects, labels, truths))
        more = {"false objects": false, "divisions: true, right, found": divisions.tolist()}
        rows.append(row(name, counts, **more))
    print_table("Drawn series", rows)


def score_public(data):
    frames, truths = (
        tifffile.imread(data / f"labelled/tracks/{n}/01.tif") for n in ("images", "labels")
    )
    rows = []
    for every in (1, 4):
        counts = Counter()
        for first in range(every):
            labels = shiftseg.segment(frames[first::every], axes="tyx", background=True)
            counts += steps_kept(labels, truths[first::every])
        rows.append(row(f"one frame in {every}", counts))
    print_table("GOWT1: a step is missed if either of its markers lies on the background", rows)
    frames = np.array([Image.open(path) for path in sorted((data / "bio/embryo_frames").iterdir())])
    labels = shiftseg.segment(frames, axes="tyxc", background=True)
    table = shiftseg.region_statistics(labels, frames, axes="tyxc")
    daughters = np.unique(table["label"][table["parent"] > 0])
    lengths = np.sort(np.bincount(table["label"])[1:])[::-1]
    print(f"\nThe embryo has four nuclei, none of which has divided by frame {len(frames)}.")
    print(f"Our tracks last {lengths.tolist()} frames, and {len(daughters)} have a parent.")


def score_stills(data):
    """Five photos, each twelve times with other noise."""
    rng, rows = np.random.default_rng(0), []
    paths = sorted((data / "BSDS500/data/images/val").glob("*.jpg"))[:5]
    for content in ("photo", "scene"):
        counts = 0
        for path in paths:
            photo = np.asarray(Image.open(path))[:300, :300]
            clip = (photo + rng.normal(0, 5, (12, *photo.shape))).clip(0, 255).astype(np.uint8)
            first, *_, last = map(np.unique, shiftseg.segment(clip, axes="tyxc", content=content))
            counts += np.array([len(first), len(last), np.isin(first, last).sum()])
        rows.append(
            {"content": content} | dict(zip(("first", "last", "in both"), counts, strict=True))
        )
    print_table("Segments in the first and the last frame of still clips", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="holds labelled, bio and BSDS500")
    parser.add_argument("--seeds", type=int, nargs="*", default=[100, 101], help="of the drawings")
    arguments = parser.parse_args()
    if arguments.seeds:
        score_drawn(arguments.seeds)
    if arguments.data:
        score_public(arguments.data)
        score_stills(arguments.data)
