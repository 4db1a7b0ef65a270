"""The filters and the papers' groupings on volumes, and with unequal spacing."""

import tracemalloc

import naive
import numpy as np
import pytest
from filter_cases import GPU_METHODS, agreement, crop, holes, stack
from skimage.measure import label

import shiftseg
from shiftseg.errors import OptionError
from shiftseg.filters.modes import filter_window
from shiftseg.filters.run import _radii, reach
from shiftseg.image.blur import blur
from shiftseg.lattice.windows import Tile, within
from shiftseg.pipeline.planning import sketch_plan

SPACING = 0.8, 0.5, 0.6
SORTING = ["spatial_mean_shift", "blurring_mean_shift"]


@pytest.mark.parametrize(("name", "kernel"), GPU_METHODS)
def test_filters_agree_with_slow_versions(name, kernel):
    image, valid = stack(1, (5, 5, 18)), holes((5, 5, 18))
    hs, options = (1.2, {"rounds": 2}) if name == "max_likelihood" else (2.6, {})
    assert agreement(name, kernel, image, valid, hs, 11.3, spacing=SPACING, **options) >= 0.98


@pytest.mark.parametrize("shape", [(2, 1, 1), (9, 1, 3), (6, 7, 1), (2, 3, 21), (4, 6, 7)])
def test_windows_wider_than_the_lanes_or_the_volume(shape):
    case = stack(3, shape), np.ones(shape, bool), 9.5, 20
    assert agreement("mode_finding", "gaussian", *case, max_iter=4, tol=0) >= 0.98


def test_in_place_order_agrees_with_slow_version():
    case = stack(1, (4, 5, 9)), holes((4, 5, 9)), 2, 11
    assert agreement("color_mean_shift", "gaussian", *case, update="in_place") >= 0.98


@pytest.mark.parametrize("name", ["mode_finding", *SORTING, "max_likelihood"])
@pytest.mark.parametrize("spacing", [(1, 1.7), (3, 1)])
def test_spacing_counts_in_a_plane(name, spacing):
    kernel, hs = (None, 1.5) if name == "max_likelihood" else ("gaussian", 3.4)
    case = crop(3, (9, 12)), holes((9, 12)), hs, 19
    assert agreement(name, kernel, *case, spacing=spacing) >= 0.98


@pytest.mark.parametrize("name", ["mode_finding", "max_likelihood"])
def test_slices_far_apart_are_filtered_as_planes(name):
    volume, options = stack(1)[..., 0], {"color_space": "rgb", "range_bandwidth": 12, "tol": 0}
    together = shiftseg.smooth(volume, name, axes="zyx", spacing=(1e30, 1, 1), **options)
    apart = [shiftseg.smooth(plane, name, **options) for plane in volume]
    np.testing.assert_allclose(together, apart, atol=1e-3)


@pytest.mark.parametrize("name", SORTING)
def test_sorting_filters_are_refused_by_name(name):
    with pytest.raises(OptionError, match=name):
        shiftseg.smooth(stack(1), name, axes="zyxc")
    with pytest.raises(OptionError, match=name):
        reach(sketch_plan({"filter": name}, 1, None, (9, 9, 9)))


def test_reach_follows_the_spacing():
    given = {"spatial_bandwidth": 3.0, "max_iter": 4, "spacing": (0.3, 0.1, 0.2)}
    plan = sketch_plan(given, 1, None, (9, 9, 9))
    assert (_radii(plan), reach(plan)) == ((1, 3, 2), 12)


@pytest.mark.parametrize("core", [np.s_[8:9, 0:7, 9:20], np.s_[0:2, 12:20, 0:1]])
def test_a_block_with_its_halo_equals_the_whole(core):
    options = {"spatial_bandwidth": 2, "max_iter": 3, "tol": 0, "spacing": (2, 1, 1)}
    shape = 12, 20, 30
    whole = shiftseg.find_modes(stack(1, shape), axes="zyxc", mask=holes(shape), **options)
    held = tuple(
        Tile(core, shape).grown(3 * radius, 3 * radius)[axis]
        for axis, radius in enumerate(_radii(whole.plan))
    )
    block = filter_window(whole._raster.part(held), whole.plan, within(core, held))
    np.testing.assert_array_equal(block.values, whole.values[core])
    np.testing.assert_array_equal(block.shift, whole.shift[core])


def test_a_block_of_one_slice_is_filtered_as_a_plane():
    volume, options = stack(1), {"color_space": "rgb", "range_bandwidth": 12}
    whole, first = shiftseg.find_modes(volume, axes="zyxc", **options), np.s_[0:1, 0:7, 0:19]
    block = filter_window(whole._raster.part(first), whole.plan, first)
    plane = shiftseg.find_modes(volume[0], axes="yxc", **options)
    np.testing.assert_array_equal(block.values[0], plane.values)
    np.testing.assert_array_equal(block.shift[0], np.dstack([np.zeros((7, 19)), plane.shift]))


def test_smooth_keeps_the_axes_and_the_alpha():
    volume = stack(4).astype(np.uint8) | 1
    smoothed = shiftseg.smooth(volume.transpose(2, 3, 0, 1), axes="xczy", alpha=True)
    expected = shiftseg.smooth(volume[..., :3], axes="zyxc")
    assert (expected != volume[..., :3]).any()
    expected = np.concatenate([expected, volume[..., 3:]], axis=3)
    np.testing.assert_array_equal(smoothed.transpose(2, 3, 0, 1), expected)


@pytest.mark.parametrize("seed", range(8))
def test_unfiltered_groupings_agree_with_slow_versions(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers([2, 1, 1], [7, 7, 20]))
    image = random.integers(0, 4, (*shape, 3), np.uint8) * 7
    valid, min_size = random.random(shape) > 0.2 * (seed % 2), [1, 3, 20][seed % 3]
    shared = {"filter": None, "color_space": "rgb", "mask": valid, "min_size": min_size}
    np.testing.assert_array_equal(
        shiftseg.segment(image, axes="zyxc", grouping="components", range_bandwidth=28, **shared),
        naive.group(image, valid, 1, min_size, threshold=14),
    )
    np.testing.assert_array_equal(
        shiftseg.segment(image, axes="zyxc", grouping="adaptive", k=23.3, sigma=0, **shared),
        naive.group(image, valid, 1, min_size, k=23.3),
    )


@pytest.mark.parametrize("ndim", [2, 3])
def test_joint_components_measure_with_the_spacing(ndim):
    image, spacing = stack(3) if ndim == 3 else crop(3), np.array([2.1, 1, 1.6][-ndim:])
    valid, spacing = holes(image.shape[:-1]), spacing / spacing.min()
    options = {"axes": "zyxc"[-image.ndim :], "spacing": tuple(spacing), "mask": valid}
    modes = shiftseg.find_modes(image, spatial_bandwidth=3, range_bandwidth=4, **options)
    positions = (np.moveaxis(np.indices(valid.shape), 0, -1) + modes.shift) * spacing
    features = np.concatenate([positions / 3, modes.values / 4], axis=-1)
    expected = naive.group(features, valid, 1, 4, 1)
    assert expected.max() > 3
    labels = shiftseg.group(modes, "joint_components", min_size=4, connectivity=1)
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("shape", [(5, 7, 19), (1, 4, 3), (2, 1, 1), (7, 19)])
@pytest.mark.parametrize("steps", [(1.5, 1, 2.5), (20, 1, 1), (1, 20, 20)])
@pytest.mark.parametrize("masked", [False, True])
def test_blur_agrees_with_slow_version(shape, steps, masked):
    image, steps = (stack if len(shape) == 3 else crop)(2, shape), steps[: len(shape)]
    valid, planes = holes(shape) | (not masked), np.moveaxis(image, -1, 0).astype("f4", order="C")
    blurred = np.moveaxis(blur(planes, valid, 1.1, steps), 0, -1)
    np.testing.assert_allclose(blurred, naive.blur(image, valid, 1.1, steps), 1e-5)


@pytest.mark.parametrize("grouping", ["components", "joint_components", "adaptive"])
@pytest.mark.parametrize("shape", [(3, 130, 150), (40, 36, 41)])
def test_labels_are_connected_large_enough_and_the_same_on_any_threads(grouping, shape):
    valid = np.ones(shape, bool)
    valid[1:, 3:9, 5:8] = False
    options = {"axes": "zyxc", "spacing": SPACING, "mask": valid, "spatial_bandwidth": 2}
    volume = stack(3, shape).astype(np.uint8)
    labels = shiftseg.segment(volume, grouping=grouping, threads=1, **options)
    assert labels.max() > 3
    np.testing.assert_array_equal(labels > 0, valid)
    np.testing.assert_array_equal(label(labels, connectivity=1), labels)
    assert np.bincount(labels[valid])[1:].min() >= 20
    threaded = shiftseg.segment(volume, grouping=grouping, threads=5, **options)
    np.testing.assert_array_equal(threaded, labels)


@pytest.mark.parametrize("grouping", ["joint_components", "adaptive"])
def test_a_thin_volume_of_noise_peaks_under_120_bytes_a_voxel(grouping):
    noise = np.random.default_rng(0).integers(0, 256, (4, 200, 200, 3), np.uint8)
    options = {"axes": "zyxc", "grouping": grouping, "spatial_bandwidth": 3, "max_iter": 2}
    shiftseg.segment(noise[:, :9, :9], **options)
    tracemalloc.start()
    shiftseg.segment(noise, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * noise[..., 0].size
