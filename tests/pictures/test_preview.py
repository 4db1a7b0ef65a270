import numpy as np
import pytest

import shiftseg
from shiftseg.pictures.display import shown_bands


def test_the_image_shows_between_the_outlines():
    image = np.random.default_rng(0).integers(0, 120, (20, 30, 3), np.uint8)
    labels = np.repeat([[0] * 10 + [1] * 10 + [2] * 10], 20, axis=0)
    picture, lines = shiftseg.preview(labels, image), shiftseg.outlines(labels)
    np.testing.assert_array_equal(picture[~lines], image[~lines])
    assert len(np.unique(picture[lines], axis=0)) == 1


@pytest.mark.parametrize("color", [(0, 0, 0), (255, 255, 255), (255, 235, 0), (0, 255, 255)])
def test_outlines_stand_out_on_any_colour(color):
    picture = shiftseg.preview([[1, 2]], np.uint8([[color, color]]))
    assert np.abs(picture[0, 0].astype(int) - color).max() > 150


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["B01", "B02", "B03", "B04", "B8A"], [3, 2, 1]),
        (["SR_B2", "SR_B3", "SR_B4", "SR_B5"], [2, 1, 0]),
        (["Blue", "Green", "Red edge", "Red", "NIR"], [3, 1, 0]),
        (["b1", "b2", "b3", "b4"], [0, 1, 2]),
        (["DAPI", "GFP"], [0, 1]),
    ],
)
def test_true_colours_are_picked_by_name(names, shown):
    assert shown_bands(names) == shown


def test_a_lone_nucleus_keeps_its_shading_and_its_ground_stays_dark():
    y, x = np.indices((300, 300))
    nucleus = 4000 * np.maximum(0, 1 - np.hypot(y - 150, x - 150) / 14)
    image = np.random.default_rng(0).normal(100 + nucleus, 10).astype(np.uint16)
    grey = shiftseg.preview(np.ones(image.shape, int), image)[..., 0]
    assert (grey[nucleus > 0] == 255).mean() < 0.03
    assert np.percentile(grey[nucleus == 0], 99) < 30
