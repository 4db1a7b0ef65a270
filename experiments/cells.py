"""The scores in docs/guiding.md for objects that grow from markers, on a background."""

import numpy as np
from common import arguments, print_table
from scipy import ndimage
from skimage.filters import sobel, threshold_otsu
from skimage.segmentation import watershed

import shiftseg

UNKNOWN = 65535
SETS = "cytoplasm", "fibroblasts", "red_cells"
RELIEFS = "watershed of the gradient", "of the intensity", "of the distance"
CEILING = "the truth, moved by one pixel"  # about as well as a drawn outline can be matched


def inner_thirds(objects):
    """Of each object, the third of its pixels that is farthest from its outline."""
    markers = np.zeros_like(objects)
    for label, box in enumerate(ndimage.find_objects(objects), 1):
        if box:
            inside = objects[box] == label
            depths = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
            markers[box][depths >= np.quantile(depths[inside], 2 / 3)] = label
    return markers


def covering(labels, objects, known):
    """Each true object's intersection over union with what its marker became, averaged by area."""
    true, found, shared = (
        np.bincount(each, minlength=objects.max() + 1)[1:]
        for each in (objects.ravel(), labels[known], objects[labels == objects])
    )
    return np.average(shared / np.maximum(true + found - shared, 1), weights=true)


def watersheds(pixels, markers):
    """On the side of Otsu's threshold that most marked pixels are on, over three usual reliefs."""
    grey = ndimage.gaussian_filter(pixels.mean(axis=-1), 1)
    grey *= 1 if (grey > threshold_otsu(grey))[markers != 0].mean() > 0.5 else -1
    mask = (grey > threshold_otsu(grey)) | (markers != 0)
    reliefs = sobel(grey), -grey, -ndimage.distance_transform_edt(mask)
    return [watershed(relief, markers, mask=mask) for relief in reliefs]


def scores(folder):
    for path in sorted((folder / "images").iterdir()):
        image = shiftseg.read_image(path)
        truth = shiftseg.read_labels(next((folder / "labels").glob(f"{path.stem}.*")))
        objects = np.where(known := truth != UNKNOWN, truth, 0).astype(np.int32)
        markers = inner_thirds(objects)
        ours = shiftseg.hierarchy(image, background=True).cut(markers=markers)
        results = ours, *watersheds(image._picked, markers), np.roll(objects, 1, axis=0)
        yield [covering(labels, objects, known) for labels in results]


def main():
    data, rows = arguments(__doc__).data, []
    for name in SETS:
        ours, *peers = np.mean(list(scores(data / "labelled" / name)), axis=0)
        rows.append(
            {"set": name, "ours": ours} | dict(zip((*RELIEFS, CEILING), peers, strict=True))
        )
    print_table("Objects from markers", rows)


if __name__ == "__main__":
    main()
