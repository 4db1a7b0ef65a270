"""The quality measures, against scikit-image's, and on their hardest inputs."""

import numpy as np
from skimage.data import immunohistochemistry
from skimage.metrics import adapted_rand_error, variation_of_information

import shiftseg
from shiftseg import metrics


def run(bench):
    photos(bench)
    hard_cases(bench)


def photos(bench):
    bench.section("Measures: one BSDS500 photo against five people")
    cases = []
    for sample in shiftseg.load_dataset(bench.data / "BSDS500", split="val"):
        truths = sample.read_truths()[:5]
        if len(truths) == 5 and len(cases) < 10:
            cases.append((sample.read_image(), truths))

    def peer(case):
        labels, truths = case
        for truth in truths:
            variation_of_information(truth, labels)
            adapted_rand_error(truth, labels)

    def separately(case):
        for measure in (metrics.rand_index, metrics.variation_of_information, metrics.covering):
            measure(*case)

    for name, options, must in [
        ("adaptive", {"grouping": "adaptive"}, 5),
        ("tiny segments", {"filter": None, "grouping": "components", "min_size": 1}, None),
    ]:
        plain = [(shiftseg.segment(image, **options), truths) for image, truths in cases]
        prepared = [(labels, metrics.Truths(truths)) for labels, truths in plain]
        theirs = bench.seconds(peer, plain)
        for how, job, inputs in [
            ("region_scores", lambda case: metrics.region_scores(*case), plain),
            ("three calls", separately, plain),
            ("prepared truths", lambda case: metrics.region_scores(*case), prepared),
        ]:
            ours = bench.seconds(job, inputs)
            bench.ratio(f"Rand, VI, covering: {name}, {how}", ours, "scikit-image", theirs, must)
        for score in (metrics.displacement_scores, metrics.boundary_scores):
            seconds = bench.seconds(lambda case, score=score: score(*case), prepared[:3])
            bench.figure(f"{score.__name__}: {name}, prepared truths", seconds, "s")


def hard_cases(bench):
    bench.section("Boundary measures: dense boundaries")
    image = np.tile(immunohistochemistry(), (2, 2, 1))
    scene, flipped, bilateral = (
        shiftseg.segment(pixels, content="scene", n_segments=3000, **options)
        for pixels, options in [(image, {}), (image[::-1], {}), (image, {"filter": "bilateral"})]
    )
    noise = np.random.default_rng(0).integers(2, size=(2, 500, 500))
    columns = np.broadcast_to(np.arange(700), (700, 700))
    stripes = columns // 2 % 2
    shifted = stripes * (columns < 660), stripes * (columns > 40)
    singles = np.arange(2000**2).reshape(2000, 2000)
    for score, name, case in [
        (metrics.boundary_scores, "3,000 segments, 1 MP, flipped", (scene, flipped)),
        (metrics.boundary_scores, "3,000 segments, 1 MP, other filter", (scene, bilateral)),
        (metrics.boundary_scores, "binary noise, 500x500", noise),
        (metrics.boundary_scores, "shifted stripes, near the limit", shifted),
        (metrics.boundary_scores, "a label a pixel, 4 MP", (singles, singles)),
        (metrics.displacement_scores, "one label against all, 4 MP", (singles * 0, singles)),
    ]:
        seconds = bench.seconds(lambda case, score=score: score(*case), [case], 1)
        bench.figure(f"{score.__name__}: {name}", seconds, "s")
