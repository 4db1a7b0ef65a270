"""The groupings, and how whole methods scale with the image."""

from functools import partial

import numpy as np
from filters import hard_images

import shiftseg
from shiftseg.methods import GROUPINGS

JOBS = {
    "segment, all defaults": shiftseg.segment,
    "mode_finding": shiftseg.smooth,
    "color_mean_shift": partial(shiftseg.smooth, filter="color_mean_shift"),
    "blurring_mean_shift": partial(shiftseg.smooth, filter="blurring_mean_shift"),
    "mode_finding + components": partial(shiftseg.segment, grouping="components"),
    "mode_finding + adaptive": partial(shiftseg.segment, grouping="adaptive"),
    "adaptive, no filter": partial(shiftseg.segment, filter=None, grouping="adaptive"),
}


def each_grouping(bench):
    bench.section("Each grouping after mode_finding: BSDS500 photos, and the slowest hard image")
    photos = [shiftseg.find_modes(photo) for photo in bench.photos]
    hard = {kind: shiftseg.find_modes(image) for kind, image in hard_images(1000).items()}
    for name in GROUPINGS:
        job = partial(shiftseg.group, grouping=name)
        bench.figure(name, bench.seconds(job, photos), "s")
        seconds, worst = max((bench.seconds(job, [hard[kind]], 1), kind) for kind in hard)
        bench.figure(f"  1 Mpx, {worst}", seconds, "s")


def islands(bench):
    bench.section("One region with very many neighbours")
    job = partial(shiftseg.segment, content="scene", min_size=1, range_bandwidth=10)
    for side in (250, 1000):
        lake = np.zeros((3 * side, 3 * side, 2), np.uint8)
        lake[1::3, 1::3] = np.random.default_rng(0).integers(100, 256, (side, side, 2))
        bench.figure(f"merge, a lake with {side**2:,} islands", bench.seconds(job, [lake], 1), "s")


def sizes(bench):
    bench.section("From 64×64 to 24 Mpx")
    images = {size: bench.mosaic(size) for size in (1, 10, *[24] * bench.full)}
    for name, job in JOBS.items():
        small = bench.seconds(job, [photo[100:164, 100:164] for photo in bench.photos])
        bench.figure(f"{name}, 64×64", small, "s")
        times = {
            size: bench.seconds(job, [im], 5 if size == 1 else 1) for size, im in images.items()
        }
        for size, seconds in times.items():
            bench.figure(f"  {size} Mpx", seconds, "s")
        bench.figure(
            f"  {name}: time per pixel, 10 over 1 Mpx", times[10] / times[1] / 10, "×", 1.3
        )


def volumes(bench):
    bench.section("A grey volume of 1 Mvoxel, with a 7×7×7 window")
    volume = np.stack([bench.photos[0][z : z + 100, z : z + 100, 1] for z in range(100)])
    job = partial(shiftseg.find_modes, axes="zyx", spatial_bandwidth=3)
    bench.figure("mode_finding", bench.seconds(job, [volume]), "s")
    modes = job(volume)
    for name in ("components", "joint_components", "adaptive"):
        bench.figure(
            f"  then {name}", bench.seconds(partial(shiftseg.group, grouping=name), [modes]), "s"
        )


def run(bench):
    each_grouping(bench)
    volumes(bench)
    islands(bench)
    sizes(bench)
