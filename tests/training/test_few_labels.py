"""Fitting to arrays, to polygons and to a few outlined objects, and the score that it reports."""

import geopandas
import numpy as np
import pytest
import shapely
import tifffile
import xarray
from scipy import ndimage

import shiftseg
from shiftseg import metrics
from shiftseg.training.few_labels import filled_in, hold_out
from shiftseg.training.preparing import content_for, labelled, scene_examples
from shiftseg.training.scene_examples import SceneExample, typical_width


def pairs_of_discs(seed):
    """Each object is two discs with a dark line between them, which the default takes for two."""
    y, x = np.mgrid[:200, :240]
    left, right = (np.hypot(y % 40 - 20, x % 48 - at) < 9 for at in (16, 32))
    truth = ndimage.label((left | right) & (y < 160))[0]
    image = ndimage.gaussian_filter(60.0 * (truth > 0) * (abs(x % 48 - 24) > 0), 1)
    return image + np.random.default_rng(seed).normal(100, 5, truth.shape), truth


@pytest.mark.slow
def test_a_few_outlines_teach_the_rest_and_leave_the_background_empty(tmp_path):
    image, truth = pairs_of_discs(0)
    path, outlined = tmp_path / "m.npz", truth * (truth % 2)
    fitted = shiftseg.fit(
        [(image, outlined)], path, steps=300, ignore_label=0, options={"content": "scene"}
    )
    assert fitted == 300
    assert fitted.before < 0.7 < 0.8 < fitted.after
    labels = shiftseg.segment(pairs_of_discs(1)[0], model=path, background=True)
    assert metrics.object_covering(labels, truth) > 0.8
    assert not labels[165:].any()


@pytest.mark.parametrize("ignore_label", [None, 0])
def test_what_is_scored_is_not_learnt_from(ignore_label):
    image, truth = pairs_of_discs(0)
    images = labelled((image, truth), {}, {"content": "scene"}, ignore_label)
    assert images[0].is_sparse == (ignore_label == 0)
    (held,) = hold_out(images)
    assert 0.1 < (held.truth > 0).sum() / (truth > 0).sum() < 0.3
    assert not images[0].truths[0][held.truth > 0].any()
    assert np.array_equal(held.truth > 0, (truth > 0) & (images[0].truths[0] == 0))


def test_polygons_are_outlines_from_python_and_from_a_file(command, tmp_path):
    image, boxes = (
        pairs_of_discs(0)[0],
        [shapely.box(9 + 48 * n, 11, 39 + 48 * n, 29) for n in range(5)],
    )
    outlines = geopandas.GeoDataFrame(geometry=boxes)
    (found,) = labelled((image, outlines), {}, {}, None)
    assert np.bincount(found.truths.ravel())[1:].tolist() == [30 * 18] * 5
    tifffile.imwrite("a.tif", image)
    outlines.to_file("a.gpkg")
    assert "held-out" in command("fit", "a.tif", "--truth", "a.gpkg", "-o", "m.npz", "--steps", 4)
    assert shiftseg.hierarchy(image, model="m.npz").settings["object_size"] == 18


def test_large_objects_are_fitted_and_cut_at_a_smaller_size(tmp_path):
    image, truth = (each[:80, :96].repeat(9, 0).repeat(9, 1) for each in pairs_of_discs(0))
    shiftseg.fit([(image, truth)], tmp_path / "m.npz", steps=4, options={"content": "scene"})
    plan = shiftseg.hierarchy(image, model=tmp_path / "m.npz")._plan
    assert plan.object_size == pytest.approx(typical_width(truth), 0.05)
    assert plan.working_pixels < image.size / 8


def test_a_map_of_classes_has_the_size_of_its_patches(tmp_path):
    image, truth = pairs_of_discs(0)
    shiftseg.fit(
        [(image, 1 + (truth > 0))], tmp_path / "m.npz", steps=2, options={"content": "scene"}
    )
    assert 15 < shiftseg.hierarchy(image, model=tmp_path / "m.npz").settings["object_size"] < 21


def test_data_arrays_are_paired_by_their_coordinates():
    coords = {"y": np.arange(200), "x": np.arange(240)}
    image, truth = (xarray.DataArray(each, coords) for each in pairs_of_discs(0))
    (found,) = labelled((image, truth.sortby("y", ascending=False)), {}, {}, None)
    assert np.array_equal(found.truths[0], truth + 1)


def test_cells_between_unlabelled_membranes_need_no_stand_in_labels():
    y, x = np.mgrid[:120, :120]
    cells = (1 + y // 30 * 4 + x // 30) * (y % 30 > 3) * (x % 30 > 3)
    for truth, is_sparse in (cells, False), (cells * (cells % 3 == 0), True):
        assert labelled((cells, truth), {}, {}, 0)[0].is_sparse == is_sparse


def test_the_labels_settle_whether_a_picture_is_a_photo(photo):
    as_photo, as_scene = (shiftseg.segment(photo, content=each) for each in ("photo", "scene"))
    assert content_for(labelled((photo, as_photo), {}, {}, None)) == "photo"
    assert content_for(labelled((photo, as_scene), {}, {}, None)) == "scene"
    assert content_for(labelled((photo, as_scene), {}, {"content": "photo"}, None)) == "photo"


@pytest.mark.parametrize(
    ("shape", "spacing", "size", "seen"),
    [
        ((40, 48), (1, 1), 5, (80, 96)),
        ((40, 48), (2, 1), 20, (80, 48)),
        ((3, 40, 48), (2, 1, 1), 80, (20, 24)),
    ],
)
def test_the_network_learns_at_the_zoom_at_which_it_is_used(shape, spacing, size, seen):
    truth = np.broadcast_to(1 + (np.arange(48) >= 24), shape)
    options = {"content": "scene", "spacing": spacing, "axes": "zyx"[-len(shape) :]}
    (image,) = labelled((truth * 50.0, truth), {}, options, None)
    zoomed = scene_examples(image, size)[0].zoomed(1)
    assert zoomed.labels.shape == seen
    assert np.array_equal(zoomed.planes[0] > zoomed.planes[0].mean(), zoomed.labels == 2)


def test_most_parts_hold_an_outline_however_rare_those_are():
    labels, rng = np.ones((400, 400), int), np.random.default_rng(0)
    labels[300:310, 50:60] = 2
    example = SceneExample.of(labels[None], labels > 0, labels, labels > 1)
    assert 0.6 < np.mean([example.part(rng, 40).is_object.any() for _ in range(200)]) < 0.95


def test_one_of_five_outlines_is_held_out_even_if_it_is_the_largest():
    truth = np.zeros((60, 200), int)
    for n in range(5):
        truth[10 : 15 + 10 * n, 40 * n : 40 * n + 9] = n + 1
    (held,) = hold_out(labelled((truth, truth), {}, {}, 0))
    assert np.array_equal(held.truth > 0, truth == 5)


@pytest.mark.parametrize("slices", [(), (3,)])
def test_empty_background_counts_for_more_than_objects_without_an_outline(slices):
    image, truth = (np.broadcast_to(each, (*slices, 200, 240)) for each in pairs_of_discs(0))
    options = {"content": "scene", "axes": "zyx"[-image.ndim :]}
    (found,) = labelled((image, truth * (truth == 1)), {}, options, 0)
    weights = filled_in(found, 18)[1]
    assert (weights[truth == 1] == 1).all()
    assert weights[truth > 1].mean() < 0.01
    assert weights[..., 185:, :].mean() > 0.2
