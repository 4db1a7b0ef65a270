"""`shiftseg fit`, and the files that it writes."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import shiftseg
from shiftseg import metrics
from shiftseg.merging.graph import RegionGraph
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.rules.photo import PICTURES, Model, bundled_model, read_model
from shiftseg.rules.photo_cues import cue_count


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


def test_a_fitted_rule_learns_what_the_labels_care_for(command, tmp_path):
    write_set(tmp_path / "set", [5] * 8)
    assert "8 images" in command("fit", "set", "-o", "m.npz", "--steps", 600, "--ignore-label", 255)
    image, truth = scene(100, 5)
    assert metrics.covering(shiftseg.segment(image), truth) < 0.85
    tifffile.imwrite("new.tif", image, photometric="minisblack", planarconfig="contig")
    command("segment", "new.tif", "-o", "out.npy", "--model", "m.npz")
    assert metrics.covering(np.load("out.npy"), truth) > 0.95
    for other in (image[..., :3], image[..., 0], image[..., :2]):
        with pytest.raises(ValueError, match="is for an image of 5 native bands"):
            shiftseg.segment(other, model="m.npz")


def test_a_seed_fixes_the_model_for_any_threads(command, tmp_path):
    write_set(tmp_path / "set", [3, 1, 3])
    for name, seed, threads in (("a", 4, 1), ("b", 4, 3), ("c", 5, 1)):
        command(
            "fit", "set", "-o", f"{name}.npz", "--steps", 10, "--seed", seed, "--threads", threads
        )
    a, b, c = (read_model(f"{name}.npz").arrays() for name in "abc")
    assert all(np.array_equal(a[name], b[name]) for name in a)
    assert not np.array_equal(a["pairs_0_weights"], c["pairs_0_weights"])
    assert shiftseg.segment(scene(9, 1)[0], model="a.npz", n_segments=3).max() == 3
    with pytest.raises(ValueError, match="is for a colour picture, and this is an image of 5"):
        shiftseg.segment(scene(9, 5)[0], model="a.npz")


def test_a_model_of_grey_images_refuses_colour(command, tmp_path):
    write_set(tmp_path / "set", [1, 1])
    command("fit", "set", "-o", "m.npz", "--steps", 5)
    assert shiftseg.segment(scene(9, 1)[0].repeat(3, 2), model="m.npz", n_segments=2).max() == 2
    with pytest.raises(ValueError, match="is for a grey image"):
        shiftseg.segment(scene(9, 3)[0], model="m.npz")


def test_bad_data_sets_and_outputs_are_refused(command, tmp_path):
    write_set(tmp_path / "mixed", [3, 5])
    command("fit", "mixed", "-o", "m.npz", fails="one kind of image")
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


def test_a_saved_model_gives_the_same_labels(tmp_path, photo):
    bundled_model().save(tmp_path / "m.npz")
    assert np.array_equal(
        shiftseg.segment(photo, model=tmp_path / "m.npz"), shiftseg.segment(photo)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shiftseg_model": 2}, "format 2.*upgrade"),
        ({"bands": 7}, "damaged"),
        ({"bands": -1}, "damaged"),
        ({"pairs_0_bias": np.zeros(3, np.float32)}, "damaged"),
        ({"pixels_0_bias": np.full(16, np.nan, np.float32)}, "damaged"),
        ({"pixels_0_bias": np.array([print] * 16, object)}, "damaged"),
        ({"padding": np.zeros(1 << 22)}, "damaged"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, photo, change, message):
    stored = {"shiftseg_model": 1, "bands": 0, "of_photos": True, **bundled_model().arrays()}
    np.savez_compressed(tmp_path / "m.npz", **stored | change)
    with pytest.raises(ValueError, match=message):
        shiftseg.segment(photo, model=tmp_path / "m.npz")


def test_other_files_are_refused(tmp_path, photo, example):
    bundled_model().save(tmp_path / "m.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "m.npz").read_bytes()[:5000])
    (tmp_path / "empty.npz").touch()
    for path in (example, tmp_path / "cut.npz", tmp_path / "empty.npz"):
        with pytest.raises(ValueError, match="not a model"):
            shiftseg.segment(photo, model=path)
    with pytest.raises(OSError, match="cannot read the model"):
        shiftseg.segment(photo, model=tmp_path / "missing.npz")


def test_format_1_keeps_its_meaning():
    """Stored models depend on every cue. If this fails, the change needs a new format version."""
    model = Model(PICTURES, False, PixelNetwork.blank(3), PairNetwork.blank(cue_count(3)))
    for array in model.arrays().values():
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
