"""An output takes the place of nothing but what the user gave leave to replace."""

import os
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pyogrio
import pyogrio.raw
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio.enums import Resampling

import shiftseg
from shiftseg import read_image
from shiftseg.batch import workspace
from shiftseg.errors import FileError
from shiftseg.evaluation import evaluating
from shiftseg.files.reading.stored_records import read_record
from shiftseg.files.writing import writers
from shiftseg.pictures import explore_page
from shiftseg.training import fitting

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
COLOUR = Path(__file__).parents[1] / "released" / "0.1.0" / "colour"
OUTPUTS = [
    *(("-o", f"b.{suffix}") for suffix in ("tif", "png", "npy", "zarr")),
    *(("--polygons", f"b.{suffix}") for suffix in ("gpkg", "fgb", "geojson")),
    ("--preview", "b.jpg"),
    ("--stats", "b.csv"),
]


def writing_only(option, name, labels="labels.tif"):
    return (option, name) if option == "-o" else ("-o", labels, option, name)


@pytest.mark.parametrize(("option", "name"), OUTPUTS)
def test_of_two_runs_at_once_one_is_refused(cli, scene, listing, meanwhile, option, name):
    finished = {}

    def other_run():
        cli("segment", "scene.tif", *writing_only(option, name, "other.tif"), "--n-segments", 2)
        finished.update(listing())

    meanwhile(workspace, "segment_image", other_run)
    cli("segment", scene(), *writing_only(option, name), fails=f"{name} exists")
    assert listing() == finished


@pytest.mark.parametrize(
    ("module", "work", "command"),
    [
        (workspace, "smooth_image", ["smooth", COLOUR / "images/a.png", "-o", "b.png"]),
        (workspace, "segment_image", ["segment", COLOUR / "images", "--stats", "b.csv"]),
        (explore_page, "image_hierarchy", ["explore", COLOUR / "images/a.png", "-o", "b.html"]),
        (evaluating, "score_samples", ["evaluate", *[COLOUR / "labels"] * 2, "-o", "b.csv"]),
        (evaluating, "score_samples", ["evaluate", *[COLOUR / "labels"] * 2, "-o", "b.json"]),
        (fitting, "fit_model", ["fit", COLOUR, "--steps", 1, "-o", "b.npz"]),
    ],
)
def test_no_command_replaces_a_file_that_appears_meanwhile(cli, meanwhile, module, work, command):
    path = Path(command[-1])
    meanwhile(module, work, lambda: path.write_text("theirs"))
    cli(*command, fails=f"{path} exists")
    assert path.read_text() == "theirs"


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize(
    ("write", "name"),
    [
        *((shiftseg.write_labels, f"b.{suffix}") for suffix in ("tif", "npy", "zarr")),
        (shiftseg.write_image, "b.png"),
        (shiftseg.write_polygons, "b.gpkg"),
    ],
)
def test_of_many_writers_at_once_one_succeeds(tmp_path, scene, monkeypatch, write, name, has_links):
    image, all_checked = read_image(tmp_path / scene()), threading.Barrier(4, timeout=60)
    describe = writers.describe
    monkeypatch.setattr(writers, "describe", lambda what: (all_checked.wait(), describe(what))[1])
    if not has_links:
        monkeypatch.setattr(os, "link", lambda *_: (_ for _ in ()).throw(PermissionError))

    def succeeds(value):
        try:
            values = np.full((60, 80), value, np.uint8)
            write(tmp_path / name, values, None if name.endswith("png") else image)
        except FileError:
            return False
        return True

    with ThreadPoolExecutor(4) as pool:
        (winner,) = np.flatnonzero(list(pool.map(succeeds, [1, 2, 3, 4]))) + 1
    if name.endswith("gpkg"):
        assert pyogrio.raw.read(tmp_path / name, columns=["label"])[3][0].tolist() == [winner]
    else:
        assert (shiftseg.read_labels(tmp_path / name) == winner).all()


@posix_only
@pytest.mark.parametrize(("option", "name"), OUTPUTS)
def test_a_private_output_stays_private(cli, scene, option, name):
    command, path = ("segment", scene(), *writing_only(option, name)), Path(name)
    cli(*command)
    mode, group = 0o750 if path.is_dir() else 0o640, 4321 if os.geteuid() == 0 else os.getegid()
    os.chown(path, -1, group)
    path.chmod(mode)
    cli(*command, "--overwrite", "--n-segments", 2)
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (mode, group)


@posix_only
def test_drafts_are_private_but_not_in_the_way_that_windows_passes_on(tmp_path, monkeypatch):
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: modes.append(mode) or mkdir(path, mode))
    shiftseg.write_labels(tmp_path / "a.tif", [[1]])
    assert modes
    assert all(mode != 0o700 and not mode & 0o033 for mode in modes)


@pytest.mark.parametrize("name", ["b.tif", "link.tif"])
def test_no_mask_or_overview_outlives_its_labels(cli, scene, listing, name):
    cli("segment", scene(), "-o", "b.tif")
    Path("link.tif").symlink_to("b.tif")
    outside = rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, TIFF_USE_OVR=True)
    with outside, rasterio.open(name, "r+") as file:
        file.write_mask(np.tri(60, 80, dtype=bool))
        file.build_overviews([2], Resampling.nearest)
    assert {f"{name}.msk", f"{name}.ovr"} < set(listing())
    for ending in (".aux.xml", ".ovr.aux.xml", ".vat.dbf"):
        Path(name + ending).write_text("old")
    cli("segment", "scene.tif", "-o", name, "--overwrite")
    assert set(listing()) == {"scene.tif", "b.tif", "link.tif"}
    with rasterio.open(name) as file:
        assert file.read_masks().all()


def test_a_world_file_goes_with_its_raster_unless_another_uses_it(cli, photo, listing):
    cli("segment", photo("a.jpg"), "-o", "a.png", "--preview", "b.png")
    for name in ("a.pgw", "a.wld", "b.pngw", "b.wld", "b.RPB"):
        Path(name).write_text("1\n0\n0\n-1\n100\n100\n")
    Path("b.aux").write_bytes(b"EHFA_HEADER_TAG\0b.png")
    Path("b.tab").write_text("my notes\ton b.png")
    cli("segment", photo("c.png"), "-o", "a.png", "--preview", "b.png", "--overwrite")
    assert set(listing()) == {"a.jpg", "a.wld", "a.png", "b.png", "b.tab", "c.png"}


def test_an_input_is_never_removed_as_a_sidecar(cli, photo):
    photo("a.tif.ovr", format="TIFF")
    cli("segment", "a.tif.ovr", "-o", "a.tif", "--overwrite", fails="is an input")


class TestGeoPackage:
    # Stands for a GIS, with an edit that is saved but is still only in the write-ahead log.
    GIS = """
import sqlite3
database = sqlite3.connect("b.gpkg", isolation_level=None)
database.execute("PRAGMA journal_mode=WAL")
database.execute("CREATE TABLE notes AS SELECT 'mine' AS note")
input("open\\n")
database.execute("INSERT INTO notes VALUES ('more')")
print(*database.execute("SELECT count(*) FROM segments").fetchone())
"""

    @pytest.fixture
    def replace(self, cli, scene):
        command = "segment", scene(), "-o", "b.tif", "--polygons", "b.gpkg", "--overwrite"
        cli(*command, "--n-segments", 9)
        return lambda *more, **options: cli(*command, "--n-segments", 2, *more, **options)

    def ask(self, query):
        with closing(sqlite3.connect("b.gpkg")) as database:
            return [value for (value,) in database.execute(query)]

    @pytest.mark.parametrize("tiles", [(), ("--tile-size", 48)])
    def test_other_layers_are_kept(self, replace, tiles):
        points = shapely.to_wkb([shapely.Point(15, 45)])
        layer = {"layer": "wells", "geometry_type": "Point", "crs": "EPSG:4326"}
        pyogrio.raw.write("b.gpkg", points, [np.array([7])], ["depth"], **layer)
        replace(*tiles)
        assert pyogrio.raw.read("b.gpkg", layer="wells")[2].tolist() == points.tolist()
        about = pyogrio.read_info("b.gpkg", layer="segments")
        assert (about["features"], about["crs"]) == (2, "EPSG:32633")
        assert about["capabilities"]["fast_spatial_filter"]
        assert read_record(Path("b.gpkg"))["settings"]["n_segments"] == 2
        assert "done before" in replace(*tiles, "--resume").out

    def test_a_layer_that_another_program_saved_is_replaced(self, replace):
        layer = {"layer": "segments", "geometry_type": "Point", "crs": "EPSG:4326"}
        points = shapely.to_wkb([shapely.Point(15, 45)])
        pyogrio.raw.write("b.gpkg", points, [], [], GEOMETRY_NAME="shape", **layer)
        replace()
        assert self.ask("SELECT label FROM segments") == [1, 2]

    def test_a_raster_in_it_is_kept(self, cli, scene):
        rasterio.shutil.copy(scene(), "b.gpkg", driver="GPKG", tile_format="PNG")
        shiftseg.write_polygons("b.gpkg", [[1, 2]], [[5, 6]], overwrite=True)
        with rasterio.open("b.gpkg") as kept, rasterio.open("scene.tif") as source:
            assert np.array_equal(kept.read()[:3], source.read())
        about = pyogrio.read_info("b.gpkg")
        assert (about["features"], about["crs"]) == (2, None)

    def test_a_gis_may_have_it_open(self, replace):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", self.GIS], text=True, **pipes) as gis:
            assert gis.stdout.readline() == "open\n"
            replace()
            assert gis.communicate("\n", timeout=60)[0] == "2\n"
        assert self.ask("PRAGMA integrity_check") == ["ok"]
        assert self.ask("SELECT note FROM notes") == ["mine", "more"]
        assert self.ask("SELECT label FROM segments") == [1, 2]

    @pytest.mark.parametrize("statement", ["BEGIN IMMEDIATE", "SELECT * FROM segments"])
    def test_nothing_changes_while_it_is_locked(self, replace, listing, monkeypatch, statement):
        monkeypatch.setattr("shiftseg.files.vectors.geopackage._WAIT_SECONDS", 0.05)
        before = listing()
        with closing(sqlite3.connect("b.gpkg", isolation_level=None)) as database:
            unfinished = database.execute(statement)
            replace(fails="locked")
            unfinished.close()
        assert listing() == before

    def test_the_log_of_a_deleted_one_is_not_applied(self, replace):
        with subprocess.Popen(
            [sys.executable, "-c", self.GIS], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as gis:
            gis.stdout.readline()
            gis.kill()
        Path("b.gpkg").unlink()
        replace()
        assert not list(Path().glob("b.gpkg-*"))
        assert self.ask("PRAGMA integrity_check") == ["ok"]

    def test_a_database_of_another_kind_is_kept(self, cli):
        self.ask("CREATE TABLE notes AS SELECT 'mine' AS note")
        with pytest.raises(FileError, match="no GeoPackage"):
            shiftseg.write_polygons("b.gpkg", [[1, 2]], [[5, 6]], overwrite=True)
        assert self.ask("SELECT note FROM notes") == ["mine"]
