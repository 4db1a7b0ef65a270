"""`shiftseg.classify`, and classifiers."""

import json

import geopandas
import numpy as np
import pytest
import shapely
import xarray
from sklearn import ensemble

import shiftseg
from shiftseg.classifying import forest
from shiftseg.errors import ImageError, OptionError


@pytest.fixture(scope="module")
def taught(landscape, points):
    image, truth = landscape(0)
    return shiftseg.Classifiable(image).classify(points(truth))


def test_colour_and_texture_tell_classes_apart(taught, landscape):
    is_right = taught.classes == landscape(0)[1]
    assert is_right.mean() > 0.95
    assert 1 / 3 <= taught.confidence.min() < taught.confidence.max() <= 1.00001
    assert taught.confidence[is_right].mean() > taught.confidence[~is_right].mean() + 0.1


def test_the_forest_votes_as_scikit_learn_does(rng):
    features, classes = rng.random((90, 6), np.float32), np.arange(90, dtype=np.int32) % 3
    order = np.random.default_rng(0).permutation(90)
    order = order[np.argsort(classes[order], kind="stable")]
    others, votes = rng.random((500, 6), np.float32), []
    for (kind, count), width in zip(forest._GROVES, (2, 4, 6), strict=True):
        theirs = getattr(ensemble, kind)(
            count, bootstrap=False, class_weight="balanced", random_state=0
        )
        theirs.fit(features[order, :width], classes[order])
        votes.append(count * theirs.predict_proba(others[:, :width]))
    ours = forest.Forest.grow(features, classes, (2, 4, 6))
    np.testing.assert_allclose(ours.votes(others), sum(votes) / len(ours.roots), atol=1e-6)


@pytest.mark.parametrize("noise", [0, 8])
@pytest.mark.parametrize("width", [30, 150])
def test_one_pixel_for_each_class_maps_flat_areas(rng, width, noise):
    truth = np.repeat([np.arange(width) * 3 // width + 1], 40, axis=0)
    samples = np.zeros_like(truth)
    samples[7, [width // 8, width // 2, width - 4]] = 1, 2, 3
    assert (shiftseg.classify(rng.normal(60 * truth, noise), samples) == truth).mean() > 0.95


@pytest.mark.parametrize("options", [{}, {"level": 0.9}, {"n_segments": 1}])
def test_every_sample_keeps_its_class_even_within_one_segment(options):
    samples = np.zeros((60, 60), int)
    samples[10, 10], samples[10, 11], samples[50, 50] = 1, -2, 1 << 40
    classes = shiftseg.classify(np.full((60, 60), 7), samples, **options)
    assert np.array_equal(classes[samples != 0], samples[samples != 0])
    assert set(np.unique(classes)) == {1, -2, 1 << 40}


@pytest.mark.parametrize("options", [{"n_segments": 9}, {"level": 0.6}])
def test_with_a_level_each_segment_has_one_class(landscape, points, options):
    image, truth = landscape(0)
    samples, labels = points(truth, 3), shiftseg.segment(image, content="scene", **options)
    classes = shiftseg.classify(image, samples, **options)
    for label in np.unique(labels):
        marked = set(samples[labels == label]) - {0}
        found = set(classes[labels == label])
        assert found >= marked
        assert len(found) == 1 or len(marked) > 1


def test_no_data_has_no_class_and_teaches_nothing(landscape, points):
    image, truth = landscape(0)
    samples, image = points(truth), image.astype(float)
    image[:30] = np.nan
    found = shiftseg.Classifiable(image).classify(samples)
    assert np.array_equal(found.classes == 0, np.isnan(found.confidence))
    assert not found.classes[:30].any()
    assert (found.classes == truth)[30:].mean() > 0.93
    samples[0, 0] = 77
    with pytest.raises(OptionError, match="no sample of the class '77'"):
        shiftseg.classify(image, samples)


def test_a_volume_keeps_its_axes(rng):
    truth = np.broadcast_to(np.arange(24) // 12 + 1, (20, 16, 24))
    image = rng.normal(100 * truth, 15)
    samples = truth * (rng.random(truth.shape) < 0.004)
    assert (shiftseg.classify(image, samples, axes="xyz") == truth).mean() > 0.97


def test_a_data_array_gives_one_and_meets_its_samples_by_coordinates(taught, landscape, points):
    image, truth = landscape(0)
    coords = {"y": np.arange(120)[::-1], "x": np.arange(150)}
    samples = xarray.DataArray(points(truth), coords).sortby("y")
    classes = shiftseg.classify(xarray.DataArray(image, coords, ("y", "x", "band")), samples)
    assert classes.y.equals(xarray.DataArray(truth, coords).y)
    assert np.array_equal(classes, taught.classes)


def test_shapes_count_however_small_they_are():
    image = np.repeat([[10] * 20 + [200] * 20], 30, axis=0)
    shapes = [
        shapely.box(5.6, 5.6, 5.7, 5.7),  # covers no pixel's centre, and lies under the next
        shapely.box(1, 1, 19, 15),
        shapely.LineString([(25, 3), (35, 20)]),
    ]
    samples = geopandas.GeoDataFrame({"kind": ["pond", "grass", "road"]}, geometry=shapes)
    found = shiftseg.Classifiable(image).classify(samples)
    assert found.classifier._legend == ((1, 2, 3), ("grass", "pond", "road"))
    assert found.classes[[5, 25, 25], [5, 15, 35]].tolist() == [2, 1, 3]
    assert shiftseg.classify(image, samples.assign(kind=[4, 0, 7]))[25, 15] == 1
    samples.loc[3] = "marsh", shapely.Point(90, 90)
    with pytest.raises(OptionError, match="no sample of the class 'marsh'"):
        shiftseg.classify(image, samples)


def test_a_saved_classifier_applies_to_other_images(tmp_path, taught, landscape):
    image, truth = landscape(1)
    classes = shiftseg.classify(image, taught.classifier)
    assert (classes == truth).mean() > 0.93
    taught.classifier.save(path := tmp_path / "a.npz")
    assert np.array_equal(shiftseg.classify(image, path), classes)
    large = shiftseg.classify(image, path, min_size=image[..., 0].size)
    assert len(np.unique(large)) == 1
    with pytest.raises(ImageError, match="for 3 bands, and this has 2"):
        shiftseg.classify(image[..., :2], path)
    with pytest.raises(ImageError, match="for planes or for volumes"):
        shiftseg.classify(np.array([image[:20, :20]] * 4), path, axes="zyxc")


@pytest.mark.parametrize("name", ["roots", "columns", "children", "shares", "matrix", "weights"])
def test_a_damaged_classifier_is_refused(tmp_path, taught, landscape, name):
    taught.classifier.save(path := tmp_path / "a.npz")
    with np.load(path, allow_pickle=False) as file:
        stored = dict(file)
    assert json.loads(str(stored["about"]))["names"] == ["3", "5", "9"]
    values = stored[name]
    values = values + (1 << 20) * (values >= 0) if values.dtype.kind == "i" else values[..., 1:]
    np.savez(path, **stored | {name: values.astype(stored[name].dtype)})
    with pytest.raises(OptionError, match="damaged"):
        shiftseg.classify(landscape(1)[0], path)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda samples: samples > 0, {}, "from 2 to 255 classes"),
        (lambda samples: samples * 0, {}, "from 2 to 255 classes"),
        (lambda samples: samples / 2, {}, "fractions"),
        (lambda samples: samples[1:], {}, "labels' shape"),
        (lambda samples: samples, {"background": True}, "would be ignored"),
        (lambda samples: samples, {"class_field": "cover"}, "would be ignored"),
    ],
)
def test_refusals(landscape, points, change, options, message):
    image, truth = landscape(0)
    with pytest.raises(ValueError, match=message):
        shiftseg.classify(image, change(points(truth)), **options)


def test_a_classifier_of_an_rgba_data_array_is_saved_and_applied(tmp_path, landscape, points):
    image, truth = (each[:40, :50] for each in landscape(0))
    rgba = np.dstack([image // 8, np.full(truth.shape, 255)]).astype(np.uint8)
    array = xarray.DataArray(rgba, dims=("y", "x", "band"))
    first = shiftseg.Classifiable(array, n_segments=np.int64(9)).classify(points(truth))
    first.classifier.save(tmp_path / "a.npz")
    assert (shiftseg.classify(array, tmp_path / "a.npz") == first.classes).mean() > 0.9


def test_a_stored_classifier_refuses_an_image_without_data():
    image = np.repeat([[10.0] * 15 + [200] * 15], 20, axis=0)
    samples = np.zeros((20, 30), int)
    samples[5, 5], samples[5, 25] = 3, 8
    classifier = shiftseg.Classifiable(image).classify(samples).classifier
    with pytest.raises(shiftseg.ShiftsegError, match="no pixel with data"):
        shiftseg.classify(image * np.nan, classifier)
