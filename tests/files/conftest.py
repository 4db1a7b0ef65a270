import sys

import numpy as np
import pytest
from rasterio.rpc import RPC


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
