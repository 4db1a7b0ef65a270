"""Rewrite the lists of `shiftseg.runtime.head_start`: python benchmarks/list_kernels.py

Run it after adding a kernel to a default job, or changing the types of one's arguments.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from shiftseg.runtime.head_start import LISTS

PHOTO = Path(__file__).parents[1] / "examples" / "coffee.png"
SEGMENT = """
import logging, sys
from shiftseg.cli import run
logger = logging.getLogger("shiftseg.runtime.compiling")
logger.setLevel(logging.DEBUG)
logger.addHandler(logging.FileHandler("recipes", "w"))
sys.exit(run(["segment", "--threads", "1", "-o", "labels.tif", *sys.argv[1:]]))
"""


def recipes(*arguments):
    """The kernels that `shiftseg segment` needs, in the order in which it first calls them."""
    with tempfile.TemporaryDirectory() as folder:
        command = sys.executable, "-c", SEGMENT, *arguments
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return Path(folder, "recipes").read_text()


def main():
    pixels = np.asarray(Image.open(PHOTO)).astype(np.uint16) * 16
    with tempfile.TemporaryDirectory() as folder:
        scene, volume = Path(folder, "scene.tif"), Path(folder, "volume.tif")
        bands = np.dstack([pixels, pixels[::-1, :, 0]])
        tifffile.imwrite(scene, bands, photometric="minisblack", planarconfig="contig")
        slices = np.stack([pixels[z : z + 128, 100:228, 0] for z in range(24)])
        tifffile.imwrite(volume, slices, imagej=True, metadata={"axes": "ZYX"})
        small = Path(folder, "small.jpg")  # It is merged as it is, without being reduced.
        Image.open(PHOTO).resize((450, 300)).save(small)
        jobs = {"photo": PHOTO, "small_photo": small, "scene": scene, "volume": volume}
        for job, path in jobs.items():
            (LISTS / f"{job}.jsonl").write_text(recipes(path))


if __name__ == "__main__":
    main()
