"""The quality measures, against scikit-image's."""

from skimage.metrics import adapted_rand_error, variation_of_information

import shiftseg
from shiftseg import metrics


def run(bench):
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
