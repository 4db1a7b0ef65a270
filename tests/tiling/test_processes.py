"""Workers that die, and commands that are stopped."""

import os
import signal
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import shiftseg

pytestmark = pytest.mark.slow

TILES = ("--tile-size", "48")


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def kill_a_worker(client, marker, during):
    """The first worker to begin its third task of that name dies on the spot."""

    class Killer(WorkerPlugin):
        name, begun = "killer", 0

        def transition(self, key, start, finish, **_):
            self.begun += finish == "executing" and str(key[0]).startswith(during)
            if self.begun >= 3 and not marker.exists():
                marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2, timeout=60)
    client.register_plugin(Killer())


def test_a_command_outlives_a_worker(cli, geotiff, bands, client, tmp_path):
    arguments = "segment", geotiff(bands).name, *TILES
    cli(*arguments, "-o", "alone.tif", "--stats", "alone.csv", "--threads", 1)
    kill_a_worker(client, tmp_path / "killed", during="segmenting")
    outputs = "-o", "shared.tif", "--stats", "shared.csv", "--polygons", "shared.gpkg"
    cli(*arguments, *outputs, "--scheduler", client.scheduler.address)
    assert (tmp_path / "killed").exists()
    assert np.array_equal(shiftseg.read_labels("shared.tif"), shiftseg.read_labels("alone.tif"))
    pd.testing.assert_frame_equal(pd.read_csv("shared.csv"), pd.read_csv("alone.csv"))


def test_a_dask_array_outlives_a_worker(photo, client, tmp_path):
    def labels_of(image):
        return shiftseg.segment(image, tile_size=64, level=0.2)

    image = da.from_array(photo[100:300, 150:400], 70)
    alone = labels_of(image).compute(scheduler="sync")
    kill_a_worker(client, tmp_path / "killed", during="measure")
    assert np.array_equal(client.compute(labels_of(image)).result(), alone)
    assert (tmp_path / "killed").exists()
    assert np.array_equal(client.compute(labels_of(client.persist(image))).result(), alone)
    shuffled = image.rechunk((-1, 30, -1), method="p2p")
    assert np.array_equal(client.compute(labels_of(shuffled)).result(), alone)


def test_a_workers_error_is_one_line(cli, geotiff, bands, client):
    arguments = "segment", geotiff(bands), *TILES, "--n-segments", 50_000
    cli(*arguments, "--scheduler", client.scheduler.address, fails="lower n_segments")


def test_scratch_is_abandoned_however_fast_tasks_fill_it(tmp_path):
    script = """
import contextlib, os, pathlib, sys
from shiftseg.disk.scratch import abandon_scratch, scratch_folder

def add_a_file_just_before_rmdir(event, arguments):
    if event == "os.rmdir":
        with contextlib.suppress(FileNotFoundError):
            (folder / "late").touch()

with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
    sys.addaudithook(add_a_file_just_before_rmdir)
    abandon_scratch()
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert not list(tmp_path.iterdir())


# Goes on spilling or writing for ever, from the named step on.
BUSY = """
import sys
from shiftseg.cli import main
from shiftseg.files.rasters import gdal, zarrs
from shiftseg.tiling import spill

owner, name = {
    "spill": (spill.Spill, "put_all"),
    "tif": (gdal.rasterio.io.DatasetWriter, "write"),
    "zarr": (zarrs.zarr.Array, "__setitem__"),
}[sys.argv.pop(1)]
once = getattr(owner, name)

def again_and_again(*arguments, **options):
    once(*arguments, **options)
    print("busy", flush=True)
    while name != "__setitem__":
        once(*arguments, **options)

setattr(owner, name, again_and_again)
if name == "__setitem__":
    from itertools import cycle
    windows = zarrs.Header.windows
    zarrs.Header.windows = lambda *arguments: cycle(windows(*arguments))
main()
"""


@pytest.mark.parametrize(
    ("step", "stop"),
    [("spill", signal.SIGINT), ("zarr", signal.SIGINT), ("tif", signal.SIGKILL)],
)
def test_a_stopped_command_leaves_no_output(cli, geotiff, bands, stopped, step, stop):
    scene = geotiff(bands[..., :2])
    output = "a.zarr" if step == "zarr" else "a.tif"
    arguments = ["segment", str(scene), "-o", output, "--stats", "a.csv", *TILES]
    stopped(BUSY, [step, *arguments], b"busy", stop)
    cli(*arguments)  # which also finds no scratch left
