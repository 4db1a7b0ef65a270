"""The pages about files and commands say what the program does."""

import re
import runpy
import shlex
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
import tifffile
from PIL import Image
from rasterio.transform import Affine

import shiftseg
from shiftseg import limits
from shiftseg.options import OPTIONS, described

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def follow(cli, photo):
    """Runs a page's commands and code in order, on small files of the names that it uses."""
    rgb = np.asarray(Image.open(photo("photo.png"))).astype(np.uint16)
    Image.new("RGB", (40, 30), "green").save(photo("photos/lawn.png"))
    photo("photos/street.jpg")
    planes = np.moveaxis(rgb, -1, 0) * 40
    grid = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    with rasterio.open("scene.tif", "w", "GTiff", 80, 60, 4, dtype="uint16", **grid) as file:
        file.write(planes[[2, 1, 0, 1]])
        file.descriptions = "B2", "B3", "B4", "B8"
    tifffile.imwrite("clear.tif", np.indices((60, 80))[0] > 9)
    metadata = {"axes": "CYX", "unit": "um", "Labels": ["DAPI", "tubulin", "actin"]}
    tifffile.imwrite("cells.tif", planes, imagej=True, resolution=(4, 4), metadata=metadata)
    tifffile.imwrite("stack.tif", planes, imagej=True, metadata={"axes": "ZYX"})

    def run(page):
        scope = {}
        text = (DOCS / page).read_text(encoding="utf-8")
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(code, scope)
                continue
            for line in code.replace("\\\n", "").splitlines():
                cli(*shlex.split(line.removeprefix("shiftseg ")))
        return scope

    return run


def test_satellite(follow):
    with rasterio.open("scene.tif") as scene:
        bands = dict(zip(("B02", "B03", "B04", "B08"), scene.read(), strict=True))
    for name, band in (bands | {"B11": bands["B04"][::2, ::2]}).items():
        side = 800 / band.shape[1]
        grid = {"crs": scene.crs, "transform": Affine(side, 0, 500_000, 0, -side, 5_000_000)}
        shape = band.shape[::-1]
        with rasterio.open(f"{name}.tif", "w", "GTiff", *shape, 1, dtype="uint16", **grid) as file:
            file.write(band, 1)
    plots = shapely.box([500_000, 500_500], 4_999_400, [500_300, 500_800], 5_000_000)
    training = geopandas.GeoDataFrame({"cover": ["crop", "water"]}, geometry=plots, crs=scene.crs)
    training.to_crs(4326).to_file("training.gpkg")

    follow("how-to/satellite.md")
    cover, fields = map(geopandas.read_file, ("cover.gpkg", "fields.gpkg"))
    assert set(cover["class"]) == {"crop", "water"}
    assert cover.total_bounds.tolist() == list(scene.bounds)
    assert shapely.coverage_is_valid(cover.geometry)
    assert (tifffile.imread("cover.tif")[:, :30] == 1).all()
    assert np.array_equal(tifffile.imread("labels.tif") > 0, tifffile.imread("clear.tif"))
    assert pd.read_csv("later.csv")["mean_ndvi"].tolist() == pytest.approx(
        fields["mean_ndvi"], abs=0.05
    )


def test_classifying(follow):
    scope = follow("classifying.md")
    assert (scope["classes"][10, 10], scope["classes"][50, 70]) == (1, 2)
    assert (scope["again"] == scope["classes"]).mean() > 0.9


def test_measuring(follow):
    scope = follow("measuring.md")
    stored = pd.read_csv("table.csv")
    assert stored["solidity"].tolist() == pytest.approx(scope["table"]["solidity"])
    assert pd.read_csv("pairs.csv")["neighbour"].tolist() == scope["pairs"]["neighbour"].tolist()
    assert scope["segments"].area.sum() == pytest.approx(600 * 800)


def test_photos(follow):
    follow("how-to/photos.md")
    assert pd.read_csv("greenery.csv")["greenery"].tolist() == pytest.approx([1, 0], abs=0.1)
    assert sorted(path.name for path in Path("flat").iterdir()) == ["lawn.jpg", "street.jpg"]


def test_microscopy(follow):
    runpy.run_path(DOCS.parent / "examples" / "draw_cells.py")
    scope = follow("how-to/microscopy.md")
    assert pd.read_csv("nuclei.csv")["area_um2"].median() == pytest.approx(75, rel=0.15)
    assert pd.read_csv("stack.csv")["volume_um3"].median() == pytest.approx(450, rel=0.25)
    assert len(scope["cytoplasm"]["label"]) == scope["nuclei"].max() == 20
    assert 5 < len(scope["cells"]) < 20
    assert scope["in_nucleus"].min() < 0.5 < 2 < scope["in_nucleus"].max()
    assert scope["counts"][0] == 10
    assert scope["divisions"]["time_s"].tolist() == [360]
    assert tifffile.imread("fitted.tif").max() == 20
    assert tifffile.imread("denoised.ome.tif").shape == (3, 240, 320)


def test_migrating(follow):
    scope = follow("how-to/migrating.md")
    assert scope["means"].shape == scope["flat"].shape == scope["image"].shape
    assert pyogrio.raw.read("segments.gpkg", columns=["pixels"])[3][0].min() >= 50


def test_files(follow):
    assert follow("files.md")["table"]["area_m2"].sum() == 600 * 800


def test_the_stated_limits_are_the_real_ones():
    text = (DOCS / "files.md").read_text(encoding="utf-8")
    for name in ("MAX_PIXELS", "MAX_VALUES", "MAX_BANDS", "MAX_SPATIAL_BANDWIDTH"):
        assert f"| {getattr(limits, name):,} " in text


def test_the_reference_of_commands_is_current():
    current = runpy.run_path(DOCS / "make_commands.py")["reference"]()
    written = (DOCS / "commands.md").read_text(encoding="utf-8")
    assert written == current, "run python docs/make_commands.py"


@pytest.mark.parametrize(
    ("name", "listed", "unlisted"),
    [
        ("segment", OPTIONS, ()),
        ("smooth", ("filter", "mask", "kernel", "rounds"), ("k", "level")),
        ("find_modes", ("filter", "mask", "kernel", "rounds"), ("k", "level")),
        ("group", ("grouping", "k", "level", "threads"), ("mask", "kernel")),
        ("hierarchy", ("filter", "kernel", "model", "min_size"), ("k", "level", "n_segments")),
    ],
)
def test_help_lists_the_options_that_a_function_takes(name, listed, unlisted):
    text = " ".join(getattr(shiftseg, name).__doc__.split())
    assert all(f" {option}: {described(option)}" in text for option in listed)
    assert not any(f" {option}: " in text for option in unlisted)
