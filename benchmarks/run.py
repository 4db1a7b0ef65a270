"""Time shiftseg beside its peers: python benchmarks/run.py [--full] [AREA ...]

The area `targets` has the headline figures, and `targets.photo` is one of its functions.
SHIFTSEG_DATA names the folder that holds BSDS500. Nothing else should run meanwhile.
"""

import argparse
import importlib
import os
import platform
import re
import tempfile
from importlib import metadata
from pathlib import Path

from harness import Bench

AREAS = [
    "targets",
    "peers",
    "filters",
    "groupings",
    "merge",
    "scenes",
    "guided",
    "statistics_rows",
    "napari_rows",
    "startup",
    "metrics",
    "files",
    "tiles",
    "equivalents",
]
LIBRARIES = ["shiftseg", "numpy", "numba", "scikit-image", "opencv-contrib-python-headless"]


def describe_machine() -> str:
    from shiftseg.runtime import lanes, threads

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)
    return (
        f"{named[1] if named else platform.processor()}, {threads.count()} cores, "
        f"{lanes.WIDTH} lanes; Python {platform.python_version()}, {versions}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=", ".join(AREAS))
    parser.add_argument("--full", action="store_true", help="include the jobs that take minutes")
    arguments = parser.parse_args()
    if not os.environ.get("SHIFTSEG_DATA"):
        parser.error("set SHIFTSEG_DATA to the folder that holds BSDS500")
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(os.environ["SHIFTSEG_DATA"]).resolve(), Path(scratch), arguments.full)
        for area in arguments.areas:
            module, _, function = area.partition(".")
            getattr(importlib.import_module(module), function or "run")(bench)
    print("\nMissed: " + "; ".join(bench.misses) if bench.misses else "\nNo target was missed.")


if __name__ == "__main__":
    main()
