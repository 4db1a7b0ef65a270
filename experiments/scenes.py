"""Score the default on labelled images and volumes, beside scikit-image (docs/scenes.md).

Only images that the bundled weights were not fitted on are scored. Each set also leaves a picture.
"""

import json
from statistics import fmean

import numpy as np
from common import arguments, print_table
from PIL import Image
from scipy import ndimage
from skimage import feature, filters, segmentation

import shiftseg
from shiftseg import metrics

# Of these sets, every so manyth image is scored. The scene model was fitted on the others.
EVERY = {"nuclei": 4} | dict.fromkeys(
    ["alloy", "fibroblasts", "axons", "powder", "red_cells", "mars_rocks", "coco"], 2
)
PLANES = [
    *("fields", "crops", "city", "land", "radar", "buildings", "crowns", "mars_rocks"),
    *("nuclei", "tissue", "glands", "membranes", "axons", "cytoplasm", "fibroblasts", "red_cells"),
    *("bacteria", "alloy", "powder", "particles", "metal_grains", "leaves", "nuts"),
    *("coco", "streets", "everyday"),
]
VOLUMES = ["neurons3d", "nuclei3d", "packed3d", "chloroplasts3d"]
WITH_GROUND = {"nuclei", "tissue", "axons", "bacteria", "powder", "leaves", "nuclei3d", "packed3d"}
UNKNOWN = 65535


def three_components(pixels):
    """Any bands as up to three of equal span, for a peer that takes only pictures."""
    bands = np.atleast_3d(pixels).astype(float)
    low, high = np.percentile(bands, (0.5, 99.5), axis=(0, 1))
    bands = ((bands - low) / np.maximum(high - low, 1e-9)).clip(0, 1)
    if bands.shape[2] <= 3:
        return bands
    axes = np.linalg.eigh(np.cov(bands.reshape(-1, bands.shape[2]).T))[1][:, -3:]
    return bands @ axes * np.sqrt(3 / bands.shape[2])


def otsu_and_watershed(grey, distance):
    """The usual recipe for nuclei: threshold, and part the objects at their narrows."""
    smooth = filters.gaussian(grey, 1 if grey.ndim == 2 else 2)
    objects = smooth > filters.threshold_otsu(smooth)
    objects ^= objects.mean() > 0.5
    depth = filters.gaussian(ndimage.distance_transform_edt(objects), 1)
    seeds = np.zeros(grey.shape, int)
    peaks = feature.peak_local_max(depth, distance, exclude_border=False)
    seeds[*peaks.T] = 1 + np.arange(len(peaks))
    return segmentation.watershed(-depth, seeds, mask=objects)


def peers(image, has_ground):
    """The labels of scikit-image's methods, by method and setting."""
    if "axes" in image.options:
        grey = image.pixels / 255
        found = {
            ("slic", n): segmentation.slic(grey, n, 0.1, sigma=1, channel_axis=None)
            for n in (30, 100)
        }
    else:
        picture = three_components(image.pixels)
        grey = picture.mean(axis=2)
        found = {
            ("felzenszwalb", k): segmentation.felzenszwalb(picture, k, 0.8, 30) + 1
            for k in (60, 200, 600)
        }
    return found | {("Otsu", d): otsu_and_watershed(grey, d) for d in (5, 10) if has_ground}


def score_set(samples, has_ground, picture):
    ours, theirs = [], []
    for sample in samples:
        image, truth = sample.read_image(), sample.read_truths()[0]

        def scores(labels, objects, truth=truth):
            f1 = metrics.object_scores(objects, truth, ignore_label=UNKNOWN)["f1"]
            return metrics.object_covering(labels, truth, ignore_label=UNKNOWN), f1

        labels = shiftseg.segment(image)
        if not ours and labels.ndim == 2:
            Image.fromarray(shiftseg.preview(labels, image)).save(picture)
        ours.append(
            scores(labels, shiftseg.segment(image, background=True) if has_ground else labels)
        )
        others = peers(image, has_ground)
        theirs.append({key: scores(each, each) for key, each in others.items()})
    means = {key: np.mean([each[key] for each in theirs], axis=0) for key in theirs[0]}
    best = max(means, key=lambda key: means[key][0])
    return {
        "images": len(samples),
        "covering": fmean(each[0] for each in ours),
        "best peer": means[best][0],
        "which": "{} {}".format(*best),
        "F1": fmean(each[1] for each in ours) if has_ground else "",
        "peer's F1": max(each[1] for each in means.values()) if has_ground else "",
    }


def main():
    given = arguments(__doc__)
    rows = {}
    for name in PLANES + VOLUMES:
        path = given.output / f"{name}.json"
        if not path.exists():
            samples = shiftseg.load_dataset(given.data / "labelled" / name)[:: EVERY.get(name, 1)]
            path.write_text(
                json.dumps(score_set(samples, name in WITH_GROUND, path.with_suffix(".jpg")))
            )
        rows[name] = {"set": name} | json.loads(path.read_text())
    print_table("Object covering with no options, and F1 with background", list(rows.values()))
    for column in ("covering", "best peer"):
        print(f"Mean {column} of the planes: {fmean(rows[name][column] for name in PLANES):.3f}")


if __name__ == "__main__":
    main()
