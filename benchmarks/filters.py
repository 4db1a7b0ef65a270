"""The filters beside each other, and across bands, bandwidths, sizes and kinds of image."""

from functools import partial

import numpy as np

import shiftseg
from shiftseg.methods import FILTERS

BASELINES = {"color_mean_shift": 1.5, "spatial_mean_shift": 5, "blurring_mean_shift": 5}


def timer(bench, images, **options):
    return bench.seconds(partial(shiftseg.find_modes, **options), images)


def each_filter(bench):
    bench.section("Each filter, with its defaults, on BSDS500 photos")
    for kernel in ("gaussian", "epanechnikov"):
        for name in [name for name in FILTERS if "kernel" in FILTERS[name].options]:
            bench.figure(
                f"{name}, {kernel}", timer(bench, bench.photos, filter=name, kernel=kernel), "s"
            )
        for name, most in BASELINES.items():
            jobs = [partial(shiftseg.find_modes, photo, kernel=kernel) for photo in bench.photos]
            ratio = bench.relative((partial(job, filter=name), job) for job in jobs)
            bench.figure(f"{name} over mode_finding, {kernel}", ratio, "×", most)
    bench.figure("max_likelihood", timer(bench, bench.photos, filter="max_likelihood"), "s")


def per_window(bench, images, steps=8, **options):
    """Seconds for one window off the grid: with tol=0 every point takes every step."""
    few, many = (timer(bench, images, tol=0, max_iter=n, **options) for n in (2, 2 + steps))
    return (many - few) / steps / (images[0].shape[0] * images[0].shape[1])


def windows(bench):
    bench.section("One window, on one thread")
    photos = bench.photos[:3]
    gaussian = per_window(bench, photos, threads=1)
    bench.figure("11×11, gaussian", gaussian * 1e9, "ns")
    ball = per_window(bench, photos, threads=1, kernel="epanechnikov")
    bench.figure("11×11, epanechnikov", ball * 1e9, "ns")
    two_stages = per_window(bench, photos, threads=1, filter="max_likelihood", rounds=1)
    bench.figure("max_likelihood's 13×13 over the gaussian", two_stages / 2 / gaussian, "×", 3)


def bands(bench):
    bench.section("Bands: mode_finding in native, 4 steps for every point")
    options = {"color_space": "native", "channel_axis": -1, "tol": 0, "max_iter": 4}

    def job(photo, count):
        stack = np.dstack([np.roll(photo, n, 1) for n in range(count // 3 + 1)])
        return partial(shiftseg.find_modes, stack[..., :count].copy(), **options)

    for count in (1, 4, 13, 100):
        ratio = bench.relative((job(photo, count), job(photo, 3)) for photo in bench.photos[:3])
        bench.figure(f"{count} over 3 bands", ratio, "×", max(1, count / 3) * 1.3)


def bandwidths_and_masks(bench):
    bench.section("mode_finding: spatial bandwidths and masks")
    photos = [photo[:321, :321] for photo in bench.photos[:5]]
    for hs in (2, 5, 10, 20):
        bench.figure(f"321×321, hs = {hs}", timer(bench, photos, spatial_bandwidth=hs), "s")
    masks = {
        "half": np.tri(321, dtype=bool),
        "a random tenth": np.random.default_rng(0).random((321, 321)) > 0.1,
    }
    for name, mask in masks.items():
        bench.figure(f"321×321, {name} masked", timer(bench, photos, mask=mask), "s")


def hard_images(side):
    rows, columns = np.indices((side, side))
    funnel = 255 * np.hypot(rows - side / 2, columns - side / 2) / side
    greys = {"flat": rows * 0 + 99, "ramp": 255 * columns / side, "funnel": funnel}
    greys["checkerboard"] = (rows + columns) % 2 * 255
    images = {name: np.dstack([grey] * 3).astype(np.uint8) for name, grey in greys.items()}
    return images | {"noise": np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)}


def hard_cases(bench):
    bench.section("Each filter's slowest of flat, ramp, funnel, checkerboard and noise, 1 Mpx")
    images = hard_images(1000)
    for name in FILTERS:
        job = partial(shiftseg.find_modes, filter=name)
        seconds, worst = max((bench.seconds(job, [images[kind]], 1), kind) for kind in images)
        bench.figure(f"{name}: {worst}", seconds, "s")
    bench.section("Points that collapse: blurring_mean_shift on a flat image, tol=0, 200 steps")
    for side in (100, 200, 400):
        job = partial(shiftseg.find_modes, filter="blurring_mean_shift", tol=0, max_iter=200)
        seconds = bench.seconds(job, [images["flat"][:side, :side]], 1)
        bench.figure(f"{side}×{side}, for each pixel and step", seconds / side**2 / 200 * 1e9, "ns")


def run(bench):
    for part in (each_filter, windows, bands, bandwidths_and_masks, hard_cases):
        part(bench)
