"""The filters and the papers' groupings beside OpenCV, scikit-image, EDISON and Orfeo ToolBox."""

import os
import shutil
import subprocess
from functools import partial

import cv2
import numpy as np
import tifffile
from skimage.segmentation import felzenszwalb

import shiftseg

BALL = {"filter": "mode_finding", "kernel": "epanechnikov"}
IN_RGB = {"color_space": "rgb", "range_bandwidth": 15}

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


def opencv(bench):
    photos = bench.photos
    peer = bench.seconds(lambda im: cv2.pyrMeanShiftFiltering(im, 5, 15, maxLevel=0), photos, 1)
    for threads, must in [(None, 5), (1, 2.5)]:
        job = partial(shiftseg.smooth, **BALL, **IN_RGB, max_iter=5, threads=threads)
        name = "mode_finding, 5 steps" + ", one thread" * bool(threads)
        bench.ratio(name, bench.seconds(job, photos), "cv2.pyrMeanShiftFiltering", peer, must)
    for dtype, must in [(np.float32, 1.5), (np.uint8, None)]:
        images = [photo.astype(dtype) for photo in photos]
        ours = bench.seconds(partial(shiftseg.smooth, filter="bilateral", **IN_RGB), images, 7)
        peer = bench.seconds(lambda image: cv2.bilateralFilter(image, 11, 15, 5), images, 7)
        bench.ratio(f"bilateral, {dtype.__name__}", ours, "cv2.bilateralFilter", peer, must)


def graph_based(bench):
    photos = bench.photos
    ours = bench.seconds(partial(shiftseg.segment, filter=None, grouping="adaptive"), photos)
    peer = bench.seconds(lambda image: felzenszwalb(image, 500, 0.5, 20), photos, 1)
    bench.ratio("adaptive, no filter", ours, "skimage felzenszwalb", peer, 7)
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


def run(bench):
    bench.section("Beside the peers, on BSDS500 photos")
    for compare in (opencv, graph_based, edison, orfeo):
        compare(bench)
