import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from shiftseg.cli import run


@pytest.fixture(scope="session")
def data():
    """The folder of public images and ground truth, which is not part of the repository."""
    folder = os.environ.get("SHIFTSEG_DATA")
    if not folder:
        pytest.skip("SHIFTSEG_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def example():
    """The path of the example photo."""
    return Path(__file__).parents[1] / "examples" / "coffee.png"


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder. It must succeed, or with `fails` say only that."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, fails=None):
        status = run([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        if fails is None:
            assert (status, err) == (0, ""), err
        else:
            assert status != 0
            assert len(err.splitlines()) == 1, err
            assert fails in err
        return SimpleNamespace(out=out, err=err)

    return call


@pytest.fixture
def stopped():
    """Signals a script once it has printed `sign`. It must die of that, and leave no output."""

    def call(script, arguments, sign, stop):
        before = set(Path().iterdir())
        with subprocess.Popen(
            [sys.executable, "-c", script, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                assert process.stdout.readline().startswith(sign)
                assert list(Path().glob(".shiftseg*/*"))
                process.send_signal(stop)
                assert b"Traceback" not in process.communicate(timeout=20)[1]
            finally:
                process.kill()
        assert process.returncode == -stop
        left = {path.name for path in set(Path().iterdir()) - before}
        assert all(name.startswith(".") for name in left) if stop == signal.SIGKILL else not left

    return call


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rgb(rng):
    return rng.integers(1, 255, (24, 32, 3), np.uint8)


@pytest.fixture
def geotiff(tmp_path):
    """Saves (H, W, C) samples with GDAL's defaults, on a 10 m grid unless told otherwise."""

    import rasterio  # The viewers' tests run without it.
    from rasterio.transform import Affine

    def save(samples, name="scene.tif", *, edit=None, **options):
        samples = np.atleast_3d(samples)
        height, width, count = samples.shape
        grid = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}
        options = {"driver": "GTiff", "dtype": samples.dtype} | grid | options
        path = tmp_path / name
        with rasterio.open(path, "w", height=height, width=width, count=count, **options) as file:
            if edit:
                edit(file)
            file.write(np.moveaxis(samples, -1, 0))
        return path

    return save


@pytest.fixture
def photo(tmp_path, example):
    """Saves a small piece of the example photo, another for each name."""
    pieces = iter(range(0, 300, 4))

    def save(name="photo.png", **options):
        top = next(pieces)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.asarray(Image.open(example))[top : top + 60, 150:230]
        Image.fromarray(pixels).save(path, **options)
        return path.relative_to(tmp_path)

    return save


@pytest.fixture
def listing(tmp_path):
    """Every file's content by its name, hidden ones too."""
    return lambda: {
        path.relative_to(tmp_path).as_posix(): path.read_bytes()
        for path in tmp_path.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def scene(tmp_path, example):
    """Saves a small piece of the example photo, from the row `top`, as a GeoTIFF."""

    import rasterio

    def save(name="scene.tif", top=0):
        planes = np.moveaxis(np.asarray(Image.open(example))[top : top + 60, 150:230], -1, 0)
        grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
        with rasterio.open(tmp_path / name, "w", "GTiff", 80, 60, 3, dtype="uint8", **grid) as file:
            file.write(planes)
        return name

    return save


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something happen once, just before the next call of a module's function."""

    def arrange(module, name, event):
        function = getattr(module, name)

        def after_event(*arguments, **options):
            monkeypatch.setattr(module, name, function)
            event()
            return function(*arguments, **options)

        monkeypatch.setattr(module, name, after_event)

    return arrange
