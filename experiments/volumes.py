"""Score the default on labelled volumes, and on drawn ones it was not fitted on (docs/volumes.md).

It also leaves a picture of a mitotic plate in thick slices, from above and from the side.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import arguments, print_table
from PIL import Image

import shiftseg
from shiftseg import metrics

sys.path.append(str(Path(__file__).parents[1] / "weights"))
from drawing.volumes import draw_stack

# The volumes, and how many slices apart those are that are kept.
LABELLED = {"neurons3d": [1], "nuclei3d": [1, 2, 5], "packed3d": [1], "chloroplasts3d": [1]}
WITH_GROUND = {"nuclei3d", "packed3d"}
UNKNOWN, DRAWN = 65535, 130


def scores(voxels, truth, spacing):
    options = {"axes": "zyx", "spacing": spacing}
    labels, objects = (shiftseg.segment(voxels, background=b, **options) for b in (False, True))
    return {
        "covering": metrics.object_covering(labels, truth, ignore_label=UNKNOWN),
        "F1": metrics.object_scores(objects, truth, ignore_label=UNKNOWN)["f1"],
    }


def labelled(data):
    for name, strides in LABELLED.items():
        sample = shiftseg.load_dataset(data / "labelled" / name)[0]
        image, truth = sample.read_image(), sample.read_truths()[0]
        for every in strides:
            spacing = np.multiply(image.options.get("spacing", 1), (every, 1, 1))
            found = scores(image.pixels[::every], truth[::every], tuple(spacing))
            yield (
                {"volume": name, "every": every}
                | found
                | ({} if name in WITH_GROUND else {"F1": ""})
            )


def drawn():
    by_kind = defaultdict(list)
    for stack in map(draw_stack, np.random.default_rng(77).spawn(DRAWN)):
        found = scores(stack.voxels, stack.labels, (stack.spacing, 1, 1))
        by_kind[stack.kind].append(found)
        by_kind["all"].append(found)
    for kind, rows in sorted(by_kind.items()):
        means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
        yield {"kind": kind, "stacks": len(rows)} | means


def from_above_and_the_side(path):
    image = shiftseg.read_image(path)
    labels = shiftseg.segment(image, background=True)
    thickness = round(image.options["spacing"][0] / image.options["spacing"][1])
    colours = np.random.default_rng(0).integers(60, 256, (labels.max() + 1, 3), np.uint8)
    volumes = np.stack([image.pixels] * 3, -1), colours[labels] * (labels > 0)[..., None]
    views = [(v[len(v) // 2], v[:, v.shape[1] // 2].repeat(thickness, 0)) for v in volumes]
    return Image.fromarray(np.hstack([np.vstack(pair) for pair in views]))


def main():
    given = arguments(__doc__)
    title = "Object covering with no options, and F1 with background"
    print_table(title, list(labelled(given.data)))
    plate = from_above_and_the_side(given.data / "bio/xyz_8bit__mitotic_plate_calibrated.tif")
    plate.save(given.output / "mitotic_plate.png")
    print_table("The same on drawn stacks", list(drawn()))


if __name__ == "__main__":
    main()
