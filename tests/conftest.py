import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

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
            assert (status, err) == (0, "")
        else:
            assert status != 0
            assert len(err.splitlines()) == 1, err
            assert fails in err
        return SimpleNamespace(out=out, err=err)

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
