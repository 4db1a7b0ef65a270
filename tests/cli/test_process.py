"""What only a real process shows: imports and signals."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# Stops a thread inside its first write, as a long kernel or a slow disk would.
STUCK = """
import time
from shiftseg.cli import main
from shiftseg.files.rasters import tiffs

def write(path, *_):
    path.write_text("half")
    print("writing", flush=True)
    time.sleep(600)

tiffs.write = write
main()
"""


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "shiftseg", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("line", ["--help", "--version", "segment --help"])
def test_help_loads_nothing_that_runs_the_work(line):
    modules = imported(*line.split())
    assert "click" in modules
    assert not modules & {"numba", "subprocess", "concurrent.futures"}


def test_a_photo_loads_no_optional_library(cli, photo):
    modules = imported("segment", str(photo("a.jpg")), "--stats", "a.csv")
    assert "numba" in modules
    assert not modules & {"rasterio", "pyogrio", "shapely", "pandas", "dask", "matplotlib"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_output_and_can_be_resumed(cli, photo, listing, stopped, stop):
    arguments = ["segment", str(photo("a.png")), str(photo("b.png"))]
    stopped(STUCK, arguments, b"writing", stop)
    cli(*arguments, "--resume")
    assert len(listing()) == 6
