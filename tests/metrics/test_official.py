"""Against the scores that the BSDS500 benchmark publishes for its own five test images."""

import numpy as np
import pytest

from shiftseg import metrics
from shiftseg.metrics.boundary_pixels import thin_edges

io = pytest.importorskip("scipy.io")


def official(data, name):
    return np.loadtxt(data / "bsds-bench" / "expected" / f"eval_{name}.txt")


def score_all(data, score):
    table = []
    for path in sorted((data / "bsds-bench" / "segs").glob("*.mat")):
        people = io.loadmat(path.parents[1] / "groundTruth" / path.name, simplify_cells=True)
        truths = metrics.Truths([person["Segmentation"] for person in people["groundTruth"]])
        table.append([score(labels, truths) for labels in io.loadmat(path)["segs"][0]])
    return metrics.optima(table)


def test_region_measures(data):
    found = score_all(data, metrics.region_scores)
    summary, by_level = official(data, "RI_VOI"), official(data, "RI_VOI_thr")
    for name, best, curve in [
        ("covering", official(data, "cover")[:3], official(data, "cover_th")[:, 1]),
        ("rand_index", summary[:3], by_level[:, 1]),
        ("variation_of_information", summary[3:], by_level[:, 2]),
    ]:
        optimum = found[name]
        assert [optimum.setting + 1, optimum.ods, optimum.ois] == pytest.approx(best, rel=5e-6)
        assert optimum.by_setting == pytest.approx(curve, rel=5e-6)


def test_boundary_f(data):
    found = score_all(data, metrics.boundary_scores)["boundary_f"]
    assert [found.ods, found.ois] == pytest.approx(official(data, "bdry")[[3, 6]], abs=0.003)
    assert found.by_setting == pytest.approx(official(data, "bdry_thr")[:, 3], abs=0.003)


def test_true_boundaries_equal_the_published_ones(data):
    path = data / "bsds-bench" / "groundTruth" / "2018.mat"
    for person in io.loadmat(path, simplify_cells=True)["groundTruth"]:
        edges = thin_edges(person["Segmentation"], None)
        np.testing.assert_array_equal(edges, person["Boundaries"])
