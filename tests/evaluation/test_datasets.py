import numpy as np
import pytest

from shiftseg.errors import FileError, ImageError, OptionError
from shiftseg.evaluation.datasets import load_dataset


def truth_names(samples):
    return {sample.name: [path.name for path in sample.truths] for sample in samples}


def test_truths_are_found_by_name(save, tmp_path):
    for name in ["a", "a_2", "b", "c", "d.v1", "e"]:
        save(f"images/{name}.png", [[0]])
    for name in ["a", "a_2", "b_ann", "b_bob", "c/1", "c/2", "d.v1", "e_mask", ".hidden"]:
        save(f"masks/{name}.png", [[0]])
    (tmp_path / "images" / "Thumbs.db").touch()
    assert truth_names(load_dataset(tmp_path)) == {
        "a": ["a.png"],
        "a_2": ["a_2.png"],
        "b": ["b_ann.png", "b_bob.png"],
        "c": ["1.png", "2.png"],
        "d.v1": ["d.v1.png"],
        "e": ["e_mask.png"],
    }
    assert load_dataset(tmp_path / "images", truth=tmp_path / "masks") == load_dataset(tmp_path)


def test_files_without_a_partner_are_named(dataset, save):
    save("set/images/lonely.png", [[0]])
    save("set/labels/a_2.png", [[0]])  # more likely a lost image's truth than a second one of a
    with pytest.raises(FileError, match=r"no truth .* lonely\.png; no partner .* a_2\.png"):
        load_dataset(dataset)


def test_two_images_of_one_name_are_refused(dataset, save):
    save("set/images/a.tif", [[0]])
    with pytest.raises(FileError, match="share one truth"):
        load_dataset(dataset)


def test_a_split_must_be_chosen(save, tmp_path):
    for name in ["images/train/a", "labels/train/a", "images/val/b", "labels/val/b"]:
        save(f"{name}.png", [[0]])
    assert truth_names(load_dataset(tmp_path, split="val")) == {"b": ["b.png"]}
    with pytest.raises(OptionError, match="train or val"):
        load_dataset(tmp_path)
    with pytest.raises(OptionError, match="no split 'test'"):
        load_dataset(tmp_path, split="test")


def test_other_folders_are_explained(tmp_path):
    with pytest.raises(FileError, match="not a data set"):
        load_dataset(tmp_path)
    with pytest.raises(FileError, match="no folder"):
        load_dataset(tmp_path / "absent")


def test_the_object_is_what_two_people_painted(save, tmp_path):
    red, white, blue = (255, 0, 0), (255, 255, 255), (0, 0, 255)
    save("1obj/cat/src_color/cat.png", [[white] * 4])
    for person in range(3):
        save(f"1obj/cat/human_seg/{person}.png", [[red] * (person + 1) + [white] * (3 - person)])
    (sample,) = load_dataset(tmp_path)
    np.testing.assert_array_equal(sample.read_truths(), [[[True, True, False, False]]])
    for person in range(2):
        save(f"1obj/cat/human_seg/{person}.png", [[red, red, blue, blue]])
    with pytest.raises(ImageError, match="second object"):
        sample.read_truths()


def test_bsds500(data):
    pytest.importorskip("scipy")
    samples = load_dataset(data / "BSDS500", split="train")
    assert len(samples) == 200
    shapes = {truth.shape for truth in samples[0].read_truths()}
    assert shapes == {samples[0].read_image().pixels.shape[:2]}


def test_weizmann(data):
    for sample in load_dataset(data / "weizmann")[:5]:
        (truth,) = sample.read_truths()
        assert truth.shape == sample.read_image().pixels.shape[:2]
        assert 0.02 < truth.mean() < 0.9
