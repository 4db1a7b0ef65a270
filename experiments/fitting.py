"""What `fit` gains on a set's other images, from two images or ten outlines (docs/fitting.md).

Each fit leaves its model, its scores and a picture, so a run that was stopped goes on from there.
"""

import json
import time
from functools import partial
from statistics import fmean

import numpy as np
from common import arguments, print_table
from PIL import Image

import shiftseg
from shiftseg import metrics

SETS = ["bacteria", "cytoplasm", "glands", "metal_grains", "buildings", "fibroblasts"]
UNKNOWN, OUTLINES = 65535, 5  # in each of the two images


def split(name, data):
    """The first and third images teach. The others are scored, if no bundled model saw them."""
    samples = shiftseg.load_dataset(data / "labelled" / name)
    pairs = [(each.read_image(), each.read_truths()[0]) for each in samples]
    if name == "fibroblasts":
        return pairs[1:4:2], pairs[::2]
    return pairs[:3:2], [pairs[1], *pairs[3:]]


def outlined(truth, rng):
    """A few objects, drawn at random from those of at least a quarter of the median area."""
    labels, sizes = np.unique(truth[(truth != 0) & (truth != UNKNOWN)], return_counts=True)
    chosen = rng.permutation(labels[sizes >= np.median(sizes) / 4])[:OUTLINES]
    return truth * np.isin(truth, chosen)


def scores(pairs, picture, **options):
    """The covering with no other option; with `background`, F1 and the ground taken for objects."""
    found = []
    for image, truth in pairs:
        tree = shiftseg.hierarchy(image, **options)
        labels = tree.cut()
        if tree.settings["content"] == "scene":
            objects = tree.cut(background=True)
        else:
            objects = shiftseg.segment(image, background=True)
        if not found:
            both = [shiftseg.preview(each, image) for each in (labels, objects)]
            Image.fromarray(np.hstack(both)).save(picture)
        found.append(
            (
                metrics.object_covering(labels, truth, ignore_label=UNKNOWN),
                metrics.object_scores(objects, truth, ignore_label=UNKNOWN)["f1"],
                np.count_nonzero(objects[truth == 0]) / max((truth == 0).sum(), 1),
            )
        )
    return dict(zip(("covering", "F1", "ground taken"), np.mean(found, axis=0), strict=True))


def trial(data, name, labels, path):
    taught, scored = split(name, data)
    picture, model = path.with_suffix(".jpg"), path.with_suffix(".npz")
    if labels == "none":
        return scores(scored, picture) | {"held out": "", "CPU s": ""}
    fit = partial(shiftseg.fit, output=model, overwrite=True)
    rng, start = np.random.default_rng(0), time.process_time()
    if labels == "ten outlines":
        fitted = fit([(image, outlined(truth, rng)) for image, truth in taught], ignore_label=0)
    else:
        fitted = fit(taught, ignore_label=UNKNOWN)
    about = {
        "held out": f"{fitted.before:.2f} to {fitted.after:.2f}",
        "CPU s": round(time.process_time() - start),
    }
    return scores(scored, picture, model=model) | about


def main():
    given = arguments(__doc__)
    for labels in ("none", "two images", "ten outlines"):
        rows = []
        for name in SETS:
            path = given.output / f"{name}-{labels.replace(' ', '-')}.json"
            if not path.exists():
                path.write_text(json.dumps(trial(given.data, name, labels, path)))
            rows.append({"set": name} | json.loads(path.read_text()))
        print_table(f"Labels: {labels}", rows)
        print(f"\nMean covering: {fmean(row['covering'] for row in rows):.3f}", flush=True)


if __name__ == "__main__":
    main()
