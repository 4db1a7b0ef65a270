"""Score `merge`, its parts and scikit-image's methods on BSDS500's `val` (docs/merging.md).

Each row is kept in the output folder, so a second run works out only those that are missing.
"""

import json
import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
from common import arguments, print_table
from PIL import Image
from skimage import color, filters, graph, segmentation

import shiftseg
from shiftseg import metrics
from shiftseg.evaluation.datasets import load_dataset
from shiftseg.filters.modes import replanned
from shiftseg.hierarchies.building import build_hierarchy
from shiftseg.image.intake import take_in
from shiftseg.pipeline.one_image import planned
from shiftseg.rules.models import bundled_model
from shiftseg.rules.photo import PICTURES, PhotoModel
from shiftseg.rules.photo_sums import LENGTH, LOG_ODDS
from shiftseg.training.photos import fit_pairs
from shiftseg.training.preparing import labelled, photo_example

LEVELS = np.arange(10, 37) / 40
MEASURES = {"covering": "covering", "rand_index": "Rand", "variation_of_information": "VI"}
BUNDLED_STEPS = 40_000


def cuts(tree, step=1):
    """The default cut, and then one for each level."""
    every = np.s_[step // 2 :: step, step // 2 :: step]
    return [tree.cut()[every], *(tree.cut(level=level)[every] for level in LEVELS)]


def merged(image, **options):
    return cuts(shiftseg.hierarchy(image, **{"content": "photo"} | options))


def enlarged(image):
    larger = Image.fromarray(image).resize((4 * image.shape[1], 4 * image.shape[0]), Image.BICUBIC)
    return cuts(shiftseg.hierarchy(np.asarray(larger), content="photo"), step=4)


def with_rule(make_rule, image):
    modes = planned(*take_in(image, {"content": "photo"}), "merge")
    plan = replace(modes.plan, rule=replace(modes.plan.rule, model=make_rule()))
    return cuts(build_hierarchy(replanned(modes, plan)))


class PixelsAlone(PhotoModel):
    """The mean of the pixel network's log-odds along a boundary, and the smaller size."""

    def cost(self, graph, frame):
        def price(graph, _changed):
            sizes = graph.regions[graph.pairs, 0].min(axis=1)
            strengths = graph.boundaries[:, LOG_ODDS + 1] / graph.boundaries[:, LENGTH]
            return (strengths + 0.5 * np.log(sizes) - 3.8).astype(np.float32)

        return price


class WithoutFrame(PhotoModel):
    def cost(self, graph, frame):
        return super().cost(graph, None)


@cache
def without_pixel_network(data):
    """The pair network fitted anew, behind a pixel network that says nothing."""
    samples = load_dataset(data / "BSDS500", split="train")
    examples = [photo_example(*labelled(each, {}, {"content": "photo"}, None)) for each in samples]
    silent = PhotoModel.blank(PICTURES, of_photos=True)
    pairs = fit_pairs(examples, silent.pixels, BUNDLED_STEPS, np.random.default_rng(0))
    return replace(silent, pairs=pairs)


def felzenszwalb(image):
    return [
        segmentation.felzenszwalb(image, scale, 0.8, 200) for scale in (300, 450, 650, 900, 1400)
    ]


def slic(image):
    return [segmentation.slic(image, count, compactness=3, sigma=1) for count in (2, 4, 9, 20, 50)]


def slic_and_graph(image):
    leaves = segmentation.slic(image, 400, compactness=10, sigma=1)
    neighbours = graph.rag_mean_color(color.rgb2lab(image), leaves)
    return [
        graph.cut_threshold(leaves, neighbours, step, in_place=False)
        for step in (4, 6, 8, 11, 14, 18)
    ]


def watershed(image):
    slopes = filters.sobel(filters.gaussian(color.rgb2gray(image), 2))
    return [segmentation.watershed(slopes, markers) for markers in (2, 6, 12, 24, 50)]


def methods(data):
    """Each gives an image's segmentations. Those of `merge` start with the default one."""
    parts = vars(bundled_model("photo"))
    return {
        "merge": merged,
        "merge, no options": partial(merged, content=None),
        "merge, enlarged 4x": enlarged,
        "merge, grey": lambda image: merged(np.asarray(Image.fromarray(image).convert("L"))),
        "merge, six bands": lambda image: merged(np.dstack([image, image])),
        "merge, no filter": partial(merged, filter=None),
        "merge, bilateral": partial(merged, filter="bilateral"),
        "merge, color_mean_shift": partial(merged, filter="color_mean_shift", max_iter=5),
        "merge, mode_finding": partial(merged, filter="mode_finding"),
        "merge, no frame": partial(with_rule, lambda: WithoutFrame(**parts)),
        "merge, no pixel network": partial(with_rule, partial(without_pixel_network, data)),
        "merge, no pair network": partial(with_rule, lambda: PixelsAlone(**parts)),
        "merge, Mumford-Shah": partial(merged, color_space="native", content="photo"),
        "skimage felzenszwalb": felzenszwalb,
        "skimage slic": slic,
        "skimage slic, cut_threshold": slic_and_graph,
        "skimage watershed": watershed,
    }


def score(name, method, samples):
    table = []
    for sample in samples:
        truths = metrics.Truths(sample.read_truths())
        table.append(
            [metrics.region_scores(labels, truths) for labels in method(sample.read_image().pixels)]
        )
    has_default = name.startswith("merge")
    optima = metrics.optima([row[has_default:] for row in table])
    default = metrics.pool([row[0] for row in table])

    def three(scores):
        return " / ".join(f"{scores(measure):.3f}" for measure in MEASURES)

    return {
        "method": name,
        "ODS": three(lambda measure: optima[measure].ods),
        "OIS": three(lambda measure: optima[measure].ois),
        "default": three(default.get) if has_default else "",
        "best settings": " / ".join(str(optima[measure].setting) for measure in MEASURES),
    }


def main():
    given = arguments(__doc__)
    samples = load_dataset(given.data / "BSDS500", split="val")
    rows = []
    for name, method in methods(given.data).items():
        path = given.output / (re.sub(r"\W+", "-", name) + ".json")
        if not path.exists():
            path.write_text(json.dumps(score(name, method, samples)))
        rows.append(json.loads(path.read_text()))
    print_table(" / ".join(MEASURES.values()), rows)


if __name__ == "__main__":
    main()
