"""The default `segment`: a further cut, and growth with the image."""

import tracemalloc
from functools import partial

import numpy as np
from harness import Bench

import shiftseg


def peak_bytes(job, image):
    tracemalloc.start()
    job(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run(bench: Bench) -> None:
    bench.section("merge")
    photos = bench.photos
    building = bench.seconds(shiftseg.hierarchy, photos)
    trees = [shiftseg.hierarchy(photo) for photo in photos]
    for name, detail in (("n_segments", 40), ("level", 0.3)):
        cut = bench.seconds(lambda tree, chosen={name: detail}: tree.cut(**chosen), trees)
        bench.ratio(f"a further cut by {name}", cut, "building the tree", building, 20)

    small, large = bench.mosaic(1), bench.mosaic(10)
    kinds = {
        "photo": (shiftseg.segment, lambda image: image),
        "colour scene": (partial(shiftseg.segment, content="scene"), lambda image: image),
        "4-band scene": (shiftseg.segment, lambda image: np.dstack([image, image[..., 1] // 2])),
    }
    for kind, (job, prepare) in kinds.items():
        one, ten = prepare(small), prepare(large)
        seconds = bench.seconds(job, [one]), bench.seconds(job, [ten], 1)
        bench.figure(f"{kind}, 10 Mpx", seconds[1], "s")
        growth = seconds[1] / ten.size / (seconds[0] / one.size)
        bench.figure(f"{kind}, time per pixel at 10 Mpx over that at 1", growth, "×", 1.3)
        per_pixel = peak_bytes(job, ten) / ten[..., 0].size
        bench.figure(f"{kind}, peak at 10 Mpx", per_pixel, "bytes per pixel", 100)
