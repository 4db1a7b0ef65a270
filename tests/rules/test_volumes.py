"""The default grouping in volumes, and what `axes` and `spacing` mean."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.measure import label

import shiftseg
from shiftseg import metrics
from shiftseg.hierarchies import building
from shiftseg.lattice.sheets import Sheet


def balls(shape=(40, 72, 90), spacing=(1, 1, 1), radius=8):
    """Noisy bright balls, 30 units apart, and their labels."""
    places = np.indices(shape) * np.reshape(spacing, (3, 1, 1, 1))
    inside = np.linalg.norm(places % 30 - 15, axis=0) < radius
    noise = np.random.default_rng(0).normal(40, 8, shape)
    image = ndimage.gaussian_filter(inside * 120.0, 0.8 / np.array(spacing)) + noise
    return image.clip(0, 255).astype(np.uint8), label(inside, connectivity=1)


@pytest.mark.parametrize(("depth", "thickness"), [(30, 1), (24, 2.5), (12, 5), (6, 10)])
@pytest.mark.parametrize("dark", [False, True])
def test_balls_are_counted_in_slices_of_any_thickness(depth, thickness, dark):
    image, truth = balls((depth, 60, 90), (thickness, 1, 1), radius=10)
    spacing = (thickness / 2, 0.5, 0.5)
    found = shiftseg.segment(
        255 - image if dark else image, axes="zyx", spacing=spacing, background=True
    )
    assert found.max() == truth.max()
    assert metrics.object_covering(found, truth) > 0.75


@pytest.mark.parametrize("thickness", [1, 2, 3, 5, 10, 30])
def test_a_large_ball_is_one_object(thickness):
    z, y, x = np.ogrid[: 100 // thickness + 1, :100, :100]
    ball = np.hypot(thickness * z - 45, np.hypot(y - 50, x - 50)) < 40
    image = np.random.default_rng(0).normal(20 + 100 * ball, 5)
    found = shiftseg.segment(image, axes="zyx", spacing=(thickness, 1, 1), background=True)
    assert found.max() == 1
    assert metrics.object_covering(found, ball) > 0.95


@pytest.mark.parametrize("thickness", [1, 3])
def test_neither_noise_nor_a_blur_in_depth_makes_objects(thickness):
    truth = balls((30, 60, 90), radius=9)[1]
    light = 1 + 8 * ndimage.gaussian_filter(1.0 * (truth > 0), (3.5, 1, 1))
    image, truth = np.random.default_rng(0).poisson(light[::thickness]), truth[::thickness]
    found = shiftseg.segment(image, axes="zyx", spacing=(thickness, 1, 1), background=True)
    assert found.max() == truth.max()
    assert metrics.object_covering(found, truth) > 0.77


@pytest.mark.parametrize("options", [{}, {"level": 0.05, "min_size": 60}, {"spacing": (9, 1, 1)}])
def test_labels_are_well_formed_on_any_number_of_threads(options):
    image = balls((20, 40, 50))[0]
    mask = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=image.shape), 4) > -0.02
    mask = label(mask, connectivity=1) == label(mask, connectivity=1)[10, 20, 25]
    labels = shiftseg.segment(image, axes="zyx", mask=mask, **options)
    assert np.array_equal(labels > 0, mask)
    assert np.array_equal(label(labels, connectivity=1), labels)
    assert np.bincount(labels.ravel())[1:].min() >= options.get("min_size", 20)
    assert np.array_equal(
        shiftseg.segment(image, axes="zyx", mask=mask, threads=1, **options), labels
    )


def test_the_order_of_axes_is_the_users():
    image = np.stack([balls((20, 40, 50))[0], balls((20, 40, 50), radius=5)[0]], axis=1)
    labels = shiftseg.segment(image, axes="zcyx", n_segments=3)
    assert labels.max() == 3
    turned = shiftseg.segment(image.transpose(3, 2, 1, 0), axes="xycz", n_segments=3)
    assert np.array_equal(turned, labels.T)
    smoothed = shiftseg.smooth(image, "bilateral", axes="zcyx")
    assert np.array_equal(shiftseg.smooth(image.T, "bilateral", axes="xycz"), smoothed.T)


def test_a_volume_of_one_slice_is_a_plane(photo):
    options = {"axes": "zyxc", "spacing": (3, 1, 1)}
    assert np.array_equal(shiftseg.segment(photo[None], **options), shiftseg.segment(photo)[None])
    assert np.array_equal(shiftseg.smooth(photo[None], **options), shiftseg.smooth(photo)[None])


def test_dates_and_bands_count_together():
    image = np.random.default_rng(0).normal(size=(2, 3, 40, 50))
    image[1, 2, :, 25:] += 20
    expected = shiftseg.segment(image.reshape(6, 40, 50), channel_axis=0)
    assert np.array_equal(shiftseg.segment(image, axes="ccyx"), expected)
    assert shiftseg.smooth(image, "bilateral", axes="ccyx").shape == image.shape


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "set axes"),
        ({"axes": "zyxc"}, "names 4 axes"),
        ({"axes": "zzx"}, "letters from"),
        ({"axes": "zyx", "spacing": (1, 1)}, "one for each of z, y, x"),
        ({"axes": "zyx", "spacing": (0, 1, 1)}, "above 0"),
        ({"axes": "zyx", "channel_axis": 0}, "contradicts"),
        ({"axes": "zyx", "content": "photo"}, "model for scenes"),
        ({"axes": "zyx", "grouping": "components", "connectivity": 2}, "across faces"),
        ({"axes": "zyx", "mask": np.ones((3, 3), bool)}, "mask must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        shiftseg.segment(np.zeros((20, 30, 40)), **options)


def test_blocks_give_the_components_of_the_whole():
    image = balls((26, 40, 50))[0]
    mask = np.random.default_rng(0).random(image.shape) > 0.05
    options = {"axes": "zyx", "mask": mask, "spacing": (2, 1, 1), "spatial_bandwidth": 2}
    options |= {"filter": "mode_finding", "max_iter": 3, "range_bandwidth": 12}
    lazy = da.from_array(image, (7, 23, 31))
    whole = shiftseg.segment(image, grouping="components", **options)
    assert whole.max() > 5
    in_blocks = shiftseg.segment(lazy, grouping="components", tile_size=16, **options).compute()
    assert np.array_equal(in_blocks, whole)
    smoothed = shiftseg.smooth(lazy, tile_size=16, **options).compute()
    assert np.array_equal(smoothed, shiftseg.smooth(image, **options))


def test_blocks_are_merged_without_seams(monkeypatch):
    image, truth = balls((60, 60, 60))
    options = {"axes": "zyx", "background": True}
    monkeypatch.setattr(building, "BLOCK_SIZE", 48)
    assert building.tile_side(image.shape) < 60
    lazy = shiftseg.segment(da.from_array(image, 25), **options).compute()
    assert np.array_equal(lazy, shiftseg.segment(image, **options))
    assert lazy.max() == truth.max()
    assert metrics.object_covering(lazy, truth) > 0.8


@pytest.mark.parametrize("shape", [(1, 5, 7), (23, 100, 150), (3, 700, 800)])
def test_sheets_hold_every_slice_apart(shape):
    stack = np.arange(1, shape[0] + 1, dtype=np.uint8)[:, None, None] * np.ones(shape, np.uint8)
    again = np.zeros_like(stack)
    for sheet in Sheet.for_stack(shape):
        plane = sheet.laid_out(stack)
        assert label(plane > 0).max() == len(sheet.slices)
        sheet.put_back(plane, again)
    assert np.array_equal(again, stack)


@pytest.mark.parametrize(
    ("name", "least"), [("neurons3d", 0.78), ("nuclei3d", 0.72), ("packed3d", 0.6)]
)
def test_labelled_volumes(data, name, least):
    image, truth = (
        tifffile.imread(data / "labelled" / name / kind / "volume.tif")
        for kind in ("images", "labels")
    )
    labels = shiftseg.segment(image, axes="zyx")
    assert metrics.object_covering(labels, truth, ignore_label=65535) > least
