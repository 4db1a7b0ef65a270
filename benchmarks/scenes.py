"""The default on scenes with options, on large volumes, and on frames."""

from functools import partial

import numpy as np
import release
import tifffile
from harness import SHIFTSEG
from merge import peak_bytes
from tiles import make_scene

import shiftseg


def planes(bench):
    scene = shiftseg.read_image(make_scene(bench.data, bench.scratch / "scene.tif", 1265)).pixels
    colour = (scene[..., :3] // 16).clip(0, 255).astype(np.uint8)
    release.compare(bench, "the same in colour", "segment", [colour], 1.5, content="scene")
    whole = bench.seconds(shiftseg.segment, [scene])
    zones = np.indices(scene.shape[:2]).sum(axis=0) // 200 + 1
    clouds = np.random.default_rng(0).random(scene.shape) > 0.05
    for name, options in {
        "background": {"background": True},
        "within": {"within": zones},
        "partial, with 5% gaps": {"partial": True, "mask": clouds},
    }.items():
        seconds = bench.seconds(partial(shiftseg.segment, **options), [scene])
        bench.figure(f"4 bands with {name}, over without", seconds / whole, "×")


def volumes(bench):
    job = partial(shiftseg.segment, axes="zyx")
    volume = tifffile.imread(bench.data / "labelled/nuclei3d/images/volume.tif")
    ours = bench.seconds(job, [volume])
    large = np.pad(volume, [(0, 115)] * 3, "symmetric")
    growth = bench.seconds(job, [large], 1) / large.size / (ours / volume.size)
    bench.figure("time per voxel at 10 Mvoxel over that at 1", growth, "×", 1.3)
    bench.figure("peak at 10 Mvoxel", peak_bytes(job, large) / large.size, "bytes per voxel", 120)
    if not bench.full:
        bench.skip("1024×1024×512 voxels", "needs --full")
        return
    np.save(
        bench.scratch / "volume.npy", np.pad(volume, [(0, 412), (0, 924), (0, 924)], "symmetric")
    )
    outputs = "-o", "volume.labels.tif", "--stats", "volume.csv"
    seconds, peak = bench.command(*SHIFTSEG, "segment", "volume.npy", "--axes", "zyx", *outputs)
    bench.figure("1024×1024×512 voxels, from file to labels and a table", seconds, "s")
    bench.figure("  its peak memory", peak / 1e9, "GB", 4)


def frames(bench):
    clip = np.array(
        [shiftseg.read_image(path).pixels for path in sorted(bench.data.glob("clip/*"))]
    )
    followed, apart = (
        bench.seconds(partial(shiftseg.segment, axes=axes), [clip], 1) for axes in ("tyxc", "iyxc")
    )
    bench.figure(f"a frame of {clip.shape[2]}×{clip.shape[1]}, followed", followed / len(clip), "s")
    bench.figure("  on its own", apart / len(clip), "s")


def run(bench):
    bench.section("Scenes, volumes and frames")
    planes(bench)
    volumes(bench)
    frames(bench)
