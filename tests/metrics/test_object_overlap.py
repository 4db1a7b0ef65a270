import numpy as np
import pytest

import shiftseg
from shiftseg import metrics


def best_overlaps(labels, truth, known, segments):
    return {
        true: max(
            (
                ((labels == one) & (truth == true) & known).sum()
                / (((labels == one) | (truth == true)) & known).sum()
                for one in segments
            ),
            default=0,
        )
        for true in np.setdiff1d(truth[known], [0])
    }


@pytest.mark.parametrize("shape", [(14, 17), (4, 7, 9)])
@pytest.mark.parametrize("seed", range(4))
def test_object_measures_equal_their_definitions(seed, shape):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 0, 3, 7, 8, 10**9, 65535], shape)
    labels = np.where(rng.random(shape) < 0.15 + 0.05 * seed, rng.integers(0, 9, shape), truth % 11)
    known = truth != 65535
    best = best_overlaps(labels, truth, known, np.unique(labels[known]))
    areas = [(truth == true).sum() for true in best]
    assert metrics.object_covering(labels, truth, ignore_label=65535) == pytest.approx(
        np.average(list(best.values()), weights=areas)
    )
    found = np.setdiff1d(labels[known], [0])
    for iou in (0.5, 0.7):
        matched = sum(each > iou for each in best_overlaps(labels, truth, known, found).values())
        scores = metrics.object_scores(labels, truth, iou, ignore_label=65535)
        assert scores["precision"] == pytest.approx(matched / len(found))
        assert scores["recall"] == pytest.approx(matched / len(best))
        assert scores["f1"] == pytest.approx(2 * matched / (len(found) + len(best)))
        assert scores["count_error"] == pytest.approx(abs(len(found) / len(best) - 1))


def test_an_empty_ground_is_right_only_if_nothing_is_found_on_it():
    assert metrics.object_scores([[0, 0]], [[0, 0]])["f1"] == 1
    assert metrics.object_scores([[0, 1]], [[0, 0]])["f1"] == 0


def test_weizmanns_scores():
    # Segment 1 is best: 2 * 6 / (6 + 12). Segment 3 is only half inside.
    scores = metrics.object_scores([[1] * 6 + [2] * 2 + [3] * 8], [[1] * 12 + [0] * 4])
    assert (scores["object_f"], scores["fragmentation"]) == (2 / 3, 2)
    assert metrics.object_scores([[1] * 5 + [2] * 9], [[1] * 5 + [0] * 9])["object_f"] == 0


def test_a_volume_scores_like_its_slices_side_by_side():
    labels, truth = np.random.default_rng(0).integers(0, 4, (2, 5, 6, 3))
    flat = metrics.region_scores(labels.reshape(5, -1), truth.reshape(5, -1))
    assert metrics.region_scores(labels, truth, axes="zyx") == pytest.approx(flat)
    with pytest.raises(shiftseg.ShiftsegError, match="one number a pixel"):
        metrics.covering(labels, truth)


def test_zero_is_the_ground_even_in_files_that_declare_it_no_data(tmp_path):
    shiftseg.write_labels(tmp_path / "truth.tif", [[0, 0, 0, 1, 2, 2]])
    shiftseg.write_labels(tmp_path / "found.tif", [[1, 1, 1, 1, 0, 2]])
    found = shiftseg.evaluate(tmp_path / "found.tif", tmp_path / "truth.tif", measures="objects")
    assert found.pooled()[0]["object_covering"] == pytest.approx((1 / 4 + 2 * 1 / 2) / 3)
    assert found.pooled()[0]["share_scored"] == 1


def test_a_sweep_scores_the_ground_that_background_leaves(tmp_path):
    truth = np.zeros((80, 80), np.uint8)
    y, x = np.indices(truth.shape)
    truth[np.hypot(y - 20, x - 20) < 10], truth[np.hypot(y - 55, x - 55) < 10] = 1, 2
    image = np.random.default_rng(0).normal(40 + 150.0 * (truth > 0), 3).astype(np.uint8)
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    shiftseg.write_image(tmp_path / "images/a.png", image)
    truth[:6, 60:] = 3  # The image shows nothing here, so this one is missed.
    shiftseg.write_labels(tmp_path / "labels/a.tif", truth)
    (curve,) = shiftseg.sweep(tmp_path, {"background": True}, measures="objects")
    scores = curve.table[0][0]
    assert (scores["object_precision"], scores["object_recall"]) == (1, pytest.approx(2 / 3))


def test_unrelated_planes_are_not_scored_as_a_volume(tmp_path):
    shiftseg.write_labels(tmp_path / "a.ome.tif", np.ones((3, 20, 20), int), axes="iyx")
    with pytest.raises(shiftseg.ShiftsegError, match="unrelated planes"):
        shiftseg.evaluate(tmp_path / "a.ome.tif", tmp_path / "a.ome.tif")
