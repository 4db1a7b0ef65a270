"""`shiftseg measure`, in memory and in tiles."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image

from shiftseg.batch import tiled_tables
from shiftseg.cli.commands.measure import command
from shiftseg.files.reading.handed_in import paired
from shiftseg.files.reading.readers import read_image
from shiftseg.files.vectors import simplifying
from shiftseg.measure.segment_tables import Wanted, measure_in_memory, region_statistics
from shiftseg.regions import features
from shiftseg.regions.features import FEATURES

EVERY_FEATURE = "--features", ",".join(FEATURES)
TILES = "--tile-size", 16


@pytest.fixture(autouse=True)
def _small_groups(monkeypatch):
    monkeypatch.setattr(tiled_tables, "_LABELS_PER_GROUP", 17)
    monkeypatch.setattr(simplifying, "_CELL_SIDE", 23)


def scattered(rng, shape):
    """Cells with any numbers in any order. Some are in several pieces, and some are 0."""
    places = np.moveaxis(np.indices(shape), 0, -1)[..., None, :]
    cells = np.linalg.norm(places - rng.random((30, len(shape))) * shape, axis=-1).argmin(axis=-1)
    return rng.choice([0, 0, 0, *rng.integers(-(2**40), 2**40, 25)], 30)[cells]


def outputs(name):
    return "--stats", f"{name}.csv", "--adjacency", f"{name}.pairs.csv"


def assert_same_tables(one, other):
    for ending in (".csv", ".pairs.csv"):
        table = pd.read_csv(one + ending)
        assert len(table) > 5
        pd.testing.assert_frame_equal(table, pd.read_csv(other + ending), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("simplify", [0, 1.5])
def test_tiles_equal_memory(cli, geotiff, rng, simplify):
    labels = scattered(rng, (33, 50))
    labels[:17, :17] = 0  # holds a whole tile
    geotiff(labels, "labels.tif")
    geotiff(rng.integers(0, 50, (33, 50, 2), np.int16), nodata=7)
    boxes = shapely.box([500_000, 500_255], 4_999_700, [500_203, 500_400], 4_999_950)
    geopandas.GeoDataFrame({"cover": ["=a", "b"]}, geometry=boxes, crs=32633).to_file("known.gpkg")
    arguments = "measure", "labels.tif", "scene.tif", *EVERY_FEATURE, "--index", "nd=2,1"
    arguments += "--classes", "known.gpkg", "--simplify", simplify
    cli(*arguments, *outputs("whole"), "--polygons", "whole.gpkg")
    cli(*arguments, *outputs("tiled"), "--polygons", "tiled.gpkg", *TILES)
    assert_same_tables("whole", "tiled")
    assert set(pd.read_csv("tiled.csv")["class"].dropna()) == {"'=a", "b"}
    whole, tiled = map(geopandas.read_file, ("whole.gpkg", "tiled.gpkg"))
    assert tiled["label"].tolist() == np.unique(labels[labels != 0]).tolist()
    assert tiled.is_valid.all()
    assert shapely.coverage_is_valid(tiled.geometry)
    assert tiled.geom_equals(whole).all()


@pytest.mark.parametrize(("axes", "shape"), [("ZYX", (18, 17, 20)), ("TYX", (2, 20, 17))])
def test_blocks_and_frames_equal_memory(cli, rng, axes, shape):
    labels, image = scattered(rng, shape), rng.random(shape, np.float32)
    about = {"axes": axes, "unit": "um", "spacing": 2.0}
    tifffile.imwrite("image.tif", image, imagej=True, resolution=(2, 2), metadata=about)
    np.save("labels.npy", labels)
    np.save("classes.npy", labels % 3)
    arguments = "measure", "labels.npy", "image.tif", *EVERY_FEATURE, "--classes", "classes.npy"
    cli(*arguments, *outputs("whole"))
    cli(*arguments, *outputs("tiled"), *TILES)
    assert_same_tables("whole", "tiled")
    table = region_statistics(
        labels, read_image("image.tif"), features=FEATURES, classes=labels % 3
    )
    pd.testing.assert_frame_equal(pd.read_csv("whole.csv").iloc[:, 1:], pd.DataFrame(table))
    assert np.array_equal(table["class"], table["label"] % 3)


def test_huge_segments_are_joined_in_turn(cli, rng, monkeypatch):
    monkeypatch.setattr(tiled_tables, "_MOST_BYTES_AT_ONCE", 0)
    monkeypatch.setattr(features, "_KEYS_PER_SAMPLE", 5)
    monkeypatch.setattr(features, "_PIECES_AT_ONCE", 2)
    image = np.dstack([rng.normal(size=(40, 50)), np.full((40, 50), np.nan)])
    np.save("image.npy", image), np.save("labels.npy", scattered(rng, (40, 50)) % 9)
    arguments = "measure", "labels.npy", "image.npy", *EVERY_FEATURE
    cli(*arguments, *outputs("whole"))
    cli(*arguments, *outputs("tiled"), *TILES)
    assert_same_tables("whole", "tiled")


def test_one_plane_of_labels_serves_for_all_frames(cli):
    np.save("frames.npy", np.arange(3)[:, None, None] * np.ones((5, 6)))
    np.save("labels.npy", np.ones((5, 6), int))
    arguments = "measure", "labels.npy", "frames.npy", "--axes", "tyx"
    cli(*arguments, "--stats", "a.csv", "--polygons", "a.gpkg")
    for table in (pd.read_csv("a.csv"), geopandas.read_file("a.gpkg")):
        assert table["t"].tolist() == table["mean_b1"].tolist() == [0, 1, 2]
    cli(*arguments, "--at", "t=2", "--stats", "b.csv")
    assert pd.read_csv("b.csv")["mean_b1"].tolist() == [2]


@pytest.mark.parametrize("tiles", [(), TILES])
def test_labels_without_data_are_no_segment(cli, geotiff, rgb, tiles):
    geotiff(np.full((24, 32), -9999, np.float32), "labels.tif", nodata=-9999)
    arguments = "measure", "labels.tif", geotiff(rgb), *EVERY_FEATURE, *outputs("a"), *tiles
    assert "0 segments" in cli(*arguments, "--polygons", "a.gpkg", "--simplify", 2).out
    assert "solidity" in pd.read_csv("a.csv")
    assert geopandas.read_file("a.gpkg").empty


def test_polygons_serve_as_labels(cli, geotiff, rgb):
    boxes = shapely.box([500_100, 500_000], 4_999_950, [500_300, 500_100], 5e6)
    geopandas.GeoSeries(boxes, crs=32633).to_file("parcels.gpkg")
    cli("measure", "parcels.gpkg", geotiff(rgb), "--stats", "a.csv")
    assert pd.read_csv("a.csv")["area_m2"].tolist() == [10_000, 5_000]


def test_a_common_table_with_classes_is_resumed(cli, geotiff, rgb, tmp_path):
    box = shapely.box(500_000, 4_999_900, 500_100, 5e6)
    geopandas.GeoDataFrame({"cover": ["crop"]}, geometry=[box], crs=32633).to_file("known.gpkg")
    arguments = (
        "segment",
        geotiff(rgb, "a.tif"),
        geotiff(rgb[::-1], "b.tif"),
        "-o",
        "out",
        "--resume",
    )
    arguments += "--grouping", "components", "--classes", "known.gpkg", "--stats", "all.csv"
    cli(*arguments)
    before = (tmp_path / "all.csv").read_text()
    assert "crop" in before
    assert "wrote all.csv" not in cli(*arguments).out
    assert (tmp_path / "all.csv").read_text() == before


def test_segmenting_in_blocks_gives_the_table_of_its_labels(cli, rng):
    np.save("volume.npy", np.uint8(scattered(rng, (18, 17, 20)) % 5 * 60))
    layout = "--axes", "zyx", "--spacing", "2,1,1", *EVERY_FEATURE
    method = "--filter", "none", "--grouping", "components", "--range-bandwidth", 10
    cli("segment", "volume.npy", "-o", "a.npy", *method, *layout, *outputs("tiled"), *TILES)
    cli("measure", "a.npy", "volume.npy", *layout, *outputs("whole"))
    assert_same_tables("whole", "tiled")


@pytest.mark.parametrize("ending", ["", "_10m"])
def test_an_index_finds_bands_by_a_word_of_their_files_names(cli, geotiff, rgb, ending):
    geotiff(rgb[..., 0] % 3, "labels.tif")
    names = "rededge", "red", "nir"
    bands = [geotiff(rgb[..., n], f"farm_{name}{ending}.tif") for n, name in enumerate(names)]
    cli("measure", "labels.tif", *bands, "--stack", "--index", "ndvi=nir,red", "--stats", "a.csv")
    expected = region_statistics(rgb[..., 0] % 3, rgb, indices={"ndvi": (3, 2)})["mean_ndvi"]
    np.testing.assert_allclose(pd.read_csv("a.csv")["mean_ndvi"], expected)
    cli("segment", *bands, "--stack", "--bands", "farm", fails="no band 'farm'")


@pytest.mark.parametrize("tiles", [(), TILES])
def test_columns_are_chosen(cli, geotiff, rgb, tiles):
    arguments = "measure", geotiff(rgb[..., 0] % 3, "labels.tif"), geotiff(rgb), *tiles, "--columns"
    cli(*arguments, "solidity", "--stats", "a.csv", fails="there are label, x, y")
    cli(*arguments, "mean_*, area_m2", "--stats", "a.csv", "--polygons", "a.gpkg")
    names = ["label", "mean_red", "mean_green", "mean_blue", "area_m2"]
    assert list(pd.read_csv("a.csv")) == ["file", *names]
    assert list(geopandas.read_file("a.gpkg")) == [*names, "geometry"]


def test_band_files(cli, geotiff, rgb):
    geotiff(rgb[..., 0] % 3, "labels.tif")
    bands = [geotiff(rgb[..., n], f"T30_{name}.tif") for n, name in enumerate(["B04", "B08"])]
    cli("measure", "labels.tif", *bands, "--stack", "--index", "ndvi=B8,B4", "--stats", "a.csv")
    expected = region_statistics(rgb[..., 0] % 3, rgb, indices={"ndvi": (2, 1)})["mean_ndvi"]
    np.testing.assert_allclose(pd.read_csv("a.csv")["mean_ndvi"], expected)
    cli("measure", "labels.tif", *bands, "--stats", "b.csv", fails="--stack")


@pytest.mark.parametrize("tiles", [(), TILES])
def test_values_under_a_mask_or_transparent_are_left_out(cli, tiles):
    np.save("labels.npy", [[1, 1, 1, 1]])
    np.save("clear.npy", [[1, 0, 1, 1]])
    Image.fromarray(np.uint8([[(200, 0), (100, 255), (4, 255), (6, 255)]])).save("a.png")
    cli("measure", "labels.npy", "a.png", "--mask", "clear.npy", "--stats", "a.csv", *tiles)
    assert pd.read_csv("a.csv")[["pixels", "mean_b1"]].iloc[0].tolist() == [4, 5]


@pytest.mark.parametrize("suffix", [".parquet", ".shp"])
def test_other_formats_in_tiles(cli, geotiff, rgb, rng, suffix):
    labels = geotiff(scattered(rng, (24, 32)), "labels.tif")
    box = shapely.box(500_000, 4_999_980, 500_020, 5e6)  # Most groups have no class.
    geopandas.GeoDataFrame({"cover": ["crop"]}, geometry=[box], crs=32633).to_file("known.gpkg")
    arguments = "measure", labels, geotiff(rgb), "--classes", "known.gpkg", "--polygons"
    cli(*arguments, f"whole{suffix}")
    cli(*arguments, f"tiled{suffix}", *TILES)
    read = geopandas.read_parquet if suffix == ".parquet" else geopandas.read_file
    whole, tiled = read(f"whole{suffix}"), read(f"tiled{suffix}")
    assert tiled.geom_equals(whole).all()
    pd.testing.assert_frame_equal(tiled.iloc[:, :-1], whole.iloc[:, :-1])


def test_zones(geotiff):
    zones = read_image(geotiff(np.uint8([[40, 40, 7]]))).source
    (rows,) = measure_in_memory(paired([[1, 2, 3]], [[5, 5, 5]]), Wanted(zones=zones))
    assert rows.table["zone"].tolist() == [40, 40, 7]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("labels.tif scene.tif", "Name an output"),
        ("labels.tif scene.tif --stats a.csv --simplify 1", "would be ignored"),
        ("labels.tif scene.tif --adjacency a.csv --features shape", "would be ignored"),
        ("labels.tif scene.tif --polygons a.gpkg --simplify -1", "simplify must be"),
        ("labels.tif scene.tif --stats a.csv --index ndvi", "ndvi=B8,B4"),
        ("labels.tif scene.tif --stats a.csv --classes none.gpkg", "cannot read none.gpkg"),
        ("labels.tif scene.tif --stats a.txt", ".csv"),
        ("labels.tif scene.tif --stats old.csv", "--overwrite"),
        ("small.npy scene.tif --stats a.csv", "resample"),
        ("scene.tif labels.tif --stats a.csv", "label image"),
    ],
)
def test_refusals(cli, geotiff, rgb, tmp_path, arguments, message):
    geotiff(rgb / 7), geotiff(rgb[..., 0], "labels.tif"), np.save("small.npy", rgb[1:, :9, 0])
    (tmp_path / "old.csv").touch()
    before = set(tmp_path.iterdir())
    cli("measure", *arguments.split(), fails=message)
    assert set(tmp_path.iterdir()) == before


def test_the_help_names_every_feature():
    (option,) = (each for each in command.params if each.name == "features")
    assert all(name in option.help for name in FEATURES)
