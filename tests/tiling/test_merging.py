"""The default grouping in tiles."""

import dask.array as da
import numpy as np
import pytest
from skimage.measure import label

import shiftseg
from shiftseg.metrics import covering
from shiftseg.tiling import blocks, tiled_merging


def tiled(image, tile_size=96, scheduler="sync", **options):
    labels = shiftseg.segment(da.from_array(image), tile_size=tile_size, **options)
    return labels.compute(scheduler=scheduler, num_workers=3)


@pytest.fixture(params=["one graph", "blocks"])
def size(request, monkeypatch):
    """With "blocks", small images take the path of large ones."""
    if request.param == "blocks":
        monkeypatch.setattr(tiled_merging, "_ONE_GRAPH_PIXELS", 0)
        monkeypatch.setattr(blocks, "_BLOCK", {2: 192})
        monkeypatch.setattr(blocks, "_CONTEXT", {2: 96})


@pytest.fixture(scope="module")
def scene(photo):
    return np.dstack([photo, photo[::-1, :, 0]]).astype(np.uint16) * 11 + 200


def assert_keeps_the_rules(labels, min_size=20):
    assert np.array_equal(labels, label(labels, connectivity=1))
    assert np.bincount(labels.ravel())[1:].min() >= min_size


def test_a_photo_without_data_has_no_segments(photo):
    mask = np.zeros((40, 40), bool)
    assert not tiled(photo[:40, :40], 16, mask=mask, content="photo").any()


def test_a_scene_is_cut_much_as_in_memory(scene, size):
    mask = np.ones(scene.shape[:2], bool)
    mask[90:200, 180:300] = False
    labels = tiled(scene, mask=mask, min_size=60)
    assert np.array_equal(labels != 0, mask)
    assert_keeps_the_rules(labels, 60)
    assert covering(labels, shiftseg.segment(scene, mask=mask, min_size=60)) > 0.75


def test_the_same_for_any_number_of_workers_and_any_chunks(photo, size):
    image = photo[:300, 100:500]
    labels = tiled(image, level=0.2)
    assert labels.max() > 5
    assert_keeps_the_rules(labels)
    chunked = shiftseg.segment(da.from_array(image, (41, 400, 1)), tile_size=96, level=0.2)
    assert np.array_equal(chunked.compute(scheduler="threads", num_workers=3), labels)


@pytest.mark.parametrize("count", [1, 7, 300])
def test_n_segments_is_met(scene, size, count):
    labels = tiled(scene, 160, n_segments=count)
    assert labels.max() == count
    assert_keeps_the_rules(labels)


def test_the_coarsest_level_joins_all_blocks(scene, size):
    assert (tiled(scene, level=1) == 1).all()


@pytest.mark.parametrize("rows", [400, 200])
def test_a_photo_is_cut_as_in_memory(photo, rows):
    """The larger is reduced to a thumbnail, the smaller is its own."""
    image = photo[:rows]
    whole = shiftseg.segment(image, n_segments=12)
    assert (tiled(image, 150, content="photo", n_segments=12) == whole).mean() > 0.999


def test_grey_in_three_channels_is_judged_over_all_tiles(photo):
    grey = photo[100:250, 150:350, 1]
    assert np.array_equal(tiled(np.dstack([grey] * 3), level=0.2), tiled(grey, level=0.2))


def test_one_tile_is_the_image_in_memory(photo):
    image = photo[:200, :300]
    assert np.array_equal(tiled(image, None), shiftseg.segment(image))


# Blocks have the seams of their tiles too, so one scene will do for a single graph.
@pytest.mark.parametrize(
    ("size", "name"),
    [
        ("blocks", "RGB.byte"),
        ("blocks", "m_4709963_se_14_1_20200831"),
        ("one graph", "Spain_7370579_S2Hand"),
    ],
    indirect=["size"],
)
@pytest.mark.slow
def test_no_seam_shows_on_a_real_scene(data, size, name):
    image = shiftseg.read_image(data / "geo" / f"{name}.tif")
    side = 50  # many seams, and in step with no block of a codec
    labels = tiled(image.pixels, side, **image.options)
    lines = [(np.diff(labels, axis=axis) != 0).mean(axis=1 - axis) for axis in (0, 1)]
    seams = np.concatenate([each[side - 1 :: side] for each in lines])
    others = np.concatenate([np.delete(each, np.s_[side - 1 :: side]) for each in lines])
    assert seams.mean() <= 1.2 * others.mean()


@pytest.mark.parametrize("seed", range(12))
def test_odd_shapes_and_masks_keep_the_rules(photo, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(tiled_merging, "_ONE_GRAPH_PIXELS", 0)
    monkeypatch.setattr(blocks, "_BLOCK", {2: 16})
    monkeypatch.setattr(blocks, "_CONTEXT", {2: 8})
    height, width = rng.choice([1, 2, 17, 33, 50]), rng.choice([17, 49, 70])
    image = photo[150 : 150 + height, 200 : 200 + width, : rng.integers(1, 4)]
    mask = rng.random((height, width)) < rng.choice([0, 0.7, 1, 1])
    labels = tiled(image, 16, mask=mask, level=rng.choice([0, 0.1, 0.5]), min_size=30)
    assert np.array_equal(labels != 0, mask)
    assert np.array_equal(labels, label(labels, connectivity=1))
    islands = label(mask, connectivity=1)
    least = np.minimum(np.bincount(islands.ravel())[islands], 30)
    assert (np.bincount(labels.ravel())[labels] >= least).all()
