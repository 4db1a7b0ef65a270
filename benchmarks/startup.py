"""Whole commands: the first run and later ones, small and large, time and peak memory."""

import sys

import numpy as np
from harness import SHIFTSEG
from PIL import Image

LOAD = "import numpy, shiftseg; image = numpy.load('large.npy'); shiftseg.segment(image[:64, :64])"


def commands(bench):
    bench.section("The command line")
    bench.figure("shiftseg --help", bench.command(*SHIFTSEG, "--help")[0], "s")
    jobs = {
        "segment": ["segment"],
        "segment --grouping adaptive": ["segment", "--grouping", "adaptive"],
        "smooth": ["smooth", "-o", "smooth.png"],
    }
    Image.fromarray(bench.mosaic(12)).save(bench.scratch / "large.jpg", quality=92)
    for number, (name, arguments) in enumerate(jobs.items()):
        cache = {"SHIFTSEG_CACHE": str(bench.scratch / f"cache{number}")}
        command = *SHIFTSEG, *arguments, "--overwrite"
        runs = [bench.command(*command, bench.photo_paths[0], **cache)[0] for _ in range(4)]
        bench.figure(f"{name}, a BSDS500 photo, first run", runs[0], "s")
        bench.figure("  later runs", np.median(runs[1:]), "s")
        seconds, peak = [bench.command(*command, "large.jpg", **cache) for _ in range(2)][1]
        bench.figure("  a 12 Mpx photo", seconds, "s")
        bench.figure("  its peak memory", peak / 1e9, "GB")


def memory(bench):
    bench.section("Peak memory of segment at 10 Mpx, above that of a 64×64 crop")
    image = bench.mosaic(10)
    np.save(bench.scratch / "large.npy", image)
    _, idle = bench.command(sys.executable, "-c", LOAD)
    for options, most in [
        ("", 100),
        ("content='scene'", 100),
        ("grouping='adaptive'", None),
        ("grouping='components'", None),
    ]:
        _, peak = bench.command(sys.executable, "-c", f"{LOAD}; shiftseg.segment(image, {options})")
        bench.figure(options or "all defaults", (peak - idle) / image[..., 0].size, "B/px", most)


def run(bench):
    commands(bench)
    memory(bench)
