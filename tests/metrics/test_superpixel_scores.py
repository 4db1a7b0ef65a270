import numpy as np
import pytest

from shiftseg import metrics


@pytest.mark.parametrize("shape", [(12, 15), (4, 6, 7)])
def test_asa_and_undersegmentation_follow_their_definitions(shape):
    rng = np.random.default_rng(0)
    labels, truths = rng.integers(0, 9, shape), rng.choice(4, (2, *shape), p=[0.1, 0.6, 0.2, 0.1])
    accuracies, errors = [], []
    for truth in truths:
        known = truth != 3
        table = np.array([np.bincount(truth[known & (labels == n)], minlength=3) for n in range(9)])
        accuracies.append(table.max(axis=1).sum() / known.sum())
        errors.append(np.minimum(table, table.sum(axis=1)[:, None] - table).sum() / known.sum())
    found = (
        measure(labels, list(truths), ignore_label=3)
        for measure in (metrics.achievable_segmentation_accuracy, metrics.undersegmentation_error)
    )
    assert list(found) == pytest.approx([np.mean(accuracies), np.mean(errors)])
