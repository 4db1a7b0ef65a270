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
    "dask distributed zarr scipy matplotlib nibabel cupy "
    "czifile nd2 liffile mrcfile pydicom nrrd pi_heif cv2"
)
STARTS = {
    "a.czi": (b"ZISRAWFILE", "instruments"),
    "a.nd2": (b"\xda\xce\xbe\x0a", "instruments"),
    "a.lif": (b"p\0\0\0....*", "instruments"),
    "a.mrc": (bytes(208) + b"MAP ", "instruments"),
    "a.dcm": (bytes(128) + b"DICM", "medical"),
    "a.nrrd": (b"NRRD0004", "medical"),
    "a.heic": (b"....ftypheic", "heic"),
    "a.mp4": (b"....ftypisom", "video"),
}
EXTRAS = {
    "segment volume.tif -o a.nii.gz": "nifti",
    "segment volume.tif -o a.zarr": "dask",
    "segment volume.tif -o a.tif --tile-size 16": "dask",
    "segment volume.tif -o a.tif --at z=0 --polygons a.shp": "geo",
    "segment volume.tif -o a.tif --at z=0 --polygons a.parquet": "geo",
    "segment volume.tif -o a.tif --within zones.gpkg": "geo",
    "measure volume.tif volume.tif --stats a.csv --tile-size 16": "dask",
    **{f"segment in/{name} -o a.tif": extra for name, (_, extra) in STARTS.items()},
}


def test_a_bare_install_names_each_extra(tmp_path):
    voxels = np.arange(1, 4, dtype=np.uint8).repeat(400).reshape(3, 20, 20)
    tifffile.imwrite(tmp_path / "volume.tif", voxels, imagej=True, metadata={"axes": "ZYX"})
    (tmp_path / "zones.gpkg").touch()
    (tmp_path / "in").mkdir()
    for name, (start, _) in STARTS.items():
        (tmp_path / "in" / name).write_bytes(start)
    plain = "measure volume.tif volume.tif --stats plain.csv"
    command = [sys.executable, "-c", BARE, OPTIONAL, *EXTRAS, plain]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    *refusals, last = json.loads(printed)
    for extra, message in zip(EXTRAS.values(), refusals, strict=True):
        assert f"shiftseg's '{extra}' extra" in message
    assert last == ""
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "in",
        "plain.csv",
        "volume.tif",
        "zones.gpkg",
    ]
