"""`shiftseg fit`, and the files that it writes."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import shiftseg
from shiftseg import metrics
from shiftseg.evaluation.variants import segment_each
from shiftseg.merging.graph import RegionGraph
from shiftseg.rules.models import bundled_model, parameters, read_model, save_model
from shiftseg.rules.photo import PICTURES, PhotoModel
from shiftseg.training.preparing import labelled, scene_examples
from shiftseg.training.scene_examples import EIGHTHS, UNKNOWN, SceneExample

RELEASED = Path(__file__).parents[1] / "released/0.1.0/models"


def scene(seed, bands):
    """The truth follows a faint change in the last band, and ignores a strong one in the first."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:64, :64]

    def disc():
        return (y - rng.integers(20, 44)) ** 2 + (x - rng.integers(20, 44)) ** 2 < 18**2

    truth = disc()
    image = rng.normal(90, 2, (64, 64, bands))
    image[..., 0] += 70 * disc()
    image[..., -1] += 25 * truth
    return image.astype(np.uint8), truth.astype(np.uint8) + 1


def write_set(folder, kinds):
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    for seed, bands in enumerate(kinds):
        image, truth = scene(seed, bands)
        truth[:, :5] = 255
        np.save(folder / "images" / f"{seed}.npy", image)
        Image.fromarray(truth).save(folder / "labels" / f"{seed}.png")
    return folder


@pytest.mark.slow
def test_a_fitted_rule_learns_what_the_labels_care_for(command, tmp_path):
    write_set(tmp_path / "set", [5] * 8)
    assert "8 images" in command("fit", "set", "-o", "m.npz", "--steps", 300, "--ignore-label", 255)
    image, truth = scene(100, 5)
    assert metrics.covering(shiftseg.segment(image), truth) < 0.85
    tifffile.imwrite("new.tif", image, photometric="minisblack", planarconfig="contig")
    command("segment", "new.tif", "-o", "out.npy", "--model", "m.npz")
    assert metrics.covering(np.load("out.npy"), truth) > 0.95
    with pytest.raises(ValueError, match="is for scenes"):
        shiftseg.segment(image[..., :3], model="m.npz", content="photo")


@pytest.mark.parametrize("content", ["photo", "scene"])
@pytest.mark.parametrize("start", [[], ["--from-scratch"]])
@pytest.mark.slow
def test_a_seed_fixes_the_model_for_any_threads(command, tmp_path, content, start):
    write_set(tmp_path / "set", [3, 1, 3])
    for name, seed, threads in (("a", 4, 1), ("b", 4, 3), ("c", 5, 1)):
        options = ["--steps", 10, "--seed", seed, "--threads", threads, "--content", content]
        command("fit", "set", "-o", f"{name}.npz", *options, *start)
    a, b, c = (parameters(read_model(f"{name}.npz")) for name in "abc")
    assert all(np.array_equal(a[name], b[name]) for name in a)
    assert not np.array_equal(a["pairs_0_weights"], c["pairs_0_weights"])
    bundled = parameters(bundled_model(content))["pixels_0_weights"]
    likeness = np.corrcoef(a["pixels_0_weights"].ravel(), bundled.ravel())[0, 1]
    assert likeness < 0.5 if start else likeness > 0.99
    tree = shiftseg.hierarchy(scene(9, 1)[0], model="a.npz")
    assert tree.settings["content"] == content
    assert tree.cut(n_segments=3).max() == 3


@pytest.mark.parametrize(
    ("name", "bands", "message"),
    [
        ("grey", 3, "is for a grey image"),
        ("colour", 5, "is for a colour picture, and this is an image of 5"),
        ("bands", 3, "is for an image of 5 native bands"),
    ],
)
def test_a_model_of_format_1_refuses_other_kinds_of_image(name, bands, message):
    with pytest.raises(ValueError, match=message):
        shiftseg.segment(scene(9, bands)[0], model=RELEASED / f"{name}.npz")


def test_a_model_of_format_1_remembers_its_content():
    for name, content in (("colour", "photo"), ("colour-scene", "scene")):
        tree = shiftseg.hierarchy(scene(9, 3)[0], model=RELEASED / f"{name}.npz")
        assert tree.settings["content"] == content


def test_an_unlabelled_strip_holds_a_boundary_and_a_wide_gap_teaches_nothing():
    labels = np.repeat([[1] * 20 + [0] * 6 + [2] * 20 + [0] * 40], 8, axis=0)
    example = SceneExample.of(np.zeros((1, 8, 86), "f4"), labels >= 0, labels, labels > 0)
    assert (example.distances[4, 20:26] / EIGHTHS).tolist() == [2, 1, 0, 0, 1, 2]
    assert (example.distances[:, 44:] == UNKNOWN).all()


def test_bad_data_sets_and_outputs_are_refused(command, tmp_path):
    write_set(tmp_path / "mixed", [3, 5])
    command("fit", "mixed", "-o", "m.npz", "--content", "photo", fails="one kind of image")
    write_set(tmp_path / "set", [3])
    command("fit", "set", "-o", "m.pkl", fails=".npz")
    command("fit", "set", "-o", "m.npz", "--steps", 0, fails="steps")
    Image.new("L", (64, 64)).save("set/labels/0.png")
    command("fit", "set", "-o", "m.npz", fails="nothing to learn")
    Image.new("L", (64, 30)).save("set/labels/0.png")
    command("fit", "set", "-o", "m.npz", fails="(30, 64)")
    assert not (tmp_path / "m.npz").exists()
    (tmp_path / "m.npz").write_text("kept")
    command("fit", "set", "-o", "m.npz", fails="--overwrite")


def test_frames_without_labels_are_left_out(tmp_path):
    image, truth = scene(0, 1)
    frames, labels = np.array([image[..., 0]] * 8), np.ma.masked_all((8, *truth.shape), int)
    labels[3] = truth
    series, frame = tmp_path / "series.npz", tmp_path / "frame.npz"
    shiftseg.fit([(frames, labels)], series, steps=4, options={"axes": "tyx", "content": "scene"})
    shiftseg.fit([(frames[3], truth)], frame, steps=4, options={"content": "scene"})
    a, b = parameters(read_model(series)), parameters(read_model(frame))
    assert all(np.array_equal(a[name], b[name]) for name in a)


def test_blank_images_among_the_first_cases_do_not_end_a_fit(tmp_path):
    image, truth = scene(0, 1)
    samples = [(0 * image, 0 * truth)] * 3 + [(image, truth)]
    assert shiftseg.fit(samples, tmp_path / "m.npz", steps=2, options={"content": "scene"}) == 2


def test_a_pair_outside_a_list_is_refused(tmp_path):
    with pytest.raises(ValueError, match="a list of pairs"):
        shiftseg.fit(scene(0, 1), tmp_path / "m.npz")
    with pytest.raises(ValueError, match="model would be ignored"):
        shiftseg.fit([scene(0, 1)], tmp_path / "m.npz", options={"model": "other.npz"})


@pytest.mark.parametrize("content", ["photo", "scene"])
def test_a_saved_model_gives_the_same_labels(tmp_path, photo, content):
    save_model(bundled_model(content), tmp_path / "m.npz")
    assert np.array_equal(
        shiftseg.segment(photo, model=tmp_path / "m.npz"), shiftseg.segment(photo, content=content)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shiftseg_model": 4}, "format 4.*upgrade"),
        ({"shiftseg_model": 2}, "damaged"),
        ({"bands": 7}, "damaged"),
        ({"bands": -1}, "damaged"),
        ({"pairs_0_bias": np.zeros(3, np.float32)}, "damaged"),
        ({"pixels_0_bias": np.full(16, np.nan, np.float32)}, "damaged"),
        ({"pixels_0_bias": np.array([print] * 16, object)}, "damaged"),
        ({"padding": np.zeros(1 << 22)}, "damaged"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, photo, change, message):
    stored = {
        "shiftseg_model": 1,
        "bands": 0,
        "of_photos": True,
        **parameters(bundled_model("photo")),
    }
    np.savez_compressed(tmp_path / "m.npz", **stored | change)
    with pytest.raises(ValueError, match=message):
        shiftseg.segment(photo, model=tmp_path / "m.npz")


def test_other_files_are_refused(tmp_path, photo, example):
    save_model(bundled_model("photo"), tmp_path / "m.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "m.npz").read_bytes()[:5000])
    (tmp_path / "empty.npz").touch()
    for path in (example, tmp_path / "cut.npz", tmp_path / "empty.npz"):
        with pytest.raises(ValueError, match="not a model"):
            shiftseg.segment(photo, model=path)
    with pytest.raises(OSError, match="cannot read the model"):
        shiftseg.segment(photo, model=tmp_path / "missing.npz")


def test_format_1_keeps_its_meaning():
    """Stored models depend on every cue. If this fails, the change needs a new format version."""
    model = PhotoModel.blank(PICTURES, False)
    for array in parameters(model).values():
        waves = np.sin(np.arange(array.size) ** 2 * 0.7).reshape(array.shape)
        array[...] = waves * (2 / np.sqrt(array[0].size) if array.ndim > 1 else 0.1)
    y, x = np.mgrid[:40, :50]
    leaves = (1 + (x > 17 + y // 3) + 2 * (y > 24)).astype(np.int32)
    planes = np.stack(
        [50 + 9 * np.sin(x * y / 50) + 7 * leaves, 20 * np.cos(x / 5), y - 5.0 * leaves]
    )
    graph = RegionGraph.of(leaves, model.sums(planes.astype(np.float32), leaves > 0))
    costs = model.cost(graph, leaves.shape)(graph, np.arange(4, dtype=np.int32))
    np.testing.assert_allclose(costs, [2.7488, 0.7756, 0.7534, 1.9457], atol=2e-3)


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
def test_a_stack_is_fitted_by_its_planes_and_swept_as_it_is_segmented(tmp_path, axes):
    images, truths = zip(*(scene(seed, 1) for seed in range(3)), strict=True)
    for name, stack in ("images", np.array(images)[..., 0]), ("labels", np.array(truths)):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "a.tif", stack, imagej=True, metadata={"axes": axes})
    samples, path = shiftseg.load_dataset(tmp_path), tmp_path / "m.npz"
    image = samples[0].read_image()
    shiftseg.fit(samples, path, steps=2, options={"content": "scene"})
    assert shiftseg.segment(image, model=path).shape == (3, 64, 64)
    found = labelled(samples[0], {}, {"content": "scene"}, None)
    examples = [example for each in found for example in scene_examples(each, 30)]
    assert np.array_equal([each.labels for each in examples], truths)
    ((_, swept),) = segment_each(image, {0: {"level": 0.3}})
    assert np.array_equal(swept, shiftseg.segment(image, level=0.3))


def test_a_model_with_any_byte_of_its_headers_changed_is_whole_or_refused(tmp_path):
    save_model(model := bundled_model("photo"), path := tmp_path / "m.npz")
    whole = path.read_bytes()
    for place in [*range(0, 120, 3), *range(len(whole) - 120, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x15]) + whole[place + 1 :])
        try:
            found = parameters(read_model(path))
        except shiftseg.ShiftsegError:
            continue
        assert all(np.array_equal(found[name], each) for name, each in parameters(model).items())
