"""`partial`, for pixels that lack some bands, and weights for bands."""

import dask.array as da
import numpy as np
import pytest

import shiftseg
from shiftseg import metrics
from shiftseg.image.gaps import BandModel


@pytest.fixture(scope="module")
def clouded():
    """Six fields over 20 dates, their labels, and clouds that leave no pixel clear on all."""
    rng, (y, x) = np.random.default_rng(0), np.indices((90, 120))
    fields = y // 45 * 3 + x // 40
    image = rng.normal(500, 100, (6, 20))[fields] + rng.normal(0, 10, (90, 120, 20))
    centres = rng.uniform(0, 100, (2, 20))
    clouds = np.hypot(y[..., None] - centres[0], x[..., None] - centres[1]) < 35
    clouds[..., 3] = True
    return image, fields + 1, clouds


def test_clouds_draw_no_boundaries_however_they_are_marked(clouded):
    image, fields, clouds = clouded
    options = {"partial": True, "channel_axis": 2}
    labels = shiftseg.segment(np.where(clouds, np.nan, image), **options)
    assert labels.max() == 6
    assert metrics.covering(labels, fields) > 0.98
    spoiled = np.where(clouds, 9999, image)
    assert np.array_equal(shiftseg.segment(np.ma.masked_array(spoiled, clouds), **options), labels)
    assert np.array_equal(shiftseg.segment(spoiled, mask=~clouds, **options), labels)
    lazy = shiftseg.segment(da.from_array(spoiled, 50), mask=~clouds, tile_size=64, **options)
    assert metrics.covering(lazy.compute(), labels) > 0.99
    assert not shiftseg.segment(spoiled, mask=~clouds, channel_axis=2).any()


@pytest.mark.parametrize("dtype", ["f4", "u2"])
def test_smoothing_leaves_the_gaps(clouded, dtype):
    image, _, clouds = clouded
    image = np.where(clouds, 9999, image).astype(dtype)
    options = {"partial": True, "mask": ~clouds, "channel_axis": 2}
    smoothed = shiftseg.smooth(image, "bilateral", **options)
    assert np.array_equal(smoothed == 9999, clouds)
    assert smoothed[:40, :35, 0][~clouds[:40, :35, 0]].std() < 7
    lazy = shiftseg.smooth(da.from_array(image, 50), "bilateral", tile_size=64, **options)
    np.testing.assert_allclose(lazy.compute(), smoothed, atol=1)


def test_a_gap_gets_the_conditional_mean():
    rng = np.random.default_rng(0)
    model = BandModel(rng.normal(size=6), rng.uniform(1, 3, 6), rng.normal(size=(6, 2)), 0.3)
    values, lacking = rng.normal(size=(9, 6)), rng.random((9, 6)) < 0.4
    covariance = np.outer(model.spread, model.spread) * (
        model.factors @ model.factors.T + 0.3 * np.eye(6)
    )
    for found, row, gap in zip(model._completed(values, lacking), values, lacking, strict=True):
        weights = np.linalg.solve(covariance[~gap][:, ~gap], (row - model.mean)[~gap])
        np.testing.assert_allclose(found, model.mean + covariance[:, ~gap] @ weights)


def test_real_clouds(data):
    with np.load(data / "geo/ndvi_series.npz") as series:
        ndvi, cloud = series["ndvi"], series["cloud"].astype(bool)
    labels = shiftseg.segment(ndvi, axes="cyx", mask=~cloud, partial=True)
    clear = shiftseg.segment(ndvi[~cloud.any(axis=(1, 2))], axes="cyx")
    edges = np.any([shiftseg.outlines(date) for date in cloud], axis=0)
    assert labels.all()
    on_edges = [edges[shiftseg.outlines(each)].mean() for each in (labels, clear)]
    assert on_edges[0] < 1.3 * on_edges[1]


@pytest.mark.parametrize("options", [{}, {"grouping": "components"}])
def test_a_band_of_little_weight_is_ignored(options):
    image = np.random.default_rng(0).normal(0, 1, (90, 90, 2))
    image[:, 45:, 0] += 20
    image[45:, :, 1] += 20
    assert shiftseg.segment(image, min_size=200, **options).max() == 4
    assert shiftseg.segment(image, band_weights=(1, 0.001), min_size=200, **options).max() == 2
