"""Outputs travel, so they name no folder above the inputs."""

import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftseg
from shiftseg.files.reading.stored_records import read_record

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.fixture
def private(cli, tmp_path):
    """A folder with a data set, a mask, and two models of one name. Outputs go to `out`."""
    folder = shutil.copytree(RELEASED / "colour", tmp_path / "Patient 17")
    np.save(folder / "mask.npy", np.ones((48, 48)))
    for name in ("old", "new"):
        (folder / name).mkdir()
        shutil.copy(RELEASED / "models/colour.npz", folder / name / "model.npz")
    Path("out").mkdir()
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "segment @/images -o out --stats out/all.csv --polygons out --preview out FILES",
        "segment @/images/a.png -o out/a.zarr --stats out/a.csv --tile-size 32 FILES",
        "smooth @/images/a.png -o out/a.jpg --mask @/mask.npy",
        "explore @/images/a.png -o out/a.html FILES",
        "evaluate @/labels @/labels -o out/scores.json",
        "fit @ -o out/model.npz --steps 1 --mask @/mask.npy",
        "sweep @ -o out --level 0.2,0.5 FILES --model @/new/model.npz",
        "sweep @ -o out FILES --model @/new/model.npz --parameter model",
    ],
)
def test_no_output_names_the_folder(cli, private, listing, command):
    words = command.replace("FILES", "--mask @/mask.npy --model @/old/model.npz").split()
    cli(*(word.replace("@", str(private)) for word in words))
    outputs = {name: content for name, content in listing().items() if name.startswith("out/")}
    assert outputs
    assert [name for name, content in outputs.items() if b"Patient" in content] == []
    if words[0] == "sweep":
        assert set(pd.read_csv("out/scores.csv")["model"]) == {"old/model.npz", "new/model.npz"}
        cli(*(word.replace("@", str(private)) for word in words))


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        (["images/a.png", "images/b.png"], ["a.png", "b.png"]),
        (["images"], ["images/a.png", "images/b.png", "images/c.png"]),
        (["old/../images/a.png"], ["a.png"]),
        (
            ["images/a.png", "labels/a.png", "labels/b.png"],
            ["images/a.png", "labels/a.png", "b.png"],
        ),
    ],
)
@pytest.mark.parametrize("start", ["Patient 17", "{}"])
def test_rows_name_the_input_and_what_tells_it_apart(cli, private, start, inputs, names):
    paths = [Path(start.format(private), name) for name in inputs]
    cli("segment", *paths, "-o", "out", "--stats", "all.csv")
    assert list(map(Path, pd.read_csv("all.csv")["file"].unique())) == list(map(Path, names))


def test_names_that_differ_only_in_case_bring_in_no_folders(cli, photo):
    photo("Patient 17/a.png"), photo("Patient 17/A.png")
    cli("segment", *Path("Patient 17").iterdir(), "-o", "out")
    assert {path.name.lower() for path in Path("out").iterdir()} == {"a.labels.tif"}
    assert len(list(Path("out").iterdir())) == len(list(Path("Patient 17").iterdir()))


def test_the_pages_command_takes_no_image_for_its_mask(cli, private):
    cli("explore", private / "images/a.png", "--mask", private / "labels/a.png", "-o", "a.html")
    data = re.search('type="application/json">(.*?)</script>', Path("a.html").read_text("utf-8"))
    assert json.loads(data[1])["command"] == "shiftseg segment a.png --mask PATH/TO/a.png"


@pytest.mark.parametrize("folders", [["old"], ["old", "new"]])
def test_a_contact_sheet_names_no_folder(private, monkeypatch, folders):
    texts = []

    def lay_out(rows, title):
        texts.extend([title, *(line for panel in rows[0] for line in panel.caption)])

    monkeypatch.setattr(import_module("shiftseg.pictures.contact_sheet"), "lay_out", lay_out)
    image = shiftseg.read_image(private / "images/a.png")
    shiftseg.compare(image, model=[private / name / "model.npz" for name in folders])
    names = ["model.npz"] if len(folders) == 1 else [f"{name}/model.npz" for name in folders]
    assert [text for text in texts if "model" in text] == [f"model={name}" for name in names]


@pytest.mark.parametrize("kind", [str, Path])
def test_settings_from_python_are_recorded_without_folders(private, kind):
    settings = {"model": kind(private / "old/model.npz"), "level": 0.3}
    shiftseg.write_labels("a.tif", [[1]], settings=settings)
    assert read_record(Path("a.tif"))["settings"] == {"model": "model.npz", "level": 0.3}
