"""What `segment` does with no options, on the inputs that have broken other tools."""

import numpy as np
import pytest
import skimage.data
from partitions import assert_well_formed, sizes
from PIL import Image

import shiftseg
from shiftseg import metrics
from shiftseg.evaluation.datasets import load_dataset


def test_threads_change_nothing(any_image):
    image, options = any_image
    one, three = (shiftseg.hierarchy(image, threads=n, **options).contours() for n in (1, 3))
    assert np.array_equal(one, three)


def test_pixels_without_data_influence_nothing(any_image):
    image, options = any_image
    valid = np.random.default_rng(0).random(image.shape[:2]) > 0.03
    valid[30:60, 40:90] = False
    expected = shiftseg.hierarchy(image, mask=valid, **options).contours()
    for fill, mask in ((1e30, valid), (-9999, valid), (np.nan, None)):
        spoiled = image.astype(np.float32)
        spoiled[~valid] = fill
        assert np.array_equal(
            shiftseg.hierarchy(spoiled, mask=mask, **options).contours(), expected
        )


def test_dtype_and_layout_change_nothing(any_image):
    image, options = any_image
    expected = shiftseg.segment(image, n_segments=30, **options)
    forms = [image.astype(">u2") * 257, image.astype(np.int32), (image / 255).astype(np.float32)]
    for form in (*forms, np.asfortranarray(image)):
        labels = shiftseg.segment(form, n_segments=30, **options)
        if image.shape[2:] == (5,):  # native values are scaled, which rounds
            assert metrics.rand_index(labels, expected) > 0.99
        else:
            assert np.array_equal(labels, expected)


@pytest.mark.parametrize("bands", [1, 2, 5])
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-8, 0), (1e7, 1e9), (1, -500), (10 / 255, 1e6 - 5)]
)
def test_scale_and_offset_change_nothing(photo, bands, scale, offset):
    image = np.dstack([photo, photo // 2])[..., :bands]
    moved = shiftseg.segment(image * float(scale) + offset)
    assert metrics.rand_index(moved, shiftseg.segment(image)) > 0.995


@pytest.mark.parametrize("options", [{}, {"filter": "bilateral"}])
def test_grey_is_cut_alike_in_one_channel_or_three(photo, options):
    grey = photo[..., 0] // 2 + 30
    one, three = (shiftseg.hierarchy(image, **options) for image in (grey, np.dstack([grey] * 3)))
    assert np.array_equal(one.contours(), three.contours())


def test_one_spot_of_colour_is_not_taken_for_grey():
    image = np.full((200, 200, 3), 120, np.uint8)
    image[70:100, 70:100, 2] = 250
    assert sizes(shiftseg.segment(image)).tolist() == [39100, 900]


def test_a_dark_or_faded_picture_keeps_its_segments(photo):
    usual = shiftseg.segment(photo)
    for image in (photo // 10, photo // 3, photo // 3 + 150):
        assert metrics.rand_index(shiftseg.segment(image), usual) > 0.75


@pytest.mark.parametrize("bands", [1, 3, 6])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (2, 2), (40, 40), (1, 250_000)])
def test_constant_and_empty_images(shape, bands):
    for value in (0, 77):
        image = np.full((*shape, bands), value, np.uint8)
        assert (shiftseg.segment(image, channel_axis=-1) == 1).all()
    tree = shiftseg.hierarchy(image, channel_axis=-1, mask=np.zeros(shape, bool))
    assert not any(found.any() for found in (tree.cut(), tree.cut(n_segments=3), tree.contours()))


@pytest.mark.parametrize("content", ["photo", "scene"])
@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize(("side", "turned"), [(20, False), (20, True), (64, False), (300, True)])
@pytest.mark.parametrize(
    "colours",
    [
        ([0, 0, 0], [255, 255, 255]),
        ([200, 40, 40], [40, 40, 200]),
        ([60, 140, 60], [150, 130, 60]),
        ([80], [160]),
        ([9, 50, 90, 20, 7], [90, 50, 9, 70, 80]),
    ],
)
def test_two_clear_regions_are_two_segments(colours, side, turned, noise, content):
    truth = np.broadcast_to(np.arange(side) >= side // 2, (side, side))
    truth = truth.T if turned else truth
    image = np.array(colours)[truth * 1] + np.random.default_rng(0).normal(
        0, noise, (side, side, len(colours[0]))
    )
    labels = shiftseg.segment(image.clip(0, 255).astype(np.uint8), content=content)
    assert np.array_equal(labels, 1 + truth)


@pytest.mark.parametrize("content", ["photo", "scene"])
def test_every_shape_of_a_drawing_is_a_segment(content):
    y, x = np.mgrid[:240, :320]
    discs = (y % 40 - 20) ** 2 + (x % 40 - 20) ** 2 < 11**2
    assert shiftseg.segment(discs * 200 + 20, content=content).max() == 49
    board = (y // 40 + x // 40) % 2
    assert (
        shiftseg.segment(
            np.dstack([board * 200, board * 90, 200 - board * 99]), content=content
        ).max()
        == 48
    )


@pytest.mark.parametrize("bands", [1, 3, 6])
def test_noise_obeys_min_size(bands):
    noise = np.random.default_rng(1).integers(0, 256, (90, 110, bands), np.uint8)
    labels = shiftseg.segment(noise, min_size=80, n_segments=50)
    assert_well_formed(labels)
    assert labels.max() == 50
    assert sizes(labels).min() >= 80


def test_far_outliers_spoil_nothing_else(photo):
    for image in (photo[..., 0], np.dstack([photo, photo])):
        spoiled = image.astype(float)
        spoiled[5, 5], spoiled[9, 80] = 1e300, -1e30
        assert metrics.rand_index(shiftseg.segment(spoiled), shiftseg.segment(image)) > 0.85


@pytest.mark.slow
def test_scores_on_photos_that_the_model_never_saw(data):
    rows = []
    for sample in load_dataset(data / "BSDS500", split="val"):
        labels = shiftseg.segment(np.asarray(Image.open(sample.image)))
        rows.append(metrics.region_scores(labels, metrics.Truths(sample.read_truths())))
    scores = metrics.pool(rows)
    assert scores["covering"] > 0.62
    assert scores["rand_index"] > 0.81


@pytest.mark.parametrize("side", [400, 1020])
def test_scattered_cells_are_segments(side):
    pitch = side // 10
    rows, columns = np.indices((side, side)) % pitch - pitch // 2
    cells = np.hypot(rows, columns) < side / 128
    labels = shiftseg.segment(np.random.default_rng(0).poisson(cells * 1500 + 100))
    assert labels.max() == 101
    assert ((labels > 1) == cells).mean() > 0.995


def test_a_cloud_leaves_the_rest_of_a_grey_scene_alone(data):
    band = shiftseg.read_image(data / "geo/Spain_7370579_S2Hand.tif").pixels[..., 3]
    cloudy = band.copy()
    cloudy[:60, :60] = 10_000
    clear, clouded = (shiftseg.segment(each, content="scene").max() for each in (band, cloudy))
    assert 0.75 < clouded / clear < 1.33


def test_three_satellite_bands_are_no_picture(data):
    bands = shiftseg.read_image(data / "geo/Spain_7370579_S2Hand.tif").pixels[..., [3, 2, 1]]
    expected = shiftseg.segment(bands, content="scene", color_space="native")
    for stored in (bands, bands / 1e4, bands * 3 + 7273):
        labels = shiftseg.segment(stored, content="scene")
        assert shiftseg.metrics.rand_index(labels, expected) > 0.995


@pytest.mark.parametrize("content", ["photo", "scene"])
@pytest.mark.parametrize(
    ("ground", "one", "other"),
    [(100, 3000, 12_000), (100, 10_000, 14_000), (5, 3000, 6000), (1e6, 5e5, 7e5)],
)
def test_things_far_from_a_quiet_ground_stay_apart(ground, one, other, content):
    truth = np.zeros((300, 400), int)
    truth[100:200, 100:200], truth[100:200, 200:300] = 1, 2
    image = np.random.default_rng(0).poisson(np.array([ground, one, other])[truth])
    np.testing.assert_array_equal(shiftseg.segment(image, content=content), truth + 1)


@pytest.mark.parametrize("bits", [10, 14])
def test_a_photo_of_other_depths_is_cut_about_as_finely(photo, bits):
    deeper = photo.astype(np.uint16) << bits - 8
    deeper += np.random.default_rng(0).integers(0, 1 << bits - 8, photo.shape, np.uint16)
    assert 0.7 < shiftseg.segment(deeper).max() / shiftseg.segment(photo).max() < 1.4


@pytest.mark.parametrize("content", ["photo", "scene"])
@pytest.mark.parametrize(("fill", "width"), [(-9999, 6), (65535, 40), (-9999, 700)])
def test_an_undeclared_fill_leaves_the_rest_its_contrast(fill, width, content):
    grey = skimage.data.camera().astype(np.float32)
    filled = np.pad(grey, [(0, 0), (0, width)], constant_values=fill)
    alone, beside = (shiftseg.segment(each, content=content)[:, :512] for each in (grey, filled))
    assert metrics.covering(beside, alone) > 0.65


def test_one_thing_on_a_plain_ground_is_not_shattered():
    cell = skimage.data.cell()
    assert all(2 <= shiftseg.segment(view).max() <= 5 for view in (cell, cell[::-1], cell[5:, 5:]))
