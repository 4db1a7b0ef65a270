import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine


@pytest.fixture(scope="session")
def photo(example):
    return np.asarray(Image.open(example).convert("RGB"))


@pytest.fixture(scope="session")
def bands(photo):
    """Four 16-bit bands with the detail of a real picture."""
    crop = photo[90:290, 130:400].astype(np.uint16)
    return np.dstack([crop * 9 + 300, crop[::-1, :, 0] * 20 + 1000])


@pytest.fixture
def geotiff(tmp_path):
    def save(samples, name="scene.tif", **options):
        height, width, count = np.atleast_3d(samples).shape
        profile = {
            "driver": "GTiff",
            "dtype": samples.dtype,
            "crs": "EPSG:32633",
            "transform": Affine(10, 0, 500_000, 0, -10, 5_000_000),
        }
        path = tmp_path / name
        shape = {"height": height, "width": width, "count": count}
        with rasterio.open(path, "w", **shape, **profile | options) as file:
            file.write(np.moveaxis(np.atleast_3d(samples), -1, 0))
        return path

    return save


@pytest.fixture
def cli(cli, tmp_path):
    """The common `cli`, which here must also leave no scratch folder. Returns what it printed."""

    def call(*arguments, fails=None):
        out = cli(*arguments, fails=fails).out
        assert not list(tmp_path.rglob(".shiftseg*"))
        return out

    return call
