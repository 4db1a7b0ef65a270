"""The dock widget, in a real napari window."""

import threading
import time
from importlib import resources

import dask.array
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import shiftseg
from shiftseg.files.rasters.formats import SUFFIXES

napari = pytest.importorskip("napari")


@pytest.fixture(scope="module")
def window(display, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", display)
        patch.setenv("QT_QPA_PLATFORM", "xcb")
        for variable in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("napari")))
        viewer = napari.Viewer()
        from npe2 import PluginManager, PluginManifest

        if "shiftseg" in (plugins := PluginManager.instance()):  # It may be another copy's.
            plugins.unregister("shiftseg")
        plugins.register(
            PluginManifest.from_file(resources.files("shiftseg_napari") / "napari.yaml")
        )
        yield viewer
        viewer.close()


@pytest.fixture
def viewer(window):
    yield window
    window.layers.clear()


@pytest.fixture
def said():
    """napari's notifications. A test must take out any error that it expects."""
    from napari.utils.notifications import notification_manager

    notification_manager.records = records = []
    yield records
    assert [each.message for each in records if each.severity == "error"] == []


@pytest.fixture
def panel(viewer, said):
    _, panel = viewer.window.add_plugin_dock_widget("shiftseg", "Segment")
    yield panel
    panel.jobs.abandon()
    viewer.window.remove_dock_widget(panel)
    panel.deleteLater()
    settle(panel)


@pytest.fixture(scope="module")
def photo(example):
    return np.asarray(Image.open(example).convert("RGB").reduce(3))


def discs(*centres, shape=(64, 96), seed=0):
    """Bright discs of radius 9 on a dark, noisy ground."""
    places = np.moveaxis(np.indices(shape), 0, -1)
    inside = np.any([np.linalg.norm(places - centre, axis=-1) < 9 for centre in centres], axis=0)
    return (np.random.default_rng(seed).normal(300, 20, shape) + 900 * inside).astype(np.uint16)


def settle(panel, until=None):
    from qtpy.QtWidgets import QApplication

    deadline = time.monotonic() + 200
    QApplication.processEvents()
    while not until() if until else panel.jobs.busy:
        assert time.monotonic() < deadline
        time.sleep(0.002)
        QApplication.processEvents()


def press(panel, button):
    button.click()
    settle(panel)


def saving_as(path, monkeypatch):
    from qtpy.QtWidgets import QFileDialog

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))


def segmented(panel, level=None):
    press(panel, panel.segment.run)
    if level is not None:
        slide(panel, level)
    return panel.segment.session.result


def slide(panel, level):
    panel.segment.level.setValue(round(1000 * level))
    settle(panel)


def stroke(panel, viewer, *places, value=None):
    press(panel, panel.segment.stroke)
    layer = viewer.layers.selection.active
    for place in places:
        layer.paint(place, value or layer.selected_label)
    settle(panel)
    return layer


def test_a_photo_is_segmented_and_recut_in_one_layer(viewer, panel, photo):
    viewer.add_image(photo, name="photo", scale=(2, 2), translate=(5, 7), rotate=30)
    result = segmented(panel)
    assert np.array_equal(result.data, shiftseg.segment(photo))
    assert np.allclose(result.data_to_world((9, 20)), viewer.layers[0].data_to_world((9, 20)))
    for value in range(900, 199, -100):  # as in a drag, which does not wait for the cuts
        panel.segment.level.setValue(value)
    settle(panel)
    assert np.array_equal(result.data, shiftseg.segment(photo, level=0.2))
    assert [layer.name for layer in viewer.layers] == ["photo", "photo segments"]
    assert panel.segment.status.text() == f"Level 0.2. Segments: {result.data.max()}"


def test_a_stroke_joins_the_segments_under_it_until_it_is_undone(viewer, panel, photo):
    viewer.add_image(photo)
    result = segmented(panel, 0.3)
    before = result.data.copy()
    strokes = stroke(panel, viewer, (45, 95), (120, 190))
    under = np.isin(before, before[strokes.data > 0])
    assert np.array_equal(result.data, np.where(under, before.max() + 2, before))
    strokes.undo(), strokes.undo()
    settle(panel)
    assert np.array_equal(result.data, before)


def test_marks_divide_a_segment_as_the_library_does(viewer, panel, photo):
    viewer.add_image(photo, scale=(3, 3))
    result, tree = segmented(panel, 1), shiftseg.hierarchy(photo)
    stroke(panel, viewer, (45, 95), (50, 100))
    markers = stroke(panel, viewer, (120, 190)).data.copy()
    assert np.array_equal(result.data, 1 + tree.cut(markers=markers))
    press(panel, panel.segment.points)
    points = viewer.layers.selection.active
    points.add([(100, 60), (-40, 10)])
    settle(panel)
    markers[100, 60] = 4
    assert np.array_equal(result.data, 1 + tree.cut(markers=markers))
    viewer.layers.remove(points)
    settle(panel)
    assert set(np.unique(result.data)) == {3, 4}


def test_the_mouse_paints_a_stroke_that_acts_before_it_is_lifted(viewer, panel, photo):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    viewer.add_image(photo)
    result = segmented(panel, 0.1)
    count = len(np.unique(result.data))
    press(panel, panel.segment.stroke)
    canvas = viewer.window._qt_viewer.canvas.native
    start = canvas.rect().center()
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
    for step in range(1, 5):
        QTest.qWait(20), QTest.mouseMove(canvas, start + QPoint(30 * step, 20 * step))
    settle(panel, lambda: len(np.unique(result.data)) < count)
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=start + QPoint(120, 80))
    settle(panel)
    assert len(np.unique(result.data[viewer.layers.selection.active.data > 0])) == 1


@pytest.mark.parametrize("edit", ["brush", "array", "features"])
def test_an_edited_layer_is_never_overwritten(viewer, panel, photo, edit):
    viewer.add_image(photo)
    edited = segmented(panel)
    if edit == "brush":
        edited.paint((20, 20), 99)
    elif edit == "array":
        edited.data[0, 0] = 99
    else:
        edited.features = {"index": [1], "kind": ["table"]}
    kept = edited.data.copy()
    slide(panel, 0.1), slide(panel, 0.2)
    assert np.array_equal(edited.data, kept)
    assert len(viewer.layers) == 3
    assert np.array_equal(viewer.layers[-1].data, shiftseg.segment(photo, level=0.2))


def test_objects_on_a_ground_and_a_stroke_of_ground(viewer, panel):
    image = discs((20, 20), (40, 70))
    viewer.add_image(image)
    result = segmented(panel)
    press(panel, panel.segment.background)
    wanted = shiftseg.segment(image, background=True)
    assert np.array_equal(result.data, wanted)
    assert wanted[20, 20] != 0
    stroke(panel, viewer, (20, 20), value=1)
    assert np.array_equal(result.data, wanted * (wanted != wanted[20, 20]))


def test_a_stroke_on_the_background_adds_one_small_object_and_is_counted(viewer, panel):
    viewer.add_image(discs((20, 20), (40, 70)))
    panel.segment.background.click()
    result = segmented(panel)
    before = result.data.copy()
    stroke(panel, viewer, (50, 25))
    added = result.data != before
    assert added[50, 25]
    assert added.mean() < 0.05
    assert panel.segment.status.text().endswith(f"corrected. Objects: {before.max() + 1}")


def test_classes_follow_the_brush_and_their_classifier_is_saved(
    viewer, panel, photo, tmp_path, monkeypatch
):
    viewer.add_image(photo, name="photo", scale=(2, 2))
    for place in ((45, 95), (120, 190)):
        press(panel, panel.classify.new_class)
        assert panel.classify.status.text() == "Paint two classes."
        samples = viewer.layers.selection.active
        samples.paint(place, samples.selected_label)
        settle(panel)
    samples.paint((15, 100), 2)
    settle(panel)
    assert [layer.name for layer in viewer.layers] == ["photo", "photo classes", "photo samples"]
    assert np.array_equal(viewer.layers[1].data, shiftseg.classify(photo, samples.data))
    assert panel.classify.status.text() == "Classes: 2"
    saving_as(tmp_path / "classifier.npz", monkeypatch)
    press(panel, panel.classify.save)
    assert np.unique(shiftseg.classify(photo, tmp_path / "classifier.npz")).tolist() == [1, 2]


def test_a_file_opens_with_its_channels_and_scale_which_name_the_columns(
    viewer, panel, tmp_path, monkeypatch
):
    stack = np.stack([discs((5, 16, at), shape=(10, 32, 40)) for at in (12, 28)], axis=1)
    about = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "actin"]}, "PhysicalSizeZ": 2}
    about |= {"PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata=about)
    dapi, actin = viewer.open(tmp_path / "a.ome.tif", plugin="shiftseg")
    assert (dapi.name, actin.name, list(actin.scale)) == ("DAPI", "actin", [2, 0.5, 0.5])
    assert np.array_equal(actin.data, stack[:, 1])
    labels = viewer.add_labels((stack[:, 0] > 800).astype(int), features={"kind": ["", "=1+1"]})
    panel.image.names.selectAll()
    press(panel, panel.measure.run)
    saving_as(tmp_path / "table.csv", monkeypatch)
    press(panel, panel.measure.save)
    saved, shown = pd.read_csv(tmp_path / "table.csv"), panel.measure.table.model()
    wanted = shiftseg.region_statistics(labels.data, shiftseg.read_image(tmp_path / "a.ome.tif"))
    assert {"volume_um3", "mean_actin"} <= wanted.keys()
    for name, values in wanted.items():
        assert saved[name].tolist() == pytest.approx(values)
    assert saved["kind"].tolist() == ["'=1+1"]
    assert (shown.rowCount(), shown.index(0, 1).data()) == (1, str(wanted["pixels"][0]))


def test_a_large_file_is_read_as_its_planes_are_shown(tmp_path, monkeypatch):
    from shiftseg_napari import reading

    stack = np.arange(3 * 2 * 8 * 1100, dtype=">u2").reshape(3, 2, 8, 1100)
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata={"axes": "ZCYX"})
    monkeypatch.setattr(reading, "_MOST_VALUES_AT_ONCE", stack.size - 1)
    _, (second, _, _) = reading.read_layers(str(tmp_path / "a.ome.tif"))
    assert second.chunksize == (1, 8, 1024)
    assert np.array_equal(second, stack[:, 1])


def test_the_reader_offers_itself_for_every_format_and_keeps_a_photo_whole(viewer, example):
    from npe2 import PluginManager

    (reader,) = PluginManager.instance().get_manifest("shiftseg").contributions.readers
    assert set(reader.filename_patterns) == {f"*{suffix}" for suffix in SUFFIXES}
    (layer,) = viewer.open(example, plugin="shiftseg")
    assert (layer.rgb, layer.data.shape[:2]) == (True, (400, 600))


def test_sizes_follow_the_affine_and_the_units(viewer, panel):
    turned = [[0, -100, 0], [250, 0, 0], [0, 0, 1]]
    viewer.add_image(discs((20, 20)), scale=(2, 2), affine=turned, units=("nm", "nm"))
    labels = viewer.add_labels(np.ones((64, 96), int))
    press(panel, panel.measure.run)
    assert labels.features["area_um2"].tolist() == pytest.approx([64 * 0.5 * 96 * 0.2])
    viewer.layers.clear()
    volume = discs((6, 16, 12), shape=(12, 32, 40))
    units = ("um", "nm", "nm")
    viewer.add_image(volume, affine=np.diag([2, 500, 500, 1]), units=units, axis_labels=[*"zyx"])
    assert panel.image.picked().options["spacing"] == [2, 0.5, 0.5]


def test_multiscale_labels_are_measured_at_full_size(viewer, panel):
    image = discs((20, 20))
    viewer.add_image(image, name="DAPI")
    labels = (image > 800).astype(int)
    layer = viewer.add_labels([labels, labels[::2, ::2]], multiscale=True)
    press(panel, panel.measure.run)
    assert layer.features["mean_DAPI"].tolist() == pytest.approx([image[labels == 1].mean()])


def test_layers_as_channels_from_disk(viewer, panel):
    channels = np.stack([discs((20, 20)), discs((40, 70), seed=1), discs((40, 40), seed=2)])
    viewer.add_image(dask.array.from_array(channels), channel_axis=0)
    panel.image.names.selectAll()
    options = {"channel_axis": 0, "color_space": "native"}
    assert np.array_equal(segmented(panel).data, shiftseg.segment(channels, **options))
    panel.smooth.filter.setCurrentText("bilateral")
    press(panel, panel.smooth.run)
    smoothed = [layer.data for layer in viewer.layers[-3:]]
    assert np.array_equal(smoothed, shiftseg.smooth(channels, "bilateral", **options))
    assert viewer.layers[-1].colormap == viewer.layers[2].colormap


def test_a_volume_with_channels_and_a_scale(viewer, panel, said):
    volume = np.stack([discs((6, 16, at), shape=(12, 32, 40), seed=at) for at in (12, 28)], axis=1)
    viewer.add_image(volume, scale=(2, 1, 0.5, 0.5))
    press(panel, panel.segment.run)
    assert "z for slices" in said.pop().message
    panel.image.axes.setText("zcyx")
    result = segmented(panel)
    wanted = shiftseg.segment(volume, axes="zcyx", spacing=(2, 0.5, 0.5))
    assert np.array_equal(result.data[:, 0], wanted)
    for channel in (0, 1):
        viewer.dims.set_point([0, 1], [12, channel])
        assert result.get_value((12, channel, 8, 6), world=True) == wanted[6, 16, 12]
    press(panel, panel.measure.run)
    assert result.features["index"].tolist() == np.unique(wanted).tolist()


def test_frames_are_followed_and_corrected_one_by_one(viewer, panel):
    frames = np.stack([discs((20, 20 + time), (40, 70), seed=time) for time in range(3)])
    viewer.add_image(frames, axis_labels=("time", "y", "x"))
    result, wanted = segmented(panel, 0.4), shiftseg.segment(frames, axes="tyx", level=0.4)
    assert np.array_equal(result.data, wanted)
    press(panel, panel.measure.run), press(panel, panel.measure.run)
    assert result.features["pixels"].sum() == frames.size
    stroke(panel, viewer, (1, 20, 21), (1, 40, 70))
    assert np.array_equal(result.data[::2], wanted[::2])
    assert result.data[1, 20, 21] == result.data[1, 40, 70] != result.data[1, 0, 0]


def test_statistics_become_features_beside_the_users_own(viewer, panel, photo):
    viewer.add_image(photo, scale=(0.5, 2))
    result = segmented(panel)
    panel.measure.features["shape"].click()
    press(panel, panel.measure.run)
    table = shiftseg.region_statistics(result.data, photo, features=["shape"], spacing=(0.5, 2))
    for name, values in table.items():
        np.testing.assert_array_equal(result.features[name], values)
    slide(panel, 0.2)
    assert viewer.layers[-1] is result
    assert result.features.empty
    result.features = {"index": [2], "kind": ["cup"]}
    press(panel, panel.measure.run)
    assert result.features.set_index("label")["kind"].dropna().to_dict() == {2: "cup"}


def test_a_rule_is_fitted_to_corrected_labels_and_then_used(
    viewer, panel, photo, tmp_path, monkeypatch
):
    viewer.add_image(photo)
    result, rule = segmented(panel, 0.3), str(tmp_path / "rule.npz")
    stroke(panel, viewer, (45, 95), (120, 190))
    for name, array in (("images", photo), ("labels", result.data)):
        (tmp_path / name).mkdir(), np.save(tmp_path / name / "a.npy", array)
    shiftseg.fit(shiftseg.load_dataset(tmp_path), tmp_path / "direct.npz", steps=3)
    saving_as(rule, monkeypatch)
    panel.fit.steps.setValue(3)
    press(panel, panel.fit.run)
    viewer.layers.remove(viewer.layers.selection.active)
    settle(panel)
    wanted = shiftseg.segment(photo, model=tmp_path / "direct.npz", level=0.3)
    assert np.array_equal(result.data, wanted)
    assert not np.array_equal(wanted, shiftseg.segment(photo, level=0.3))


def test_long_work_leaves_the_window_alive_and_can_be_cancelled(viewer, panel, photo, monkeypatch):
    release, ended = threading.Event(), threading.Event()

    def smooth(pixels, *_, **__):
        release.wait(60), ended.set()
        return pixels

    monkeypatch.setattr(shiftseg, "smooth", smooth, raising=False)
    viewer.add_image(photo, name="photo")
    panel.smooth.run.click()
    settle(panel, panel.jobs.cancel.isVisible)
    press(panel, panel.jobs.cancel)
    segmented(panel)
    release.set(), ended.wait(60), time.sleep(0.05)
    settle(panel)
    assert [layer.name for layer in viewer.layers] == ["photo", "photo segments"]
    assert not panel.jobs.isVisible()


def test_fitting_shows_its_progress_and_cancel_stops_it(
    viewer, panel, photo, tmp_path, monkeypatch
):
    viewer.add_image(photo)
    segmented(panel)
    saving_as(tmp_path / "rule.npz", monkeypatch)
    before = set(threading.enumerate())
    panel.fit.run.click()
    (worker,) = (each for each in set(threading.enumerate()) - before if each.daemon)
    settle(panel, lambda: panel.jobs.bar.maximum() and 0 < panel.jobs.bar.value() < 100)
    press(panel, panel.jobs.cancel)
    worker.join(60)
    assert not worker.is_alive()
    assert not list(tmp_path.iterdir())


def test_mistakes_are_notifications(viewer, panel, photo, said):
    def error_from(button):
        press(panel, button)
        return said.pop().message

    assert "open an image" in error_from(panel.segment.run)
    viewer.add_image(photo)
    assert "press Segment first" in error_from(panel.segment.stroke)
    assert "no labels layer" in error_from(panel.measure.run)
    viewer.add_labels(np.ones((5, 5), int))
    assert "the shape (5, 5)" in error_from(panel.measure.run)
    panel.segment.model.setText("absent.npz")
    assert "absent.npz" in error_from(panel.segment.run)
    panel.image.axes.setText("zyx")
    assert "the layer's 2 axes" in error_from(panel.segment.run)
    slide_sized = dask.array.zeros((40_000, 40_000), dtype=np.uint8, chunks=500)
    viewer.add_image([slide_sized, slide_sized[:100, :100]], contrast_limits=(0, 1), visible=False)
    panel.image.names.selectAll()
    assert "differ in shape" in error_from(panel.segment.run)
    panel.image.names.item(0).setSelected(False)
    assert "too large to load" in error_from(panel.segment.run)
