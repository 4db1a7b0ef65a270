"""The rules that hold for every method, on seeded random inputs and on awkward ones."""

import numpy as np
import pytest
from filter_cases import PHOTO
from skimage.measure import label

import shiftseg
from shiftseg.methods import FILTERS, GROUPINGS

SMALL = PHOTO[60:156, 140:268]
GREY = SMALL[..., 1]
every_grouping = pytest.mark.parametrize("grouping", GROUPINGS)
# Superpixels are cut to size whatever the image shows.
unseeded = pytest.mark.parametrize(
    "grouping", [n for n, row in GROUPINGS.items() if not row.seeded]
)


def assert_well_formed(labels, valid, connectivity, min_size):
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels > 0, valid)
    # Relabelling connected runs in raster order changes nothing only if all three rules hold.
    np.testing.assert_array_equal(label(labels, connectivity=connectivity), labels)
    islands = label(valid, connectivity=connectivity)
    sizes, island_sizes = np.bincount(labels.ravel())[labels], np.bincount(islands.ravel())[islands]
    assert (sizes >= np.minimum(min_size, island_sizes))[valid].all()


@every_grouping
@pytest.mark.parametrize("seed", range(20))
def test_labels_are_well_formed(grouping, seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(1, 60, 2)
    bands = (1, 3, 7)[seed % 10 % 3]  # Each filter compiles anew for each number of bands.
    image = np.dstack([SMALL, SMALL[::-1], GREY])[:height, :width, :bands]
    image = np.clip(image + random.normal(0, random.choice([0, 30]), image.shape), 0, 255)
    valid = random.random((height, width)) >= random.choice([0, 0.05, 0.5])
    options = {"filter": [None, *FILTERS][seed % 10], "min_size": int(random.choice([1, 20, 80]))}
    if "connectivity" in GROUPINGS[grouping].options:
        options["connectivity"] = int(random.integers(1, 3))
    labels = shiftseg.segment(image, grouping=grouping, mask=valid, channel_axis=2, **options)
    assert_well_formed(labels, valid, options.get("connectivity", 1), options["min_size"])


@every_grouping
def test_noise_leaves_no_small_segment(grouping):
    noise = np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)
    labels = shiftseg.segment(noise, grouping=grouping, min_size=80)
    assert np.bincount(labels.ravel())[1:].min() >= 80


@every_grouping
def test_any_number_of_threads(grouping):
    expected = shiftseg.segment(PHOTO, grouping=grouping, threads=1)
    for threads in (3, 16):
        labels = shiftseg.segment(PHOTO, grouping=grouping, threads=threads)
        np.testing.assert_array_equal(labels, expected)


def read_only(image):
    image = image.copy()
    image.flags.writeable = False
    return image


SAME_PICTURE = {
    "uint16": lambda image: image.astype(np.uint16) * 257,
    "uint16 of 8 bits": lambda image: image.astype(np.uint16),
    "big-endian": lambda image: (image.astype(np.uint16) * 257).astype(">u2"),
    "int32": lambda image: image.astype(np.int32),
    "uint64": lambda image: image.astype(np.uint64),
    "float16": lambda image: image.astype(np.float16),
    "float32 to 1": lambda image: image.astype(np.float32) / 255,
    "float64 to 1": lambda image: image / 255,
    "float64 to 255": lambda image: image.astype(float),
    "long double": lambda image: image.astype(np.longdouble),
    "Fortran order": np.asfortranarray,
    "reversed strides": lambda image: image[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "list": lambda image: image.tolist(),
}


@every_grouping
@pytest.mark.parametrize("image", [SMALL, GREY, SMALL // 12], ids=["colour", "grey", "dark"])
def test_any_dtype_and_layout(grouping, image):
    expected = shiftseg.segment(image, grouping=grouping)
    assert expected.max() > 1
    for form, convert in SAME_PICTURE.items():
        before = np.array(given := convert(image))
        np.testing.assert_array_equal(shiftseg.segment(given, grouping=grouping), expected, form)
        np.testing.assert_array_equal(given, before, form)


@pytest.mark.parametrize("form", SAME_PICTURE)
@pytest.mark.parametrize("image", [SMALL, GREY], ids=["colour", "grey"])
def test_smooth_keeps_shape_dtype_and_scale(form, image):
    given = np.asarray(SAME_PICTURE[form](image))
    result = shiftseg.smooth(given)
    assert (result.shape, result.dtype) == (given.shape, given.dtype)
    levels = result.astype(float) * (float(image.max()) / float(given.max()))
    np.testing.assert_allclose(levels, shiftseg.smooth(image), atol=0.65)


@every_grouping
@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e7, 0), (1, -500), (5 / 128, 1e6 - 5)])
@pytest.mark.parametrize("bands", [1, 7])
def test_scale_and_offset_change_no_segment(grouping, scale, offset, bands):
    image = np.dstack([SMALL, SMALL[::-1], GREY[:, ::-1]])[..., :bands]
    labels = shiftseg.segment(image * float(scale) + offset, grouping=grouping)
    assert shiftseg.metrics.rand_index(labels, shiftseg.segment(image, grouping=grouping)) > 0.995


@every_grouping
def test_a_wide_band_does_not_drown_a_narrow_one(grouping):
    image = np.random.default_rng(0).normal(0, 1, (60, 60, 2))
    image[:, 30:, 0] += 30
    image[30:, :, 1] += 30
    labels = shiftseg.segment(image * (1e4, 1e-3), grouping=grouping)
    assert len({labels[y, x] for y in (10, 50) for x in (10, 50)}) == 4


@every_grouping
@pytest.mark.parametrize(
    "image", [SMALL, GREY, np.dstack([SMALL, SMALL, GREY])], ids=["3", "1", "7"]
)
def test_every_way_to_say_no_data(grouping, image):
    valid = np.ones(GREY.shape, bool)
    valid[20:50, 30:70] = valid[::7, ::9] = False
    expected = shiftseg.segment(image, grouping=grouping, mask=valid)
    filled = image.astype(np.float32)
    for value in (1e30, -9999):
        filled[~valid] = value
        np.testing.assert_array_equal(
            shiftseg.segment(filled, grouping=grouping, mask=valid), expected
        )
        np.testing.assert_array_equal(
            shiftseg.smooth(filled, mask=valid)[~valid], np.float32(value)
        )
    masked = np.ma.masked_equal(filled, -9999)
    np.testing.assert_array_equal(shiftseg.segment(masked, grouping=grouping), expected)
    np.testing.assert_array_equal(shiftseg.smooth(masked).mask, masked.mask)
    for value in (np.nan, -np.inf):
        np.atleast_3d(filled)[~valid, -1] = value
        np.testing.assert_array_equal(shiftseg.segment(filled, grouping=grouping), expected)
        np.testing.assert_array_equal(shiftseg.smooth(filled)[~valid], filled[~valid])


def test_an_undeclared_outlier_harms_no_other_pixel():
    image = GREY.astype(np.float32)
    image[40, 40] = -3e38
    result = shiftseg.smooth(image, range_bandwidth=9)
    expected = shiftseg.smooth(image, range_bandwidth=9, mask=image > -1)
    np.testing.assert_allclose(result, expected, atol=0.5)


@unseeded
@pytest.mark.parametrize("shape", [(30, 31), (30, 31, 3)])
def test_a_mask_cuts_a_flat_area_in_two(grouping, shape):
    valid = np.ones((30, 31), bool)
    valid[:, 15] = False
    labels = shiftseg.segment(np.full(shape, 90, np.uint8), grouping=grouping, mask=valid)
    np.testing.assert_array_equal(labels, np.tile([1] * 15 + [0] + [2] * 15, (30, 1)))


@unseeded
@pytest.mark.parametrize("size", [(1, 1), (1, 50), (50, 1), (2, 2), (30, 30)])
@pytest.mark.parametrize("bands", [(), (3,), (4,)])
@pytest.mark.parametrize("value", [np.uint8(0), np.uint8(77), 1e9, np.True_])
def test_constant_images(grouping, size, bands, value):
    image = np.full((*size, *bands), value)
    assert (shiftseg.segment(image, grouping=grouping) == 1).all()
    assert (shiftseg.segment(image, grouping=grouping, mask=np.zeros(size, bool)) == 0).all()
    np.testing.assert_array_equal(shiftseg.smooth(image), image)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", [(9, 9), (9, 9, 3)])
def test_an_image_without_data(name, shape):
    image = np.full(shape, np.nan)
    assert np.isnan(shiftseg.smooth(image, name)).all()
    assert not shiftseg.segment(image, filter=name).any()


@pytest.mark.parametrize("size", [40, 1000])
def test_mostly_equal_pixels_give_a_usable_bandwidth(size):
    image = np.zeros((size, size))
    image[11:19, 11:19] = 50
    assert 0 < shiftseg.find_modes(image).settings["range_bandwidth"] < 15
    assert shiftseg.segment(image, grouping="components").max() == 2


@pytest.mark.parametrize("colors", [(40, 200), ((200, 30, 30), (30, 30, 200))])
def test_two_clear_regions_by_default(colors):
    image = np.repeat(np.array([colors], np.uint8), 10, axis=1).repeat(20, axis=0)
    np.testing.assert_array_equal(shiftseg.segment(image), np.tile([1] * 10 + [2] * 10, (20, 1)))


@every_grouping
def test_transparent_pixels_are_no_data(grouping):
    alpha = np.full(GREY.shape, 255, np.uint8)
    alpha[:30, :50], alpha[30] = 0, 128
    image = np.dstack([SMALL, alpha])
    expected = shiftseg.segment(SMALL, grouping=grouping, mask=alpha > 0)
    np.testing.assert_array_equal(shiftseg.segment(image, grouping=grouping), expected)
    np.testing.assert_array_equal(shiftseg.segment(image / 255, grouping=grouping), expected)
    np.testing.assert_array_equal(shiftseg.smooth(image)[..., 3], alpha)


@pytest.mark.filterwarnings("error")
def test_half_floats_may_have_alpha():
    image = np.ones((8, 8, 4), np.float16)
    image[:2, :, 3] = 0
    assert np.array_equal(shiftseg.find_modes(image, None).mask, image[..., 3])


def test_a_fourth_band_is_no_alpha():
    modes = shiftseg.find_modes(np.dstack([SMALL, np.where(GREY < 30, 0, GREY)]))
    assert modes.values.shape[2] == 4
    assert modes.mask.all()


def test_bands_first():
    first = SMALL.transpose(2, 0, 1)
    np.testing.assert_array_equal(shiftseg.segment(first, channel_axis=0), shiftseg.segment(SMALL))
    expected = shiftseg.smooth(SMALL).transpose(2, 0, 1)
    np.testing.assert_array_equal(shiftseg.smooth(first, channel_axis=0), expected)


def test_a_floats_overshoot_is_still_a_picture():
    image = SMALL / 255
    image[5, 5], image[9, 9] = 1.08, -0.04
    assert shiftseg.find_modes(image).settings["value_range"] == (0, 1)
    assert shiftseg.find_modes(SMALL - 200.0).settings["color_space"] == "native"


@pytest.mark.parametrize("image", [SMALL, SMALL // 12, GREY, np.dstack([SMALL, GREY])])
@pytest.mark.parametrize("name", ["mode_finding", "max_likelihood"])
def test_estimates_can_be_passed_back(image, name):
    modes = shiftseg.find_modes(image, name)
    np.testing.assert_array_equal(shiftseg.find_modes(image, **modes.settings).values, modes.values)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        *[
            ({name: value}, name)
            for name in ("spatial_bandwidth", "range_bandwidth")
            for value in (0, -1, np.nan, np.inf, "5")
        ],
        ({"spatial_bandwidth": 101}, "at most 100"),
        ({"n_segments": 0}, "n_segments"),
        ({"min_size": 2.5}, "min_size"),
        ({"threads": 0}, "threads"),
        ({"value_range": (5, 5)}, "value_range"),
        ({"mask": np.ones((3, 3), bool)}, "mask"),
        ({"filter": "median"}, "mode_finding"),
        ({"grouping": "watershed"}, "adaptive"),
        ({"bandwidth": 3}, "range_bandwidth"),
        ({"grouping": "adaptive", "range_bandwidth": (1, 2, 3)}, "native"),
        ({"grouping": "components", "k": 5}, "k would be ignored"),
        ({"grouping": "adaptive", "n_segments": 5}, "n_segments would be ignored"),
        ({"filter": "bilateral", "max_iter": 5}, "max_iter would be ignored"),
        ({"filter": "max_likelihood", "kernel": "gaussian"}, "kernel would be ignored"),
        ({"filter": "mode_finding", "update": "in_place"}, "update would be ignored"),
        ({"filter": None, "grouping": "adaptive", "range_bandwidth": 5}, "would be ignored"),
        ({"filter": None, "grouping": "adaptive", "device": "cuda"}, "device"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(ValueError, match=named):
        shiftseg.segment(SMALL, **options)


@pytest.mark.parametrize(
    ("image", "named"),
    [
        (np.zeros((3, 40, 50)), "channel_axis"),
        (np.zeros((30, 40, 50)), "set axes"),
        (np.zeros((8, 8, 8)), "channel_axis"),
        (np.zeros((5, 40, 50, 3)), "volume"),
        (np.zeros(5), "shape"),
        (np.zeros((0, 5)), "empty"),
        (np.zeros((5, 5), complex), "real numbers"),
        ("photo.jpg", "read_image"),
        (np.broadcast_to(np.uint8(0), (50_000, 50_000)), "tiles"),
    ],
)
def test_bad_images_are_named(image, named):
    with pytest.raises(ValueError, match=named):
        shiftseg.segment(image)


def test_every_public_name_loads():
    assert all(getattr(shiftseg, name).__doc__ for name in shiftseg.__all__)


def lit(image, value, side):
    image = image.copy()
    image[:side, :side] = value
    return image


BADLY_EXPOSED = {
    "dark": PHOTO[::4, ::4] // 16,
    "dark with a lamp": lit(PHOTO[::4, ::4] // 16, 255, 12),
    "hot pixel": lit(PHOTO[::4, ::4].astype(np.uint16), 65535, 1),
    "hot float": lit(PHOTO[::4, ::4] / 255, 1000, 1),
    "12 bits, one saturated": lit(PHOTO[::4, ::4].astype(np.uint16) * 16, 65535, 1),
    "just over 12 bits": PHOTO[::4, ::4].astype(np.uint16) * 17,
    "offset": PHOTO[::4, ::4].astype(np.uint16) + 20_000,
    "small offset": PHOTO[::4, ::4].astype(np.uint16) * 4 + 10_000,
}


@unseeded
@pytest.mark.parametrize("kind", BADLY_EXPOSED)
def test_a_badly_exposed_picture_keeps_the_cup_apart_from_the_table(grouping, kind):
    labels = shiftseg.segment(BADLY_EXPOSED[kind], grouping=grouping)
    coffee, cup, saucer, table = labels[38, 72], labels[14, 72], labels[62, 28], labels[30, 135]
    assert len({coffee, cup, saucer, table}) == 4
    assert labels.max() < 200


@pytest.mark.parametrize("noise", [0.2, 2])
def test_a_black_background_is_not_stretched_into_segments(noise):
    image = abs(np.random.default_rng(0).normal(0, noise, (120, 120, 3))).round().astype(np.uint8)
    image[50:62, 50:62] += np.uint8(200)
    assert shiftseg.segment(image).max() == 2


def test_a_sparse_band_with_a_saturated_spot_is_no_alpha():
    image = np.dstack([PHOTO[:100, :100], np.zeros((100, 100), np.uint8)])
    image[20:40, 20:40, 3] = 120
    image[30, 30, 3] = 255
    assert shiftseg.segment(image).all()


def test_a_common_far_fill_costs_the_other_values_no_precision():
    band = PHOTO[:60, :60, 0].astype(np.float32)
    filled = np.pad(band, [(0, 0), (0, 200)], constant_values=-3.4e38)
    alone, beside = (shiftseg.smooth(each, range_bandwidth=15)[:, :60] for each in (band, filled))
    assert np.isclose(beside, alone, atol=0.01).mean() > 0.99


def test_k_leaves_the_exposure_alone():
    dark = BADLY_EXPOSED["dark"]
    expected = shiftseg.group(shiftseg.find_modes(dark), "adaptive", k=300)
    np.testing.assert_array_equal(shiftseg.segment(dark, grouping="adaptive", k=300), expected)


def test_modes_outlive_the_callers_array():
    frame = SMALL.copy()
    modes = shiftseg.find_modes(frame)
    expected = shiftseg.group(modes)
    frame[:] = 0
    np.testing.assert_array_equal(shiftseg.group(modes), expected)


def test_unfiltered_modes_take_the_groupings_units():
    options = {"range_bandwidth": 12, "spatial_bandwidth": 2}
    expected = shiftseg.segment(SMALL, filter=None, grouping="joint_components", **options)
    modes = shiftseg.find_modes(SMALL, None, **options)
    np.testing.assert_array_equal(shiftseg.group(modes, "joint_components"), expected)


@pytest.mark.parametrize("job", [shiftseg.smooth, shiftseg.find_modes])
@pytest.mark.parametrize("name", ["bilateral", None])
@pytest.mark.parametrize("options", [{"grouping": "adaptive"}, {"min_size": 5}])
def test_filters_refuse_the_groupings_options(job, name, options):
    with pytest.raises(ValueError, match="would be ignored"):
        job(SMALL, name, **options)


def test_a_masks_own_gaps_are_no_data():
    valid = GREY > 100
    for mask in (np.where(valid, 1.0, np.nan), np.ma.masked_array(valid | True, ~valid)):
        np.testing.assert_array_equal(shiftseg.segment(SMALL, mask=mask) > 0, valid)
