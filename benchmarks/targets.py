"""The headline figures, each with the ratio that it must reach. Other areas have the rest."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import guided
import numpy as np
import release
import tifffile
import tiles
import tracks
from harness import EXAMPLE, SHIFTSEG
from PIL import Image
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from skimage.segmentation import felzenszwalb, slic
from sklearn.ensemble import RandomForestClassifier

import shiftseg
from shiftseg.runtime.lanes import WIDTH

IN_RGB = {"color_space": "rgb", "range_bandwidth": 15}
AVX2 = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "+avx2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "OPENCV_IPP": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def photo(bench):
    peer = bench.seconds(lambda image: felzenszwalb(image, 500, 0.5, 20), bench.photos, 1)
    for job, options, must in [
        ("segment, a photo", {}, 9),
        ("  on one thread", {"threads": 1}, None),
        ("adaptive, no filter", {"filter": None, "grouping": "adaptive"}, 11),
    ]:
        ours = bench.seconds(partial(shiftseg.segment, **options), bench.photos)
        bench.ratio(job, ours, "skimage felzenszwalb", peer, must)


def scene(bench, job="segment, 1.6 Mpx × 4 bands", must=1.5):
    path = tiles.make_scene(bench.data, bench.scratch / "scene.tif", 1265)
    release.compare(bench, job, "segment", [shiftseg.read_image(path).pixels], must, alpha=False)


def avx2(bench):
    if WIDTH == 16:  # A process compiles for one processor only.
        command = sys.executable, Path(__file__).with_name("run.py"), "targets.avx2"
        output = subprocess.check_output(command, env=os.environ | AVX2, text=True)
        _, *rows, _, _ = output.splitlines()
        print(*rows, sep="\n")
        bench.misses += [row.partition("  ")[0] for row in rows if "MISSED" in row]
        return
    release.compare(bench, "segment, a photo, held to AVX2", "segment", bench.photos, 1)
    scene(bench, "segment, 1.6 Mpx × 4 bands, held to AVX2", 1)
    bilateral(bench, "bilateral, uint8, held to AVX2", 1)


def orfeo(bench):
    job = "25 Mpx to labels, whole command"
    if not (bench.full and shutil.which(tiles.ORFEO)):
        bench.skip(job, "needs --full and Orfeo ToolBox (otb-bin)")
        return
    path = tiles.make_scene(bench.data, bench.scratch / "scene.tif", 5000)
    outputs = "-mode", "raster", "-mode.raster.out", "orfeo.tif", "uint32"
    theirs, _ = bench.command(tiles.ORFEO, "-in", path, *tiles.ORFEO_SETTINGS, *outputs)
    for name, options, must in [
        (job, (), 60),
        ("  in tiles", tiles.TILES, 10),
        ("  with its settings", tiles.OUR_EQUIVALENT, 10),
        ("  with its settings, in tiles", (*tiles.OUR_EQUIVALENT, *tiles.TILES), 10),
    ]:
        ours = [tiles.segment(bench, path, *options)[0] for _ in range(2)][1]  # The first compiles.
        bench.ratio(name, ours, "LargeScaleMeanShift", theirs, must)


def large_jpeg(bench):
    """A mosaic is cut as a scene, and one photo at a reduced size. Grain stands for a camera's."""
    enlarged = np.asarray(Image.open(EXAMPLE).resize((4242, 2828)))
    grain = np.random.default_rng(0).integers(-3, 4, (*enlarged.shape[:2], 1), np.int16)
    for name, pixels in [("a mosaic", bench.mosaic(12)), ("one photo", enlarged + grain)]:
        picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        picture.save(bench.scratch / "large.jpg", quality=92)
        job = f"a 12 Mpx JPEG to labels and a preview: {name}"
        release.compare_commands(bench, job, ["segment", "large.jpg"], 1.6)


def volume(bench):
    for name in ("neurons3d", "nuclei3d"):
        voxels = tifffile.imread(bench.data / "labelled" / name / "images/volume.tif")
        peer = bench.seconds(partial(slic, compactness=0.1, channel_axis=None), [voxels], 1)
        ours = bench.seconds(partial(shiftseg.segment, axes="zyx"), [voxels])
        bench.ratio(f"segment, {name}, 1 Mvoxel", ours, "skimage slic", peer, 5)


def mode_finding(bench):
    peer = bench.seconds(
        lambda im: cv2.pyrMeanShiftFiltering(im, 5, 15, maxLevel=0), bench.photos, 1
    )
    job = partial(shiftseg.smooth, filter="mode_finding", kernel="epanechnikov", max_iter=5)
    for name, threads, must in [("mode_finding, 5 steps", None, 18), ("  on one thread", 1, None)]:
        ours = bench.seconds(partial(job, **IN_RGB, threads=threads), bench.photos)
        bench.ratio(name, ours, "cv2.pyrMeanShiftFiltering", peer, must)


def bilateral(bench, job="bilateral, uint8", must=1.3, dtype=np.uint8):
    """OpenCV weighs the 81 pixels of a disc, and we the 121 of its square."""
    images = [each.astype(dtype) for each in bench.photos]
    ours = bench.seconds(partial(shiftseg.smooth, filter="bilateral", **IN_RGB), images, 7)
    peer = bench.seconds(lambda image: cv2.bilateralFilter(image, 11, 15, 5), images, 7)
    bench.ratio(job, ours, "cv2.bilateralFilter", peer, must)


def superpixels(bench):
    def seeds(image):
        found = cv2.ximgproc.createSuperpixelSEEDS(*image.shape[1::-1], 3, 400, 4)
        found.iterate(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), 4)
        return found.getLabels()

    ours, peer = (bench.seconds(job, bench.photos) for job in (guided.SUPERPIXELS, seeds))
    bench.ratio("400 superpixels", ours, "OpenCV SEEDS", peer, 1.2)


def first_run(bench):
    def seconds(cache, **variables):
        command = *SHIFTSEG, "segment", "--overwrite", bench.photo_paths[0]
        return bench.command(*command, SHIFTSEG_CACHE=str(bench.scratch / cache), **variables)[0]

    peer = release.environment(bench)
    turns = [(seconds(f"ours{turn}"), seconds(f"theirs{turn}", **peer)) for turn in range(3)]
    ours, theirs = np.median(turns, axis=0)
    bench.ratio("shiftseg segment photo.jpg, empty cache", ours, "the release", theirs, 1)


def fit(bench):
    for kind in ("images", "labels"):
        (folder := bench.scratch / "tissue" / kind).mkdir(parents=True)
        for path in sorted((bench.data / "labelled/tissue" / kind).iterdir())[:2]:
            shutil.copy(path, folder)
    job, arguments = "fit on two images of 1 Mpx, whole command", ["fit", "tissue", "-o", "fit.npz"]
    release.compare_commands(bench, job, arguments, 0.5, turns=1, to_warm=["--steps", 2])


def classify(bench):
    """20 points in each of five classes of brightness."""

    def by_pixel(image):
        features = multiscale_basic_features(image, channel_axis=-1)
        forest = RandomForestClassifier(n_jobs=-1).fit(features[samples > 0], samples[samples > 0])
        return forest.predict(features.reshape(samples.size, -1))

    image = bench.mosaic(1)
    samples = np.zeros(image.shape[:2], int)
    places = np.random.default_rng(0).choice(samples.size, 100, replace=False)
    brightness = image.reshape(-1, 3)[places].sum(axis=1)
    samples.flat[places[np.argsort(brightness)]] = np.arange(100) // 20 + 1
    ours = bench.seconds(lambda each: shiftseg.classify(each, samples), [image])
    theirs = bench.seconds(by_pixel, [image], 1)
    bench.ratio("classify, 1 Mpx, 100 points", ours, "a forest on multiscale features", theirs, 5)


def soft_cut_out(bench):
    """Ours includes the hard selection. PyMatting is given the same band around that one."""
    import pymatting  # Importing it takes seconds.

    image, clicks = np.asarray(Image.open(EXAMPLE).resize((1224, 816))), [(470, 590), (130, 590)]
    tree = shiftseg.hierarchy(image)
    ours = bench.seconds(partial(tree.select, soft=True), [clicks])
    mask = tree.select(clicks)
    depths = ndimage.distance_transform_edt(mask) + ndimage.distance_transform_edt(~mask)
    trimap = np.where(depths > 25, mask, 0.5)
    peer = bench.seconds(partial(pymatting.estimate_alpha_cf, image / 255), [trimap], 1)
    bench.ratio("a soft cut-out of 1 Mpx", ours, "PyMatting's closed form", peer, 5)


def linking(bench):
    frames = np.array([*tracks.wandering_cells(100)])
    tracks.seconds_in_parts(frames[:2])
    segmenting, linking = tracks.seconds_in_parts(frames)
    job = f"linking 2,025 objects in each of {len(frames)} frames"
    bench.ratio(job, linking, "segmenting them", segmenting, 5)


def run(bench):
    bench.section("Targets")
    for row in (
        *(photo, scene, avx2, orfeo, large_jpeg, volume, mode_finding, bilateral, superpixels),
        *(first_run, fit, classify, soft_cut_out, linking),
    ):
        row(bench)
