"""What each release let users store opens, whole, in this one. `make.py` made the files."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import shiftseg

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/models"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name, autouse=True)
def stored(request, tmp_path, monkeypatch):
    """Works in a copy of one release's files."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["colour", "colour-scene", "grey", "bands"])
def test_a_model_cuts_as_it_did(name):
    kind, _, content = name.partition("-")
    image = shiftseg.read_image(next(Path(kind, "images").glob("a.*")))
    labels = shiftseg.segment(image, model=f"models/{name}.npz", content=content or None)
    assert np.array_equal(labels, np.load(f"models/{name}.npy"))


@pytest.mark.parametrize(
    "name",
    [
        *("photo.tif", "photo.png", "photo.npy", "photo.zarr"),
        *("scene.tif", "scene.zarr", "cells.tif", "cells.zarr"),
    ],
)
def test_labels_are_read_whole(name):
    path = Path("labels", name)
    assert np.array_equal(shiftseg.read_labels(path), np.load(path.with_suffix(".npy")))


@pytest.mark.parametrize("name", ["scene.tif", "scene.zarr", "scene.smoothed.zarr"])
def test_a_result_keeps_its_place_and_its_nodata(name):
    result, scene = shiftseg.read_image(Path("labels", name)), shiftseg.read_image("scene.tif")
    assert result.georeference.crs == scene.georeference.crs
    assert result.georeference.transform == scene.georeference.transform
    assert np.array_equal(result.valid, scene.valid)


def test_smoothed_microscopy_keeps_its_channels_and_its_scale():
    image = shiftseg.read_image("labels/cells.smoothed.zarr")
    table = shiftseg.region_statistics(np.load("labels/cells.npy"), image)
    assert image.band_names == ("DAPI", "GFP")
    assert np.allclose(table["area_um2"], table["pixels"] * 0.5 * 0.25)


@pytest.mark.parametrize("name", ["photo", "scene"])
def test_a_tree_cuts_as_it_did(name):
    if not Path("trees").exists():
        pytest.skip("this release saved no trees")
    tree = shiftseg.load_hierarchy(f"trees/{name}.npz")
    cuts = tree.cut(), tree.cut(level=0.1), tree.cut(n_segments=3)
    assert np.array_equal(cuts, np.load(f"trees/{name}.npy"))


def test_a_sweep_gives_its_scores_again(cli):
    before = rows_of("sweep/scores.csv")
    Path("sweep/scores.csv").unlink()
    cli("sweep", "colour", "-o", "sweep", "--grouping", "adaptive", "--k", "100,300")
    assert rows_of("sweep/scores.csv") == before


def test_a_stopped_batch_goes_on(cli, monkeypatch):
    monkeypatch.chdir("batch")
    labels, rows = shiftseg.read_labels("out/a.labels.tif"), rows_of("all.csv")
    cli("segment", "in", "-o", "out", "--stats", "all.csv", "--resume")
    assert np.array_equal(shiftseg.read_labels("out/a.labels.tif"), labels)
    assert shiftseg.read_labels("out/c.labels.tif").max() > 1
    after = rows_of("all.csv")
    for old, new in zip(rows, after, strict=False):  # Old perimeters become the true ones.
        assert 0.65 < float(new.pop("perimeter")) / float(old.pop("perimeter")) < 1
        assert new.pop("file") == old.pop("file")
        assert [*map(float, new.values())] == pytest.approx([*map(float, old.values())])
    assert {row["file"] for row in after[len(rows) :]} == {"in/c.png"}
