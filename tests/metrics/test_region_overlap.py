import itertools
import math
from collections import Counter

import numpy as np
import pytest

from shiftseg import metrics
from shiftseg.errors import ImageError, OptionError
from shiftseg.runtime import threads

MEASURES = ["rand_index", "variation_of_information", "global_consistency_error", "covering"]


def naive_scores(labels, truth):
    """The definitions, word for word, on flat sequences."""
    n = len(labels)
    pairs = list(itertools.combinations(range(n), 2))
    agree = sum((labels[i] == labels[j]) == (truth[i] == truth[j]) for i, j in pairs)
    segments = {name: {i for i in range(n) if labels[i] == name} for name in set(labels)}
    regions = {name: {i for i in range(n) if truth[i] == name} for name in set(truth)}
    around = [(segments[a], regions[b]) for a, b in zip(labels, truth, strict=True)]

    def entropy(items):
        return -sum(count / n * math.log2(count / n) for count in Counter(items).values())

    joint = entropy(zip(labels, truth, strict=True))
    best = [max(len(r & s) / len(r | s) for s in segments.values()) for r in regions.values()]
    astray = np.mean([(len(s - r) / len(s), len(r - s) / len(r)) for s, r in around], axis=0)
    return {
        "rand_index": agree / len(pairs),
        "variation_of_information": 2 * joint - entropy(labels) - entropy(truth),
        "global_consistency_error": astray.min(),
        "covering": np.average(best, weights=[len(r) for r in regions.values()]),
        "truth_pixels": n,
    }


def test_three_regions_against_one_segment():
    one, truth = np.ones((2, 2), int), [[1, 2], [3, 2]]
    assert metrics.rand_index(one, truth) == pytest.approx(1 / 6)  # only the two 2s agree
    assert metrics.variation_of_information(one, truth) == pytest.approx(1.5)
    assert metrics.covering(one, truth) == pytest.approx((1 / 4 + 2 * 2 / 4 + 1 / 4) / 4)
    assert metrics.global_consistency_error(one, truth) == 0


def test_consistency_error_takes_the_better_direction():
    # 1 - (4/2 + 1/2 + 1/2) / 4 one way, 1 - (4/3 + 1/3 + 1) / 4 the other.
    assert metrics.global_consistency_error([[1, 1, 2, 2]], [[1, 1, 1, 2]]) == pytest.approx(1 / 4)
    assert metrics.global_consistency_error([[1, 1, 1, 2]], [[1, 1, 2, 2]]) == pytest.approx(1 / 4)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("ignore_label", [None, 0])
def test_agrees_with_the_definitions(seed, ignore_label):
    random = np.random.default_rng(seed)
    labels = random.integers(0, random.integers(1, 30), (6, 4)).repeat(2, axis=1)
    truths = random.integers(0, random.integers(2, 6), (3, 6, 3)).repeat(3, axis=2)[..., :8]
    each = [
        naive_scores(labels[truth != ignore_label].tolist(), truth[truth != ignore_label].tolist())
        for truth in truths
    ]
    found = metrics.region_scores(labels, truths, ignore_label=ignore_label)
    assert found == pytest.approx(metrics.pool(each), abs=1e-12)
    for name in MEASURES:
        assert getattr(metrics, name)(labels, truths, ignore_label=ignore_label) == found[name]


@pytest.mark.parametrize(
    "rename",
    [
        lambda a: a * 3_000_000_000,
        lambda a: a.astype(np.uint64) + np.uint64(2**63),
        lambda a: -a,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">u2"),
        np.asfortranarray,
        lambda a: a.tolist(),
    ],
)
def test_labels_are_only_names(rename):
    labels, truth = np.random.default_rng(0).integers(0, 5, (2, 9, 7))
    expected = metrics.region_scores(labels, truth)
    assert metrics.region_scores(rename(labels), rename(truth)) == pytest.approx(expected)


def test_truths_in_any_container():
    labels, *truths = np.random.default_rng(1).integers(0, 3, (3, 5, 4))
    expected = np.mean([metrics.rand_index(labels, truth) for truth in truths])
    for given in (truths, tuple(truths), np.stack(truths), iter(truths), metrics.Truths(truths)):
        assert metrics.rand_index(labels, given) == pytest.approx(expected)


def test_pixels_without_data_are_left_out():
    labels, truth = np.random.default_rng(2).integers(0, 4, (2, 6, 6))
    hidden = np.zeros((6, 6), bool)
    hidden[:, 4:] = True
    expected = pytest.approx(metrics.region_scores(labels[:, :4], truth[:, :4]))
    assert metrics.region_scores(np.ma.array(labels, mask=hidden), truth) == expected
    assert metrics.region_scores(labels, np.ma.array(truth, mask=hidden)) == expected
    assert metrics.region_scores(labels, np.where(hidden, np.nan, truth)) == expected
    assert metrics.region_scores(labels, metrics.Truths(truth, mask=~hidden)) == expected


def test_ignore_label_does_not_hide_a_segment():
    assert metrics.rand_index([[0, 0, 0, 5]], [[1, 2, 2, 0]], ignore_label=0) == pytest.approx(
        1 / 3
    )


def test_one_pixel_is_a_perfect_match():
    assert [getattr(metrics, name)([[1]], [[2]]) for name in MEASURES] == [1, 0, 0, 1]


def test_pair_counts_do_not_overflow():
    halves = np.repeat([[1], [2]], 500_000, axis=1)
    assert metrics.rand_index(np.ones_like(halves), halves) == pytest.approx(499_999 / 999_999)


@pytest.mark.parametrize(
    ("labels", "truths", "message"),
    [
        (np.ones((2, 3)), np.ones((3, 2)), r"\(2, 3\) against \(3, 2\)"),
        (np.ones((2, 3)), [np.ones((2, 3)), np.ones((2, 2))], "truths differ"),
        (np.ones((2, 2, 3)), np.ones((2, 2)), "one number a pixel"),
        (np.ones((4, 5)), np.ones((4, 5, 3)), r"not the shape \(4, 5, 3\)"),
        ([[0.5, 1]], [[1, 1]], "fractions"),
        ([["a"]], [[1]], "whole numbers"),
        ([[1]], [], "no truth"),
        ([[np.nan]], [[1]], "nothing to score"),
    ],
)
def test_bad_input_is_named(labels, truths, message):
    with pytest.raises(ImageError, match=message):
        metrics.covering(labels, truths)


def test_ignore_label_is_never_dropped():
    with pytest.raises(OptionError, match="ignore_label"):
        metrics.covering([[1, 2]], metrics.Truths([[0, 1]]), ignore_label=0)
    with pytest.raises(OptionError, match="one number"):
        metrics.covering([[1, 2]], [[0, 1]], ignore_label=[0, 255])


def test_large_arrays_are_scored_open_to_ctrl_c(monkeypatch):
    uses, pool = [], threads._pool
    monkeypatch.setattr(threads, "_pool", lambda: uses.append(1) or pool())
    for side, is_handed_over in [(10, False), (1500, True)]:
        labels = np.zeros((side, side), np.uint8)
        with threads.limit(1):  # So nothing else is given to the pool.
            assert metrics.covering(labels=labels, truths=labels) == 1
        assert bool(uses) == is_handed_over
