"""Tiles against the same call in memory."""

from unittest import mock

import dask.array as da
import numpy as np
import pytest
from skimage.measure import label

import shiftseg
from shiftseg.lattice.windows import Grid
from shiftseg.methods import FILTERS
from shiftseg.tiling import tiled_jobs

EXACT = ["mode_finding", "local_mode", "bilateral", "joined_bilateral"]


def uneven(shape, rng, most=4):
    """Tiles of any size, down to one pixel."""
    cuts = [rng.integers(0, side, most).tolist() for side in shape[:2]]
    return Grid(tuple(tuple(sorted({0, *at, n})) for at, n in zip(cuts, shape, strict=False)))


def tiled(function, image, tiling, **options):
    """`tiling` is the tiles' side, or the grid itself."""
    lazy = da.from_array(image, (61, 47, 2)[: image.ndim])
    if not isinstance(tiling, Grid):
        return function(lazy, tile_size=tiling, **options).compute(scheduler="sync")
    with mock.patch.object(tiled_jobs, "choose_grid", return_value=tiling):
        return function(lazy, **options).compute(scheduler="sync")


def blotches(shape, rng):
    return np.kron(rng.random((shape[0] // 7 + 1, shape[1] // 7 + 1)) > 0.2, np.ones((7, 7), bool))[
        : shape[0], : shape[1]
    ]


@pytest.mark.parametrize("name", EXACT)
def test_filtered_values_are_the_same_bits(photo, name):
    rng = np.random.default_rng(1)
    image = (photo[100:260, 150:380] / 255).astype(np.float32)
    options = {"filter": name, "mask": blotches(image.shape, rng), "spatial_bandwidth": 2.5}
    whole = shiftseg.smooth(image, **options)
    assert (whole != image).mean() > 0.5
    assert (
        tiled(shiftseg.smooth, image, uneven(image.shape, rng), **options).tobytes()
        == whole.tobytes()
    )


def test_a_point_that_travels_far_is_followed():
    # Data grow denser to the right, so points climb that way at nearly every step.
    rng = np.random.default_rng(2)
    mask = np.abs(np.arange(-40, 41))[:, None] <= np.arange(90) * 0.6
    image = (np.arange(90) * 1e-3 + rng.random(mask.shape) * 1e-4).astype(np.float32)
    options = {
        "mask": mask,
        "range_bandwidth": 10,
        "spatial_bandwidth": 12,
        "tol": 0,
        "max_iter": 4,
    }
    assert shiftseg.find_modes(image, **options).shift.max() > 12
    whole = shiftseg.smooth(image, **options)
    assert np.array_equal(
        tiled(shiftseg.smooth, image, Grid(((0, 81), (0, 2, 90))), **options), whole
    )


@pytest.mark.parametrize("grouping", ["components", "joint_components"])
@pytest.mark.parametrize("name", EXACT)
def test_labels_are_the_same(photo, name, grouping):
    rng = np.random.default_rng(len(name + grouping))
    image = photo[100:240, 150:350]
    options = {"filter": name, "grouping": grouping, "mask": blotches(image.shape, rng)}
    whole = shiftseg.segment(image, **options)
    assert whole.max() > 10
    assert np.array_equal(
        tiled(shiftseg.segment, image, uneven(image.shape, rng), **options), whole
    )


def test_estimates_are_those_of_the_whole_image(bands):
    bands = bands.copy()
    bands[:, :100] //= 8  # alone, this part would get other bandwidths
    options = {"filter": "bilateral", "grouping": "components"}
    assert np.array_equal(
        tiled(shiftseg.segment, bands, 64, **options), shiftseg.segment(bands, **options)
    )


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.slow
def test_min_size_on_noise_full_of_ties(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 40, 2)
    image = rng.integers(0, rng.choice([2, 4, 12, 200]), shape).astype(np.float32)
    options = {
        "filter": None,
        "grouping": "components",
        "range_bandwidth": 1,
        "threshold": rng.choice([0, 0.5, 1.5]),
        "connectivity": rng.integers(1, 3),
        "min_size": rng.choice([0, 2, 3, 7, 20, 80, 400, 10**30]),
        "mask": rng.random(shape) < rng.choice([0.55, 0.9, 1, 1]),
    }
    whole = shiftseg.segment(image, **options)
    assert np.array_equal(tiled(shiftseg.segment, image, uneven(shape, rng), **options), whole)


PLAIN = {"filter": None, "grouping": "components", "range_bandwidth": 1, "min_size": 1}


def test_a_segment_that_winds_through_every_tile():
    image = np.zeros((99, 100), np.uint8)
    image[:, 1::2] = 9
    image[-1, 1::4] = image[0, 3::4] = 0
    labels = tiled(shiftseg.segment, image, 16, **PLAIN, connectivity=1)
    assert (labels[image == 0] == 1).all()
    assert np.array_equal(labels, label(image, background=-1, connectivity=1))


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize(("connectivity", "count"), [(1, 4), (2, 2)])
def test_contact_across_the_corner_of_four_tiles(flip, connectivity, count):
    image = np.kron([[0, 9], [9, 0]], np.ones((16, 16)))[:, ::flip]

    assert tiled(shiftseg.segment, image, 16, **PLAIN, connectivity=connectivity).max() == count


@pytest.mark.parametrize("name", sorted(set(FILTERS) - set(EXACT)))
def test_other_filters_agree_closely(photo, name):
    image = photo[100:260, 150:380]
    whole = shiftseg.smooth(image, name).astype(int)
    assert (abs(tiled(shiftseg.smooth, image, 115, filter=name) - whole) <= 1).mean() > 0.999


def test_adaptive_agrees_closely_and_keeps_the_rules_of_labels(photo):
    options = {"filter": "bilateral", "grouping": "adaptive", "min_size": 40}
    labels = tiled(shiftseg.segment, photo, 300, **options)
    assert np.array_equal(labels, label(labels))
    assert np.bincount(labels.ravel())[1:].min() >= 40
    assert shiftseg.metrics.covering(labels, shiftseg.segment(photo, **options)) > 0.75
