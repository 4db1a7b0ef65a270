"""Make what users store, with the installed release: `python make.py NEW_FOLDER`.

Run it once for each release, and never change what it made. `test_stored.py` opens every folder.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import rasterio
import tifffile

import shiftseg
from shiftseg.cli import run

SIDE = 48
MODELS = {"colour": [], "colour-scene": ["--content", "scene"], "grey": [], "bands": []}


def drawn(seed, bands):
    """Noisy patches, and their labels."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, SIDE, (6, 2, 1, 1))
    truth = ((np.indices((SIDE, SIDE)) - centres) ** 2).sum(axis=1).argmin(axis=0)
    pixels = rng.uniform(30, 225, (6, bands))[truth] + rng.normal(0, 3, (SIDE, SIDE, bands))
    return pixels.clip(0, 255).astype(np.uint8).squeeze(), truth.astype(np.uint8) + 1


def command(*words):
    assert run(list(words)) == 0


def make_data_sets():
    for kind, bands in {"colour": 3, "grey": 1, "bands": 5}.items():
        for part in ("images", "labels"):
            Path(kind, part).mkdir(parents=True)
        for seed, name in enumerate("abc"):
            pixels, truth = drawn(seed, bands)
            PIL.Image.fromarray(truth).save(f"{kind}/labels/{name}.png")
            if bands > 3:
                np.save(f"{kind}/images/{name}.npy", pixels)
            else:
                PIL.Image.fromarray(pixels).save(f"{kind}/images/{name}.png")


def make_models():
    Path("models").mkdir()
    for name, options in MODELS.items():
        kind, model = name.partition("-")[0], f"models/{name}.npz"
        command("fit", kind, "-o", model, "--steps", "400", *options)
        image = next(Path(kind, "images").glob("a.*"))
        command("segment", str(image), "--model", model, "-o", f"models/{name}.npy", *options)


def make_labels():
    Path("labels").mkdir()
    pixels = drawn(7, 4)[0].astype(np.uint16) * 9
    pixels[:5, :9] = 0
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 62e5)}
    size = {"height": SIDE, "width": SIDE, "count": 4, "dtype": "uint16"}
    with rasterio.open("scene.tif", "w", nodata=0, compress="deflate", **place, **size) as file:
        file.write(np.moveaxis(pixels, -1, 0))
    about = {"axes": "CYX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    about["Channel"] = {"Name": ["DAPI", "GFP"]}
    tifffile.imwrite("cells.ome.tif", np.moveaxis(drawn(8, 2)[0], -1, 0), metadata=about)
    for suffix in ("tif", "png", "npy", "zarr"):
        command("segment", "colour/images/a.png", "-o", f"labels/photo.{suffix}")
    for name, image in {"scene": "scene.tif", "cells": "cells.ome.tif"}.items():
        np.save(f"labels/{name}.npy", shiftseg.segment(shiftseg.read_image(image)))
        for suffix in ("tif", "zarr"):
            command("segment", image, "-o", f"labels/{name}.{suffix}")
        command("smooth", image, "-o", f"labels/{name}.smoothed.zarr")


def make_trees():
    Path("trees").mkdir()
    for name, image in {"photo": "colour/images/a.png", "scene": "scene.tif"}.items():
        tree = shiftseg.hierarchy(shiftseg.read_image(image))
        tree.save(f"trees/{name}.npz")
        np.save(f"trees/{name}.npy", [tree.cut(), tree.cut(level=0.1), tree.cut(n_segments=3)])


def make_batch():
    """A batch of three images that was stopped after two."""
    Path("batch/in").mkdir(parents=True)
    os.chdir("batch")
    for name in "ab":
        shutil.copy(f"../colour/images/{name}.png", "in")
    command("segment", "in", "-o", "out", "--stats", "all.csv")
    shutil.copy("../colour/images/c.png", "in")
    os.chdir("..")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    make_data_sets()
    make_models()
    make_labels()
    make_trees()
    make_batch()
    command("sweep", "colour", "-o", "sweep", "--grouping", "adaptive", "--k", "100,300")
