"""The scores in docs/guiding.md: cut-outs from strokes, clicks and boxes, and superpixels."""

from functools import partial

import cv2
import numpy as np
from common import arguments, print_table
from PIL import Image
from scipy import ndimage
from skimage.segmentation import slic

import shiftseg
from shiftseg import metrics

UNKNOWN = 65535
CLICKS = 1, 2, 3, 5, 10


def iou(mask, truth, known):
    return (mask & truth & known).sum() / ((mask | truth) & known).sum()


def clicked(tree, truth, known):
    """The masks after each click. Each is placed deepest inside the larger of the two errors."""
    mask, inside, outside = np.zeros_like(truth), [], []
    while True:
        missed, extra = truth & ~mask & known, mask & ~truth & known
        error, clicks = (missed, inside) if missed.sum() >= extra.sum() else (extra, outside)
        if error.any():
            depths = ndimage.distance_transform_edt(np.pad(error, 1))[1:-1, 1:-1]
            clicks.append(np.unravel_index(depths.argmax(), depths.shape))
            mask = tree.select(inside, outside)
        yield mask


def grab_cut(pixels, strokes):
    """OpenCV's five steps. In `strokes`, 1 is the object and 2 the ground."""
    classes = np.array([cv2.GC_PR_BGD, cv2.GC_FGD, cv2.GC_BGD], np.uint8)[strokes]
    cv2.setRNGSeed(0)
    cv2.grabCut(pixels, classes, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return np.isin(classes, (cv2.GC_FGD, cv2.GC_PR_FGD))


def cutout_scores(sample, folder, peers=True):
    pixels, labels = sample.read_image().pixels, sample.read_truths()[0]
    strokes = np.asarray(Image.open(folder / "scribbles" / f"{sample.image.stem}.png"))
    known = labels != UNKNOWN
    truth, tree = (labels != 0) & known, shiftseg.hierarchy(pixels)
    masks = {"strokes": tree.cut(markers=strokes) == 1}
    if peers:
        masks["strokes, by OpenCV's `grabCut`"] = grab_cut(np.array(pixels), strokes)
    for count, mask in zip(range(1, CLICKS[-1] + 1), clicked(tree, truth, known), strict=False):
        if count in CLICKS:
            masks[f"{count} click{'s' * (count > 1)}"] = mask
    on_white = shiftseg.hierarchy(np.where((labels != 0)[..., None], pixels, np.uint8(255)))
    masks["1 click, with the ground painted white"] = next(clicked(on_white, truth, known))
    places = np.argwhere(truth)
    masks["a box, 10 pixels loose"] = tree.select(box=(*places.min(0) - 10, *places.max(0) + 11))
    votes = np.bincount(tree.leaves.ravel(), (2 * truth - 1 * known).ravel())
    masks["the best choice of leaves"] = (votes > 0)[tree.leaves]
    return {name: iou(mask, truth, known) for name, mask in masks.items()}


def lsc(pixels):
    found = cv2.ximgproc.createSuperpixelLSC(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab), 19)
    found.iterate(10)
    found.enforceLabelConnectivity()
    return found.getLabels()


def superpixel_table(samples):
    ours = partial(shiftseg.segment, grouping="superpixels", n_segments=400)
    methods = {
        "`superpixels`": ours,
        "with `compactness=5`": partial(ours, compactness=5),
        "with `compactness=40`": partial(ours, compactness=40),
        "OpenCV's LSC": lsc,
        "scikit-image's `slic`": partial(slic, n_segments=400),
    }
    scores = {name: [] for name in methods}
    for sample in samples:
        pixels, truths = sample.read_image().pixels, metrics.Truths(sample.read_truths())
        for name, method in methods.items():
            sizes = np.bincount((labels := method(pixels)).ravel())
            sizes = sizes[sizes > 0]
            asa = metrics.achievable_segmentation_accuracy(labels, truths)
            error = metrics.undersegmentation_error(labels, truths)
            scores[name].append((len(sizes), asa, error, sizes.std() / sizes.mean()))
    columns = "segments", "ASA", "undersegmentation", "size variation"
    return [
        {"method": name} | dict(zip(columns, np.mean(each, axis=0), strict=True))
        for name, each in scores.items()
    ]


def main():
    data = arguments(__doc__).data
    folder = data / "labelled" / "cutouts"
    scores = [cutout_scores(sample, folder) for sample in shiftseg.load_dataset(folder)]
    rows = [
        {"from": name, "mean IoU": np.mean(each := [s[name] for s in scores]), "worst": min(each)}
        for name in scores[0]
    ]
    print_table("Cut-outs", rows)
    samples = shiftseg.load_dataset(data / "BSDS500", split="val")
    print_table("Superpixels", superpixel_table(samples))


if __name__ == "__main__":
    main()
