"""The grouping `superpixels`, and its lattice of seeds."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from partitions import assert_well_formed, sizes
from scipy import ndimage
from skimage.measure import label

import shiftseg
from shiftseg import metrics
from shiftseg.filters.modes import Modes
from shiftseg.image.intake import take_in
from shiftseg.lattice.windows import Tile
from shiftseg.pipeline.one_image import planned
from shiftseg.regions.pieces import pieces
from shiftseg.superpixels import superpixel_grouping as rule
from shiftseg.superpixels.seed_lattice import SeedLattice


def superpixels(image, count, **options):
    return shiftseg.segment(image, grouping="superpixels", n_segments=count, **options)


def variation(labels):
    return sizes(labels).std() / sizes(labels).mean()


def blobs(shape, sigma):
    """Smooth shapes, and a noisy image of them."""
    rng = np.random.default_rng(0)
    truth = ndimage.gaussian_filter(rng.normal(size=shape), sigma) > 0
    return truth, 80 + 90 * truth + rng.normal(0, 4, shape)


@pytest.mark.parametrize("count", [7, 150])
def test_superpixels_are_as_many_as_asked_and_even(any_image, count):
    image, options = any_image
    labels = superpixels(image, count, **options)
    assert_well_formed(labels)
    assert labels.max() == pytest.approx(count, rel=0.02)
    assert variation(labels) < 0.5


@pytest.mark.parametrize(
    "options", [{"content": "photo"}, {"content": "scene"}, {"filter": "bilateral"}]
)
def test_they_follow_edges_unless_very_compact(options):
    truth, image = blobs((140, 180), 12)
    usual, rigid = (superpixels(image, 120, compactness=c, **options) for c in (None, 1e6))
    assert metrics.achievable_segmentation_accuracy(usual, truth) > 0.985
    assert metrics.achievable_segmentation_accuracy(rigid, truth) < 0.97
    assert variation(rigid) < min(variation(usual), 0.2)
    assert np.array_equal(superpixels(image, 120, compactness=rule.COMPACTNESS, **options), usual)


def test_in_a_volume_they_follow_edges_and_spacing():
    truth, volume = blobs((16, 60, 60), (3, 9, 9))
    labels = superpixels(volume, 100, axes="zyx", spacing=(3, 1, 1))
    assert labels.max() == 100
    assert np.array_equal(labels, pieces(labels))
    assert metrics.achievable_segmentation_accuracy(labels, truth, axes="zyx") > 0.98
    depth, height, width = np.mean(
        [[side.stop - side.start for side in box] for box in ndimage.find_objects(labels)], axis=0
    )
    assert 2 < height / depth < 4
    assert 0.7 < height / width < 1.4


@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (200, 1), (3, 50), (13, 14), (2, 5, 40)])
@pytest.mark.parametrize("count", [1, 3, 10, 10**6])
def test_any_shape_takes_any_count(shape, count):
    labels = superpixels(np.zeros(shape), count, axes="zyx"[-len(shape) :])
    assert np.array_equal(labels, pieces(labels))
    assert labels.min() == 1
    assert labels.max() == min(count, labels.size)


def test_the_count_holds_in_a_mask_and_each_island_has_its_own(large_photo):
    valid = blobs(large_photo.shape[:2], 14)[0]
    valid[201] = valid[:, 300] = valid[:3, :3] = False
    valid[1, 1] = True
    labels = superpixels(large_photo, 500, mask=valid)
    assert_well_formed(labels, valid)
    assert 450 < labels.max() < 560
    assert not superpixels(large_photo[:40, :40], 9, mask=np.zeros((40, 40), bool)).any()


def test_min_size_holds(photo):
    assert sizes(superpixels(photo, 200, min_size=100)).min() >= 100


@pytest.mark.parametrize(("content", "least"), [("photo", 0.98), ("scene", 0.88)])
def test_a_window_with_its_halo_agrees_with_the_whole(large_photo, content, least):
    """The networks see farther than the halo, and round to bytes, so a few pixels change sides."""
    raster, given = take_in(large_photo[:320, :480], {"n_segments": 1000, "content": content})
    plan = replace(planned(raster, given, "superpixels").plan, bounds=Tile.whole(raster.shape).core)
    whole, reach = rule.superpixels(Modes(raster, plan)).labels, rule.halo(plan)
    window = np.s_[131 - reach : 250 + reach, 207 - reach : 400 + reach]
    part = rule.superpixels(Modes(raster.part(window), plan)).labels[reach:-reach, reach:-reach]
    assert metrics.covering(part, whole[131:250, 207:400]) > least


def test_tiles_in_memory_leave_no_trace(large_photo, monkeypatch):
    whole = superpixels(large_photo, 3000, content="scene")
    monkeypatch.setattr(rule, "TILE_SIZE", 100)
    tiled = superpixels(large_photo, 3000, content="scene")
    assert_well_formed(tiled)
    assert metrics.covering(tiled, whole) > 0.95
    assert tiled.max() == pytest.approx(3000, rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_the_lattice_has_the_count_in_cells_of_like_size(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(20, 70, 2 + seed % 2)
    bounds, count = tuple(slice(5, 5 + side) for side in shape), int(rng.integers(10, 40))
    lattice = SeedLattice.of(bounds, shape.prod() / count, (1.0,) * len(shape))
    cells = np.bincount(lattice.cells_at([5 + np.arange(side) for side in shape]).ravel())
    assert len(cells) == count
    assert cells.min() > 0.4 * cells.mean()


def test_the_count_holds_in_a_mask_that_is_far_from_the_frame(photo):
    mask = np.zeros(photo.shape[:2], bool)
    mask[len(mask) // 3 : -len(mask) // 3, 30:-30] = True
    assert superpixels(photo, 60, mask=mask, content="scene").max() == 60


@pytest.mark.parametrize("shape", [(200, 260), (24, 50, 60)])
def test_tiles_that_disagree_a_little_join_no_superpixels(shape):
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    zones = np.indices(shape)[-1] // 45 % 4
    options = {"axes": "zyx"[-len(shape) :], "content": "scene", "within": zones, "min_size": 30}
    whole = superpixels(image, 120, **options)
    lazy = superpixels(da.from_array(image), 120, tile_size=shape[-1] // 3, **options)
    tiled = np.asarray(lazy)
    assert tiled.max() == pytest.approx(whole.max(), rel=0.03)
    assert np.array_equal(label(tiled, connectivity=1), tiled)
    assert np.array_equal(tiled > 0, zones > 0)
    assert len(np.unique(4 * tiled + zones)) == tiled.max() + 1
    assert np.bincount(tiled.ravel())[1:].min() >= 30
