"""Superpixels, cuts from strokes and further clicks."""

import itertools
from functools import partial

import cv2
import numpy as np
from harness import Bench, once
from skimage.segmentation import slic

import shiftseg

SUPERPIXELS = partial(shiftseg.segment, grouping="superpixels", n_segments=400)
# As shares of the image's sides: three clicks inside, and two outside.
INSIDE, OUTSIDE = [(0.5, 0.5), (0.6, 0.42), (0.38, 0.55)], [(0.3, 0.25), (0.75, 0.7)]


def strokes_for(image, length=1.0):
    """A stroke of 1 down the middle, and strokes of 2 near three sides."""
    strokes, (height, width) = np.zeros(image.shape[:2], np.uint8), image.shape[:2]
    around = np.array([(0.1, 0.9), (0.1, 0.1), (0.9, 0.1), (0.9, 0.9 * length)]) * (width, height)
    cv2.polylines(strokes, [around.astype(np.int32)], False, 2, 5)
    cv2.line(strokes, (width // 2, height * 2 // 5), (width // 2, height * 2 // 3), 1, 5)
    return strokes


def grab_cut(image, strokes):
    classes = np.array([cv2.GC_PR_BGD, cv2.GC_FGD, cv2.GC_BGD], np.uint8)[strokes]
    cv2.grabCut(image, classes, None, None, None, 5, cv2.GC_INIT_WITH_MASK)


def lsc(image):
    found = cv2.ximgproc.createSuperpixelLSC(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), 20)
    found.iterate(10)
    found.enforceLabelConnectivity()
    return found.getLabels()


def further_seconds(trees):
    """The median time of a fifth click that follows four, and that of a longer stroke."""
    clicks, strokes = [], []
    for tree, shift in itertools.product(trees, (0, 0.02, 0.04)):
        inside, outside = ((np.add(each, shift) * tree.leaves.shape) for each in (INSIDE, OUTSIDE))
        tree.select(inside[:-1], outside)
        clicks.append(once(tree.select, inside, outside))
        tree.cut(markers=strokes_for(tree.leaves, 0.5))
        strokes.append(once(partial(tree.cut, markers=strokes_for(tree.leaves, 1 - shift))))
    return {"click": np.median(clicks), "stroke": np.median(strokes)}


def run(bench: Bench) -> None:
    bench.section("guided cuts and superpixels")
    photos = bench.photos
    ours = bench.seconds(SUPERPIXELS, photos)
    peers = (
        ("skimage slic", partial(slic, n_segments=400), 4),
        ("OpenCV LSC", lsc, 8),
    )
    for name, peer, must in peers:
        bench.ratio("400 superpixels", ours, name, bench.seconds(peer, photos, 1), must)

    marked = [(photo, strokes_for(photo)) for photo in photos]
    ours = bench.seconds(lambda each: shiftseg.hierarchy(each[0]).cut(markers=each[1]), marked)
    peer = bench.seconds(lambda each: grab_cut(*each), marked[:5], 1)
    bench.ratio("tree and cut from strokes", ours, "OpenCV grabCut, 5 steps", peer, 15)

    building = bench.seconds(shiftseg.hierarchy, photos)
    for name, seconds in further_seconds(map(shiftseg.hierarchy, photos)).items():
        bench.ratio(f"a further {name}", seconds, "building the tree", building, 2)
    for content in ("photo", "scene"):
        tree = shiftseg.hierarchy(bench.mosaic(4), content=content)
        for name, seconds in further_seconds([tree]).items():
            bench.figure(f"a further {name} on a {content} of 4 Mpx", seconds, "s", 0.1)
