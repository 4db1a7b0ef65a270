"""The Processing provider, installed from its zip into the QGIS desktop and `qgis_process`."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
import tifffile
from PIL import Image
from rasterio.features import rasterize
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
    with rasterio.open(
        folder / "scene.tif", "w", "GTiff", 120, 80, 4, "EPSG:32633", GRID, "uint16"
    ) as file:
        file.write(bands)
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
    subprocess.run(arguments, env=environment, cwd=folder, timeout=240, check=True)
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
