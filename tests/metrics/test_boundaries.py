import numpy as np
import pytest

from shiftseg import metrics
from shiftseg.errors import LimitError
from shiftseg.lattice.distances import distance_map
from shiftseg.metrics import matching
from shiftseg.metrics.boundary_pixels import thin, thin_edges

distance = pytest.importorskip("scipy.spatial.distance")
optimize = pytest.importorskip("scipy.optimize")


def stripes(*cuts, shape=(300, 400)):
    """Vertical stripes; at this size boundaries match within 3.75 pixels."""
    return np.broadcast_to(np.digitize(np.arange(shape[1]), cuts), shape)


def blobs(random, shape=(18, 21), count=5):
    centres = random.uniform(0, shape, (count, 2))
    pixels = np.argwhere(np.ones(shape))
    return distance.cdist(pixels, centres).argmin(axis=1).reshape(shape)


def naive_error(labels, truth):
    points = [np.argwhere(np.hypot(*np.gradient(each)) > 0) for each in (truth, labels)]
    return distance.cdist(*points).min(axis=1).mean()


def naive_match(true, computed, radius):
    """The most pairs at the least total distance: the computed pixels taken."""
    apart = distance.cdist(true, computed)
    rows, columns = optimize.linear_sum_assignment(np.where(apart <= radius, apart, 1e6))
    return columns[apart[rows, columns] <= radius]


def test_displacement_by_hand():
    # True boundary in columns 9 and 10; computed ones in 9, 10, 29 and 30.
    labels, truth = stripes(10, 30, shape=(4, 40)), stripes(10, shape=(4, 40))
    assert metrics.boundary_displacement_error(labels, truth) == 0
    back = (0 + 0 + 19 + 20) / 4
    assert metrics.boundary_displacement_error(labels, truth, symmetric=True) == back / 2


def test_one_label_has_the_frame_as_its_boundary():
    # Columns 2 and 3 of a 5x6 image lie 0, 1, 2, 1, 0 from the frame.
    assert metrics.boundary_displacement_error(np.ones((5, 6)), stripes(3, shape=(5, 6))) == 0.8
    assert metrics.boundary_displacement_error([[1]], [[2]], symmetric=True) == 0


@pytest.mark.parametrize("seed", range(8))
def test_displacement_agrees_with_all_pairs(seed):
    random = np.random.default_rng(seed)
    labels, truths = blobs(random), [blobs(random) for _ in range(3)]
    there = np.mean([naive_error(labels, truth) for truth in truths])
    back = np.mean([naive_error(truth, labels) for truth in truths])
    assert metrics.displacement_scores(labels, truths) == pytest.approx(
        {"boundary_error": there, "symmetric_boundary_error": (there + back) / 2}
    )


def test_pixels_without_data_make_no_boundary():
    labels, truth = blobs(np.random.default_rng(0)), blobs(np.random.default_rng(1))
    hidden = np.zeros(labels.shape, bool)
    hidden[:, 15:] = True
    expected = metrics.displacement_scores(labels[:, :15], truth[:, :15])
    masked = np.ma.array(np.where(hidden, 99, labels), mask=hidden)
    assert metrics.displacement_scores(masked, truth) == pytest.approx(expected)


def test_boundaries_in_unlabelled_areas_are_not_counted():
    labels, truth = stripes(100, 300), 1 - stripes(100)
    assert metrics.boundary_scores(labels, truth)["boundary_precision"] == 0.5
    assert metrics.boundary_scores(labels, truth, ignore_label=0)["boundary_precision"] == 1
    assert metrics.boundary_displacement_error(labels, truth, symmetric=True, ignore_label=0) == 0


@pytest.mark.parametrize(
    ("cuts", "true_cuts", "precision", "recall"),
    [
        ([103], [[100]], 1, 1),
        ([104], [[100]], 0, 0),
        ([98, 102], [[100]], 0.5, 1),  # one to one
        ([100], [[98, 102]], 1, 0.5),
        ([100, 200], [[100], [200, 300]], 1, 2 / 3),  # precision takes a match to anyone
        ([100, 103], [[102, 106]], 1, 1),  # the nearest pair is given up to match both
        ([], [[100]], 0, 0),
    ],
)
def test_matching_by_hand(cuts, true_cuts, precision, recall):
    scores = metrics.boundary_scores(stripes(*cuts), [stripes(*each) for each in true_cuts])
    assert (scores["boundary_precision"], scores["boundary_recall"]) == (precision, recall)
    harmonic = 2 / (1 / precision + 1 / recall) if precision else 0
    assert scores["boundary_f"] == pytest.approx(harmonic)


@pytest.mark.parametrize("shape", [(1, 200), (200, 1), (30, 40)])
@pytest.mark.parametrize("radius", [0.5, 1, 2.9, 5, 60])
@pytest.mark.parametrize("densities", [(0.3, 0.3), (0.1, 0.5), (0.5, 0.1), (0, 0.3), (0.3, 0)])
def test_matching_finds_the_most_pairs(shape, radius, densities):
    random = np.random.default_rng(0)
    true_edges, edges = (random.random(shape) < density for density in densities)
    true, computed = np.argwhere(true_edges), np.argwhere(edges)
    owners = matching.match(true, matching.disc_search(edges, radius))
    partners = owners[owners >= 0]
    assert np.unique(partners).size == partners.size == naive_match(true, computed, radius).size
    assert (np.hypot(*(true[partners] - computed[owners >= 0]).T) <= radius).all()


def test_a_long_chain_of_pairs_gives_way_to_one_more():
    edges = np.arange(901)[None] > 0
    owners = matching.match(np.argwhere(edges[:, ::-1]), matching.disc_search(edges, 1))
    np.testing.assert_array_equal(owners, np.arange(900))


@pytest.mark.parametrize("seed", range(3))
def test_precision_is_close_to_the_exact_matching(seed):
    random = np.random.default_rng(seed)
    labels, *truths = (blobs(random, (200, 300), count) for count in (40, 10, 15, 20))
    computed, radius = np.argwhere(thin_edges(labels, None)), 0.0075 * np.hypot(200, 300)
    exact = np.concatenate(
        [naive_match(np.argwhere(thin_edges(t, None)), computed, radius) for t in truths]
    )
    scores = metrics.boundary_scores(labels, truths)
    assert scores["true_edges_matched"] == exact.size
    precision = np.unique(exact).size / len(computed)
    assert scores["boundary_precision"] == pytest.approx(precision, abs=0.002)


def test_too_many_candidate_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(matching, "MAX_PAIRS", 100)
    with pytest.raises(LimitError, match="limit of 100"):
        metrics.boundary_scores(stripes(100), stripes(100))


@pytest.mark.parametrize("density", [0, 0.3, 0.6, 0.9, 0.99, 1])
def test_thinning_equals_scikit_image(density):
    morphology = pytest.importorskip("skimage.morphology")
    edges = np.random.default_rng(0).random((40, 50)) < density
    np.testing.assert_array_equal(thin(edges), morphology.thin(edges))


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (17, 40), (40, 17)])
@pytest.mark.parametrize("count", [1, 5, 200])
def test_distance_map_agrees_with_all_pairs(shape, count):
    edges = np.zeros(shape, bool)
    edges.flat[np.random.default_rng(count).integers(edges.size, size=count)] = True
    nearest = distance.cdist(np.argwhere(np.ones(shape)), np.argwhere(edges)).min(axis=1)
    np.testing.assert_allclose(distance_map(edges).ravel(), nearest)
