"""How closely the calls of docs/how-to/migrating.md agree with the tools that they replace.

PYMEANSHIFT_PYTHON names a Python with pymeanshift, which builds only on NumPy 1.
"""

import os
import shutil

import cv2
import numpy as np
import tifffile
from skimage.segmentation import felzenszwalb

import shiftseg
from shiftseg.metrics import rand_index

MEAN_SHIFT = {"filter": "mode_finding", "kernel": "epanechnikov", "spatial_bandwidth": 5}
PYMEANSHIFT = (
    "import numpy as np, pymeanshift; "
    "np.save('theirs.npy', pymeanshift.segment(np.load('photo.npy'), 5, 6.5, 20)[1])"
)
ORFEO = "otbcli_LargeScaleMeanShift"


def run(bench):
    bench.section("Agreement with other tools")
    photos = bench.photos[:10]

    def compare(name, theirs, **options):
        pairs = [(shiftseg.segment(photo, **options), theirs(photo)) for photo in photos]
        scores = [rand_index(*pair) for pair in pairs]
        counts = np.sum([[len(np.unique(labels)) for labels in pair] for pair in pairs], axis=0)
        bench.figure(f"{name}: mean Rand index", np.mean(scores), "")
        bench.figure(f"{name}: our segments over theirs", counts[0] / counts[1], "×")

    def pymeanshift(photo):
        np.save(bench.scratch / "photo.npy", photo)
        bench.command(os.environ["PYMEANSHIFT_PYTHON"], "-c", PYMEANSHIFT)
        return np.load(bench.scratch / "theirs.npy")

    def orfeo(photo):
        tifffile.imwrite(bench.scratch / "photo.tif", photo)
        options = (
            "-spatialr 5 -ranger 15 -minsize 50 -mode raster -mode.raster.out theirs.tif uint32"
        )
        bench.command(ORFEO, "-in", "photo.tif", *options.split())
        return tifffile.imread(bench.scratch / "theirs.tif")

    graph = {"filter": None, "grouping": "adaptive", "k": 500, "sigma": 0.5, "min_size": 20}
    compare("scikit-image", lambda photo: felzenszwalb(photo, 500, 0.5, 20), **graph)
    opencv(bench, photos)
    if "PYMEANSHIFT_PYTHON" in os.environ:
        own = {"grouping": "components", "range_bandwidth": 6.5, "min_size": 20}
        compare("pymeanshift", pymeanshift, **MEAN_SHIFT, **own)
    else:
        bench.skip("pymeanshift", "PYMEANSHIFT_PYTHON is not set")
    if shutil.which(ORFEO):
        own = {"grouping": "joint_components", "threshold": 0.5, "connectivity": 1, "min_size": 50}
        compare(
            "Orfeo ToolBox", orfeo, **MEAN_SHIFT, **own, color_space="native", range_bandwidth=15
        )
    else:
        bench.skip("Orfeo ToolBox", f"{ORFEO} is not installed")


def opencv(bench, photos):
    options = {"kernel": "epanechnikov", "color_space": "rgb", "max_iter": 5}
    theirs = [cv2.pyrMeanShiftFiltering(photo, 5, 15, maxLevel=0).astype(int) for photo in photos]
    ours = [shiftseg.smooth(p, spatial_bandwidth=7, range_bandwidth=17, **options) for p in photos]
    for name, images in [("ours", ours), ("the unfiltered photo", photos)]:
        gap = np.mean(
            [np.abs(one - other).mean() for one, other in zip(theirs, images, strict=True)]
        )
        bench.figure(f"OpenCV: mean distance from {name}", gap, "levels")
