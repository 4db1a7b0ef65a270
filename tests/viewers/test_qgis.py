"""The Processing provider, installed from its zip into the QGIS desktop and `qgis_process`."""

import configparser
import json
import os
import runpy
import shutil
import subprocess
import sys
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
from rasterio.features import rasterize
from rasterio.rpc import RPC
from rasterio.transform import Affine

import shiftseg
from shiftseg.methods import FILTERS

pytestmark = pytest.mark.skipif(not shutil.which("qgis"), reason="QGIS is not installed")

ROOT = Path(__file__).parents[2]
GRID = Affine(10, 0, 500_000, 0, -10, 5_000_000)
# The command needs the source under test, and the provider clears PYTHONPATH.
START = f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(ROOT / 'src')!r})\n"
SLOW = """
import time
from pathlib import Path
from shiftseg import cli
from shiftseg.runtime import progress
def work(*_, **__):
    for _ in progress.track(range(300), 300, "measuring"):
        time.sleep(0.1)
    Path(__file__).with_name("not cancelled").touch()
cli.shiftseg.main = work
cli.main()
"""
OFFLINE = "[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\n[qgis]\ncheckVersion=false\n"
PARCEL = shapely.box(500_100, 4_999_500, 500_300, 4_999_800)
ZONES = [shapely.box(left, 4_999_000, left + 650, 5_000_000) for left in (500_000, 500_650)]
# The image spans 0.12° by 0.08°, around 10° E and 50° N.
RPCS = RPC(
    *(0, 100, 50, 0.04, [1] + [0] * 19, [0, 0, -1] + [0] * 17, 39.5, 40),
    *(10, 0.06, [1] + [0] * 19, [0, 1] + [0] * 18, 59.5, 60),
)


def raster(path, bands, driver="GTiff", crs="EPSG:32633", transform=GRID, **more):
    shape = bands.shape[::-1]
    with rasterio.open(path, "w", driver, *shape, crs, transform, bands.dtype, **more) as file:
        file.write(bands)


def layer(path, name, *shapes, **columns):
    frame = geopandas.GeoDataFrame(columns, geometry=list(shapes), crs="EPSG:32633")
    frame.to_file(path, layer=name)


def program(path, code):
    path.write_text(START + code)
    path.chmod(0o755)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, example):
    """A folder with a name that no shell would bear, and in it images, the zip and the command."""
    folder = tmp_path_factory.mktemp("qgis") / "é $(touch x) 'a'; b"
    folder.mkdir()
    photo = Image.open(example).convert("RGB").reduce(5)
    bands = np.moveaxis(np.asarray(photo), -1, 0)[[0, 1, 2, 1]].astype(np.uint16) * 40
    raster(folder / "scene.tif", bands)
    raster(folder / "pixels.gpkg", np.moveaxis(np.asarray(photo), -1, 0), driver="GPKG")
    raster(folder / "B04.tif", bands[:1]), raster(folder / "B08.tif", bands[2:3])
    raster(folder / "rpcs.tif", bands, crs=None, transform=None, rpcs=RPCS)
    holes = bands[:1].clip(10)
    holes[0, :10], holes[0, :, :20] = 7, 3
    raster(folder / "holes.tif", holes, nodata=3)
    layer(folder / "theirs.gpkg", "parcels", PARCEL, owner=["Ada"])
    layer(folder / "zones.gpkg", "zones", *ZONES)
    points = (
        shapely.Point(500_005 + 10 * x, 4_999_995 - 10 * y)
        for x, y in ((57, 27), (110, 70), (5, 5))
    )
    layer(folder / "samples.gpkg", "samples", *points, cover=["coffee", "table", "mistake"])
    turn = Image.Exif()
    turn[0x0112] = 6
    photo.save(folder / "turned.jpg", exif=turn)
    (folder / "precious.tif").write_text("theirs")
    runpy.run_path(ROOT / "qgis_plugin" / "build.py")["build"](folder / "plugin.zip")
    program(folder / "shiftseg", "from shiftseg.cli import main\nmain()\n")
    program(folder / "slow", SLOW)
    return folder


@pytest.fixture(scope="module")
def environment(folder, display):
    home = folder.parent / "home"
    profile = home / "profiles" / "default" / "QGIS"
    profile.mkdir(parents=True)
    (profile / "QGIS3.ini").write_text(OFFLINE)
    # With another Python ahead on the PATH, QGIS's own would take that one's library.
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "PATH": f"{Path(shutil.which('qgis')).parent}:{os.defpath}",
        "DISPLAY": display,
        "QGIS_CUSTOM_CONFIG_PATH": str(home),
        "SESSION_FOLDER": str(folder),
        "LANG": "C.UTF-8",
    }


@pytest.fixture(scope="module")
def seen(folder, environment):
    """Gives what a step of `qgis_session.py` saw."""
    script = Path(__file__).with_name("qgis_session.py")
    arguments = ["qgis", "--nologo", "--noversioncheck", "--code", script]
    subprocess.run(arguments, env=environment, cwd=folder, timeout=900, check=True)
    steps = json.loads((folder / "seen.json").read_text())

    def of(step):
        if isinstance(steps[step], dict) and "failed" in steps[step]:
            pytest.fail(steps[step]["failed"])
        return steps[step]

    return of


def burnt(path, shape, transform):
    """The labels of a file's polygons, on a grid."""
    _, _, shapes, (labels,) = pyogrio.raw.read(path, columns=["label"])
    return rasterize(zip(shapely.from_wkb(shapes), labels, strict=True), shape, transform=transform)


def test_every_filter_is_offered(seen):
    assert set(seen("install")) == set(FILTERS)


def test_a_missing_command_is_explained(seen):
    assert "shiftseg was not found" in seen("missing_command")
    assert "pip install" in seen("missing_command")


def test_the_dialog_adds_layers_through_which_the_image_shows(seen, folder):
    wanted = shiftseg.segment(shiftseg.read_image(folder / "scene.tif"))
    assert seen("dialog") == {"count": wanted.max(), "polygons": wanted.max()}
    assert np.array_equal(tifffile.imread(folder / "dialog.tif"), wanted)
    bare, tinted, outlined = (
        np.asarray(Image.open(folder / f"{name}.png").convert("RGB"), int)
        for name in ("bare", "tinted", "outlined")
    )
    assert 10 < abs(tinted - bare).mean() < abs(tinted - bare).max() < 0.4 * 255
    assert 0.005 < (outlined != bare).any(axis=2).mean() < 0.3


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_batch_of_a_scene_and_a_photo_lies_on_its_images(seen, folder):
    seen("batch")
    scene = shiftseg.segment(shiftseg.read_image(folder / "scene.tif"), n_segments=5)
    assert np.array_equal(tifffile.imread(folder / "batch0.tif"), scene)
    assert np.array_equal(burnt(folder / "batch0.gpkg", scene.shape, GRID), scene)
    # QGIS shows a photo as it is stored, not turned upright, and below y = 0.
    photo = tifffile.imread(folder / "batch1.tif")
    with rasterio.open(folder / "turned.jpg") as file:
        stored = np.moveaxis(file.read(), 0, -1)
    assert np.array_equal(photo, shiftseg.segment(stored, n_segments=9))
    assert np.array_equal(burnt(folder / "batch1.gpkg", photo.shape, Affine.scale(1, -1)), photo)
    assert pyogrio.read_info(folder / "batch1.gpkg")["total_bounds"] == pytest.approx(
        (0, -80, 120, 0), abs=0.01
    )


def test_a_model_chains_all_three(seen, folder):
    assert seen("model") == "no"
    image = shiftseg.read_image(folder / "scene.tif")
    flat = shiftseg.smooth(image, "bilateral", range_bandwidth=900)
    labels = shiftseg.segment(flat, n_segments=6, **image.options)
    assert np.array_equal(burnt(folder / "model.gpkg", labels.shape, GRID), labels)
    table = shiftseg.region_statistics(labels, image, features=["shape", "median"])
    for column in ("circularity", "median_b1"):
        (values,) = pyogrio.raw.read(folder / "model.gpkg", columns=[column])[3]
        assert values == pytest.approx(table[column])


def test_an_output_that_exists_is_kept(seen, folder):
    assert "tick 'Replace outputs that exist'" in seen("existing_output")
    assert (folder / "precious.tif").read_text() == "theirs"


def test_a_geopackage_keeps_what_it_held_and_the_new_layer_is_loaded(seen, folder):
    photo, scene, beside_pixels, exists, is_input = seen("shared_geopackage")
    assert geopandas.read_file(folder / "theirs.gpkg", layer="parcels").geometry[0] == PARCEL
    assert (photo["count"], photo["crs"], photo["box"]) == (9, "", pytest.approx([0, -80, 120, 0]))
    assert (scene["count"], scene["crs"]) == (5, "EPSG:32633")
    assert len(geopandas.read_file(folder / "theirs.gpkg", layer="mine")) == 5
    assert beside_pixels["count"] == 4
    with rasterio.open(folder / "pixels.gpkg") as file:
        assert file.read(1).any()
    assert "tick 'Replace outputs that exist'" in exists
    assert "is an input" in is_input
    assert list(geopandas.read_file(folder / "zones.gpkg").geometry) == ZONES


def test_other_formats_lie_on_their_images(seen):
    *of_photos, fgb, geojson = seen("other_formats")
    for each in of_photos:
        assert (each["count"], each["crs"]) == (5, "")
        assert each["box"] == pytest.approx([0, -80, 120, 0])
    assert fgb["box"] == pytest.approx([500_000, 4_999_200, 501_200, 5_000_000], abs=0.1)
    assert (geojson["count"], geojson["crs"]) == (5, "EPSG:4326")


def test_memory_is_no_folder(seen, folder):
    assert seen("memory")["count"] == 5
    assert not list(folder.glob("memory*"))


def test_of_several_levels_the_finest_is_counted(seen, folder):
    assert seen("levels") == tifffile.imread(folder / "levels.tif").max()
    assert seen("levels") > tifffile.imread(folder / "levels.level-0.5.tif").max()


def test_an_image_with_rpcs_is_on_the_map(seen):
    assert seen("rpcs")["box"] == pytest.approx([9.94, 49.96, 10.06, 50.04], abs=1e-3)


def test_the_projects_crs_and_nodata_count(seen, folder):
    assert seen("set_in_the_project")["crs"] == "EPSG:32632"
    with rasterio.open(folder / "project.tif") as file:
        assert (file.crs, file.transform) == ("EPSG:32632", GRID)
        assert np.array_equal(file.read(1) != 0, tifffile.imread(folder / "holes.tif") > 7)


def test_band_files_an_extent_zones_and_an_index(seen, folder):
    assert {"mean_B04", "mean_B08", "mean_ndvi"} <= set(seen("band_files")["fields"])
    with rasterio.open(folder / "stacked.tif") as file:
        assert file.bounds == (500_200, 4_999_400, 501_000, 4_999_900)
        labels = file.read(1)
    assert labels.all()
    assert not np.intersect1d(labels[:, :45], labels[:, 45:]).size


def test_zones_lie_on_a_photo_as_qgis_shows_it(seen):
    assert seen("zones_on_a_photo")["box"] == pytest.approx([10, -50, 70, -20])


def test_classes_from_a_filtered_layer_have_their_names_in_the_legend(seen, folder):
    assert "class" in seen("classes")["fields"]
    assert seen("classes")["legend"][1:3] == ["coffee", "table"]
    classes = tifffile.imread(folder / "classes.tif")
    assert (classes[27, 57], classes[70, 110], classes.max()) == (1, 2, 2)


def test_labels_are_measured_on_an_image_that_covers_more_ground(seen):
    assert seen("larger_image")["box"] == pytest.approx([500_200, 4_999_400, 501_000, 4_999_900])


def test_measured_polygons_keep_their_outlines_and_attributes(seen):
    assert seen("parcels")["box"] == pytest.approx(PARCEL.bounds, abs=0.01)
    assert {"owner", "mean_b1"} <= set(seen("parcels")["fields"])


def test_the_plugin_goes_on_to_qgis_4():
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "qgis_plugin" / "shiftseg_provider" / "metadata.txt")
    assert metadata["general"]["qgisMaximumVersion"] == "4.99"


def test_progress_arrives_and_cancel_stops_the_command(seen, folder):
    assert 0 < seen("cancel") < 50
    assert not (folder / "not cancelled").exists()


def test_qgis_process(folder, environment, tmp_path):
    shutil.unpack_archive(folder / "plugin.zip", tmp_path / "profiles/default/python/plugins")
    variables = environment | {
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path),
        "PATH": f"{environment['PATH']}:{folder}",
    }

    # Debian 12's script of this name passes the program an option that only the desktop knows.
    found = shutil.which("qgis_process.bin") or "qgis_process"

    def qgis_process(*arguments):
        subprocess.run([found, *arguments], env=variables, cwd=tmp_path, timeout=120, check=True)

    qgis_process("plugins", "enable", "shiftseg_provider")
    (tmp_path / "labels.tif").write_text("old")
    qgis_process(
        *("run", "shiftseg:segment", "--", f"INPUT={folder / 'scene.tif'}", "BANDS=1", "BANDS=3"),
        *("LEVEL=0", "EXTRA=--min-size 60", "OVERWRITE=true", "OUTPUT=labels.tif", "STATS=a.csv"),
    )
    image = shiftseg.read_image(folder / "scene.tif", bands="1,3")
    wanted = shiftseg.segment(image, level=0, min_size=60)
    assert np.array_equal(tifffile.imread(tmp_path / "labels.tif"), wanted)
    assert len(pd.read_csv(tmp_path / "a.csv")) == wanted.max()
