import sys

import numpy as np
import pytest
import rasterio
from rasterio.rpc import RPC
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


@pytest.fixture
def vrt(tmp_path):
    """Saves a VRT of 32×24 pixels with a band for each (source, nodata)."""

    def save(*bands, name="stack.vrt", dtype="Int16", extra=""):
        text = "".join(
            f'<VRTRasterBand dataType="{dtype}" band="{number}">'
            + ("" if nodata is None else f"<NoDataValue>{nodata}</NoDataValue>")
            + f"<SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>"
            + "</VRTRasterBand>"
            for number, (source, nodata) in enumerate(bands, 1)
        )
        path = tmp_path / name
        path.write_text(f'<VRTDataset rasterXSize="32" rasterYSize="24">{text}{extra}</VRTDataset>')
        return path

    return save


@pytest.fixture
def rpcs():
    """A camera that looks straight down on 15° E, 45° N from the middle of 32×24 pixels."""
    one, east, south = np.eye(20)[:3] * [[1], [1], [-1]]
    one, east, south = one.tolist(), east.tolist(), south.tolist()
    return RPC(0, 100, 45, 0.01, one, south, 12, 12, 15, 0.01, one, east, 16, 16)


@pytest.fixture
def without_rasterio(monkeypatch):
    """Call it to go on as the base install does."""

    def remove():
        monkeypatch.setitem(sys.modules, "rasterio", None)
        monkeypatch.delitem(sys.modules, "shiftseg.files.rasters.gdal", raising=False)
        monkeypatch.delattr("shiftseg.files.rasters.gdal", raising=False)

    return remove
