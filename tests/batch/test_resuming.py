"""`--resume` keeps a result only if all that it came from is unchanged, and loses nobody's work."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import rasterio
import rasterio.shutil
import shapely
import tifffile
import zarr
from PIL import Image

import shiftseg
from shiftseg import read_image, read_labels
from shiftseg.batch import resuming, workspace
from shiftseg.files.vectors import tables

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
TILES = pytest.mark.parametrize("tiles", [(), ("--tile-size", 48)], ids=["whole", "tiles"])
MAIN_OUTPUTS = [
    *(("segment", suffix) for suffix in ("tif", "png", "npy", "zarr")),
    *(("smooth", suffix) for suffix in ("tif", "png", "npy", "zarr", "jpg", "webp")),
]
OTHER_OUTPUTS = [
    *(("--preview", f"b.{suffix}") for suffix in ("png", "jpg", "webp", "tif")),
    *(("--polygons", f"b.{suffix}") for suffix in ("gpkg", "fgb", "geojson")),
    ("--stats", "b.csv"),
]


@pytest.fixture
def assert_stale(cli, listing):
    """Resuming must refuse and change nothing, and with --overwrite give what a new run gives."""

    def check(*command, cause="another image"):
        before = listing()
        cli(*command, "-o", "out.tif", "--resume", fails=cause)
        assert listing() == before
        cli(*command, "-o", "out.tif", "--resume", "--overwrite")
        cli(*command, "-o", "fresh.tif")
        assert np.array_equal(read_image("out.tif").pixels, read_image("fresh.tif").pixels)
        assert "done before" in cli(*command, "-o", "out.tif", "--resume").out

    return check


def needs_attributes():
    try:
        os.setxattr(".", "user.test", b"")
    except (OSError, AttributeError):
        pytest.skip("this file system has no extended attributes")


def test_an_edit_anywhere_in_a_large_file_is_seen(cli, example, assert_stale):
    pixels = np.tile(np.asarray(Image.open(example)), (2, 1, 1))
    np.save("a.npy", pixels)
    cli("segment", "a.npy", "-o", "out.tif")
    status = Path("a.npy").stat()
    pixels[:80, :200] = 0, 0, 255
    np.save("a.npy", pixels)
    os.utime("a.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert_stale("segment", "a.npy")


@TILES
@pytest.mark.parametrize("command", ["segment", "smooth"])
def test_a_changed_zarr_store_is_seen(cli, photo, assert_stale, command, tiles):
    store = zarr.create_array("a.zarr", data=np.asarray(Image.open(photo())), chunks=(20, 20, 3))
    cli(command, "a.zarr", "-o", "out.tif", *tiles)
    store[:20, :20] = 255
    assert_stale(command, "a.zarr", *tiles)


@pytest.mark.parametrize("is_huge", [False, True])
def test_a_changed_source_of_a_virtual_raster_is_seen(
    cli, scene, assert_stale, monkeypatch, is_huge
):
    if is_huge:
        monkeypatch.setattr(resuming, "_SPARE_BYTES", -1e9)
        monkeypatch.setattr("shiftseg.disk.digests.file_digest", None)
    rasterio.shutil.copy(scene(), "a.vrt", driver="VRT")
    cli("segment", "a.vrt", "-o", "out.tif")
    scene(top=200)
    assert_stale("segment", "a.vrt")


@pytest.mark.parametrize("name", ["a.gti.gpkg", "a.gti", "GTI:a.gti.gpkg"])
def test_a_changed_tile_of_a_tile_index_is_seen(cli, scene, assert_stale, name):
    with rasterio.open(scene()) as tile:
        box = shapely.to_wkb([shapely.box(*tile.bounds)])
    layer = {"geometry_type": "Polygon", "crs": "EPSG:32633"}
    pyogrio.raw.write("a.gti.gpkg", box, [np.array(["scene.tif"], object)], ["location"], **layer)
    index = "<IndexDataset>a.gti.gpkg</IndexDataset>"
    Path("a.gti").write_text(f"<GDALTileIndexDataset>{index}</GDALTileIndexDataset>")
    cli("segment", name, "-o", "scene.tif", "--overwrite", fails="is an input")
    cli("segment", name, "-o", "out.tif")
    scene(top=200)
    assert_stale("segment", name)


def test_a_source_on_a_server_is_never_taken_for_unchanged(cli, scene, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    rasterio.shutil.copy(scene(), "a.vrt", driver="VRT")
    serve = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = re.search(r"http://[\d.:]+/", server.stdout.readline().decode())[0]
            text = Path("a.vrt").read_text().replace('"1">scene.tif', f'"0">{address}scene.tif')
            Path("a.vrt").write_text(text)
            cli("segment", "a.vrt", "-o", "out.tif")
            assert "1 checked and kept" in cli("segment", "a.vrt", "-o", "out.tif", "--resume").out
        finally:
            server.kill()


@TILES
def test_a_changed_mask_is_seen(cli, photo, assert_stale, tiles):
    command = "segment", photo(), "--mask", "mask.npy", *tiles
    np.save("mask.npy", np.tri(60, 80, 30))
    cli(*command, "-o", "out.tif")
    np.save("mask.npy", np.tri(60, 80, 10))
    assert_stale(*command)


def test_a_changed_model_is_seen(cli, photo, assert_stale):
    command = "segment", photo(), "--model", "model.npz", "--n-segments", 9
    shutil.copy(RELEASED / "models/colour.npz", "model.npz")
    cli(*command, "-o", "out.tif")
    shutil.copy(RELEASED / "models/colour-scene.npz", "model.npz")
    assert_stale(*command)


def test_a_changed_world_file_is_seen(cli, photo, assert_stale):
    Path("a.pgw").write_text("1\n0\n0\n-1\n100\n100\n")
    cli("segment", photo("a.png"), "-o", "out.tif")
    Path("a.pgw").write_text("1\n0\n0\n-1\n900\n100\n")
    assert_stale("segment", "a.png")
    assert read_image("out.tif").georeference.transform.c == 899.5


def test_a_sidecar_that_appears_is_seen(cli, photo, assert_stale):
    pixels = np.asarray(Image.open(photo()).convert("L")).clip(10)
    Image.fromarray(np.where(np.tri(60, 80, -30), 0, pixels).astype(np.uint8)).save("a.png")
    cli("segment", "a.png", "-o", "out.tif")
    band = '<PAMRasterBand band="1"><NoDataValue>0</NoDataValue></PAMRasterBand>'
    Path("a.png.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert_stale("segment", "a.png")


def test_changed_attributes_of_a_zarr_group_are_seen(cli, photo, assert_stale):
    place = {"proj:code": "EPSG:32633", "spatial:transform": [10, 0, 5e5, 0, -10, 5e6]}
    group = zarr.create_group("a.zarr", attributes=place)
    group.create_array("red", data=np.asarray(Image.open(photo()))[..., 0])
    cli("segment", "a.zarr/red", "-o", "out.tif")
    group.attrs["proj:code"] = "EPSG:32634"
    assert_stale("segment", "a.zarr/red")


def test_a_smoothed_image_does_not_pass_for_labels(cli, photo, assert_stale):
    cli("smooth", photo("a.png"), "-o", "out.tif")
    assert_stale("segment", "a.png", cause="another kind of output")


def test_a_preview_does_not_pass_for_labels(cli, photo, assert_stale):
    cli("segment", photo("a.png"), "-o", "a.npy", "--preview", "out.tif")
    assert_stale("segment", "a.png", cause="another kind of output")


def test_labels_that_are_cut_short_are_not_kept(cli, scene, assert_stale):
    cli("segment", scene(), "-o", "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        end = file.pages.first.dataoffsets[0] + 100
    os.truncate("out.tif", end)
    assert_stale("segment", "scene.tif", cause="damaged")


@pytest.mark.parametrize(("command", "suffix"), MAIN_OUTPUTS)
def test_each_format_is_kept_only_for_the_same_job(cli, photo, listing, command, suffix):
    arguments = command, photo("a.png"), "-o", f"out.{suffix}", "--resume"
    cli(*arguments)
    before = listing()
    cli(*arguments, "--range-bandwidth", 20, fails="other options")
    photo("a.png")
    cli(*arguments, fails="another image")
    assert listing() | {"a.png": None} == before | {"a.png": None}


@pytest.mark.parametrize(("command", "suffix"), MAIN_OUTPUTS)
def test_a_finished_result_is_not_made_again(cli, photo, monkeypatch, command, suffix):
    if suffix == "npy":
        needs_attributes()
    arguments = command, photo("a.png"), "-o", f"out.{suffix}", "--resume"
    cli(*arguments)
    Path("a.png").touch()
    monkeypatch.setattr(workspace, "segment_image", None)
    monkeypatch.setattr(workspace, "smooth_image", None)
    assert "1 done before" in cli(*arguments).out


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 40, 2), (4, 4, 4), (9, 30, 20)])
@pytest.mark.parametrize("suffix", ["tif", "zarr"])
def test_smoothed_images_of_any_shape_are_known_again(cli, shape, suffix):
    np.save("a.npy", np.random.default_rng(0).random(shape, np.float32))
    command = "smooth", "a.npy", "--channel-axis", 2, "--filter", "none", "-o", f"out.{suffix}"
    cli(*command)
    assert "1 done before" in cli(*command, "--resume").out


@pytest.mark.parametrize("suffix", ["tif", "npy", "zarr"])
def test_a_result_without_a_fitting_record_is_checked(cli, photo, listing, suffix):
    image = read_image(photo("a.png"))
    labels, arguments = shiftseg.segment(image), ("segment", "a.png", "-o", f"out.{suffix}")
    shiftseg.write_labels(f"out.{suffix}", labels)
    before = listing()
    assert "1 checked and kept" in cli(*arguments, "--resume").out
    assert listing() == before
    labels[-1, -1] += 1
    shiftseg.write_labels(f"out.{suffix}", labels, overwrite=True)
    cli(*arguments, "--resume", fails="--overwrite")


def test_an_array_that_is_saved_over_loses_its_record(cli, photo):
    cli("segment", photo("a.png"), "-o", "out.npy")
    np.save("out.npy", np.load("out.npy")[::-1])
    cli("segment", "a.png", "-o", "out.npy", "--resume", fails="--overwrite")


@TILES
def test_an_older_versions_results_are_kept_if_they_are_the_same(
    cli, scene, listing, monkeypatch, tiles
):
    others = "--polygons", "b.gpkg", "--stats", "b.csv", "--preview", "b.jpg"
    command = "segment", scene(), "-o", "out.tif", *others, *tiles, "--resume"
    with monkeypatch.context() as older:
        older.setattr(shiftseg, "__version__", "0.0.1")
        cli(*command)
    before = listing()
    assert "1 checked and kept" in cli(*command).out
    assert listing() == before
    needs_attributes()
    assert "1 done before" in cli(*command).out


def test_an_older_picture_that_lacks_only_its_place_gets_it(cli, scene, monkeypatch):
    command = "segment", scene(), "-o", "out.png", "--preview", "b.jpg", "--resume"
    with monkeypatch.context() as older:
        older.setattr(shiftseg, "__version__", "0.0.1")
        cli(*command)
    for name in ("out.png", "b.jpg"):
        Path(f"{name}.aux.xml").unlink()
    assert "1 checked and kept" in cli(*command).out
    for name in ("out.png", "b.jpg"):
        assert read_image(name).georeference == read_image("scene.tif").georeference


def test_an_older_versions_other_result_is_named(cli, photo, monkeypatch, assert_stale):
    segment = workspace.segment_image
    with monkeypatch.context() as older:
        older.setattr(shiftseg, "__version__", "0.0.1")
        older.setattr(workspace, "segment_image", lambda image, o: segment(image[::-1], o))
        cli("segment", photo("a.png"), "-o", "out.tif")
    assert_stale("segment", "a.png", cause="from shiftseg 0.0.1")


@pytest.mark.parametrize(("option", "name"), OTHER_OUTPUTS)
@pytest.mark.parametrize("change", ["options", "image"])
def test_what_another_run_left_beside_the_labels_is_seen(cli, scene, listing, option, name, change):
    other = ("--n-segments", 3) * (change == "options")
    cli("segment", scene(top=200 * (change == "image")), "-o", "out.tif", option, name, *other)
    cli("segment", scene(), "-o", "out.tif", "--overwrite")
    command, before = ("segment", "scene.tif", "-o", "out.tif", option, name), listing()
    cli(*command, "--resume", fails=name)
    assert listing() == before
    assert f"wrote {name}\n" in cli(*command, "--resume", "--overwrite").out
    assert "done before" in cli(*command, "--resume").out


@TILES
def test_corrected_labels_are_kept_and_outdate_their_polygons(cli, scene, tiles):
    command = "segment", scene(), "-o", "out.tif", "--polygons", "b.gpkg", *tiles, "--resume"
    command += "--n-segments", 9
    cli(*command)
    with rasterio.open("out.tif", "r+") as file:
        file.write(np.minimum(file.read(), 2))
    cli(*command, fails="b.gpkg was made from other labels")
    cli(*command, "--overwrite")
    assert read_labels("out.tif").max() == 2
    with closing(sqlite3.connect("b.gpkg")) as database:
        assert database.execute("SELECT label FROM segments").fetchall() == [(1,), (2,)]


@TILES
def test_a_segment_that_a_correction_splits_stays_one_feature(cli, scene, tiles):
    command = "segment", scene(), "-o", "out.tif", *tiles, "--resume"
    cli(*command)
    with rasterio.open("out.tif", "r+") as file:
        file.write(np.tile(np.repeat([1, 2, 1, 3], 20), (60, 1)), 1)
    cli(*command, "--polygons", "b.gpkg")
    shapes = shapely.from_wkb(pyogrio.raw.read("b.gpkg")[2])
    assert shapely.area(shapes).tolist() == [240_000, 120_000, 120_000]


@pytest.mark.parametrize("folder", ["out", "!out"])
def test_columns_added_to_one_images_outputs_are_kept(cli, scene, listing, folder):
    command = "segment", scene(), "-o", folder, "--polygons", folder, "--stats", folder, "--resume"
    cli(*command)
    stats = f"{folder}/scene.stats.csv"
    pd.read_csv(stats).assign(cover="crop").sort_values("pixels").to_csv(stats)
    with closing(sqlite3.connect(f"{folder}/scene.polygons.gpkg")) as database:
        database.execute("ALTER TABLE segments ADD cover TEXT DEFAULT 'crop'")
    before = listing()
    cli(*command)
    Path(folder, "scene.labels.tif").unlink()
    cli(*command, "--overwrite")
    assert listing() == before


class TestCommonTable:
    COMMAND = "segment", "in", "-o", "out", "--stats", "all.csv", "--resume"

    @pytest.fixture(autouse=True)
    def table(self, cli, photo):
        """That of the images a and c, to which b has been added since."""
        photo("in/a.png"), photo("in/c.png")
        cli(*self.COMMAND)
        photo("in/b.png")
        return pd.read_csv("all.csv")

    @pytest.mark.parametrize(
        "saving",
        [
            {"index": False},
            {"index": True},
            {"index": False, "encoding": "utf-8-sig", "float_format": "%.10g"},
            {"index": False, "encoding": "cp1252", "lineterminator": "\r\n"},
        ],
        ids=["plain", "index", "Excel", "ANSI"],
    )
    @pytest.mark.parametrize("flags", [(), ("--overwrite",)])
    def test_what_a_user_added_stays(self, cli, table, saving, flags):
        table.insert(0, "note", [f'=prés, "{row}"\n007' for row in table.index])
        total = pd.DataFrame({"file": ["total"], "pixels": [9600]})
        pd.concat([table.sort_values("pixels"), total]).to_csv("all.csv", **saving)
        lines = Path("all.csv").read_bytes().splitlines()
        cli(*self.COMMAND, *flags)
        now = Path("all.csv").read_bytes().splitlines()
        assert [line for line in now if b"b.png" not in line] == lines
        added = pd.read_csv("all.csv", encoding=saving.get("encoding")).query("file == 'in/b.png'")
        sizes = np.bincount(read_labels("out/b.labels.tif").ravel())[1:]
        assert added["pixels"].tolist() == sizes.tolist()
        assert added["note"].isna().all()

    def test_it_ends_as_if_made_at_once(self, cli):
        cli(*self.COMMAND)
        cli("segment", "in", "-o", "again", "--stats", "again.csv")
        assert Path("all.csv").read_bytes() == Path("again.csv").read_bytes()

    def test_an_image_with_other_bands_adds_columns(self, cli, table):
        table.assign(note="mine").to_csv("all.csv", index=False)
        Image.open("in/b.png").convert("L").save("in/b.png")
        cli(*self.COMMAND)
        now = pd.read_csv("all.csv")
        assert now["mean_b1"].notna().equals(now["file"] == "in/b.png")
        assert now["note"].notna().equals(now["file"] != "in/b.png")

    @pytest.mark.parametrize(
        "edit",
        [
            pytest.param(lambda t: t.assign(pixels=t["pixels"] + (t.index == 1)), id="cell"),
            pytest.param(lambda t: t.drop(index=1), id="row removed"),
            pytest.param(lambda t: pd.concat([t, t[:1].assign(label=99)]), id="row added"),
        ],
    )
    def test_edited_rows_are_replaced_only_when_asked(self, cli, table, edit):
        edit(table).assign(note="mine").to_csv("all.csv", index=False)
        before = Path("all.csv").read_bytes()
        cli(*self.COMMAND, fails="in/a.png were edited")
        assert Path("all.csv").read_bytes() == before
        cli(*self.COMMAND, "--overwrite")
        now = pd.read_csv("all.csv")
        assert now.groupby("file")["pixels"].sum().tolist() == [60 * 80] * 3
        assert now["note"].notna().equals(now["file"] == "in/c.png")

    def test_a_table_with_semicolons_is_left_alone(self, cli, table):
        table.to_csv("all.csv", sep=";", decimal=",", index=False)
        cli(*self.COMMAND, fails="commas")

    def test_an_edit_while_it_is_written_is_not_lost(self, cli, table, meanwhile):
        meanwhile(tables, "revise_csv", lambda: table.assign(note="mine").to_csv("all.csv"))
        cli(*self.COMMAND, fails="changed meanwhile")
        assert "note" in pd.read_csv("all.csv")


@pytest.mark.parametrize(
    ("output", "change"),
    [
        (("--polygons", "b.gpkg"), ("--simplify", 1.5)),
        (("--polygons", "b.parquet"), ("--simplify", 1.5)),
        (("--preview", "b.png"), ("--mean-colors",)),
    ],
)
def test_an_output_that_would_be_drawn_otherwise_is_reported(cli, photo, output, change):
    command = "segment", photo(), "-o", "a.tif", *output, "--resume"
    cli(*command)
    cli(*command, *change, fails="other options")
    assert output[1] in cli(*command, *change, "--overwrite").out
