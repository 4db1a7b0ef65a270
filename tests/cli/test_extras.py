"""An install without extras works on stacks, and names the extra for what it cannot do."""

import json
import subprocess
import sys

import numpy as np
import tifffile

BARE = """
import io, json, sys
from contextlib import redirect_stderr, redirect_stdout

for name in sys.argv[1].split():
    sys.modules[name] = None
from shiftseg.cli import run

said = []
for line in sys.argv[2:]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as err:
        run(line.split())
    said.append(err.getvalue())
print(json.dumps(said))
"""
OPTIONAL = (
    "rasterio pyogrio shapely geopandas pyarrow xarray rioxarray pyproj pandas "
    "dask distributed zarr scipy matplotlib nibabel cupy"
)
EXTRAS = {
    "segment volume.tif -o a.nii.gz": "nifti",
    "segment volume.tif -o a.zarr": "dask",
    "segment volume.tif -o a.tif --tile-size 16": "dask",
    "segment volume.tif -o a.tif --at z=0 --polygons a.shp": "geo",
    "segment volume.tif -o a.tif --at z=0 --polygons a.parquet": "geo",
    "segment volume.tif -o a.tif --within zones.gpkg": "geo",
    "measure volume.tif volume.tif --stats a.csv --tile-size 16": "dask",
}


def test_a_bare_install_names_each_extra(tmp_path):
    voxels = np.arange(1, 4, dtype=np.uint8).repeat(400).reshape(3, 20, 20)
    tifffile.imwrite(tmp_path / "volume.tif", voxels, imagej=True, metadata={"axes": "ZYX"})
    (tmp_path / "zones.gpkg").touch()
    plain = "measure volume.tif volume.tif --stats plain.csv"
    command = [sys.executable, "-c", BARE, OPTIONAL, *EXTRAS, plain]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    *refusals, last = json.loads(printed)
    for extra, message in zip(EXTRAS.values(), refusals, strict=True):
        assert f"shiftseg's '{extra}' extra" in message
    assert last == ""
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "plain.csv",
        "volume.tif",
        "zones.gpkg",
    ]
