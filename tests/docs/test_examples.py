"""Each page's commands and code run in order, on the example files, and do what the page says."""

import re
import runpy
import shlex
import shutil
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
import zarr
from PIL import Image

import shiftseg

ROOT = Path(__file__).parents[2]
FARMLAND_M2 = 3000 * 3000
FEW_STEPS = 10


@pytest.fixture
def follow(cli, monkeypatch):
    """Runs a page in a folder with the examples, and returns its variables. Fits are cut short."""
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setattr(shiftseg, "fit", partial(shiftseg.fit, steps=FEW_STEPS))

    def run_line(line):
        program, *arguments = shlex.split(line.split("&&")[-1], comments=True)
        if Path(program).name == "shiftseg" and "--scheduler" not in arguments:
            return cli(*arguments, *["--steps", FEW_STEPS] * (arguments[0] == "fit")).out
        return ""

    def run(page):
        scope = {"printed": ""}
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(code, scope)
            else:
                scope["printed"] += "".join(map(run_line, code.replace("\\\n", "").splitlines()))
        return scope

    return run


@pytest.mark.parametrize("page", ["api.md", "merging.md", "scenes.md", "volumes.md"])
def test_pages_that_only_segment(follow, page):
    assert follow(page)["labels"].max() > 1


def test_readme(follow):
    assert follow("../README.md")["labels"].max() == 40
    assert tifffile.imread("paper.tif").max() > tifffile.imread("coffee.labels.tif").max()


def test_satellite(follow):
    printed = follow("how-to/satellite.md")["printed"]
    assert float(re.search(r"accuracy ([\d.]+)% on 17 ", printed)[1]) > 85
    cover, fields = map(geopandas.read_file, ("cover.gpkg", "fields.gpkg"))
    assert set(cover["class"]) == {"field", "forest", "marsh", "water"}
    assert cover.area.sum() == pytest.approx(FARMLAND_M2)
    assert shapely.coverage_is_valid(cover.geometry)
    assert fields["mean_ndvi"][fields.area.idxmax()] < 0, "the largest segment is the bay"
    parcels = pd.read_csv("parcels.csv")
    assert parcels["field"].tolist() == list(range(1, 9))
    assert (parcels["mean_ndvi"] > 0).all()
    assert tifffile.imread("fitted.tif").max() > 20


def test_microscopy(follow):
    runpy.run_path("examples/draw_cells.py")
    scope = follow("how-to/microscopy.md")
    nuclei = pd.read_csv("nuclei.csv")
    assert len(nuclei) == tifffile.imread("fitted.tif").max() == 20
    assert nuclei["area_um2"].median() == pytest.approx(75, rel=0.15)
    assert pd.read_csv("stack.csv")["volume_um3"].median() == pytest.approx(450, rel=0.25)
    assert 5 < len(scope["cells"]) < 20
    assert scope["in_nucleus"].min() < 0.5 < 2 < scope["in_nucleus"].max()
    assert scope["counts"][0] == 10
    assert scope["divisions"]["time_s"].tolist() == [360]
    assert scope["classes"][(60, 220, 420, 400), (400, 180, 210, 30)].tolist() == [1, 1, 2, 3]


def test_photos(follow):
    _, cat, night = follow("how-to/photos.md")["largest"].itertuples()
    assert cat.mean_red > cat.mean_blue
    assert night.mean_red < night.mean_blue
    assert len(list(Path("flat").glob("*.jpg"))) == 3


def test_cut_out(follow):
    pytest.importorskip("lime")
    scope = follow("how-to/cut-out.md")
    alpha, labels, saved = scope["alpha"], scope["labels"], np.asarray(Image.open("cup.png"))
    assert saved[..., 3] == pytest.approx(255 * alpha, abs=0.51)
    assert ((alpha > 0.5) == (labels != 4)).mean() > 0.93
    assert labels[(150, 60, 250, 20), (230, 220, 100, 500)].tolist() == [1, 2, 3, 4]

    explanation = scope["explanation"]
    assert {label for label, _ in explanation.local_exp[1]} == set(explanation.segments.ravel())
    is_red = explanation.image[..., 0] > 2.5 * explanation.image[..., 1]
    assert is_red[scope["evidence"] > 0].mean() > max(0.7, 1.5 * is_red.mean())


def test_migrating(follow):
    scope = follow("how-to/migrating.md")
    assert scope["means"].shape == scope["flat"].shape == scope["image"].shape
    assert geopandas.read_file("segments.gpkg")["pixels"].min() >= 50


def test_classifying(follow):
    scope = follow("classifying.md")
    assert (scope["classes"][110, 20], scope["classes"][280, 280]) == (1, 4)
    assert (scope["again"] == scope["classes"]).mean() > 0.9


def test_fitting(follow):
    assert follow("fitting.md")["fitted"].after > 0.5


def test_measuring(follow):
    scope = follow("measuring.md")
    stored = pd.read_csv("table.csv")
    assert stored["solidity"].tolist() == pytest.approx(scope["table"]["solidity"])
    assert pd.read_csv("pairs.csv")["neighbour"].tolist() == scope["pairs"]["neighbour"].tolist()
    assert scope["segments"].area.sum() == pytest.approx(FARMLAND_M2)


def test_files(follow):
    follow("files.md")
    assert geopandas.read_file("segments.gpkg")["area_m2"].sum() == FARMLAND_M2


def test_large_images(follow):
    follow("large-images.md")
    assert zarr.open("labels.zarr").shape == tifffile.imread("labels.tif").shape == (300, 300)


def test_explore(follow):
    follow("explore.md")
    assert "coffee.png" in Path("coffee.html").read_text("utf-8")


def test_evaluation(follow, rng):
    for name, cut in [("a", 12), ("b", 20), ("c", 28)]:
        truth = np.broadcast_to(np.arange(40) >= cut, (30, 40)).astype(int)
        colors = np.array([[200, 60, 50], [40, 90, 180]])[truth] + rng.integers(
            -25, 25, (30, 40, 3)
        )
        for folder, pixels in {"cells/images": colors, "cells/labels": truth}.items():
            Path(folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.uint8(pixels)).save(f"{folder}/{name}.png")
    scope = follow("evaluation.md")
    assert scope["best"].ods > 0.95
    assert list(scope["scores"]) == ["components", "adaptive", "merge"]
    assert all(Path(name).exists() for name in ("scores.csv", "curves.svg", "sheet.png"))
