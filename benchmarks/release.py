"""The last release as a peer: unpacked from this repository's history, and run in turns with us."""

import io
import os
import pickle
import statistics
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

from harness import SHIFTSEG, once

import shiftseg

COMMIT = "5b2a769"
SERVE = """
import pickle, sys, time, shiftseg
while sys.stdin.buffer.peek():
    name, image, options = pickle.load(sys.stdin.buffer)
    function, start = getattr(shiftseg, name), time.perf_counter()
    function(image, **options)
    print(time.perf_counter() - start, flush=True)
"""


def environment(bench):
    """The variables with which a Python process imports the release."""
    folder = bench.scratch / "release"
    if not folder.exists():
        archive = subprocess.check_output(
            ["git", "archive", COMMIT, "src"], cwd=Path(__file__).parents[1]
        )
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return {"PYTHONPATH": str(folder / "src")}


def compare(bench, job, name, images, must, **options):
    """Report how many times as fast as the release's our `shiftseg.<name>(image, **options)` is."""
    command, variables = (sys.executable, "-P", "-c", SERVE), os.environ | environment(bench)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables) as peer:

        def turn(image):
            pickle.dump((name, image, options), peer.stdin)
            peer.stdin.flush()
            theirs = float(peer.stdout.readline())
            return once(partial(getattr(shiftseg, name), image, **options)), theirs

        turn(images[0])
        turns = [turn(image) for image in images for _ in range(3)]
    ours, theirs = map(statistics.fmean, zip(*turns, strict=True))
    bench.ratio(job, ours, "the release", theirs, must)


def compare_commands(bench, job, arguments, must, turns=3, to_warm=()):
    """The same for a command. A first run, with the further arguments `to_warm`, compiles."""

    def turn(*more):
        command = *SHIFTSEG, *arguments, "--overwrite", *more
        return [bench.command(*command, **each)[0] for each in ({}, environment(bench))]

    turn(*to_warm)
    ours, theirs = map(statistics.median, zip(*(turn() for _ in range(turns)), strict=True))
    bench.ratio(job, ours, "the release", theirs, must)
