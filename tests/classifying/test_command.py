"""`shiftseg classify`."""

from xml.etree import ElementTree

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import tifffile
from rasterio.transform import Affine

import shiftseg

NAMES = np.array(["water", "=bare", "forest"], object)
VALUES = {3: 3, 5: 1, 9: 2}
"""What the map holds for each class of the landscape, once those are named."""


def save_points(path, samples, left=500_000):
    rows, columns = np.nonzero(samples)
    places = shapely.points(left + 10 * columns + 5, 5e6 - 10 * rows - 5)
    cover = {"cover": NAMES[np.searchsorted([3, 5, 9], samples[rows, columns])]}
    geopandas.GeoDataFrame(cover, geometry=places, crs=32633).to_crs(4326).to_file(path)


def as_values(truth):
    return np.vectorize(VALUES.get)(truth)


@pytest.fixture
def truth(cli, geotiff, landscape, points):
    image, truth = landscape(0)
    image[:4] = 0
    geotiff(image, nodata=0)
    save_points("samples.gpkg", points(truth))
    return np.where(image[..., 0], as_values(truth), 0)


def test_the_outputs_agree_and_a_gis_can_show_them(cli, truth):
    outputs = "--polygons", "a.gpkg", "--confidence", "sure.tif", "--stats", "a.csv"
    said = cli("classify", "scene.tif", "--samples", "samples.gpkg", "-o", "a.tif", *outputs).out
    assert "accuracy" not in said
    with rasterio.open("a.tif") as file, rasterio.open("scene.tif") as scene:
        classes, colours = file.read(1), file.colormap(1)
        assert (file.crs, file.transform, file.nodata) == (scene.crs, scene.transform, 0)
    assert (classes == truth).mean() > 0.95
    assert np.array_equal(classes == 0, truth == 0)
    assert np.array_equal(
        classes, shiftseg.classify(shiftseg.read_image("scene.tif"), "samples.gpkg")
    )
    assert [np.argmax(colours[value][:3]) for value in (2, 3)] == [1, 2]  # green and blue
    names = [each.text for each in ElementTree.parse("a.tif.aux.xml").iter("Category")]
    assert names == [None, "=bare", "forest", "water"]

    confidence, areas = tifffile.imread("sure.tif"), pd.read_csv("a.csv")
    assert np.array_equal(np.isnan(confidence), classes == 0)
    assert areas["class"].tolist() == ["'=bare", "forest", "water"]
    assert areas["area_m2"].tolist() == (100 * np.bincount(classes.ravel())[1:]).tolist()
    assert areas["confidence"][1] == pytest.approx(confidence[classes == 2].mean())
    assert f"{areas['area_m2'][2]:,.0f}" in said

    patches = geopandas.read_file("a.gpkg")
    assert patches.dissolve("class").area.tolist() == pytest.approx(areas["area_m2"])
    assert len(patches.dissolve("class").explode()) == len(patches)


@pytest.mark.parametrize("tiles", [(), ("--tile-size", 64)])
def test_an_image_without_data_gets_an_empty_map(cli, truth, geotiff, tiles):
    image = tifffile.imread("scene.tif")
    geotiff(0 * image, "void.tif", nodata=0)
    cli("classify", "scene.tif", "--samples", "samples.gpkg", "--save-classifier", "a.npz")
    cli("classify", "void.tif", "--classifier", "a.npz", "--stats", "a.csv", *tiles)
    assert not tifffile.imread("void.classes.tif").any()
    assert pd.read_csv("a.csv")["pixels"].tolist() == [0, 0, 0]

    image = image.astype(np.float32)
    image[..., 1] = np.nan
    geotiff(image, "gap.tif")
    cli("classify", "gap.tif", "--classifier", "a.npz", *tiles, fails="no data at all in band 2")


def test_tiles_outside_all_zones_are_skipped(cli, geotiff, landscape, points):
    image, truth = landscape(0)
    margin = (0, 0), (0, 256)
    geotiff(np.pad(image, (*margin, (0, 0)), "edge"))
    np.save("zones.npy", zones := np.pad(np.ones_like(truth), margin))
    np.save("samples.npy", np.pad(points(truth), margin))
    cli("classify", "scene.tif", "--samples=samples.npy", "--within=zones.npy", "--tile-size=128")
    assert np.array_equal(tifffile.imread("scene.classes.tif") != 0, zones)


def test_check_is_not_blamed_for_an_image_that_failed(cli, truth):
    np.save("check.npy", np.full(truth.shape, 77))
    arguments = "--samples", "samples.gpkg", "--check", "check.npy", "--confusion", "a.csv"
    cli("classify", "scene.tif", *arguments, fails="77")


def test_check_counts_only_pixels_that_were_not_learnt_from(cli, truth, landscape, points):
    whole = landscape(0)[1]
    known, others = points(whole), points(whole, 50, seed=1)
    save_points("check.gpkg", np.maximum(known, others))
    arguments = "classify", "scene.tif", "--samples", "samples.gpkg", "--overwrite", "--check"
    said = cli(*arguments, "check.gpkg", "--confusion", "a.csv").out
    counted, found = (
        (others != 0) & (known == 0) & (truth != 0),
        tifffile.imread("scene.classes.tif"),
    )
    expected = pd.crosstab(truth[counted], found[counted]).to_numpy()
    assert np.array_equal(pd.read_csv("a.csv").iloc[:, 1:], expected)
    assert f"accuracy {expected.trace() / counted.sum():.1%} on {counted.sum()} pixels" in said
    assert "accuracy" not in cli(*arguments, "samples.gpkg", fails="give others").out


def test_tiles_give_nearly_the_map_of_memory(cli, truth, monkeypatch):
    arguments = "classify", "scene.tif", "--samples", "samples.gpkg"
    cli(*arguments, "--save-classifier", "a.npz", "-o", "whole.tif")
    monkeypatch.setattr("shiftseg.batch.opening._MEMORY_FOR_WHOLE", 0)
    cli(*arguments, "-o", "learnt.tif", "--tile-size", 64, "--polygons", "a.gpkg")
    cli("classify", "scene.tif", "--classifier", "a.npz", "-o", "applied.tif", "--tile-size", 64)
    for name in ("learnt.tif", "applied.tif"):
        assert (tifffile.imread(name) == tifffile.imread("whole.tif")).mean() > 0.97
    patches = geopandas.read_file("a.gpkg")
    assert len(patches.dissolve("class").explode()) == len(patches)


def test_one_classifier_serves_a_folder(cli, tmp_path, geotiff, landscape, points):
    (tmp_path / "in").mkdir()
    for seed in (0, 1):
        grid = Affine(10, 0, 500_000 + 9000 * seed, 0, -10, 5e6)
        geotiff(landscape(seed)[0], f"in/{seed}.tif", transform=grid)
    save_points("samples.gpkg", points(landscape(1)[1]), left=509_000)
    (tmp_path / "in/2.tif").write_text("no image")
    cli(
        "classify",
        "in",
        "--samples",
        "samples.gpkg",
        "-o",
        "out",
        "--stats",
        "a.csv",
        fails="2.tif",
    )
    for seed in (0, 1):
        found = tifffile.imread(f"out/{seed}.classes.tif")
        assert (found == as_values(landscape(seed)[1])).mean() > 0.93
    assert pd.read_csv("a.csv").groupby("file")["pixels"].sum().tolist() == [120 * 150] * 2


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy", ".zarr"])
def test_strokes_on_an_image_that_is_on_no_map(cli, landscape, points, suffix):
    image, truth = landscape(0)
    np.save("a.npy", image), shiftseg.write_labels("strokes.png", points(truth))
    cli("classify", "a.npy", "--samples", "strokes.png", "-o", f"out{suffix}")
    assert np.array_equal(
        shiftseg.read_labels(f"out{suffix}"), shiftseg.classify(image, points(truth))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scene.tif", "either --samples or --classifier"),
        ("scene.tif --classifier samples.gpkg", "not a classifier"),
        ("scene.tif --samples samples.gpkg --simplify 1", "would be ignored"),
        ("scene.tif --samples samples.gpkg -o scene.tif --overwrite", "is an input"),
        ("scene.tif --samples samples.gpkg --polygons samples.gpkg --overwrite", "is an input"),
        ("scene.tif --samples samples.gpkg --n-segments 9 --tile-size 64", "give level"),
        ("scene.tif plain.npy --samples samples.gpkg", "--save-classifier"),
    ],
)
def test_refusals(cli, truth, tmp_path, arguments, message):
    np.save("plain.npy", truth)
    before = set(tmp_path.iterdir())
    cli("classify", *arguments.split(), fails=message)
    assert set(tmp_path.iterdir()) == before


def test_the_sea_is_water(cli, data):
    scene, samples = data / "geo/wales_coast.tif", data / "geo/wales_training.gpkg"
    cli("classify", scene, "--samples", samples, "-o", "a.tif")
    _, grass, urban, water = (tifffile.imread("a.tif") == value for value in (1, 2, 3, 4))
    assert water[:350, :100].mean() > 0.99
    assert water[:, 250:].mean() < 0.01
    assert urban[400:450, 110:170].mean() > 0.8
    assert grass.mean() > 0.5


def test_a_mask_may_be_a_pattern_as_for_segment(cli, geotiff, truth):
    geotiff((np.indices(truth.shape)[1] < 100).astype(np.uint8), "scene_mask.tif")
    cli("classify", "scene.tif", "--samples", "samples.gpkg", "--mask", "{name}_mask.tif")
    classes = tifffile.imread("scene.classes.tif")
    assert np.array_equal(classes[:, :100] != 0, truth[:, :100] != 0)
    assert not classes[:, 100:].any()


def test_a_table_that_no_image_has_rows_for_is_not_announced(cli, truth, tmp_path):
    cli("classify", "scene.tif", "--samples", "samples.gpkg", "--save-classifier", "a.npz")
    (tmp_path / "in").mkdir()
    np.save("in/grey.npy", truth)
    said = cli("classify", "in", "--classifier", "a.npz", "--stats", "a.csv", fails="bands").out
    assert "wrote" not in said
    assert not (tmp_path / "a.csv").exists()


def test_a_png_that_cannot_hold_the_classes_is_refused_by_its_own_name(cli, landscape, points):
    image, truth = landscape(0)
    np.save("a.npy", image), np.save("strokes.npy", -points(truth).astype(int))
    cli("classify", "a.npy", "--samples", "strokes.npy", "-o", "b.png", fails="in place of b.png")


@pytest.mark.parametrize("value", [2**31, -(2**40)])
def test_the_map_holds_class_numbers_past_32_bits(cli, truth, geotiff, value):
    samples = np.zeros(truth.shape, np.int64)
    samples[10, 10], samples[-5, -5] = value, 1
    geotiff(samples, "samples.tif")
    cli("classify", "scene.tif", "--samples", "samples.tif", "-o", "a.tif")
    assert shiftseg.read_labels("a.tif")[10, 10] == value
