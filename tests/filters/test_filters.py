import json
import os
import subprocess
import sys
from pathlib import Path

import naive
import numpy as np
import pytest
from filter_cases import METHODS, PHOTO, agreement, crop, holes
from PIL import Image
from skimage import color

import shiftseg
from shiftseg.filters import run, sorted_references
from shiftseg.methods import FILTERS


def test_every_filter_has_a_slow_twin():
    assert {name for name, _ in METHODS} == set(FILTERS)


@pytest.mark.parametrize("channels", [1, 3, 7])
@pytest.mark.parametrize(("name", "kernel"), METHODS)
@pytest.mark.parametrize(("hs", "masked"), [(5, False), (2.6, True)])
def test_agrees_with_slow_version(name, kernel, channels, hs, masked):
    image = crop(channels)
    valid = holes(image.shape[:2]) if masked else np.ones(image.shape[:2], bool)
    if name == "max_likelihood":
        image, valid, hs = image[:14, :19], valid[:14, :19], hs * 0.4
    assert agreement(name, kernel, image, valid, hs, 11.3 * channels**0.5) >= 0.98


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("name", ["color_mean_shift", "anisotropic_diffusion"])
def test_in_place_order_agrees_with_slow_version(name, kernel):
    image = crop(3)
    assert agreement(name, kernel, image, holes(image.shape[:2]), 3, 19, update="in_place") >= 0.98


@pytest.mark.parametrize("few", [0, 0.5, 1.1])
@pytest.mark.parametrize("name", ["spatial_mean_shift", "blurring_mean_shift"])
def test_settled_points_may_be_set_aside_at_any_step(name, few, monkeypatch):
    monkeypatch.setattr(sorted_references, "_FEW", few)
    assert agreement(name, "gaussian", crop(3), holes((21, 27)), 3, 19) >= 0.98


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (3, 17), (12, 33)])
@pytest.mark.parametrize("name", ["mode_finding", "color_mean_shift", "blurring_mean_shift"])
def test_windows_wider_than_the_lanes_or_the_image(name, shape):
    valid = np.ones(shape, bool)
    assert agreement(name, "gaussian", crop(3, shape), valid, 9.5, 20, max_iter=4, tol=0) >= 0.98


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (3, 17), (12, 32)])
@pytest.mark.parametrize("hs", [1, 9.5])
def test_pairs_share_their_weights_in_any_shape(shape, hs):
    for valid in (np.ones(shape, bool), holes(shape)):
        assert agreement("bilateral", "gaussian", crop(3, shape), valid, hs, 20) == 1


def test_rounding_does_not_depend_on_how_many_steps_fit_a_task(monkeypatch):
    """In a wide image fewer fit than in its tiles."""
    expected = shiftseg.find_modes(crop(3), "local_mode").values
    monkeypatch.setattr("shiftseg.runtime.threads.LARGEST_TASK", 1)
    np.testing.assert_array_equal(shiftseg.find_modes(crop(3), "local_mode").values, expected)


def test_sorted_references_are_exact_where_their_positions_wrap_around():
    image, valid = np.zeros((1030, 1040, 3)), np.zeros((1030, 1040), bool)
    image[-12:, -27:], valid[-12:, -27:] = crop(3, (12, 27)), True
    assert agreement("blurring_mean_shift", "gaussian", image, valid, 3, 19, max_iter=4) >= 0.98


def test_max_likelihood_in_a_window_taller_than_the_lanes():
    image, valid = crop(3, (24, 4)), holes((24, 4))
    assert agreement("max_likelihood", None, image, valid, 7, 19, rounds=1) >= 0.98


def test_many_bands():
    image = crop(40, (9, 20))
    assert agreement("mode_finding", "gaussian", image, holes((9, 20)), 3, 90) >= 0.98


def test_the_check_tells_the_filters_apart():
    image, valid = crop(3), np.ones((21, 27), bool)
    expected = naive.mean_shift(image, valid, "color_mean_shift", 5, 20, "gaussian")
    modes = shiftseg.find_modes(image, color_space="rgb", range_bandwidth=20)
    assert naive.share_agreeing(modes.values, modes.shift, expected, 20) < 0.2


@pytest.mark.slow
def test_eight_lanes_agree_too():
    script = (
        "from filter_cases import *; from shiftseg.runtime.lanes import WIDTH\n"
        "names = 'mode_finding', 'blurring_mean_shift'\n"
        "case = 'gaussian', crop(3), holes((21, 27)), 5, 19\n"
        "print([WIDTH] + [float(agreement(name, *case)) for name in names])"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], env=environment
    )
    width, *shares = json.loads(output)
    assert width == 8
    assert min(shares) >= 0.98


@pytest.mark.parametrize("space", ["luv", "lab"])
def test_filters_in_cie_spaces(space):
    image = crop(3).astype(np.uint8)
    converted = getattr(color, f"rgb2{space}")(image)
    expected = naive.mean_shift(converted, np.ones((21, 27), bool), "bilateral", 5, 6.5, "gaussian")
    values = shiftseg.find_modes(image, "bilateral", color_space=space).values
    np.testing.assert_allclose(values, expected[0], atol=0.02)


@pytest.mark.parametrize("space", ["luv", "lab", "rgb"])
@pytest.mark.parametrize("bands", [1, 3])
def test_all_colours_survive_the_round_trip(space, bands):
    levels = np.r_[0:12, 12:256:9].astype(np.uint8)
    image = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(-1, 40, 3)[..., :bands]
    np.testing.assert_array_equal(shiftseg.smooth(image, None, color_space=space), image)


def test_max_likelihood_defaults_are_paper_b():
    image = crop(3, (12, 14))
    modes = shiftseg.find_modes(image.astype(np.uint8), "max_likelihood")
    expected = naive.max_likelihood(image, np.ones((12, 14), bool), 2, 32, 255**3)
    assert naive.share_agreeing(modes.values, modes.shift, expected, 32) >= 0.98
    assert run._radii(modes.plan) == (6, 6)


def test_max_likelihood_is_finite_where_lambda_underflows():
    image = np.random.default_rng(0).random((8, 9, 40)) * 1e9
    values = shiftseg.find_modes(image, "max_likelihood", channel_axis=2, range_bandwidth=1).values
    assert np.isfinite(values).all()


def test_agrees_with_orfeo_toolbox(data):
    image = np.asarray(Image.open(data / "oracle/crop.png"))
    options = {"kernel": "epanechnikov", "color_space": "rgb", "range_bandwidth": 15, "tol": 0}
    error = abs(
        shiftseg.find_modes(image, **options).values - np.load(data / "oracle/otb_mode_finding.npy")
    )
    assert (error.max(axis=2) < 0.01).mean() >= 0.98


@pytest.mark.parametrize("name", FILTERS)
def test_bright_pixel_gives_a_symmetric_response(name):
    image = np.full((15, 15, 3), 100, np.float32)
    image[7, 7] = 112
    result = shiftseg.smooth(image, name, color_space="rgb")
    assert result[7, 7, 0] < 112
    for mirrored in (result[::-1], result[:, ::-1], result.transpose(1, 0, 2)):
        np.testing.assert_allclose(mirrored, result, atol=2e-3)


@pytest.mark.parametrize("name", FILTERS)
def test_step_edge_is_unchanged(name):
    image = np.full((20, 20, 3), 20, np.uint8)
    image[:, 10:] = 230
    np.testing.assert_array_equal(shiftseg.smooth(image, name), image)
    np.testing.assert_array_equal(shiftseg.smooth(image[..., 0], name), image[..., 0])


@pytest.mark.parametrize("name", FILTERS)
def test_same_bits_for_any_threads_and_any_value_under_the_mask(name):
    image = PHOTO[60:200, 100:260].astype(np.float32)
    valid = holes(image.shape[:2])
    expected = shiftseg.find_modes(image, name, mask=valid, threads=1)
    for threads, hidden in [(2, 1e30), (5, -9999), (3, np.nan)]:
        image[~valid] = hidden
        modes = shiftseg.find_modes(image, name, mask=valid, threads=threads)
        np.testing.assert_array_equal(modes.values, expected.values)
        np.testing.assert_array_equal(modes.shift, expected.shift)


@pytest.mark.parametrize("name", ["mode_finding", "blurring_mean_shift", "max_likelihood"])
@pytest.mark.parametrize(("hs", "hr"), [(1e-30, 5), (2, 1e-30), (2, 1e30), (100, 1e30)])
def test_extreme_bandwidths_stay_within_the_data(name, hs, hr):
    image = crop(3, (6, 7))
    options = {"spatial_bandwidth": hs, "range_bandwidth": hr, "mask": holes((6, 7))}
    result = shiftseg.smooth(image, name, color_space="rgb", **options)
    assert image.min() - 1e-3 <= result.min() <= result.max() <= image.max() + 1e-3
