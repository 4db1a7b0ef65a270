import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rgb(rng):
    return rng.integers(1, 255, (24, 32, 3), np.uint8)


@pytest.fixture
def geotiff(tmp_path):
    """Saves (H, W, C) samples with GDAL's defaults, on a 10 m grid unless told otherwise."""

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
