import naive
import numpy as np
import pytest
from filter_cases import PHOTO, crop, holes
from PIL import Image
from skimage.measure import label
from skimage.segmentation import felzenszwalb

import shiftseg
from shiftseg.grouping.regions import Regions
from shiftseg.image.blur import blur


def random_case(seed):
    """Few levels, so that most edges tie."""
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 24, 2))
    image = random.integers(0, 4, (*shape, 3), np.uint8) * 7
    valid = random.random(shape) > random.choice([0, 0.2])
    return image, valid, int(random.integers(1, 3)), int(random.choice([1, 3, 20]))


@pytest.mark.parametrize("seed", range(25))
def test_unfiltered_groupings_agree_with_slow_versions(seed):
    image, valid, connectivity, min_size = random_case(seed)
    shared = {"filter": None, "color_space": "rgb", "mask": valid}
    shared |= {"connectivity": connectivity, "min_size": min_size}
    np.testing.assert_array_equal(
        shiftseg.segment(image, grouping="components", range_bandwidth=28, **shared),
        naive.group(image, valid, connectivity, min_size, threshold=14),
    )
    np.testing.assert_array_equal(
        shiftseg.segment(image, grouping="adaptive", k=23.3, sigma=0, **shared),
        naive.group(image, valid, connectivity, min_size, k=23.3),
    )


@pytest.mark.parametrize("seed", range(5))
def test_any_whole_number_is_a_class(seed):
    image, valid, _, _ = random_case(seed)
    classes = image[..., 0].astype(np.int8) // 7 - 2
    modes = shiftseg.find_modes(image, None, mask=valid, channel_axis=2)
    expected = label((classes + 9) * valid, connectivity=modes.plan.connectivity)
    np.testing.assert_array_equal(Regions.of(classes, modes).labels, expected)


@pytest.mark.parametrize("min_size", [1, 12])
@pytest.mark.parametrize("name", ["mode_finding", "local_mode"])
def test_joint_components_agree_with_slow_version(name, min_size):
    valid = holes((21, 27))
    modes = shiftseg.find_modes(crop(3), name, mask=valid, spatial_bandwidth=3, range_bandwidth=4)
    positions = np.indices(valid.shape).transpose(1, 2, 0) + modes.shift
    expected = naive.group(np.dstack([positions / 3, modes.values / 4]), valid, 2, min_size, 1)
    assert expected.max() > 3
    labels = shiftseg.group(modes, "joint_components", min_size=min_size)
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("shape", [(21, 27), (2, 3), (1, 30)])
@pytest.mark.parametrize("sigma", [0.5, 2.2])
@pytest.mark.parametrize("masked", [False, True])
def test_blur_agrees_with_slow_version(shape, sigma, masked):
    image, valid = crop(3, shape), holes(shape) | (not masked)
    blurred = blur(np.ascontiguousarray(image.transpose(2, 0, 1), np.float32), valid, sigma)
    np.testing.assert_allclose(blurred.transpose(1, 2, 0), naive.blur(image, valid, sigma), 1e-5)


def rand_with_scikit_image(image):
    labels = shiftseg.segment(image, filter=None, grouping="adaptive", k=500, sigma=0.5)
    return shiftseg.metrics.rand_index(labels, felzenszwalb(image, 500, 0.5, 20))


def test_adaptive_matches_scikit_image():
    assert rand_with_scikit_image(PHOTO) >= 0.999


@pytest.mark.slow
def test_adaptive_matches_scikit_image_on_bsds500(data):
    paths = sorted((data / "BSDS500/data/images/val").glob("*.jpg"))[::5]
    assert np.mean([rand_with_scikit_image(np.asarray(Image.open(p))) for p in paths]) >= 0.999


def test_adaptive_takes_the_filtered_picture_as_srgb_with_equation_20():
    image = PHOTO[:150, 100:300].astype(np.float32)
    flat = shiftseg.smooth(image, "mode_finding", range_bandwidth=4)
    expected = shiftseg.segment(flat, filter=None, grouping="adaptive", k=45.83 * 4 + 142.5)
    labels = shiftseg.segment(image, grouping="adaptive", range_bandwidth=4)
    assert shiftseg.metrics.rand_index(labels, expected) > 0.999


@pytest.mark.parametrize("grouping", ["components", "joint_components", "adaptive"])
def test_group_of_modes_is_segment(grouping):
    modes = shiftseg.find_modes(PHOTO[:90, :200], "color_mean_shift")
    expected = shiftseg.segment(PHOTO[:90, :200], filter="color_mean_shift", grouping=grouping)
    for _ in range(2):
        np.testing.assert_array_equal(shiftseg.group(modes, grouping), expected)
