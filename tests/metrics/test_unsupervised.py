import math

import numpy as np
import pytest

from shiftseg import metrics
from shiftseg.errors import ImageError


def test_segment_size_counts_labels_not_their_range():
    labels = np.ma.masked_equal([[0, 0, 7, 5_000_000_000, -1, -1]], -1)
    assert metrics.count_segments(labels) == 3
    assert metrics.mean_segment_size(labels) == 4 / 3


def test_color_entropy_bins_whole_triples():
    image = np.array([[[1, 2, 3], [3, 2, 1]], [[1, 2, 3], [0, 0, 0]]], np.uint8)
    assert metrics.color_entropy(image) == 1.5
    assert metrics.color_entropy(image + 0.2) == 1.5
    assert metrics.color_entropy(np.ones((3, 3, 3), np.uint8)) == 0


def test_gradient_entropy():
    assert metrics.gradient_entropy(np.add.outer(np.arange(9), 3 * np.arange(9))) == 0
    # The four pixels with both neighbours step by (0, 0), (0, 8), (8, 0) and (-8, -8).
    assert metrics.gradient_entropy([[0, 0, 0], [0, 8, 0], [0, 0, 0]]) == 2


@pytest.mark.parametrize("scale", [1 / 255, 257])
def test_entropy_refuses_other_scales(scale):
    with pytest.raises(ImageError, match="0 to 255"):
        metrics.color_entropy(np.array([[0, 255]]) * scale)


def test_uniformity_and_distortion_by_hand():
    labels = [[1, 1, 1, 1, 2]]
    image = np.array([[[0, 0], [0, 0], [2, 4], [2, 4], [10, 0]]], np.uint8)
    # Variances are 1 + 4 and 0; the ranges 10 and 4 give (100 + 16) / 2.
    assert metrics.uniformity(labels, image) == pytest.approx(1 - 2.5 / 58)
    assert metrics.evaluation_function(labels, image) == pytest.approx(math.sqrt(2) * 20 / 2)
    off_by_one = metrics.evaluation_function(labels, image, image + 1)
    assert off_by_one == pytest.approx(math.sqrt(2) * (8 / 2 + 2 / 1))
    assert metrics.uniformity(labels, np.zeros((1, 5))) == 1


def test_pixels_without_data_are_left_out():
    labels, image = [[1, 1, 3, 3, 2]], np.array([[0, 4, 4, 4, np.nan]])
    assert metrics.uniformity(labels, image) == 0.75
    assert metrics.color_entropy(image) == metrics.color_entropy(image[:, :4])
