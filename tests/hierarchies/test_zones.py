"""`within`: no segment crosses the edge of a zone."""

import dask.array as da
import numpy as np
import pytest
from skimage.measure import label

import shiftseg

METHODS = [
    {"content": "photo"},
    {"content": "scene"},
    {"n_segments": 40},
    {"filter": "none", "grouping": "components"},
    {"filter": "none", "grouping": "adaptive"},
    {"grouping": "superpixels", "n_segments": 60},
]


def slanted_zones(shape):
    *_, y, x = np.indices(shape)
    zones = (y + x // 3) // 90 + 7 * (x // 130)
    zones[..., 20:23, 50:53] = 99
    return zones


def assert_inside(labels, zones, min_size):
    assert np.array_equal(labels > 0, zones != 0)
    pairs = np.unique(labels.astype(np.int64) * 1000 + zones)
    assert len(pairs) == len(np.unique(labels))
    pieces = label(zones, connectivity=1)
    room = np.bincount(pieces.ravel())[pieces]
    assert (np.bincount(labels.ravel())[labels] >= np.minimum(room, min_size))[zones != 0].all()


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("options", METHODS)
def test_segments_stay_in_their_zones(photo, options, tiled):
    zones = slanted_zones(photo.shape[:2])
    image, tiles = (da.from_array(photo, 77), {"tile_size": 128}) if tiled else (photo, {})
    labels = np.asarray(shiftseg.segment(image, within=zones, min_size=30, **options, **tiles))
    assert_inside(labels, zones, 30)
    assert labels.max() > len(np.unique(zones))


def test_components_do_not_leak_through_another_zone():
    image = np.vstack([np.tile([0] * 20 + [39] * 20, (16, 1)), np.tile(np.arange(40), (16, 1))])
    zones = np.indices(image.shape)[0] // 16 + 1
    options = {"filter": None, "grouping": "components", "range_bandwidth": 4, "within": zones}
    labels = shiftseg.segment(image, **options)
    assert labels.max() == 3
    tiled = shiftseg.segment(da.from_array(image), tile_size=16, **options)
    assert np.array_equal(tiled.compute(), labels)


def test_a_large_photo_and_its_coarsest_cut(large_photo):
    zones = slanted_zones(large_photo.shape[:2])
    tree = shiftseg.hierarchy(large_photo, within=zones)
    assert_inside(tree.cut(), zones, 20)
    assert np.array_equal(tree.cut(level=1), label(zones, connectivity=1))


def test_a_volume_in_zones_of_any_numbers():
    volume = np.random.default_rng(0).normal(size=(9, 100, 140))
    zones = slanted_zones(volume.shape)
    assert_inside(shiftseg.segment(volume, axes="zyx", within=zones[0] * -(2**40)), zones, 20)


@pytest.mark.parametrize("zones", [np.ones((3, 3), int), np.full((20, 20), 0.5)])
def test_bad_zones_are_named(zones):
    with pytest.raises(ValueError, match="within must be whole numbers"):
        shiftseg.segment(np.zeros((20, 20)), within=zones)


@pytest.mark.parametrize("grouping", ["merge", "superpixels"])
def test_only_which_zones_are_equal_matters(grouping):
    image = np.random.default_rng(0).integers(0, 255, (40, 60), np.uint8)
    zones = 1 + np.indices(image.shape)[1] // 25

    def segment(within):
        return shiftseg.segment(image, within=within, grouping=grouping, n_segments=12)

    for same in zones + 2**40, -zones, zones.astype(np.float16):
        assert np.array_equal(segment(same), segment(zones))
    assert np.array_equal(segment(np.where(zones == 1, np.nan, zones)), segment(zones - 1))
    with pytest.raises(ValueError, match=r"within must be whole numbers, and holds 0\.5"):
        segment(zones / 2)
