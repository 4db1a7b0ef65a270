"""The filters and the papers' groupings beside other libraries, and beside the last release."""

import os
import shutil
import subprocess
from functools import partial

import cv2
import numpy as np
import release
import tifffile
from targets import IN_RGB, bilateral

import shiftseg

BALL = {"filter": "mode_finding", "kernel": "epanechnikov"}

EDISON = """
import statistics, sys, time, numpy, pymeanshift
def seconds(image, level):
    start = time.perf_counter()
    pymeanshift.segment(image, 5, 6.5, 20, level)
    return time.perf_counter() - start
images = list(numpy.load(sys.argv[1]).values())
levels = pymeanshift.SPEEDUP_NO, pymeanshift.SPEEDUP_MEDIUM, pymeanshift.SPEEDUP_HIGH
print(min(statistics.median(seconds(image, level) for image in images) for level in levels))
"""


def graph_based(bench):
    photos = bench.photos
    ours = bench.seconds(partial(shiftseg.segment, filter=None, grouping="adaptive"), photos)
    segmenter = cv2.ximgproc.segmentation.createGraphSegmentation(0.5, 500, 20)
    peer = bench.seconds(segmenter.processImage, photos, 1)
    bench.ratio("adaptive, no filter", ours, "cv2 GraphSegmentation", peer, 2.5)


def edison(bench):
    name, python = "mode_finding + components", os.environ.get("PYMEANSHIFT_PYTHON")
    if not python:
        bench.skip(name, "set PYMEANSHIFT_PYTHON to a Python that has pymeanshift")
        return
    np.savez(bench.scratch / "photos.npz", *bench.photos)
    peer = float(subprocess.check_output([python, "-c", EDISON, bench.scratch / "photos.npz"]))
    ours = bench.seconds(partial(shiftseg.segment, **BALL, grouping="components"), bench.photos)
    bench.ratio(name, ours, "pymeanshift, fastest level", peer, 12)


def orfeo(bench):
    name, program = "mode_finding, 20 steps, 1.4 Mpx", shutil.which("otbcli_MeanShiftSmoothing")
    if not program:
        bench.skip(name, "install Orfeo ToolBox (otb-bin)")
        return
    image = bench.mosaic(1.4)
    tifffile.imwrite(bench.scratch / "mosaic.tif", image)
    arguments = "-in mosaic.tif -fout otb.tif -spatialr 5 -ranger 15 -maxiter 20"
    peer, _ = bench.command(program, *arguments.split())
    job = partial(shiftseg.smooth, **BALL, **IN_RGB, max_iter=20, tol=0.02)
    bench.ratio(name, bench.seconds(job, [image]), "Orfeo MeanShiftSmoothing", peer, 10)


def simpleitk(bench):
    name = "bilateral, 1 Mvoxel, 7×7×7"
    try:
        import SimpleITK
    except ImportError:
        bench.skip(name, "install SimpleITK")
        return
    volume = np.stack([bench.photos[0][z : z + 100, z : z + 100, 1] for z in range(100)])
    volume = volume.astype(np.float32)
    options = {"axes": "zyx", "spatial_bandwidth": 3, "range_bandwidth": 15}
    ours = bench.seconds(partial(shiftseg.smooth, filter="bilateral", **options), [volume], 7)

    def peer(voxels):  # Its window reaches 2.5 sigmas, rounded up.
        smoothed = SimpleITK.Bilateral(SimpleITK.GetImageFromArray(voxels), 1.0, 15.0)
        return SimpleITK.GetArrayFromImage(smoothed)

    bench.ratio(name, ours, "SimpleITK Bilateral", bench.seconds(peer, [volume]), 4)


def released_filters(bench):
    for name in ("max_likelihood", "spatial_mean_shift", "blurring_mean_shift"):
        release.compare(bench, name, "find_modes", bench.photos, 0.9, filter=name)


def run(bench):
    bench.section("Beside the peers, on BSDS500 photos")
    bilateral(bench, "bilateral, float32", 1.5, np.float32)
    for compare in (graph_based, edison, orfeo, simpleitk, released_filters):
        compare(bench)
