"""A mask, zones or markers for each image of a batch."""

from pathlib import Path

import numpy as np
import pytest
import tifffile


@pytest.fixture
def batch(cli):
    """Two images, and for each a file that is 0 in other columns."""
    for folder in ("images", "own"):
        Path(folder).mkdir()
    for width, name in ((10, "a"), (20, "ab")):
        tifffile.imwrite(f"images/{name}.tif", np.zeros((30, 40), "u1"))
        numbers = np.tile(np.uint8(np.arange(40) >= width) * width, (30, 1))
        tifffile.imwrite(f"own/{name}.labels.tif", numbers)
    Path("own/a.txt").touch()


@pytest.mark.parametrize("given", ["own", "own/{name}.labels.tif"])
@pytest.mark.parametrize("flag", ["--mask", "--within", "--markers"])
def test_each_image_gets_its_own(cli, batch, flag, given):
    cli("segment", "images", flag, given, "-o", "out/")
    for width, name in ((10, "a"), (20, "ab")):
        labels = tifffile.imread(f"out/{name}.labels.tif")
        assert (labels == width).all() if flag == "--markers" else labels[0].argmax() == width


def test_they_may_lie_beside_the_images(cli, batch):
    Path("own/a.labels.tif").rename("images/a_mask.tif")
    cli("segment", "images/a.tif", "--mask", "images", "-o", "a.npy")
    assert np.load("a.npy")[0].argmax() == 10


@pytest.mark.parametrize("given", ["own", "own/{name}.labels.tif"])
def test_one_that_is_missing_stops_the_batch_before_any_work(cli, batch, given):
    Path("own/ab.labels.tif").unlink()
    cli("segment", "images", "--mask", given, "-o", "out/", fails="has no file for images/ab.tif")
    assert not Path("out").exists()


@pytest.mark.parametrize("flag", ["--mask", "--within", "--markers"])
def test_an_empty_name_does_not_stand_for_the_current_folder(cli, batch, flag):
    Path("own/a.labels.tif").rename("a.labels.tif")
    cli("segment", "images/a.tif", flag, "", "-o", "a.npy", fails=f"{flag} is empty")


def test_two_for_one_image_are_refused(cli, batch):
    np.save("own/a.npy", np.ones((30, 40), bool))
    cli("segment", "images", "--mask", "own", "-o", "out/", fails="give a pattern")


def test_none_is_ever_replaced(cli, batch):
    Path("own/a.labels.tif").rename("own/a.tif")
    before = Path("own/ab.labels.tif").read_bytes()
    cli("segment", "images", "--markers", "own", "-o", "own/", "--overwrite", fails="input")
    assert Path("own/ab.labels.tif").read_bytes() == before


def test_resuming_sees_that_one_has_changed(cli, batch):
    arguments = "segment", "images", "--mask", "own", "-o", "out/"
    cli(*arguments)
    tifffile.imwrite("own/ab.labels.tif", np.ones((30, 40), "u1"))
    assert "1 done, 1 done before" in cli(*arguments, "--resume", "--overwrite").out
    assert tifffile.imread("out/ab.labels.tif").all()
